"""Single statements about a video, which every format's reader yields."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from vidspan.labels.labelled import Columns, Stretch
from vidspan.labels.model import Fault, Observation
from vidspan.labels.readers.text import unescape_bytes
from vidspan.labels.stretches import WHOLE, subtract
from vidspan.video.view import Crop

SCORED = "[scored]"
UNSCORED = "[unscored]"
FAILED = "[failed]"
"""The label in the one row of a recording that `predict` could not score."""

_SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "validate", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_UCF_CLIP = re.compile(r"v_([A-Za-z]+_g\d\d)_c\d\d")


@dataclass(frozen=True, slots=True)
class Entry:
    """One row of a label file, or what stands for a row in its format."""

    path: Path
    origin: str
    label: str | None = None
    stretch: Stretch | None = None
    timed: bool = False
    """Whether the file holds segments. Such an entry without a label only lists its video."""
    split: str | None = None
    group: str | None = None
    crop: Crop | None = None
    columns: Columns = ()
    """The row's further cells that are not empty."""
    arena: str | None = None
    track: str | None = None
    is_point: bool = False
    observation: Observation | None = None
    """Where its file has observations. The stretch is then on that one's clock."""
    uncoded: str = ""
    """For an `UNSCORED` mark that holds only where a model learns or is scored: the reason."""
    scope: int = 0
    """When files are joined, the number of the first that knows the same classes as its own."""

    @property
    def is_mark(self) -> bool:
        return self.timed and read_mark(self.label or "") is not None

    @property
    def has_class(self) -> bool:
        return bool(self.label) and not self.is_mark

    @property
    def marked_class(self) -> str:
        return mark[1] if self.timed and (mark := read_mark(self.label or "")) else ""


@dataclass(eq=False)
class FileLabels:
    """All that one label file, or one folder of class folders, has to say."""

    path: Path
    entries: list[Entry]
    ethogram: list[str] = field(default_factory=list)
    """The classes that it lists as those which were looked for."""
    listed: dict[str, list[str]] = field(default_factory=dict)
    """The values that it lists for a column, such as its subjects."""
    faults: list[Fault] = field(default_factory=list)
    name: str = ""
    source: int = 0
    """Which of the sources that the user gave it belongs to."""

    @cached_property
    def classes(self) -> set[str | None]:
        return {*self.ethogram, *(entry.label for entry in self.entries if entry.has_class)}


def read_mark(label: str) -> tuple[str, str] | None:
    """`SCORED` or `UNSCORED`, and the class of a mark such as `[scored] groom` or else ""."""
    if not label.startswith("["):
        return None
    head, bracket, name = label.partition("]")
    kind = head.lower() + bracket
    return (kind, as_named(name.strip())) if kind in (SCORED, UNSCORED) else None


def scored_time(entries: Iterable[Entry], label: str | None = None) -> tuple[Stretch, ...]:
    """Of one video, by the marks of one source: for one class, or else for any."""
    scored, unscored, is_limited = [], [], False
    for entry in entries:
        if mark := entry.timed and not entry.uncoded and read_mark(entry.label or ""):
            kind, name = mark
            is_limited |= kind == SCORED
            if kind == SCORED and (label is None or name in ("", label)):
                scored.append(entry.stretch or WHOLE[0])
            elif kind == UNSCORED and name in ("", label):
                unscored.append(entry.stretch or WHOLE[0])
    if not (is_limited or unscored):
        return WHOLE
    return subtract(scored if is_limited else WHOLE, unscored)


def as_named(name: str) -> str:
    """With one spelling for each accent, and for each byte of a name that is not UTF-8.

    macOS keeps the accents of file names apart from their letters.
    """
    return unicodedata.normalize("NFC", unescape_bytes(name))


def track_name(cell: str) -> str | None:
    """One empty cell makes pandas write the track 1 as `1.0`."""
    return re.sub(r"^(\d+)[.,]0+$", r"\1", as_named(cell)) or None


def standard_split(name: str) -> str | None:
    """`train`, `val` or `test`, for any of their usual spellings."""
    plain = unicodedata.normalize("NFKC", name).casefold().strip().rstrip(".")
    return _SPLIT_NAMES.get(re.sub(r"[ _-]?(set|data)$", "", plain))


def split_name(name: str) -> str | None:
    """A standard split, a name of the user's own, or None for an empty one."""
    return standard_split(name) or name or None


def ucf_group(path: Path) -> str | None:
    """The recording that a clip named in UCF101's way was cut from."""
    found = _UCF_CLIP.fullmatch(path.stem)
    return found[1] if found else None
