"""From what a user names to the videos and the table of a review."""

from __future__ import annotations

import os
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path

from vidspan import progress
from vidspan.errors import InputError
from vidspan.inference.listing import Videos, gather, is_table
from vidspan.labels.labelled import LabelledVideo
from vidspan.labels.readers import ReadOptions
from vidspan.labels.readers.locate import absolute
from vidspan.review.edits import Kind
from vidspan.review.importing import bring_in, copy_of
from vidspan.review.labels import Given, id_of
from vidspan.review.plain_table import ForeignError
from vidspan.review.table import Table, TableError
from vidspan.store.folder import read_folder
from vidspan.video.clock import ASSUMED_FPS
from vidspan.video.decode import VideoError, probe
from vidspan.video.names import is_video

# With no table and no model to say, this many videos of at most this length are taken for clips.
_MANY_CLIPS, _CLIP_SECONDS = 8, 15
_RECORDINGS = "recordings.csv"


def usual_table(videos: Videos) -> Path:
    """`labels.csv` in the folder that was named, or that holds all that were."""
    paths = _named(videos)
    folders = [p if p.is_dir() and not is_video(p) else p.parent for p in map(absolute, paths)]
    return Path(os.path.commonpath(folders or [Path.cwd()]), "labels.csv")


def _named(videos: Videos) -> list[Path]:
    given = videos if isinstance(videos, list | tuple) else [videos]
    return [Path(each) for each in given if isinstance(each, str | os.PathLike)]


def open_review(
    videos: Videos, labels: Path, read: ReadOptions, model: Path | None = None
) -> Table:
    """`--columns` and `--videos` describe a recordings table if there is one, or else `labels`."""
    plain = ReadOptions(video_fps=read.video_fps)
    if is_table(videos[0] if isinstance(videos, list | tuple) and videos else videos):
        given = _find_videos(videos, replace(plain, columns=read.columns, videos=read.videos))
        return _open_table(labels, given, replace(read, columns=None, videos=None), model)
    if read.columns and not labels.exists():
        raise InputError(f"{labels} does not exist, so --columns has nothing to describe.")
    given, table = _find_videos(videos, plain), absolute(labels).with_name(_RECORDINGS)
    if [*map(absolute, _named(videos))] == [table.parent] and table.is_file():
        progress.say(f"The arenas and columns of the videos that it lists come from {table}.")
        given = {**given, **_find_videos(table, plain)}
    return _open_table(labels, given, read, model)


def _find_videos(videos: Videos, read: ReadOptions) -> Given:
    inputs = gather(videos, (), read, ASSUMED_FPS)
    if inputs.arrays:
        raise InputError("A review needs video files, since its table names them.")
    if inputs.failed:
        error, origin = inputs.failed[0]
        raise InputError(f"{origin}: {error}" if origin else str(error))
    given: dict[str, list[LabelledVideo]] = defaultdict(list)
    for row in inputs.rows:
        if not row.path.exists():
            raise VideoError(row.path, "does not exist.")
        arenas = given[id_of(row.path)]
        if all((each.arena, each.track) != (row.arena, row.track) for each in arenas):
            arenas.append(replace(row, path=arenas[0].path if arenas else absolute(row.path)))
    return dict(given)


def _open_table(labels: Path, given: Given, read: ReadOptions, model: Path | None) -> Table:
    """The table at `labels` or, if those are another tool's, a copy of them beside it."""
    if not labels.exists() and labels.suffix.lower() != ".csv":
        raise InputError(f"{labels} does not exist. A new label table needs a name ending in .csv.")
    spec = read_folder(model).description.spec if model else None
    kind: Kind = (
        "videos"
        if (not spec.from_segments if spec else _are_clips(given, read.video_fps))
        else "segments"
    )
    new = partial(Table, given=given, kind=kind, classes=spec.classes if spec else ())
    table, is_plain = new(absolute(labels), read=read), False
    try:
        if not labels.is_dir():
            with table.opened():
                is_plain = True
    except TableError as error:
        if not isinstance(error.__cause__, ForeignError):
            raise
    if not is_plain:
        options = ReadOptions(
            point_seconds=read.point_seconds, video_fps=read.video_fps, rater=read.rater
        )
        source, table = table.path, new(copy_of(table.path), read=options)
        bring_in(source, table, replace(read, rater=None))
    with table.opened() as (opened, _):
        others = opened.left_alone
    if table.path.exists() and not os.access(table.path, os.W_OK):
        progress.say(f"Warning: {labels} is read-only, so no edit can be saved until that changes.")
    if others:
        more = f" and {len(others) - 1} more" if others[1:] else ""
        progress.say(f"Not under review, but kept in the table: {others[0]}{more}.")
        names = {
            name for first, *_ in given.values() for name in (first.path.name, first.path.stem)
        }
        if lost := [path for path in others if path.name in names and not path.exists()]:
            other_way = ", or add --videos FOLDER" * is_plain
            progress.say(
                f"Warning: The table names {lost[0]}, which does not exist, so its labels are not "
                f"shown. If it is the video of that name under review, correct its path{other_way}."
            )
    return table


def _are_clips(given: Given, video_fps: float | None) -> bool:
    try:
        first = next(iter(given.values()))[0].path
        return (
            len(given) >= _MANY_CLIPS and probe(first, video_fps=video_fps).seconds <= _CLIP_SECONDS
        )
    except VideoError:
        return False
