"""What every label reader yields, so that nothing after it knows a file format."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from vidspan.errors import InputError, unknown
from vidspan.files import PathLike
from vidspan.labels.names import fold
from vidspan.video.view import Crop
from vidspan.wording import counted

Stretch = tuple[float, float]
"""Start and end in seconds from a video's first frame. The end may be infinite."""
Columns = tuple[tuple[str, str], ...]
"""Names of a table's columns, each with its value."""

_PLACES = ("arena", "track", "crop", "group")


class Arena(NamedTuple):
    """A named part of a video's picture, one tracked subject in it, or both."""

    path: Path
    name: str | None
    track: str | None = None

    @property
    def part(self) -> str:
        """For people: `left`, `track 1` or `left, track 1`."""
        return ", ".join(filter(None, [self.name, self.track and f"track {self.track}"]))

    def __str__(self) -> str:
        return f"{self.path} [{self.part}]"


Key = Path | Arena
"""What tells labelled videos apart. Facts about a file, such as its length, go by its path."""


def key_of(path: PathLike, arena: str | None, track: str | None = None) -> Key:
    return Path(path) if arena is None and track is None else Arena(Path(path), arena, track)


def path_of(key: Key) -> Path:
    return key.path if isinstance(key, Arena) else key


@dataclass(frozen=True)
class Segment:
    start_seconds: float
    end_seconds: float
    label: str
    origin: str = ""
    """Where it was read, for messages: `labels.csv, row 7`."""
    columns: Columns = field(default=(), compare=False)
    """The further cells of its row."""


@dataclass(frozen=True)
class LabelledVideo:
    """A video, or one arena or tracked subject of it."""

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
    arena: str | None = None
    fault: str = ""
    """Why these rows cannot be used, where the label file alone shows that."""
    unknown: tuple[tuple[str, tuple[Stretch, ...]], ...] = ()
    """The classes that nobody looked for in some of the scored time, each with that time.

    There the class is neither present nor absent. Without segments, that holds for the video.
    """
    classes: tuple[str, ...] = field(default=(), compare=False)
    """Every class that the labels as a whole know, though it may never occur."""
    track: str | None = None
    """The name of the track whose subject the labels are about."""

    @property
    def key(self) -> Key:
        is_part = self.arena or self.track
        return Arena(self.path, self.arena, self.track) if is_part else self.path

    @property
    def name(self) -> str:
        """For people: `day1.mp4`, or `day1.mp4 [left]`."""
        return str(key_of(self.path.name, self.arena, self.track))

    def with_origin(self, problem: str) -> str:
        """A message about it that names its row."""
        return f"{problem.rstrip('.')} ({self.origin})" if self.origin else problem


def user_columns(
    videos: Sequence[LabelledVideo], taken: Collection[str] = ()
) -> list[dict[str, str]]:
    """What an output repeats of each video: its arena, track, crop, group and further columns.

    All have the same names, which are those with one value in any video. A name that the output has
    `taken` for itself gets `own_` before it.
    """
    spelt = {name: name for name in _PLACES}
    rows = []
    for video in videos:
        row = {spelt.setdefault(name.casefold(), name): value for name, value in video.columns}
        places = {name: getattr(video, name) for name in _PLACES}
        rows.append(row | {name: str(value) for name, value in places.items() if value})
    used = {name for row in rows for name in row}
    # Groups that were read from `subject` or another column are there already.
    if any(all(row.get(name) == row.get("group") for row in rows) for name in used - {*_PLACES}):
        used.discard("group")
    for video, row in zip(videos, rows, strict=True):
        row |= {spelt.get(name.casefold(), name): "(varies)" for name in video.varying_columns}
    taken = {name.casefold() for name in taken}
    names = {name: f"own_{name}" if key in taken else name for key, name in spelt.items()}
    return [{new: row.get(old, "") for old, new in names.items() if old in used} for row in rows]


def values_of(videos: Sequence[LabelledVideo], column: str) -> list[str]:
    """Each video's value in a further column, or its video, arena, track, group or split."""
    names = {"video": None, "group": None, "split": None}
    for video in videos:
        names |= dict.fromkeys([*dict(video.columns), *video.varying_columns])
        names |= {name: None for name in ("arena", "track") if getattr(video, name)}
    if not (key := next((name.casefold() for name in names if fold(name) == fold(column)), None)):
        raise unknown("column", column, names)
    return [_value(video, key, column) for video in videos]


def _value(video: LabelledVideo, key: str, column: str) -> str:
    values = {name.casefold(): value for name, value in video.columns}
    stated = {"video": str(video.path), "group": video.group, "split": video.split}
    stated |= {"arena": video.arena, "track": video.track}
    if value := stated.get(key) or values.get(key):
        return value
    where = f"{video.origin}: " if video.origin else ""
    if key in map(str.casefold, video.varying_columns):
        raise InputError(
            f"{where}the column {column!r} varies within {video.name}. Choose a column that"
            " has one value for each video."
        )
    raise InputError(
        f"{where}{video.name} has no value in the column {column!r}. Give every video one."
    )


def amount_of(videos: Sequence[LabelledVideo]) -> str:
    """`8 videos`, or `8 arenas of 4 videos`."""
    files = len({video.path for video in videos})
    parts = "tracks" if any(video.track for video in videos) else "arenas"
    return f"{len(videos)} {parts} of " * (files < len(videos)) + counted(files, "video")


def class_names(videos: Iterable[LabelledVideo]) -> list[str]:
    """Sorted, with whole numbers in numeric order, so that labels 0 to 35 keep their index."""
    names = {label for video in videos for label in video.labels}
    return sorted(names, key=lambda n: (0, int(n), n) if n.isdecimal() else (1, 0, n))


def has_segments(videos: Iterable[LabelledVideo]) -> bool:
    return any(video.segments is not None for video in videos)


def is_multi_label(videos: Iterable[LabelledVideo]) -> bool:
    usable = (video for video in videos if not video.fault)
    return any(video.segments is not None or len(video.labels) != 1 for video in usable)


def is_learnt(video: LabelledVideo) -> bool:
    """Whether training may use it, to learn from or to validate on."""
    return video.split in (None, "train", "val")
