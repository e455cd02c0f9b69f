"""What every label reader yields, so that nothing after it knows a file format."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from vidspan.errors import InputError, unknown
from vidspan.video.view import Crop

Stretch = tuple[float, float]
"""Start and end in seconds from a video's first frame. The end may be infinite."""
Columns = tuple[tuple[str, str], ...]
"""Names of a table's columns, each with its value."""


@dataclass(frozen=True)
class Segment:
    start_seconds: float
    end_seconds: float
    label: str
    origin: str = ""
    """Where it was read, for messages: `labels.csv, row 7`."""


@dataclass(frozen=True)
class LabelledVideo:
    path: Path
    labels: tuple[str, ...]
    """Every class that occurs in the video, sorted. May be empty."""
    split: str | None = None
    """`train`, `val`, `test`, a name of the user's own, or None where the data has no splits."""
    group: str | None = None
    crop: Crop | None = None
    segments: tuple[Segment, ...] | None = None
    """None for video-level labels. Scored time outside every segment is background."""
    scored: tuple[Stretch, ...] | None = None
    """The stretches that were annotated, sorted and disjoint. None means the whole video."""
    origin: str = ""
    columns: Columns = field(default=(), compare=False)
    """The names and values of a table's further columns, of those that have one value for it."""
    varying_columns: tuple[str, ...] = field(default=(), compare=False)
    """The names of those that have several."""


def values_of(videos: Sequence[LabelledVideo], column: str) -> list[str]:
    """Each video's value in a further column, or its `group`, `split` or `video` (its path)."""
    key = column.strip().casefold()
    names = {"video": None, "group": None, "split": None}
    for video in videos:
        names |= dict.fromkeys([*dict(video.columns), *video.varying_columns])
    if key not in map(str.casefold, names):
        raise unknown("column", column, names)
    return [_value(video, key, column) for video in videos]


def _value(video: LabelledVideo, key: str, column: str) -> str:
    values = {name.casefold(): value for name, value in video.columns}
    own = {"video": str(video.path), "group": video.group, "split": video.split}
    if value := (values | own).get(key):
        return value
    where = f"{video.origin}: " if video.origin else ""
    if key in map(str.casefold, video.varying_columns):
        raise InputError(
            f"{where}the column {column!r} varies within {video.path.name}. Choose a column that"
            " has one value for each video."
        )
    raise InputError(
        f"{where}{video.path.name} has no value in the column {column!r}. Give every video one."
    )


def class_names(videos: Iterable[LabelledVideo]) -> list[str]:
    """Sorted, with whole numbers in numeric order, so that labels 0 to 35 keep their index."""
    names = {label for video in videos for label in video.labels}
    return sorted(names, key=lambda n: (0, int(n), n) if n.isdecimal() else (1, 0, n))


def has_segments(videos: Iterable[LabelledVideo]) -> bool:
    return any(video.segments is not None for video in videos)


def is_multi_label(videos: Iterable[LabelledVideo]) -> bool:
    return any(video.segments is not None or len(video.labels) != 1 for video in videos)


def is_learnt(video: LabelledVideo) -> bool:
    """Whether training may use it, to learn from or to validate on."""
    return video.split in (None, "train", "val")
