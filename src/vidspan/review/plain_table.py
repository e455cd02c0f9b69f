"""A label table cell by cell, so that writing it again changes only what was edited."""

from __future__ import annotations

import codecs
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from vidspan.errors import InputError
from vidspan.labels.model import OBSERVATION, OF_EVENTS, OFFSET, RATER, RATERS, SUBJECT
from vidspan.labels.readers.columns import likeliest_table, match_columns
from vidspan.labels.readers.entries import Entry
from vidspan.labels.readers.formats import TABLE, recognise
from vidspan.labels.readers.label_file import LabelFile
from vidspan.labels.readers.options import ReadOptions
from vidspan.labels.readers.reading import Reading
from vidspan.review.spelling import Spelling

Cells = dict[str, str]
"""By role, such as `video` or `crop`, and otherwise by the column's name. None is empty."""

TIMES = ("start", "end")
WHO = (SUBJECT, RATER)
_NEEDED = ("video", "label")
_OPTIONAL = ("split", "group", "crop", "arena", "track")


class ForeignError(InputError):
    """Labels in some other form than the plain table."""


class ReadRow(NamedTuple):
    entry: Entry
    cells: Cells
    number: int
    line: bytes


@dataclass
class PlainTable:
    titles: dict[str, str] = field(default_factory=dict)
    """The header as the user spelt it, by the keys of `Cells`."""
    rows: list[ReadRow] = field(default_factory=list)
    spelling: Spelling = field(default_factory=Spelling)

    def key(self, name: str) -> str:
        """Of the column that has this name, or would have."""
        keys = {title.casefold(): key for key, title in self.titles.items()}
        return keys.get(name.casefold(), _key(name))

    def set_kind(self, *, timed: bool) -> None:
        """Gives a table without rows the columns of that kind."""
        if not self.titles or timed != ("start" in self.titles):
            first = {key: key for key in ("video", *(TIMES if timed else ()), "label")}
            self.titles = first | {k: v for k, v in self.titles.items() if k not in TIMES}

    def widen(self, keys: Iterable[str]) -> bytes:
        """Adds the columns that it lacks, and returns what each earlier line needs at its end."""
        new = {key: key for key in keys if key not in self.titles}
        self.titles |= new
        return self.spelling.delimiter.encode() * len(new)

    def line(self, cells: Cells) -> bytes:
        return self.spelling.line((key, cells.get(key, "")) for key in self.titles)

    def encode(self, lines: Iterable[bytes]) -> bytes:
        return self.spelling.join([self.line(self.titles), *lines])


def read_plain(path: Path, options: ReadOptions) -> PlainTable:
    """Raises `ForeignError` for any file that could not be written again without a loss."""
    foreign = ForeignError(f"{path} is not a table of video,start,end,label or video,label.")
    content = path.read_bytes() if path.exists() else b""
    if not content.removeprefix(codecs.BOM_UTF8).strip():
        return PlainTable()
    if path.suffix.lower() != ".csv" or content.startswith(
        (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    ):
        raise foreign
    file = LabelFile(path, Reading(options))
    form, entries = recognise(file)
    table = likeliest_table(file.sheets[0]) if form.name == TABLE and file.text else None
    if options.columns or table is None or table.header_index:
        raise foreign
    header = table.header
    roles = match_columns(header, table.origin, file.columns, needed=_NEEDED)
    keys = [_key(name) for name in header]
    keys = [key if keys.count(key) == 1 else name for key, name in zip(keys, header, strict=True)]
    for role in roles.keys() & {*_NEEDED, *TIMES, *_OPTIONAL}:
        if role not in _OPTIONAL and header[roles[role]].casefold() != role:
            raise foreign
        keys[roles[role]] = role
    cells = {
        where: {key: cell for key, cell in zip(keys, row, strict=True) if cell}
        for where, row in table.rows()
    }
    named = [key for key in keys if key]
    if len({*named}) < len(named) or any("" in row for row in cells.values()):
        raise foreign
    titles = {key: name for key, name in zip(keys, header, strict=True) if key}
    times = (row.get(key, "") for row in cells.values() for key in TIMES)
    plain = PlainTable(titles, [], Spelling.of(content, table.grid.delimiter, times))
    found: dict[str, Entry] = {}
    for entry in entries:
        found.setdefault(entry.origin, entry)
    for fault in file.faults:
        raise InputError(fault)
    if found.keys() != cells.keys() or {e.timed for e in found.values()} - {{*TIMES} <= {*keys}}:
        raise foreign
    for number, (where, row) in enumerate(cells.items()):
        plain.rows.append(ReadRow(found[where], row, number, plain.line(row)))
    return plain


def time_cell(seconds: float) -> str:
    return f"{seconds:.9f}".rstrip("0").rstrip(".")


def _key(name: str) -> str:
    key = RATER if name.casefold() in RATERS else name.casefold()
    return key if key in (*WHO, *OF_EVENTS, OBSERVATION, OFFSET) else name
