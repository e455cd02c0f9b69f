"""Columns that look like times in a video, which would make labels of whole videos wrong."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from vidspan.errors import InputError
from vidspan.labels.readers.columns import UNIT_ADVICE, role_of, words
from vidspan.labels.readers.label_file import LabelFile
from vidspan.labels.readers.sheets import Table
from vidspan.labels.readers.times import TimeParser
from vidspan.video.decode import VideoInfo

_ROWS_SAMPLED = 2_000
VIDEOS_SAMPLED = 20

_TIME = re.compile(
    "times?|timestamps?|timecodes?|tc|t|ts|starts?|begin|onset|ends?|stop|offset|finish|frames?"
    "|(?:in|out)point|interval|(?:time)?span|seconds?|secs?|ms|msec|milliseconds|minutes?"
)
# These name a time only where they are all of the name.
_TIME_ALONE = ("in", "out", "from", "to", "until", "at", "when", "first", "last", "position")
_LENGTH = re.compile("duration|dur|length|len|total|count|num|n|nb|nframes|runtime")
_OTHER = re.compile(
    "id|index|no|number|unnamed|row|date|day|week|month|year|age|weight|width|height|size|bytes"
    "|[xywh]|[xy](?:min|max)|fps|rate|bitrate|channels|score|conf|confidence|prob|probability"
    "|rating|quality|fold|trial|session|take|repetition|subject|animal|camera|cam|rater|coder"
    "|annotator|observer|votes|version|resolution|label|class"
)
_RANGE = r"[\[(]?\d[\d:.]*+s?(?:\s*+(?:[-\u2013;,]++>?|to)\s*+|\s++)\d[\d:.]*+s?[\])]?"
# A clock, a number with a unit, or two times in one cell that no age or cage would be.
_SPELT = (
    r"\d++(?:[:;]\d\d?){1,3}(?:[.,]\d+)?|(?:\d[\d.,]*+\s?(?:h|min|ms?|s|sec)\s?)+"
    rf"|(?=.*[:.[(]){_RANGE}"
)
_TWO_TIMES = re.compile(r"\d[.:]\d[\d.:]*+s?(?:\s*+(?:[-\u2013]|to)\s*+|\s++)\d++[.:]\d")
_MANY_ROWS = 20


class _Column:
    """A column without a role, as the table's first rows and a few of its videos show it."""

    def __init__(
        self, name: str, cells: list[str], pictures: list[object], infos: list[VideoInfo | None]
    ) -> None:
        """`pictures` and `infos` have each row's video or arena, and what it holds if known."""
        self.name, self.values = name, [_value(cell) for cell in cells]
        filled = {(picture, cell) for picture, cell in zip(pictures, cells, strict=True) if cell}
        self.varies = len(filled) > len({picture for picture, _ in filled})
        rows = [row for row in zip(self.values, cells, infos, strict=True) if row[1]]
        self.is_numeric = _mostly([value is not None for value, *_ in rows])
        self.is_spelt, self.is_range = (
            _mostly([bool(re.fullmatch(pattern, cell[:100])) for _, cell, _ in rows])
            for pattern in (_SPELT, _RANGE)
        )
        known = [(value, cell, info) for value, cell, info in rows if info and value is not None]
        self.is_checked = bool(known)
        self.is_inside = not _mostly([not _is_inside(*row, self.varies) for row in known])
        """Unlike a time of day, or the video's length."""

    def is_named(self, pattern: re.Pattern[str]) -> bool:
        return any(map(pattern.fullmatch, words(self.name)))

    @property
    def names_a_time(self) -> bool:
        return self.is_named(_TIME) or "".join(words(self.name)) in _TIME_ALONE

    @property
    def is_possible(self) -> bool:
        """Whether neither its name nor the videos show that it holds something else."""
        if self.varies and self.names_a_time:
            return True
        is_other = self.is_named(_OTHER) and role_of(self.name) != "frame"
        return self.is_inside and not is_other


def _is_inside(value: float, cell: str, info: VideoInfo, varies: bool) -> bool:
    """Whether it can be a time in the video, in seconds, frames or milliseconds, but its length."""
    seconds = info.seconds + 1
    counts = value <= info.frames + 1 or 500 <= value <= seconds * 1000
    is_length = (
        abs(value - info.seconds) < (1 if value % 1 == 0 else 0.15)
        or abs(value - info.frames) <= 1
        or abs(value / 1000 - info.seconds) < 0.15
    )
    fits = value >= 0 and (value <= seconds or (counts and ":" not in cell))
    return fits and (varies or not is_length)


def _value(cell: str) -> float | None:
    with suppress(InputError):
        return TimeParser(()).seconds(cell, "")
    return None


def _mostly(answers: Sequence[bool]) -> bool:
    return bool(answers) and sum(answers) >= 0.8 * len(answers)


