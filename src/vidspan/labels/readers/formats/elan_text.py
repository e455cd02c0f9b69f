"""ELAN's tab-delimited export: tier, participant, start, end, duration, value, with no header."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import dropwhile

from vidspan.errors import InputError
from vidspan.labels.model import SUBJECT
from vidspan.labels.readers.entries import Entry
from vidspan.labels.readers.label_file import LabelFile
from vidspan.labels.readers.locate import has_video_suffix
from vidspan.labels.readers.other_times import precision
from vidspan.labels.readers.sheets import clean
from vidspan.labels.readers.text import PartError, lines, origin
from vidspan.labels.readers.times import TimeParser

_SPELLINGS = (r"\d{1,6}:[0-5]\d:[0-5]\d[.,]\d{1,9}", r"\d{1,9}[.,]\d{1,9}", r"\d{1,12}")
_MEDIA_LINE = re.compile(r'"?#(file:| )')


@dataclass(frozen=True)
class TimeColumns:
    """Positions of columns. An export may give every time in several spellings, side by side."""

    start: int
    end: int
    value: int


def find(file: LabelFile) -> Iterator[Entry] | None:
    _, cells = next(_rows(file), ("", [""]))
    if has_video_suffix(cells[0]):
        return None
    # Both the participant and the duration are optional, but one of them has to be there to
    # tell this from any other table without a header.
    for start, with_duration in (2, True), (1, True), (2, False):
        spellings = [_spelling(cell) for cell in cells[start : start + 12]]
        if not spellings or spellings[0] is None or spellings[0] not in spellings[1:]:
            continue
        step = spellings.index(spellings[0], 1)
        value = start + step * (3 if with_duration else 2)
        if value >= len(cells) or None in spellings[: value - start]:
            continue
        times = [_seconds(cell, "") for cell in cells[start:value:step]]
        if not with_duration or abs(times[1] - times[0] - times[2]) < 0.002:
            return _read(TimeColumns(start, start + step, value), file)
    return None


def _read(layout: TimeColumns, file: LabelFile) -> Iterator[Entry]:
    names = (cells[0] for _, cells in _rows(file))
    chosen = file.choose_tiers(names, "tier")
    if not chosen:
        file.note("Left out, with nothing on the tiers to read", file.path)
    _refuse_milliseconds_with_a_point(layout, file)
    for where, cells in _rows(file):
        if cells[0] in chosen:
            with file.or_left_out():
                yield _entry(where, cells, layout, file)


def _entry(where: str, cells: list[str], layout: TimeColumns, file: LabelFile) -> Entry:
    if len(cells) < layout.value:
        raise PartError(f"{where}: {len(cells)} cells, where {layout.value + 1} are needed.")
    label, *more = cells[layout.value :] or [""]
    # An export of several files names each annotation's own after the value.
    stem = next((cell[:-4] for cell in more if cell.endswith(".eaf")), file.path.stem)
    path = file.find_video(where, stem, moved=True)
    if not label:
        file.note("Left out, an annotation without a value", where)
        return Entry(path, where, timed=True)
    start, end = _seconds(cells[layout.start], where), _seconds(cells[layout.end], where)
    for number, cell in enumerate(cells[layout.start : layout.value]):
        meant = (start, end, end - start)[number // (layout.end - layout.start)]
        if abs(_seconds(cell, where) - meant) > 0.002 + precision(
            cell, 1 - 0.999 * cell.isdecimal()
        ):
            raise PartError(f"{where}: the times do not agree: {meant:g} s and {cell}.")
    columns = ((SUBJECT, cells[1]),) if layout.start > 1 and cells[1] else ()
    return Entry(path, where, label, (start, end), timed=True, columns=columns)


def _refuse_milliseconds_with_a_point(layout: TimeColumns, file: LabelFile) -> None:
    """A script that saves the file again may write 2500 as 2500.0, which is how seconds look."""
    ends = []
    for _, cells in _rows(file):
        times = cells[layout.start :][:1] + cells[layout.end :][:1]
        if len(times) < 2 or not all(re.fullmatch(r"\d{1,9}[.,]0+", cell) for cell in times):
            return
        ends.append(float(times[1].replace(",", ".")))
    length = file.seconds_of(file.find_video(file.name, file.path.stem, moved=True))
    if min(ends) > (length + 1 if length else 1000):
        raise InputError(
            f"{file.path}: times such as {ends[0]:.1f} could be seconds or milliseconds. Export"
            " them as hh:mm:ss.ms, or give the .eaf file."
        )


def _rows(file: LabelFile) -> Iterator[tuple[str, list[str]]]:
    """Without a title above them."""
    numbered = enumerate(lines(file.path, file.text), 1)
    for row, line in dropwhile(lambda each: "\t" not in each[1].strip(), numbered):
        if line.strip() and not _MEDIA_LINE.match(line):
            yield origin(file.path, row), [_unquoted(cell) for cell in clean(line.split("\t"))]


def _unquoted(cell: str) -> str:
    """ELAN quotes nothing, but a spreadsheet that saves the file again may."""
    quoted = len(cell) > 1 and cell[0] == cell[-1] == '"'
    return cell[1:-1].replace('""', '"') if quoted else cell


def _spelling(cell: str) -> str | None:
    return next((pattern for pattern in _SPELLINGS if re.fullmatch(pattern, cell)), None)


def _seconds(cell: str, where: str) -> float:
    return TimeParser(()).seconds(cell, where, 0.001 if cell.isdecimal() else 1.0)
