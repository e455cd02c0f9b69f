"""A label table cell by cell, so that writing it again changes only what was edited."""

from __future__ import annotations

import codecs
import csv
import io
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from vidspan.data.readers.columns import likeliest_table, match_columns
from vidspan.data.readers.entries import SOURCE, Entry
from vidspan.data.readers.formats import TABLE, recognise
from vidspan.data.readers.label_file import LabelFile
from vidspan.data.readers.options import ReadOptions
from vidspan.data.readers.reading import Reading
from vidspan.errors import InputError
from vidspan.files import csv_row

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
    rows: dict[Path, list[Row]] = field(default_factory=lambda: defaultdict(list))
    has_mark: bool = False
    """Whether it starts with a byte-order mark, which Excel needs to read accents."""

    def encode(self, rows: Iterable[Cells], *, timed: bool) -> bytes:
        """These rows under its header, which gains the columns that they need."""
        rows = list(rows)
        keys = [*self.titles]
        if not keys or timed != ("start" in keys):
            first = ["video", *(TIMES if timed else ()), "label"]
            keys = first + [key for key in keys if key not in (*_NEEDED, *TIMES)]
        keys = list(dict.fromkeys([*keys, *(key for row in rows for key in row)]))
        text = io.StringIO()
        writer = csv.writer(text)
        writer.writerow(csv_row([self.titles.get(key, key) for key in keys]))
        writer.writerows(csv_row([row.get(key, "") for key in keys]) for row in rows)
        return codecs.BOM_UTF8 * self.has_mark + text.getvalue().encode(errors="backslashreplace")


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
    plain = PlainTable(titles, has_mark=content.startswith(codecs.BOM_UTF8))
    for entry in entries:
        row = cells.pop(entry.origin)
        if entry.timed != ({*TIMES} <= {*keys}):
            raise foreign
        # New rows have decimal points, and a table must not mix those with commas.
        if entry.stretch and "," in row["start"] + row["end"]:
            row |= dict(zip(TIMES, map(time_cell, entry.stretch), strict=True))
        plain.rows[entry.path].append(Row(entry, row))
    if cells:
        raise foreign
    return plain


def time_cell(seconds: float) -> str:
    return f"{seconds:.6f}".rstrip("0").rstrip(".")