def spare_columns(
    file: LabelFile, table: Table, roles: dict[str, int], spare: Sequence[int]
) -> dict[int, _Column]:
    """Of those at the positions `spare`, the ones with digits in them."""
    video = roles["video"]
    rows = [row for row in islice(table.cells(), _ROWS_SAMPLED) if row[video]]
    spare = [index for index in spare if any(re.search(r"\d", row[index]) for row in rows)]
    sampled = islice(dict.fromkeys(row[video] for row in rows), VIDEOS_SAMPLED if spare else 0)
    found = {name: file.info_of(file.find_video(table.origin, name)) for name in sampled}
    infos = [found.get(row[video]) for row in rows]
    arena, track = roles.get("arena", roles.get("crop", video)), roles.get("track", video)
    pictures: list[object] = [(row[video], row[arena], row[track]) for row in rows]
    return {
        n: _Column(table.header[n] or str(n + 1), [row[n] for row in rows], pictures, infos)
        for n in spare
    }


def are_start_and_duration(start: _Column | None, length: _Column | None) -> bool:
    """As opposed to the time of day at which a clip was taken, and its length."""
    if not (start and start.is_numeric and length and "duration" in words(length.name)):
        return False
    return start.varies or (start.is_inside and length.is_inside)


def refuse_times(columns: dict[int, _Column], origin: str) -> None:
    possible = {index: column for index, column in columns.items() if column.is_possible}
    found = {index for index, column in possible.items() if _looks_like_times(column)}
    for index, column in possible.items():
        if index + 1 in possible and _look_like_a_segment(column, possible[index + 1]):
            found |= {index, index + 1}
    if found:
        listed = " and ".join(repr(columns[index].name) for index in sorted(found))
        raise InputError(
            f"{origin}: the column{'s' * (len(found) > 1)} {listed} may hold times in the"
            " video, and the labels would then not hold for all of it. For segments, add"
            f" --columns start=NAME,end=NAME,{UNIT_ADVICE}; a length is duration=NAME. A single"
            " column is point=NAME for point events, time=NAME for evenly spaced samples, or"
            " frame=NAME if a row labels that one frame alone. If no column is a time in the"
            " video, add --columns times=none."
        )


def check_whole_video_labels(
    file: LabelFile, counts: Counter[tuple[Path, object, str | None]]
) -> None:
    """Times may hide in the labels, or in the order of rows. `counts`: video, arena, label."""
    advice = "If the labels do hold for whole videos, add --columns times=none"
    labels = [label for *_, label in counts if label]
    timed = sorted(filter(_TWO_TIMES.search, set(labels)))
    # Classes such as `speed 1.5-2.0` recur from video to video, and times do not.
    if len(timed) >= max(2, 0.8 * len(labels)):
        raise InputError(
            f"{file.name}: labels such as {timed[0][:80]!r} seem to hold times. Give each segment"
            f" a row of video,start,end,label. {advice}."
        )
    by_video = defaultdict(list)
    for (video, arena, _), count in counts.items():
        by_video[video, arena].append(count)
    repeated = (v for v, rows in by_video.items() if len(rows) > 1 and max(rows) >= _MANY_ROWS)
    for video, arena in islice(repeated, VIDEOS_SAMPLED):
        rows, info = sum(by_video[video, arena]), file.info_of(video)
        if info and abs(info.frames - rows) <= 1:
            raise InputError(
                f"{file.name} has {rows} rows for the {info.frames} frames of {video.name}. If a"
                f" row is a frame, add a column `frame` that counts from 0 in each video. {advice}."
            )
        file.note(
            "Rows that repeat a video's labels are read as labels of all of it (if they follow it"
            " in time, they need a column of frames or times)",
            f"{rows} rows for {video.name}",
        )


def _looks_like_times(column: _Column) -> bool:
    """By its spelling or name, or by numbers that vary in a video and are no shares of 1."""
    if not column.varies and column.is_named(_LENGTH):
        return False
    if column.is_spelt or (column.is_range and not column.is_numeric and column.varies):
        return True
    if column.names_a_time:
        return column.is_numeric or column.is_range
    values = [value for value in column.values if value is not None]
    # pandas writes the number of each row in front of it.
    counts_rows = values == [*range(len(values))] or values == [*range(1, len(values) + 1)]
    return column.varies and column.is_numeric and max(values) > 1 and not counts_rows


def _look_like_a_segment(first: _Column, second: _Column) -> bool:
    """Two neighbours as a start and an end, or as a start and a length that is not the clip's."""
    if not (first.is_numeric and second.is_numeric) or first.is_named(_LENGTH):
        return False
    if second.is_named(_LENGTH):
        return second.is_checked
    pairs = zip(first.values, second.values, strict=True)
    rising = _mostly([0 <= a < b for a, b in pairs if a is not None and b is not None])
    return rising and not {*second.values} <= {0, 1, None}
