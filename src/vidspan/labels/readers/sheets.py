"""Rows of text cells, below a header that is searched for."""

from __future__ import annotations

import csv
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from vidspan.errors import InputError
from vidspan.files import unescape_cell
from vidspan.labels.readers import limits
from vidspan.labels.readers.text import PartError, check_row_length, lines, origin

HEAD_ROWS = 200
_HEAD_CHARACTERS = 100_000


@dataclass(frozen=True)
class Grid:
    """One way to see a file as cells: a sheet of a workbook, or text cut at one delimiter."""

    path: Path
    head: list[list[str]]
    """The first rows, in which a header is looked for."""
    rows: Callable[[], Iterator[list[str]]]
    sheet: str | None = None
    """Its name, in a workbook of several."""
    places: Sequence[str] = ()
    """What its rows are called, if they do not go by their numbers."""
    delimiter: str = ","
    """Of a text."""

    def origin(self, row: int) -> str:
        """Rows count from 1."""
        if self.places:
            return f"{self.path.name}, {self.places[row - 1]}"
        return origin(self.path, row, self.sheet)


@dataclass(frozen=True)
class Table:
    """A grid, and the row that is its header."""

    grid: Grid
    header_index: int
    numbers: list[str] | None = None
    """What stands for the header of a table without one, whose `header_index` is -1."""

    @property
    def header(self) -> list[str]:
        return self.numbers or self.grid.head[self.header_index]

    @property
    def origin(self) -> str:
        return self.grid.origin(max(self.header_index, 0) + 1)

    def rows(self, faults: list[str] | None = None) -> Iterator[tuple[str, list[str]]]:
        """The origin and cells of each row, as wide as the header, but for empty rows.

        A row that is wider is added to `faults`, or else refused.
        """
        header = self.header
        named = max(index for index, name in enumerate(header, 1) if name)
        for row, cells in islice(enumerate(self.grid.rows(), 1), self.header_index + 1, None):
            # Joining files end to end repeats their header.
            if not any(cells) or (cells[:named] == header[:named] and not self.numbers):
                continue
            # A table copied from Markdown may bring the end of its code block along.
            if cells == ["```"]:
                continue
            where = self.grid.origin(row)
            if any(cells[len(header) :]):
                fault = (
                    f"{where}: {len(cells)} cells under a header of {len(header)}. Put quotes"
                    " around a cell that holds the delimiter, such as a time with a decimal comma."
                )
                if faults is None:
                    raise PartError(fault)
                faults.append(fault)
                continue
            yield where, cells[: len(header)] + [""] * (len(header) - len(cells))

    def cells(self) -> Iterator[list[str]]:
        """For a first look at the rows. Their faults are named when they are read."""
        return (cells for _, cells in self.rows([]))

    def records(self, faults: list[str] | None = None) -> Iterator[tuple[str, dict[str, str]]]:
        """The rows by `column_key`. Of two columns with one key, the later counts."""
        keys = [column_key(name) for name in self.header]
        return ((where, dict(zip(keys, cells, strict=True))) for where, cells in self.rows(faults))


def possible_tables(grids: Iterable[Grid]) -> Iterator[Table]:
    """With each of the first rows as the header."""
    return (Table(grid, index) for grid in grids for index in range(len(grid.head)))


def find_table(grids: Iterable[Grid], is_header: Callable[[set[str]], bool]) -> Table | None:
    """The first row whose keys pass as a header."""
    tables = (table for table in possible_tables(grids) if len(table.header) > 1)
    return next((table for table in tables if is_header({*map(column_key, table.header)})), None)


def column_key(name: str) -> str:
    """A header cell in lower-case letters and digits only: `Start (s)` is `starts`."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def text_grids(path: Path, text: str) -> list[Grid]:
    start = text[:_HEAD_CHARACTERS]
    grids = []
    for delimiter in filter(start.__contains__, ",;\t|"):
        rows = csv.reader(lines(path, start), delimiter=delimiter, skipinitialspace=True)
        head = [clean(cells) for cells in islice(rows, HEAD_ROWS)]
        every = partial(_delimited_rows, path, text, delimiter)
        grids.append(Grid(path, head, every, delimiter=delimiter))
    return grids


def _delimited_rows(path: Path, text: str, delimiter: str) -> Iterator[list[str]]:
    if '" ' in text:
        # Columns aligned by hand have spaces after a closing quote, which `strict` refuses.
        quoted = f'((?:^|(?<={re.escape(delimiter)})) *+"(?:[^"]++|"")*+") *'
        text = re.sub(quoted, r"\1", text, flags=re.MULTILINE)
    row, characters = 1, 0

    def measured() -> Iterator[str]:
        nonlocal characters
        for line in lines(path, text):
            characters += len(line)
            if characters > limits.MAX_ROW_CHARACTERS:
                check_row_length(origin(path, row), characters)
            yield line

    # Read leniently, a quote that is never closed would swallow the rows after it.
    reader = csv.reader(measured(), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            limits.check_limit(path, len(cells), limits.MAX_COLUMNS, "columns")
            yield clean(cells)
            row, characters = row + 1, 0
    except csv.Error as error:
        raise InputError(
            f"{origin(path, row)}: a quote is out of place or a cell is too long ({error})."
            ' Inside a quoted cell, write a quote as "".'
        ) from None


def clean(cells: Iterable[str]) -> list[str]:
    return [unescape_cell(cell.strip().strip("\u200b\ufeff").strip()) for cell in cells]
