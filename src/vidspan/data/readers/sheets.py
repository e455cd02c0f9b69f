"""Rows of text cells from a delimited file or a workbook, below a header that is searched for."""

from __future__ import annotations

import csv
import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from vidspan.data.readers import limits
from vidspan.data.readers.text import origin
from vidspan.errors import InputError
from vidspan.files import unescape_cell

_HEAD_ROWS = 200
_HEAD_CHARACTERS = 100_000


@dataclass(frozen=True)
class Grid:
    """One way to see a file as cells: a sheet of a workbook, or text cut at one delimiter."""

    path: Path
    head: list[list[str]]
    """The first rows, in which a header is looked for."""
    rows: Callable[[], Iterator[list[str]]]
    sheet: str | None = None

    def below(self, header_index: int) -> Iterator[tuple[str, list[str]]]:
        """The origin and cells of each row, as wide as the header, but for empty rows."""
        header = self.head[header_index]
        for row, cells in islice(enumerate(self.rows(), 1), header_index + 1, None):
            # Joining files end to end repeats their header.
            if not any(cells) or cells == header:
                continue
            where = origin(self.path, row)
            if any(cells[len(header) :]):
                raise InputError(
                    f"{where}: {len(cells)} cells under a header of {len(header)}. Put quotes"
                    " around a cell that holds the delimiter, such as a time with a decimal comma."
                )
            yield where, cells[: len(header)] + [""] * (len(header) - len(cells))


def column_key(name: str) -> str:
    """A header cell in lower-case letters and digits only: `Start (s)` is `starts`."""
    return re.sub(r"[\W_]", "", name.casefold())


def text_grids(path: Path, text: str) -> list[Grid]:
    limits.check_limit(path, text.count("\n") - 1, limits.MAX_ROWS, "rows in a label file")
    grids = []
    for delimiter in ",;\t|":
        lines = io.StringIO(text[:_HEAD_CHARACTERS])
        rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        head = [_clean(cells) for cells in islice(rows, _HEAD_ROWS)]
        grids.append(Grid(path, head, partial(delimited_rows, path, text, delimiter)))
    return grids


def delimited_rows(path: Path, text: str, delimiter: str, **dialect: Any) -> Iterator[list[str]]:
    # Read leniently, a quote that is never closed would swallow the rows after it.
    lines = io.StringIO(re.sub(f'(?<=") +(?={re.escape(delimiter)}|\n|$)', "", text))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True, **dialect)
    row = 1
    try:
        for cells in reader:
            limits.check_limit(path, len(cells), limits.MAX_COLUMNS, "columns")
            yield _clean(cells)
            row += 1
    except csv.Error as error:
        raise InputError(
            f"{origin(path, row)}: a quote is out of place or a cell is too long ({error})."
            ' Inside a quoted cell, write a quote as "".'
        ) from None


def workbook_grids(path: Path) -> list[Grid]:
    import openpyxl  # It takes a while to load, and most label files are text.

    try:
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
        limits.check_limit(path, unpacked, limits.MAX_BYTES, "bytes unpacked", "Save it as CSV.")
        with warnings.catch_warnings(), path.open("rb") as file:
            warnings.simplefilter("ignore")  # They concern styles and other things not read here.
            workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheets = {sheet.title: _sheet_rows(path, sheet) for sheet in workbook.worksheets}
    except InputError:
        raise
    except Exception as error:  # openpyxl has no error type of its own for a damaged file.
        raise InputError(f"{path} cannot be read as an .xlsx workbook: {error}") from None
    return [Grid(path, rows[:_HEAD_ROWS], rows.__iter__, name) for name, rows in sheets.items()]


def _sheet_rows(path: Path, sheet: Any) -> list[list[str]]:
    sheet.reset_dimensions()  # Some programs state a size that leaves rows out.
    rows: list[list[str]] = []
    for cells in sheet.iter_rows():
        limits.check_limit(path, len(rows), limits.MAX_ROWS, "rows in a label file")
        if any(cell.value is not None for cell in cells[limits.MAX_COLUMNS :]):
            limits.check_limit(path, len(cells), limits.MAX_COLUMNS, "columns")
        rows.append(_clean([_shown(cell) for cell in cells[: limits.MAX_COLUMNS]]))
    width = max(map(len, rows), default=0)
    # A note beside the table is no sign of a stray delimiter here, so any header is full width.
    return [row + [""] * (width - len(row)) for row in rows[:_HEAD_ROWS]] + rows[_HEAD_ROWS:]


def _shown(cell: Any) -> str:
    """A workbook's cell as it was typed, as far as its value and format tell."""
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(round(value.total_seconds(), 6), 60)
        clock = f"{minutes // 60:.0f}:{minutes % 60:02.0f}"
        # A spreadsheet stores a typed 1:23 as hours and minutes, and shows no seconds.
        typed_short = not seconds and "s" not in cell.number_format.lower()
        return clock if typed_short else f"{clock}:{seconds:09.6f}"
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float) and value % 1 == 0:
        zeros = len(cell.number_format) if set(cell.number_format) == {"0"} else 0
        return str(int(value)).zfill(zeros)
    return str(value)


def _clean(cells: Sequence[str]) -> list[str]:
    return [unescape_cell(cell.strip().strip("\u200b\ufeff").strip()) for cell in cells]
