"""Columns that look like times in a video, which would make labels of whole videos wrong."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise
from pathlib import Path

from vidspan.errors import InputError
from vidspan.labels.readers.columns import UNIT_ADVICE, words
from vidspan.labels.readers.label_file import LabelFile, info_of
from vidspan.labels.readers.sheets import Table
from vidspan.labels.readers.times import TimeParser
from vidspan.video.decode import VideoInfo

_ROWS_SAMPLED = 2_000
VIDEOS_SAMPLED = 20

_TIME = re.compile(
    "times?|timestamps?|timecodes?|tc|t|ts|starts?|begin|onset|ends?|stop|offset|finish|frame"
    "|(?:in|out)point|interval|timespan"
)
# Words such as these name a time only where they are all of the name.
_TIME_ALONE = re.compile("in|out|from|to|until|at|when|first|last|position")
_UNIT = re.compile("frames|seconds?|secs?|ms|msec|milliseconds|minutes?")
_LENGTH = re.compile("duration|dur|length|len|total|count|num|n|nb|nframes|runtime")
_OTHER = re.compile(
    "id|index|no|number|unnamed|row|date|day|week|month|year|age|weight|width|height|size|bytes"
    "|[xywh]|[xy](?:min|max)|fps|rate|bitrate|channels|score|conf|confidence|prob|probability"
    "|rating|quality|fold|trial|session|take|repetition|subject|animal|camera|cam|rater|coder"
    "|annotator|observer|votes|version|resolution|label|class"
)
_ONE_TIME = r"\d[\d:.]*+(?:,\d++)?(?:\s*+s)?"
_RANGE = re.compile(rf"[\[(]?{_ONE_TIME}\s*(?:[-\u2013;]++>?|[,\s]|to)\s*+{_ONE_TIME}[\])]?")
_SPELT = re.compile(r"\d++(?:[:;]\d\d?){1,3}(?:[.,]\d+)?|(?:\d[\d.,]*+\s?(?:h|min|ms?|s|sec)\s?)+")
_TWO_TIMES = re.compile(r"\d[.:]\d[\d.:]*+s?(?:\s*+(?:[-\u2013]|to)\s*+|\s++)\d++[.:]\d")
_MANY_ROWS = 20


@dataclass
class _Column:
    name: str
    cells: list[str]
    videos: Sequence[str]
    infos: dict[str, VideoInfo]
    arenas: Sequence[str]

    @cached_property
    def values(self) -> list[float | None]:
        return [_value(cell) for cell in self.cells]

    @cached_property
    def is_numeric(self) -> bool:
        return _mostly([v is not None for v, c in zip(self.values, self.cells, strict=True) if c])

    @cached_property
    def varies_in_a_video(self) -> bool:
        seen = defaultdict(set)
        for video, arena, cell in zip(self.videos, self.arenas, self.cells, strict=True):
            seen[video, arena].add(cell)
        return any(len(cells - {""}) > 1 for cells in seen.values())

    def is_named(self, pattern: re.Pattern[str]) -> bool:
        return any(map(pattern.fullmatch, words(self.name)))

    def is_spelt(self, pattern: re.Pattern[str]) -> bool:
        return _mostly([bool(pattern.fullmatch(cell[:100])) for cell in self.cells if cell])

    def measured(self) -> Iterator[tuple[float, str, VideoInfo]]:
        """The values whose video is known, with their cells."""
        for value, cell, video in zip(self.values, self.cells, self.videos, strict=True):
            if value is not None and video in self.infos:
                yield value, cell, self.infos[video]

    def is_clip_length(self) -> bool:
        same = [_is_length(value, info) for value, _, info in self.measured()]
        return _mostly(same) and not self.varies_in_a_video

    def is_outside(self) -> bool:
        """Whether the videos show that it holds no times in them, as with a time of day."""
        return _mostly([not fits(value, info, cell) for value, cell, info in self.measured()])


def fits(value: float, info: VideoInfo, cell: str = "") -> bool:
    """Whether it can be a time in the video: seconds, or else frames or milliseconds."""
    if 0 <= value <= info.seconds + 1:
        return True
    in_frames = 0 <= value <= info.frames + 1
    return ":" not in cell and (in_frames or 500 <= value <= (info.seconds + 1) * 1000)


def _is_length(value: float, info: VideoInfo) -> bool:
    whole = value % 1 == 0
    return (
        abs(value - info.seconds) < (1 if whole else 0.15)
        or abs(value - info.frames) <= 1
        or abs(value / 1000 - info.seconds) < 0.15
    )


def _value(cell: str) -> float | None:
    with suppress(InputError):
        return TimeParser(()).seconds(cell, "")
    return None


def _mostly(answers: Sequence[bool]) -> bool:
    return bool(answers) and sum(answers) >= 0.8 * len(answers)


class SpareColumns:
    """The columns of a table that have no role, judged by its first rows and a few videos."""

    def __init__(
        self, file: LabelFile, table: Table, roles: dict[str, int], spare: Sequence[int]
    ) -> None:
        self._origin, video = table.origin, roles["video"]
        rows = [row for row in islice(table.rows([]), _ROWS_SAMPLED) if row[1][video]]
        names = [cells[video] for _, cells in rows]
        arena = roles.get("arena", roles.get("crop", video))
        arenas = [cells[arena] for _, cells in rows]
        infos: dict[str, VideoInfo] = {}
        self._columns = {
            index: _Column(
                table.header[index] or str(index + 1),
                [row[index] for _, row in rows],
                names,
                infos,
                arenas,
            )
            for index in spare
        }
        if any(c.is_numeric for c in self._columns.values()):
            for name in islice(dict.fromkeys(names), VIDEOS_SAMPLED):
                if info := info_of(file.find_video(rows[names.index(name)][0], name)):
                    infos[name] = info

    def are_start_and_duration(self, time: int, duration: int) -> bool:
        """As opposed to the time of day at which a clip was taken, and its length."""
        start, length = self._columns[time], self._columns[duration]
        if not start.is_numeric or not length.is_named(re.compile("duration")):
            return False
        return start.varies_in_a_video or not (length.is_clip_length() or start.is_outside())

    def refuse_times(self) -> None:
        found = {index for index, column in self._columns.items() if _looks_like_times(column)}
        for (left, first), (right, second) in pairwise(self._columns.items()):
            if right == left + 1 and _look_like_a_segment(first, second):
                found |= {left, right}
        if not found:
            return
        names = [self._columns[index].name for index in sorted(found)]
        listed = " and ".join(map(repr, names))
        raise InputError(
            f"{self._origin}: the column{'s' * (len(names) > 1)} {listed} may hold times in the"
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
        rows, info = sum(by_video[video, arena]), info_of(video)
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
    has_digits = any(map(re.compile(r"\d").search, column.cells))
    if not has_digits or column.is_clip_length():
        return False
    named = column.is_named(_TIME) or _TIME_ALONE.fullmatch("".join(words(column.name)))
    if column.is_named(_OTHER) and not (named and column.varies_in_a_video):
        # `frame_rate` and `start_date` are no times, but `frame_id` may be one.
        return bool(named) and bool({"id", "index", "no", "number"} & {*words(column.name)})
    is_range = column.is_spelt(_RANGE) and not column.is_numeric
    if column.varies_in_a_video:
        return bool(named) or is_range or column.is_spelt(_SPELT) or _may_count_time(column)
    if column.is_named(_LENGTH) or column.is_outside():
        return False
    if column.is_named(_UNIT) and not named:
        return column.is_numeric and bool(column.infos)
    if is_range:
        return bool(named) or any(mark in cell for cell in column.cells for mark in ":.[(")
    return column.is_spelt(_SPELT) or bool(named and column.is_numeric)


def _may_count_time(column: _Column) -> bool:
    """Shares from 0 to 1 do not, and nor do the numbers of a few rows."""
    values = [value for value in column.values if value is not None]
    if not column.is_numeric or max(values) <= 1 or column.is_outside():
        return False
    counts_rows = values[0] <= 1 and all(b == a + 1 for a, b in pairwise(values))
    return not counts_rows or len(values) > 10 * len(set(column.videos))


def _look_like_a_segment(first: _Column, second: _Column) -> bool:
    """Two neighbours as a start and an end, or as a start and a length that is not the clip's."""
    if not (first.is_numeric and second.is_numeric) or first.is_outside() or second.is_outside():
        return False
    if first.is_named(_OTHER) or second.is_named(_OTHER) or first.is_named(_LENGTH):
        return False
    if first.is_clip_length() or second.is_clip_length():
        return False
    if second.is_named(_LENGTH):
        return bool(second.infos)
    pairs = zip(first.values, second.values, strict=True)
    rising = [0 <= a < b for a, b in pairs if a is not None and b is not None]
    return _mostly(rising) and not {*second.values} <= {0, 1, None}
