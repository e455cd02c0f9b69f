"""From the files, folders, arrays or table that a user gives to a list of videos and arenas."""

from __future__ import annotations

import glob
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from vidspan import progress
from vidspan.errors import InputError
from vidspan.files import PathLike
from vidspan.inference.results.tables import FIXED_COLUMNS
from vidspan.inference.shards import Shard
from vidspan.inference.source import as_labelled
from vidspan.labels.labelled import Key, LabelledVideo
from vidspan.labels.readers.label_file import USUAL_SUFFIXES
from vidspan.labels.readers.locate import absolute, videos_below
from vidspan.labels.readers.options import ReadOptions
from vidspan.labels.readers.recordings import read_recordings
from vidspan.notebook import is_data_frame
from vidspan.outputs import was_written
from vidspan.video.frames import FrameArray, Frames, is_frames
from vidspan.video.info import VideoError
from vidspan.video.names import IMAGE_SUFFIXES, is_video, numbered_frames
from vidspan.video.view import Crop
from vidspan.wording import some_names

if TYPE_CHECKING:
    from pandas import DataFrame

Videos: TypeAlias = "PathLike | DataFrame | FrameArray | Iterable[PathLike | FrameArray]"

_LONGEST_ARENA = 40
# Nobody takes these for videos, so leaving them out needs no mention.
_PAPERWORK = IMAGE_SUFFIXES | {".csv", ".json", ".md", ".pdf", ".svg", ".txt", ".vtt", ".xlsx"}
_PAPERWORK |= {".boris", ".eaf", ".h5", ".html", ".safetensors", ".slp", ".toml"}


@dataclass
class Inputs:
    rows: list[LabelledVideo] = field(default_factory=list)
    """One for each video, or each of its arenas."""
    stems: dict[Key, str] = field(default_factory=dict)
    """What each row's own files are called, in the same order."""
    arrays: dict[Path, Frames] = field(default_factory=dict)
    failed: list[tuple[VideoError, str]] = field(default_factory=list)
    """Each with its row, if it has one."""
    faulty: list[LabelledVideo] = field(default_factory=list)
    """Those of a table's failed rows that name a recording, other than by repeating one."""
    is_shard: bool = False
    elsewhere: int = 0
    """How many rows the other shards have."""
    _taken: set[str] = field(default_factory=set)

    def add(self, row: LabelledVideo, stem: str) -> LabelledVideo:
        """`stem` is that of its video. A row that is here already keeps its place."""
        if row.key not in self.stems:
            self._place(row, stem, row.arena, row.track)
        return row

    def divide(self, tracks: Mapping[Key, Sequence[LabelledVideo]]) -> None:
        """Each row gives way to those of its tracks."""
        stems, self.stems, self.rows = self.stems, {}, []
        for key, stem in stems.items():
            self._taken.remove(stem.casefold())
            for row in tracks[key]:
                if row.key == key:
                    self._place(row, stem)
                elif row.key not in stems:  # Or else a table gives that track a row of its own.
                    self._place(row, stem, row.track)

    def _place(self, row: LabelledVideo, stem: str, *parts: str | None) -> None:
        for part in filter(None, parts):
            # Players take `video.left.vtt` for subtitles of `video.mp4`.
            stem += "." + re.sub(r"[^\w,+-]", "_", part)[:_LONGEST_ARENA]
        while stem.casefold() in self._taken:
            stem += "_"
        self._taken.add(stem.casefold())
        self.rows.append(row)
        self.stems[row.key] = stem

    def remove(self, rows: Iterable[LabelledVideo]) -> None:
        for row in rows:
            self._taken.remove(self.stems.pop(row.key).casefold())
        self.rows = [row for row in self.rows if row.key in self.stems]

    def narrow(self, shard: Shard) -> None:
        """Every shard names its files as a run on all the videos would."""
        videos, count = shard.videos(self.rows, (e.path for e, _ in self.failed)), len(self.rows)
        self.rows = [row for row in self.rows if row.path in videos]
        self.stems = {row.key: self.stems[row.key] for row in self.rows}
        self.failed = [each for each in self.failed if each[0].path in videos]
        self.faulty = [row for row in self.faulty if row.path in videos]
        self.is_shard, self.elsewhere = True, count - len(self.rows)


def gather(videos: Videos, crops: Sequence[Crop], read: ReadOptions, array_fps: float) -> Inputs:
    """A crop holds for the rows that have none, and several crops are the arenas of each."""
    is_one = isinstance(videos, str | os.PathLike) or is_data_frame(videos) or is_frames(videos)
    given: list[Any] = [videos] if is_one or not isinstance(videos, Iterable) else list(videos)
    if not given:
        raise InputError("There are no videos to label. Give files or folders.")
    inputs = Inputs()
    if len(given) == 1 and is_table(given[0]):
        rows = _table_rows(given[0], read, inputs)
        found = {absolute(row.path): (row.path, Path(row.path.name)) for row in rows}
    else:
        if read.columns or read.videos or read.tier:
            progress.say("--columns, --videos and --tier have no effect without a table.")
        found = _found(given, array_fps, inputs)
        rows = [LabelledVideo(path, ()) for path, _ in found.values()]
    stems = _stems(found)
    for row in (each for whole in rows for each in _cropped(whole, crops)):
        inputs.add(row, stems[absolute(row.path)])
    return inputs


