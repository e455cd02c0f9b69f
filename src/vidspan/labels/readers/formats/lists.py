"""Lists without a header: `path label ...` of MMAction2 and SlowFast, and UCF101's."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from vidspan.errors import InputError
from vidspan.labels.readers import limits
from vidspan.labels.readers.columns import UNIT_ADVICE
from vidspan.labels.readers.entries import Entry, ucf_group
from vidspan.labels.readers.label_file import LabelFile
from vidspan.labels.readers.locate import has_video_suffix
from vidspan.labels.readers.text import UnknownFormatError, numbered_lines, unescape_bytes
from vidspan.labels.readers.time_like import VIDEOS_SAMPLED

_ID = re.compile(r"[0-9]{1,9}")
_NAMED_ID = re.compile(r"([0-9]{1,9})\s+(\D.*)")
_SUFFIX = re.compile(r'(\.\w+)"?(?:\s*[,;]\s*|\s+|$)')
_WORDS = re.compile(r"[^\W\d][^,;\t]*")
_TIMES_IN_WORDS = re.compile(r"\s[(\[]?(?:\d[\d.]*+s?(?:\s++|\s?-\s?|\sto\s)\d|\d++:\d\d)")
_LARGE = 20
"""A number that a short list's classes seldom reach, and its frames soon do."""
_AS_CLASSES = "--columns times=none"


class _Row(NamedTuple):
    origin: str
    name: str
    path: Path
    labels: list[str]


def find(file: LabelFile) -> Iterator[Entry] | None:
    rows = [row for row in map(_fields, file.head) if row]
    first = _fields(file.head[0]) if file.head else None
    if first and (has_video_suffix(first[0]) or len(rows) == len(file.head)):
        return _read(file)
    if names := class_index(file.path, file.text):
        raise UnknownFormatError(
            f"{file.path} names {len(names)} classes, but no videos. Give a list of the videos."
        )
    return None


def class_index(path: Path, text: str) -> dict[int, str] | None:
    """The names in a file of `id name` lines, such as classInd.txt. None for any other file."""
    names = {}
    for _, line in numbered_lines(path, text):
        if not (found := _NAMED_ID.fullmatch(line)):
            return None
        names[int(found[1])] = found[2]
    return names or None


def _fields(line: str) -> tuple[str, list[str]] | None:
    """The path and the labels. A path may hold spaces if it has a video's extension."""
    ends = [found for found in _SUFFIX.finditer(line) if has_video_suffix(found[1])]
    if ends:
        name, rest = line[: ends[0].end(1)].removeprefix('"'), line[ends[0].end() :]
        if len(ends) == 1 and _WORDS.fullmatch(rest):
            return name, [rest]
        labels = rest.split()
    else:
        name, *labels = line.split()
    if all(map(_ID.fullmatch, labels)) and (ends or labels) and not _ID.fullmatch(name):
        return name, labels
    return None


def _read(file: LabelFile) -> Iterator[Entry]:
    if file.columns.names:
        raise InputError(
            f"{file.path} has no header, and so no columns {', '.join(file.columns.names)}"
            " as given. Number them, as in --columns video=1,start=2,end=3,label=4,"
            f"{UNIT_ADVICE}."
        )
    rows = []
    count = 0
    for where, line in numbered_lines(file.path, file.text):
        if not (fields := _fields(line)):
            file.faults.append(
                f"{where}: expected a video's path and its class numbers; got {line[:80]!r}."
                f" If the rows hold times, number the columns, as in {_as_segments(2, 3, 4)}."
            )
            continue
        count += len(fields[1])
        limits.check_limit(where, count, limits.MAX_ROWS, "rows of labels")
        rows.append(_Row(where, fields[0], file.find_video(where, fields[0]), fields[1]))
    has_lengths = _start_with_lengths(file, rows)
    if not file.columns.no_times and not has_lengths:
        _name_both_readings(file, [row for row in rows if row.labels])
    rows = [
        row._replace(labels=row.labels[1:])
        if len(row.labels) > 1 and (has_lengths or _holds_frames(file, row))
        else row
        for row in rows
    ]

    # UCF101's test lists have no numbers, so its training lists must go by the folders too.
    by_folder = not count or (
        all(ucf_group(row.path) and _folder(row) and len(row.labels) == 1 for row in rows)
        and _one_to_one({(_folder(row), row.labels[0]) for row in rows})
    )
    for row in rows:
        for label in [_folder(row)] if by_folder else row.labels or [""]:
            yield Entry(row.path, row.origin, label or None, group=ucf_group(row.path))


