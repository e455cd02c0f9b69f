"""The sheets of an .xlsx workbook as text cells."""

from __future__ import annotations

import datetime
import warnings
import zipfile
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import iterparse

from vidspan.errors import InputError
from vidspan.labels.readers import limits
from vidspan.labels.readers.documents import count_tags
from vidspan.labels.readers.sheets import HEAD_ROWS, Grid, clean

_ADVICE = "Save it as CSV."


def workbook_grids(path: Path) -> list[Grid]:
    import openpyxl  # It takes a while to load, and most label files are text.

    limits.check_limit(path, path.stat().st_size, limits.MAX_BYTES, "bytes in a label file")
    try:
        _check_archive(path)
        with warnings.catch_warnings(), path.open("rb") as file:
            warnings.simplefilter("ignore")  # They concern styles and other things not read here.
            workbook = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheets = _filled_sheets(path, workbook)
    except InputError:
        raise
    except Exception as error:  # openpyxl has no error type of its own for a damaged file.
        raise InputError(f"{path} cannot be read as an .xlsx workbook: {error}") from None
    return [
        Grid(path, _head(rows), rows.__iter__, name if len(sheets) > 1 else None)
        for name, rows in sheets.items()
    ]


def _check_archive(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        # zipfile stops unpacking a member at the size stated for it.
        unpacked = sum(member.file_size for member in members)
        limits.check_limit(path, unpacked, limits.MAX_BYTES, "bytes unpacked", _ADVICE)
        tags = 0
        for member in members:
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise InputError(f"{path} is not packed as a workbook is. {_ADVICE}")
            with archive.open(member) as file:
                tags += count_tags(path, iter(lambda: file.read(1 << 20), b""))
            limits.check_limit(path, tags, limits.MAX_WORKBOOK_ITEMS, "XML tags", _ADVICE)


def _filled_sheets(path: Path, workbook: Any) -> dict[str, list[list[str]]]:
    sheets = {}
    size = 0
    for sheet in workbook.worksheets:
        sheet.reset_dimensions()  # Some programs state a size that leaves rows out.
        rows: list[list[str]] = []
        for cells in sheet.iter_rows():
            # One far-off cell stands for all the empty ones before it.
            size += len(cells) or 1
            limits.check_limit(path, size, limits.MAX_WORKBOOK_ITEMS, "cells", _ADVICE)
            row = clean(map(_shown, cells)) if cells else []
            while row and not row[-1]:
                row.pop()
            limits.check_limit(path, len(row), limits.MAX_COLUMNS, "columns")
            rows.append(row)
        size += _fill_merged(sheet, rows, limits.MAX_WORKBOOK_ITEMS - size, path)
        if any(rows):
            sheets[sheet.title] = rows
    return sheets


def _fill_merged(sheet: Any, rows: list[list[str]], most: int, path: Path) -> int:
    """A cell merged over several rows holds for each. Returns how many cells that adds."""
    from openpyxl.utils import range_boundaries

    added = 0
    # A sheet that is read a row at a time does not list its merged cells.
    with sheet._get_source() as source:
        for _, element in iterparse(source):
            if element.tag.endswith("}mergeCell"):
                column, first, _, last = range_boundaries(element.attrib["ref"])
                value = rows[first - 1][column - 1 : column] if first <= len(rows) else []
                for row in rows[first:last] if value else ():
                    added += column
                    limits.check_limit(path, added, most, "cells", _ADVICE)
                    if row:
                        row += [""] * (column - len(row))
                        row[column - 1] = value[0]
            element.clear()
    return added


def _head(rows: list[list[str]]) -> list[list[str]]:
    # A note beside the table is no sign of a stray delimiter here, so any header is full width.
    width = max(map(len, rows))
    return [row + [""] * (width - len(row)) for row in rows[:HEAD_ROWS]]


def _shown(cell: Any) -> str:
    """A workbook's cell as it was typed, as far as its value and format tell."""
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(datetime.date.min, value) - datetime.datetime.min
    elif isinstance(value, datetime.datetime) and not {"d", "y"} & {*cell.number_format.lower()}:
        # A time of 24 hours or more, in a format for times of day, comes as a date in 1900.
        value = value - datetime.datetime(1899, 12, 31) if value.year == 1900 else value
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(round(value.total_seconds(), 6), 60)
        clock = f"{minutes // 60:.0f}:{minutes % 60:02.0f}"
        # A spreadsheet stores a typed 1:23 as hours and minutes, and shows no seconds.
        if not seconds:
            return clock + ":00" * ("s" in cell.number_format.lower())
        return f"{clock}:{seconds:09.6f}"
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float) and value % 1 == 0:
        zeros = len(cell.number_format) if set(cell.number_format) == {"0"} else 0
        return str(int(value)).zfill(zeros)
    return str(value)
