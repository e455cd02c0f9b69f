"""What a label file cannot say for itself."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from vidspan.errors import InputError, unknown

TIME_ROLES = ("start", "end", "duration", "frame", "time", "point")
ROLES = ("video", "label", *TIME_ROLES, "split", "group", "crop", "arena", "track")
RESERVED = ("start", "end", "duration", "split", "group", "crop", "track")
"""A column of the user's whose name has such a role is written with `own_` before it."""
UNITS: dict[str, float | None] = {
    **dict.fromkeys(("seconds", "s", "sec", "secs", "second"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "milliseconds"), 0.001),
    **dict.fromkeys(("minutes", "min", "mins"), 60.0),
    **dict.fromkeys(("hours", "hour"), 3600.0),
    **dict.fromkeys(("frames", "frame"), None),
}
"""In seconds. None stands for frames."""
FIXED_FRAMES = "fixed-frames"

_EXAMPLE = "--columns video=File,start=In,end=Out,label=Behavior"
# A column's name may hold a comma.
_NEXT_PAIR = re.compile(r"[,;](?=\s*\w+\s*=)")


@dataclass(frozen=True)
class ReadOptions:
    videos: Path | None = None
    """The folder that holds the videos, if they are not where the label file says."""
    tier: tuple[str, ...] = ()
    """The ELAN tiers, BORIS subjects, VIA attributes, Label Studio controls or sheets to read."""
    label_fps: float | None = None
    """The rate at which labels count frames, if they do not count the video's own."""
    point_seconds: float = 0.5
    """The length of the segment around a point event."""
    modifiers: bool = False
    """Whether a BORIS behaviour with each of its modifiers is a class of its own."""
    columns: Mapping[str, str] | str | None = field(default=None, hash=False)
    """Which column holds what: `{"video": "File", "start": "In"}` or `"video=File,start=In"`."""
    video_fps: float | None = None
    """The rate at which the videos were recorded, whatever they state."""
    rater: str | None = None
    """Whose labels to use, where a video has several raters."""

    def __post_init__(self) -> None:
        for flag, value in (
            ("--label-fps", self.label_fps),
            ("--point-seconds", self.point_seconds),
            ("--video-fps", self.video_fps),
        ):
            if value is not None and not 0 < value < math.inf:
                raise InputError(f"{flag} must be above 0; got {value}.")
        if self.column_option.unit == FIXED_FRAMES and self.label_fps is None:
            raise InputError(f"--columns unit={FIXED_FRAMES} needs their rate as --label-fps.")

    @property
    def column_option(self) -> ColumnOption:
        return _parse_columns(self.columns)


@dataclass(frozen=True)
class ColumnOption:
    """What `--columns` says about a table or a list."""

    names: Mapping[str, str] = field(default_factory=dict)
    """For each role that is given, its column's name, or its number from 1."""
    unit: str | None = None
    ignore: tuple[str, ...] = ()
    no_times: bool = False
    """Whether the labels are of whole videos, whatever the other columns look like."""
    exact_names: bool = False
    """Whether names that differ only in case, spacing or width stay apart."""

    @property
    def is_numbered(self) -> bool:
        return bool(self.names) and all(name.isdecimal() for name in self.names.values())


def _parse_columns(given: Mapping[str, str] | str | None) -> ColumnOption:
    values: dict[str, str] = {}
    ignore = []
    for key, value in _pairs(given):
        if key not in (keys := (*ROLES, "unit", "ignore", "times", "names")):
            raise InputError(f"--columns: {unknown('role', key, keys)} Write it as in {_EXAMPLE}.")
        if not value:
            raise InputError(f"--columns: {key}= has no value. Write it as in {_EXAMPLE}.")
        if key == "ignore":
            ignore.append(value)
        elif values.setdefault(key, value) != value:
            raise InputError(f"--columns gives {key} twice: {values[key]!r} and {value!r}.")
    unit, times, names = (values.pop(key, "").lower() or None for key in ("unit", "times", "names"))
    if names not in (None, "exact"):
        raise InputError(f"--columns: names={names} is unknown. Its one value is names=exact.")
    if unit and unit not in (*UNITS, FIXED_FRAMES):
        usual = ("seconds", "ms", "minutes", "hours", "frames", FIXED_FRAMES)
        raise InputError(f"--columns: {unknown('unit', unit, usual)}")
    if times not in (None, "none"):
        raise InputError(f"--columns: times={times} is unknown. Its one value is times=none.")
    timed = [role for role in TIME_ROLES if role in values]
    if times and (timed or unit):
        raise InputError(f"--columns: times=none cannot go with {[*timed, 'unit'][0]}=.")
    if len(timed) > 1 and timed not in (["start", "end"], ["start", "duration"]):
        raise InputError(
            f"--columns: {' and '.join(timed)} cannot go together. Give start with end or"
            " duration, or one of frame, time and point."
        )
    return ColumnOption(values, unit, tuple(ignore), bool(times), bool(names))


def _pairs(given: Mapping[str, str] | str | None) -> list[tuple[str, str]]:
    if not given:
        return []
    if isinstance(given, Mapping):
        return [(str(key).strip().lower(), str(value).strip()) for key, value in given.items()]
    if not isinstance(given, str) or "=" not in given:
        raise InputError(f"--columns {given!r} names no role. Write it as in {_EXAMPLE}.")
    pairs = (pair.partition("=") for pair in _NEXT_PAIR.split(given.strip(" ,")))
    return [(key.strip().lower(), value.strip()) for key, _, value in pairs]
