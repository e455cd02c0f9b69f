"""From what a user names to the videos and the table of a review."""

from __future__ import annotations

import os
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from vidspan import progress
from vidspan.errors import InputError
from vidspan.inference.listing import Videos, gather, is_table
from vidspan.labels.labelled import LabelledVideo
from vidspan.labels.readers import ReadOptions, read_labels
from vidspan.labels.readers.locate import absolute
from vidspan.labels.writers.table import write_label_table
from vidspan.review.labels import Given, Kind, id_of
from vidspan.review.plain_table import ForeignError
from vidspan.review.table import Table, TableError
from vidspan.store.folder import read_folder
from vidspan.video.decode import VideoError, probe
from vidspan.video.rate import ASSUMED_FPS

# With no table and no model to say, this many videos of at most this length are taken for clips.
_MANY_CLIPS, _CLIP_SECONDS = 8, 15
_COPY = ".review.csv"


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
    return _open_table(labels, _find_videos(videos, plain), read, model)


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
        own = given[id_of(row.path)]
        if all(each.arena != row.arena for each in own):
            own.append(replace(row, path=own[0].path if own else absolute(row.path)))
    return dict(given)


def _open_table(labels: Path, given: Given, read: ReadOptions, model: Path | None) -> Table:
    """The table at `labels` or, if those are another tool's, a copy of them beside it."""
    if not labels.exists() and labels.suffix.lower() != ".csv":
        raise InputError(f"{labels} does not exist. A new label table needs a name ending in .csv.")
    spec = read_folder(model).description.spec if model else None
    kind: Kind = "videos" if (not spec.from_segments if spec else _are_clips(given)) else "segments"
    table = Table(absolute(labels), given, read, kind, spec.classes if spec else ())
    try:
        with table.opened() as (opened, _):
            others = opened.left_alone()
    except TableError as error:
        if not isinstance(error.__cause__, ForeignError):
            raise
        copy = _imported(table.path, given, read)
        return _open_table(copy, given, ReadOptions(video_fps=read.video_fps), model)
    if table.path.exists() and not os.access(table.path, os.W_OK):
        progress.say(f"Warning: {labels} is read-only, so no edit can be saved until that changes.")
    if others:
        more = f" and {len(others) - 1} more" if others[1:] else ""
        progress.say(f"Not under review, but kept in the table: {others[0]}{more}.")
        names = {name for first, *_ in given.values() for name in _names(first.path)}
        if lost := [path for path in others if path.name in names and not path.exists()]:
            other_way = "" if labels.name.endswith(_COPY) else ", or add --videos FOLDER"
            progress.say(
                f"Warning: The table names {lost[0]}, which does not exist, so its labels are not "
                f"shown. If it is the video of that name under review, correct its path{other_way}."
            )
    return table


def _are_clips(given: Given) -> bool:
    try:
        first = next(iter(given.values()))[0].path
        return len(given) >= _MANY_CLIPS and probe(first).seconds <= _CLIP_SECONDS
    except VideoError:
        return False


def _imported(source: Path, given: Given, read: ReadOptions) -> Path:
    copy = source.with_name(f"{source.name if source.is_dir() else source.stem}{_COPY}")
    if copy == source or source.name.endswith(_COPY):
        raise InputError(f"{source} must stay a table of video,start,end,label or video,label.")
    if copy.exists():
        progress.say(f"Going on with {copy}, into which {source.name} was imported before.")
        if source.stat().st_mtime > copy.stat().st_mtime:
            progress.say(f"{source.name} has changed since. To import it anew, move {copy.name}.")
        return copy
    videos = read_labels(source, read)
    if faulty := [video for video in videos if video.fault]:
        raise InputError(f"{faulty[0].origin}: {faulty[0].fault}.")
    write_label_table(copy, copy, _at_home(videos, given), {})
    progress.say(f"{source.name} is imported into {copy}, and stays as it is.")
    return copy


def _names(video: Path) -> tuple[str, str]:
    return video.name, video.stem


def _at_home(videos: list[LabelledVideo], given: Given) -> list[LabelledVideo]:
    """Another tool's file often has another machine's paths. A name that fits one video will do."""
    homes, claims = defaultdict(set), defaultdict(set)
    for first, *_ in given.values():
        for name in _names(first.path):
            homes[name].add(first.path)
    for video in videos:
        claims[video.path.name].add(video.path)
    moved = {
        path: home
        for name, (path, *rivals) in claims.items()
        if not (rivals or path.exists()) and len(homes[name]) == 1
        for home in homes[name]
    }
    for path, home in list(moved.items())[:1]:
        progress.say(f"Taking {path} to be {home}, and likewise for other videos.")
    return [replace(video, path=moved.get(video.path, video.path)) for video in videos]
