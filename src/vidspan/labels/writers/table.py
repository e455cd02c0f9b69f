"""Writing labels as the plain table that the readers take."""

from __future__ import annotations

import math
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import chain
from pathlib import Path

from vidspan.files import write_csv
from vidspan.labels.model import SOURCE, Event, Study
from vidspan.labels.readers.columns import role_of
from vidspan.labels.readers.details import PLACES
from vidspan.labels.readers.limits import MAX_SECONDS
from vidspan.labels.readers.locate import absolute
from vidspan.labels.readers.options import RESERVED, TIME_ROLES
from vidspan.labels.stretches import WHOLE
from vidspan.labels.writers.stated import cells_of, clock_cells, closed, length_of, marks_of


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
    parts = [(*pair, each) for each in study.observations for pair in each.by_video()]
    # A subject that is named only in a video's first row would be that of all its rows.
    parts.sort(key=lambda part: (part[0].path.parts, bool(part[1].subject)))
    extra = [key for key in PLACES.values() if any(getattr(p[1], key) is not None for p in parts)]
    header = ["video", *("start", "end") * study.has_segments, "label", *extra]
    titles: dict[str, str] = {}
    constants = []
    for video, recording, observation in parts:
        clock = clock_cells(
            observation, video, recording, shared[video.path, observation.rater] > 1
        )
        constants.append(whose := (*cells_of(observation, recording), *clock))
        varying = recording.varying_columns if study.has_segments else ()
        for column in *dict(recording.columns), *varying, *dict(whose):
            titles.setdefault(column, f"own_{column}" if _is_taken(column, header) else column)
    if any(recording.uncoded for _, recording, _ in parts):
        titles[SOURCE] = next((name for name in titles if name.casefold() == SOURCE), SOURCE)
    for (video, recording, observation), whose in zip(parts, constants, strict=True):
        row: dict[str, object] = dict.fromkeys([*header, *titles.values()])
        row |= {key: str(getattr(recording, key) or "") for key in extra}
        marks = marks_of(observation, recording) if study.has_segments else ()
        for event in [*recording.events, *marks] or [Event(*WHOLE[0], "")]:
            cells: dict[str, object] = {"video": name(video.path), "label": event.label or None}
            cells |= {titles[key]: cell for key, cell in (*whose, *event.columns) if key in titles}
            # A row without times holds for the whole video.
            if (event.start_seconds, event.end_seconds) != WHOLE[0]:
                if event.end_seconds == math.inf:
                    event = closed(event, min(length_of(video, study), MAX_SECONDS / 10))
                cells |= {
                    "start": round(event.start_seconds, 6),
                    "end": round(event.end_seconds, 6),
                }
            yield row | cells


def _is_taken(column: str, header: Sequence[str]) -> bool:
    """Whether a reader would give one of the user's columns a role."""
    role = role_of(column)
    is_outranked = role in header and role not in TIME_ROLES
    return column.casefold() in header or (role in RESERVED and not is_outranked)