def _folder(row: _Row) -> str:
    folders = unescape_bytes(row.name).replace("\\", "/").split("/")[:-1]
    return folders[-1].strip(".") if folders else ""


def _holds_frames(file: LabelFile, row: _Row) -> bool:
    """MMAction2 puts the number of frames between a folder of them and its labels."""
    return not has_video_suffix(row.name) and ("rawframes" in file.name or row.path.is_dir())


def _start_with_lengths(file: LabelFile, rows: Sequence[_Row]) -> bool:
    """Whether the first number of each row is its video's count of frames."""

    def is_length(row: _Row) -> bool:
        if len(row.labels) < 2:
            return False
        info, number = file.info_of(row.path), int(row.labels[0])
        if _holds_frames(file, row):
            return info is None or len(row.labels) == 2 or abs(info.frames - number) <= 1
        return info is not None and info.frames == number >= _LARGE

    return all(map(is_length, rows[:VIDEOS_SAMPLED]))


def _name_both_readings(file: LabelFile, rows: Sequence[_Row]) -> None:
    """`path 25 74 0` is three classes or a segment. Refuses where the classes are unlikely."""
    for row in rows:
        if _TIMES_IN_WORDS.search(row.labels[0]):
            raise _doubt(row, "the label seems to hold times", _as_segments(3, 4, 2))
    if not rows or min(len(row.labels) for row in rows) < 2:
        return
    numbers = [[int(label) for label in row.labels] for row in rows]
    widths = {len(row) for row in numbers}
    largest = max(map(max, numbers))
    most_rows = max(Counter(row.path for row in rows).values())
    several = "a video has several rows"
    if widths == {2}:
        if most_rows > 2 or (most_rows > 1 and largest >= _LARGE):
            raise _doubt(rows[0], several, "--columns video=1,frame=2,label=3 for one row a frame")
        return
    if 2 in widths:
        return

    # A row of times has a fixed number of cells, unless several small labels follow them.
    small_last = 3 * max(max(row[2:]) for row in numbers) < largest
    is_label_last = sum(row[0] <= row[1] for row in numbers) >= sum(r[1] <= r[2] for r in numbers)
    reading = _as_segments(2, 3, 4) if is_label_last else _as_segments(3, 4, 2)
    if widths == {3} and most_rows > 1:
        raise _doubt(rows[0], several, reading)
    is_large = largest >= _LARGE and (small_last or widths == {3})
    if is_large or any(len(set(row)) < len(row) for row in numbers):
        raise _doubt(rows[0], "the numbers are unlike classes", reading)
    if widths == {3}:
        file.note(
            f"Each row is read as three classes of the whole video ({_AS_CLASSES} confirms it)."
            f" If it is a start, an end and a label, add {reading}",
            file.name,
        )


def _as_segments(start: int, end: int, label: int) -> str:
    return f"--columns video=1,start={start},end={end},label={label},{UNIT_ADVICE}"


def _doubt(row: _Row, reason: str, as_times: str) -> InputError:
    return InputError(
        f"{row.origin}: {' '.join(row.labels)[:80]!r} could be classes of the whole video, or"
        f" times (a start and an end, or a frame) with a label, and {reason}. For times, number"
        f" the columns, as in {as_times}. For classes, add {_AS_CLASSES}."
    )


def _one_to_one(pairs: set[tuple[str, str]]) -> bool:
    return len(pairs) == len({left for left, _ in pairs}) == len({right for _, right in pairs})
