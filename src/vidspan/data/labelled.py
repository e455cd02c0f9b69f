"""What every label reader yields, so that nothing after it knows a file format."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from vidspan.video.view import Crop

Stretch = tuple[float, float]
"""Start and end in seconds from a video's first frame. The end may be infinite."""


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
    columns: tuple[tuple[str, str], ...] = field(default=(), compare=False)
    """The names and values of a table's further columns, of those that have one value for it."""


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
