"""The steps of a study that are commands: what each calls, and what its results depend on."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field

from vidspan.errors import InputError
from vidspan.labels.labelled import user_columns
from vidspan.labels.model import SUBJECT
from vidspan.review.jobs import Call
from vidspan.review.workspace import (
    BOUTS,
    LABELS,
    MODEL,
    SUBJECTS,
    TRACKS,
    VIDEOS,
    ZONES,
    Workspace,
)
from vidspan.store.folder import is_model


class Choices(BaseModel, allow_inf_nan=False):
    """The fields of the page's forms."""

    subjects: int | None = Field(default=None, ge=1)
    minutes: float = Field(default=10, gt=0)
    network: bool = True
    source: Literal["model", "labels"] = "model"
    by: list[str] = []
    measure: str | None = None
    bin_seconds: float | None = None
    tests: bool = False
    pixels_per_cm: float | None = None


Planned = tuple[Call, list[str]]
"""With the names of the fingerprints that its results depend on."""


def _track(study: Workspace, chosen: Choices) -> Planned:
    """Tracks that labels name, and those in a folder of the user's, are never replaced."""
    recordings, is_users = study.recordings(), not study.tracks.is_relative_to(study.results)
    kept = {r.path for r in recordings if r.track or (is_users and study.tracks_of(r.path))}
    if not (rest := [replace(each, columns=()) for each in recordings if each.path not in kept]):
        raise InputError("Every video is labelled by track or has tracks of yours, and those stay.")
    outputs, options = {"out": study.name(study.tracks)}, {"subjects": chosen.subjects}
    return Call("track", [study.listing("to-track.csv", rest)], outputs, options), [VIDEOS]


def _train(study: Workspace, chosen: Choices) -> Planned:
    with study.table.opened() as (labels, _):
        if labels.is_empty:
            raise InputError("There are no labels to learn from yet.")
    seconds, outputs = 60 * chosen.minutes, {"out": study.name(study.model.parent)}
    options = {"time": f"{seconds:g}s", "pretrained": None if study.pretrained else False}
    options |= {"paths": None if chosen.network else "flow", "tracks": _tracks(study)}
    inputs = [study.name(study.table.path)]
    return Call("crossval", inputs, outputs, options, {}, seconds), [LABELS, VIDEOS, TRACKS]


def _predict(study: Workspace, _: Choices) -> Planned:
    if not is_model(study.model):
        raise InputError("Train the final model first.")
    with study.table.opened() as (labels, _version):
        outputs = {"segments": study.name(study.bouts)} if labels.timed else {}
    outputs["csv"] = study.name(study.results / "videos.csv")
    inputs = [study.name(study.model), study.listing("recordings.csv", study.recordings())]
    call = Call("predict", inputs, outputs, {"tracks": _tracks(study)})
    return call, [MODEL, SUBJECTS, VIDEOS, TRACKS]


def _summarize(study: Workspace, chosen: Choices) -> Planned:
    is_predicted, recordings = chosen.source == "model", study.recordings()
    if is_predicted and not study.bouts.exists():
        raise InputError("Run the model on every recording first, or summarise your labels.")
    cells = [{name.casefold(): v for name, v in row.items()} for row in user_columns(recordings)]
    if SUBJECT not in cells[0]:
        units = ["video", *(name for name in ("arena", "track") if name in cells[0])]
    elif nameless := [r.name for r, row in zip(recordings, cells, strict=True) if not row[SUBJECT]]:
        raise InputError(f"{nameless[0]} has no subject. Give one to every recording, or to none.")
    else:
        units = [SUBJECT]
    files = {"out": "summary.csv", "plot": "figure.svg", "ethogram": "ethogram.png"}
    files |= {"tests": "tests.csv"} if chosen.tests and chosen.by else {}
    options = chosen.model_dump(include={"measure", "bin_seconds"}) | {"by": units + chosen.by}
    needs = [BOUTS] if is_predicted else [LABELS, SUBJECTS]
    if not is_predicted:
        options["recordings"] = study.listing("recordings.csv", recordings)
    if tracks := _tracks(study):
        files |= {"movement": "movement.csv", "occupancy": "occupancy.png"}
        zones = study.name(study.zones) if study.zones.exists() else None
        options |= {"tracks": tracks, "zones": zones, "pixels_per_cm": chosen.pixels_per_cm}
    outputs = {option: study.name(study.results / name) for option, name in files.items()}
    inputs = [study.name(study.bouts if is_predicted else study.table.path)]
    return Call("summarize", inputs, outputs, options), [*needs, TRACKS, ZONES]


def _tracks(study: Workspace) -> str | None:
    return study.name(folder) if (folder := study.usable_tracks()) else None


class Step(NamedTuple):
    plan: Callable[[Workspace, Choices], Planned]
    makes: str | None = None
    """The fingerprint of what it makes for later steps, which are out of date when it is."""


STEPS = {
    "track": Step(_track),
    "train": Step(_train, MODEL),
    "predict": Step(_predict, BOUTS),
    "summarize": Step(_summarize),
}
