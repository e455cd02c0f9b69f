"""A label table cell by cell, so that writing it again changes only what was edited."""

from __future__ import annotations

import codecs
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from vidspan.errors import InputError
from vidspan.labels.readers.columns import likeliest_table, match_columns
from vidspan.labels.readers.entries import SOURCE, Entry
from vidspan.labels.readers.formats import TABLE, recognise
from vidspan.labels.readers.label_file import LabelFile
from vidspan.labels.readers.options import ReadOptions
from vidspan.labels.readers.reading import Reading
from vidspan.review.spelling import Spelling

Cells = dict[str, str]
"""By role, such as `video` or `crop`, and otherwise by the column's name. None is empty."""

TIMES = ("start", "end")
_NEEDED = ("video", "label")
_OPTIONAL = ("split", "group", "crop", "arena")


class ForeignError(InputError):
    """Labels in some other form than the plain table."""


class Row(NamedTuple):
    entry: Entry
    cells: Cells


@dataclass
class PlainTable:
    titles: dict[str, str] = field(default_factory=dict)
    """The header as the user spelt it, by the keys of `Cells`."""
    rows: list[Row] = field(default_factory=list)
    spelling: Spelling = field(default_factory=Spelling)

    def encode(self, rows: Iterable[Cells], *, timed: bool) -> bytes:
        """These rows under its header, which gains the columns that they need."""
        rows = list(rows)
        keys = [*self.titles]
        if not keys or timed != ("start" in keys):
            first = ["video", *(TIMES if timed else ()), "label"]
            keys = first + [key for key in keys if key not in (*_NEEDED, *TIMES)]
        keys = list(dict.fromkeys([*keys, *(key for row in rows for key in row)]))
        header = [self.titles.get(key, key) for key in keys]
        return self.spelling.encode(keys, [header, *([r.get(k, "") for k in keys] for r in rows)])


def read_plain(path: Path, options: ReadOptions) -> PlainTable:
    """Raises `ForeignError` for any file that could not be written again without a loss."""
    foreign = ForeignError(f"{path} is not a table of video,start,end,label or video,label.")
    if path.suffix.lower() != ".csv" or path.is_dir():
        raise foreign
    content = path.read_bytes() if path.exists() else b""
    if not content.removeprefix(codecs.BOM_UTF8).strip():
        return PlainTable()
    file = LabelFile(path, Reading(options))
    form, entries = recognise(file)
    table = likeliest_table(file.sheets[0]) if form.name == TABLE and file.text else None
    if options.columns or table is None or table.header_index:
        raise foreign
    header = table.header
    roles = match_columns(header, table.origin, file.columns, needed=_NEEDED)
    keys = [SOURCE if name.casefold() == SOURCE else name for name in header]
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
    for entry in entries:
        if entry.timed != ({*TIMES} <= {*keys}):
            raise foreign
        plain.rows.append(Row(entry, cells.pop(entry.origin)))
    if cells:
        raise foreign
    return plain


def time_cell(seconds: float) -> str:
    return f"{seconds:.6f}".rstrip("0").rstrip(".")
