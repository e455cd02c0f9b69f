"""The zones file: named polygons, in pixels of the whole picture as a player shows it."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import AliasChoices, BaseModel, Field, FiniteFloat, TypeAdapter, ValidationError

from vidspan.errors import InputError
from vidspan.files import PathLike
from vidspan.labels.names import fold
from vidspan.labels.readers.locate import absolute

_FORM = '{"zones": [{"name": "centre", "points": [[X, Y], [X, Y], [X, Y]]}]}'


class Zone(BaseModel, extra="forbid", str_strip_whitespace=True, coerce_numbers_to_str=True):
    name: str = Field(min_length=1)
    points: list[tuple[FiniteFloat, FiniteFloat]] = Field(
        min_length=3, validation_alias=AliasChoices("points", "polygon")
    )
    video: str | None = None
    """A path from the file's folder, or only a name. Without one, the zone holds for all."""
    arena: str | None = None


def read_zones(path: PathLike) -> list[Zone]:
    """A `video` that is a path comes back absolute. The short form is `{NAME: POINTS}`."""
    try:
        given = json.loads(Path(path).read_bytes())
        given = given.get("zones", given) if isinstance(given, dict) else given
        if isinstance(given, dict):
            given = [{"name": name, "points": points} for name, points in given.items()]
        zones = TypeAdapter(list[Zone]).validate_python(given)
    except OSError as error:
        raise InputError(f"--zones {path} cannot be read: {error.strerror}.") from None
    except ValidationError as error:
        place, problem = error.errors()[0]["loc"], error.errors()[0]["msg"]
        where = f"zone {int(place[0]) + 1}, {' '.join(map(str, place[1:2]))}: " if place else ""
        raise InputError(f"--zones {path}: {where}{problem}. The form is {_FORM}.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"--zones {path} is not JSON ({error}). The form is {_FORM}.") from None
    for zone in zones:
        if _crosses_itself(np.array(zone.points) @ [1, 1j]):
            raise InputError(
                f"--zones {path}: the outline of {zone.name!r} crosses itself. Give its corners in"
                " order around it."
            )
        if zone.video and "/" in (video := zone.video.replace("\\", "/")):
            zone.video = str(absolute(Path(path).parent / video))
    return zones


def _crosses_itself(corners: np.ndarray) -> bool:
    """They are complex numbers. Edges may touch, as those of a ring with a cut in it do."""
    edges = np.roll(corners, -1) - corners

    def straddle(start: Any, edge: Any, starts: Any, others: Any) -> Any:
        sides = [(edge.conjugate() * (end - start)).imag for end in (starts, starts + others)]
        return sides[0] * sides[1] < -1e-3

    return any(
        (straddle(*one, corners, edges) & straddle(corners, edges, *one)).any()
        for one in zip(corners, edges, strict=True)
    )


def zones_in(zones: Sequence[Zone], video: Path, arena: str | None) -> list[Zone]:
    """Those that hold here. Of one name, the polygons drawn for this video replace the others."""
    here = [zone for zone in zones if not zone.arena or fold(zone.arena) == fold(arena or "")]
    named = [zone for zone in here if zone.video in (str(video), video.name)]
    replaced = {zone.name for zone in named}
    return named + [zone for zone in here if not zone.video and zone.name not in replaced]
