"""Writing labels as the plain table that the readers take."""

from __future__ import annotations

import math
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import chain
from pathlib import Path

from vidspan.errors import InputError
from vidspan.files import write_csv
from vidspan.labels.labelled import Columns, Stretch
from vidspan.labels.model import (
    OBSERVATION,
    OF_EVENTS,
    OFFSET,
    RATER,
    RATERS,
    SOURCE,
    UNCODED,
    Observation,
    Recording,
    Study,
    Video,
    cell,
)
from vidspan.labels.readers.column_option import RESERVED, TIME_ROLES
from vidspan.labels.readers.columns import role_of
from vidspan.labels.readers.entries import SCORED, UNSCORED
from vidspan.labels.readers.label_file import seconds_of
from vidspan.labels.readers.limits import MAX_SECONDS
from vidspan.labels.readers.locate import absolute
from vidspan.labels.stretches import WHOLE, subtract

_OPTIONAL = ("split", "group", "crop", "arena", "track")


def video_name(video: Path, table: Path, *, climb: bool = False) -> str:
    """Relative to the table for a video in or below its folder, and otherwise absolute.

    With `climb`, it is relative whenever the two share a folder, which can then be moved.
    """
    video, folder = absolute(video), absolute(table).parent
    if video != folder and video.is_relative_to(folder):
        name = video.relative_to(folder).as_posix()
        # Readers of tables drop the spaces that a cell begins with.
        return f"./{name}" if name[0].isspace() else name
    if climb and video.parts[:2] == folder.parts[:2]:
        relative = Path(os.path.relpath(video, folder))
        # From a folder that is a link, `..` leads somewhere else.
        if os.path.realpath(folder / relative) == os.path.realpath(video):
            return relative.as_posix()
    return video.as_posix()


def write_table(path: Path, table: Path, study: Study) -> None:
    """Write to `path` a table that will lie at `table`."""
    rows = label_rows(study, cache(lambda video: video_name(video, table, climb=True)))
    first = next(rows, {"video": None, "label": None})
    write_csv(path, list(first), ([*row.values()] for row in chain([first], rows)))


def label_rows(study: Study, name: Callable[[Path], str]) -> Iterator[dict[str, object]]:
    """All with the same columns: the labels', and then the user's own. Times are each video's."""
    shared = Counter((v.path, each.rater) for each in study.observations for v in each.videos)
    parts = [
        (video, recording, _whose(each, video, recording, shared[video.path, each.rater] > 1), each)
        for each in study.observations
        for video, recording in each.by_video()
    ]
    # A subject that is named only in a video's first row would be that of all its rows.
    parts.sort(key=lambda part: (part[0].path.parts, bool(part[1].subject)))
    extra = [key for key in _OPTIONAL if any(getattr(p[1], key) is not None for p in parts)]
    header = ["video", *("start", "end") * study.has_segments, "label", *extra]
    titles: dict[str, str] = {}
    for _, recording, whose, _ in parts:
        varying = recording.varying_columns if study.has_segments else ()
        for column in *dict(recording.columns), *varying, *dict(whose):
            titles.setdefault(column, f"own_{column}" if _is_taken(column, header) else column)
    if any(recording.uncoded for _, recording, *_ in parts):
        titles[SOURCE] = next((name for name in titles if name.casefold() == SOURCE), SOURCE)
    for video, recording, whose, observation in parts:
        row: dict[str, object] = dict.fromkeys([*header, *titles.values()])
        row |= {"video": name(video.path)} | {
            key: str(getattr(recording, key) or "") for key in extra
        }
        facts = tuple(each for each in recording.columns if each[0].casefold() not in OF_EVENTS)
        is_marked = study.has_segments and has_marks(observation, recording)
        marks = _marks(recording, video, study) if is_marked else ()
        events = ((e.label, (e.start_seconds, e.end_seconds), e.columns) for e in recording.events)
        for label, stretch, details in [*events, *marks] or [(None, WHOLE[0], ())]:
            times = () if stretch == WHOLE[0] else (round(time, 6) for time in stretch)
            cells = {
                titles[key]: value for key, value in (*facts, *details, *whose) if key in titles
            }
            yield row | {"label": label} | dict(zip(("start", "end"), times, strict=False)) | cells


def _is_taken(column: str, header: Sequence[str]) -> bool:
    """Whether a reader would give one of the user's columns a role."""
    role = role_of(column)
    is_outranked = role in header and role not in TIME_ROLES
    return column.casefold() in header or (role in RESERVED and not is_outranked)


def _whose(
    observation: Observation, video: Video, recording: Recording, is_shared: bool
) -> Columns:
    """The cells that tell an observation's rows from those of any other."""
    is_unnamed = observation.rater and not cell(recording.columns, *RATERS)
    rater = ((RATER, observation.rater),) if is_unnamed else ()
    return *rater, *clock_cells(observation, video, recording, is_shared)


def clock_cells(
    observation: Observation, video: Video, recording: Recording, is_shared: bool
) -> Columns:
    """`is_shared` says whether another observation of that rater has the video too."""
    if video.offset_seconds is None:
        raise InputError(
            f"{recording.origin}: the times in {video.path.name} run on from a video that is"
            " missing, so they cannot be written. Say where the videos are with --videos."
        )
    if not (observation.name and (is_shared or observation.videos[1:])):
        return ()
    offset = f"{video.offset_seconds:.6f}".rstrip("0").rstrip(".")
    return (OBSERVATION, observation.name), (OFFSET, offset)


def has_marks(observation: Observation, recording: Recording) -> bool:
    """Events of no subject in particular were scored whenever any subject was."""
    place = recording.arena, recording.track
    siblings = (each for each in observation.recordings if (each.arena, each.track) == place)
    return bool(recording.subject) or not any(each.subject for each in siblings)


def _marks(
    recording: Recording, video: Video, study: Study
) -> Iterator[tuple[str, Stretch, Columns]]:
    def closed(stretch: Stretch) -> Stretch:
        """A table's times are finite."""
        if stretch == WHOLE[0] or stretch[1] < math.inf:
            return stretch
        seconds = seconds_of(video.path, study.video_fps) or video.stated_seconds
        return stretch[0], max(stretch[0], seconds or MAX_SECONDS / 10)

    scored = recording.scored
    if scored and scored[-1][1] < math.inf:
        yield from ((SCORED, stretch, ()) for stretch in scored)
    else:
        yield from ((UNSCORED, stretch, ()) for stretch in subtract(WHOLE, scored))
    yield from ((label, closed(stretch), cells) for label, stretch, cells in class_marks(recording))


def class_marks(recording: Recording) -> Iterator[tuple[str, Stretch, Columns]]:
    """Those of the scored time that does not train, or in which a class was not looked for."""
    for stretch, _ in recording.uncoded:
        yield UNSCORED, stretch, ((SOURCE, UNCODED),)
    for label, times in sorted(recording.unknown.items()):
        for stretch in WHOLE if times == recording.scored else times:
            yield f"{UNSCORED} {label}", stretch, ()