def is_table(given: object) -> bool:
    if not isinstance(given, str | os.PathLike):
        return is_data_frame(given)
    return Path(given).suffix.lower() in USUAL_SUFFIXES and not _is_folder(Path(given))


def _table_rows(table: Any, read: ReadOptions, inputs: Inputs) -> list[LabelledVideo]:
    """A video below the working folder is named from there, as if the user had typed it."""
    rows, here = list[LabelledVideo](), Path.cwd()
    for row in read_recordings(table, read):
        path = row.path.relative_to(here) if row.path.is_relative_to(here) else row.path
        user_columns = tuple(
            (f"own_{n}" if n.casefold() in FIXED_COLUMNS else n, v) for n, v in row.columns
        )
        row = replace(row, path=path, columns=user_columns)
        if row.fault:
            inputs.failed.append((VideoError(path, row.fault), row.origin))
        if not (
            row.fault and is_table(path)
        ):  # A row without a video goes by the table's own path.
            (inputs.faulty if row.fault else rows).append(row)
    good = {str(row.key).casefold() for row in rows}
    inputs.faulty = [row for row in inputs.faulty if str(row.key).casefold() not in good]
    return rows


def _cropped(row: LabelledVideo, crops: Sequence[Crop]) -> list[LabelledVideo]:
    if crops and row.crop:
        raise InputError(
            f"{row.origin} has a crop of its own. Give crops in the table or by --crop, not both."
        )
    if len(crops) < 2:
        return [replace(row, crop=crops[0]) if crops else row]
    if row.arena:
        raise InputError(f"{row.origin} is an arena already. Give its crop in a column `crop`.")
    return [replace(row, crop=crop, arena=str(crop)) for crop in crops]


def _found(given: Sequence[Any], fps: float, inputs: Inputs) -> dict[Path, tuple[Path, Path]]:
    """By its absolute path, each video's path as given and below the folder that was named."""
    found: dict[Path, tuple[Path, Path]] = {}
    failed = []
    strays: list[Path] = []
    names = []
    for number, each in enumerate(given):
        if is_data_frame(each):
            raise InputError("Give one DataFrame, and no other videos beside it.")
        if is_frames(each):
            each = Frames(each, fps, f"frames-{number}" if len(given) > 1 else "frames")
            inputs.arrays[each.path] = each
        names.append(each.path if isinstance(each, Frames) else as_labelled(each).path)
    for name in _expanded(names):
        try:
            if name in inputs.arrays:
                found[absolute(name)] = name, name
            elif is_table(name):
                failed.append(VideoError(name, "is no video. Give a recordings table by itself."))
            elif name.is_dir() and not is_video(name):
                below = [path for path in videos_below(name, strays) if not _is_pictures(path)]
                if not below:
                    failed.append(VideoError(name, "is a folder without videos."))
                for path in below:
                    found.setdefault(absolute(path), (path, path.relative_to(name)))
            else:
                found.setdefault(absolute(name), (name, Path(absolute(name).name)))
        except OSError as error:
            failed.append(VideoError(error.filename or name, f"cannot be read ({error.strerror})."))
    if strays := [path for path in strays if path.suffix.lower() not in _PAPERWORK]:
        progress.say(f"Not named like a video, so left out: {some_names(strays, 1)}.")
    inputs.failed += [(error, "") for error in failed]
    return found


def _stems(found: Mapping[Path, tuple[Path, Path]]) -> dict[Path, str]:
    """Paths below the folder that was named, without their extensions.

    Where two would be alike, they keep as much more of the path as tells them apart.
    """
    stems = {
        full: (short if _is_folder(full) else short.with_suffix("")).as_posix()
        for full, (_, short) in found.items()
    }
    kept = 0
    while len(counts := Counter(map(str.casefold, stems.values()))) < len(stems):
        kept += 1
        alike = [full for full, stem in stems.items() if counts[stem.casefold()] > 1]
        for number, full in enumerate(alike, 1):
            # Paths that differ only in case or drive are told apart by a number.
            suffix = f"-{number}" if kept >= len(full.parts) else ""
            stems[full] = "/".join(full.parts[1:][-kept:]) + suffix
    return stems


def _expanded(names: Iterable[Path]) -> Iterator[Path]:
    """Windows' shells leave `*` and `?` to the program. Brackets are part of a name."""
    for name in names:
        is_pattern = bool({"*", "?"} & set(str(name))) and not os.path.lexists(name)
        pattern = str(name).replace("[", "[[]")
        matches = sorted(glob.glob(pattern, recursive=True)) if is_pattern else []  # noqa: PTH207
        yield from map(Path, matches) if matches else [name]


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112 (it also answers for a name that is too long)


def _is_pictures(path: Path) -> bool:
    """The timelines of `clip1` and `clip2`, drawn by an earlier run, look like numbered frames."""
    return path.is_dir() and was_written(path / numbered_frames(path)[0])
