"""The table that `--columns` describes, which may have any header or none."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

from vidspan.labels.readers import limits
from vidspan.labels.readers.columns import position, role_of
from vidspan.labels.readers.label_file import LabelFile
from vidspan.labels.readers.locate import has_video_suffix
from vidspan.labels.readers.options import TIME_ROLES, ColumnOption
from vidspan.labels.readers.sheets import HEAD_ROWS, Grid, Table, clean, possible_tables
from vidspan.labels.readers.text import is_comment, lines

_FIELD = re.compile(r'"([^"]*+)"(?!\S)|(\S+)')


def named_tables(file: LabelFile) -> list[Table]:
    """One for each sheet that has all of the columns."""
    option = file.columns
    if not option.names:
        return []
    sheets = [[*grids] for grids in file.sheets]
    if file.text:
        rows = partial(_spaced_rows, file.path, file.text, option)
        sheets[0].append(Grid(file.path, list(islice(rows(), HEAD_ROWS)), rows))
    find = _by_number if option.is_numbered else _by_name
    return [table for grids in sheets if (table := find(grids, option))]


def _by_name(grids: Sequence[Grid], option: ColumnOption) -> Table | None:
    """The header is the row with these names and the most known ones, which a title lacks."""
    tables = [table for table in possible_tables(grids) if len(table.header) > 1]
    for name in option.names.values():
        tables = [table for table in tables if position(table.header, name) is not None]
    return max(tables, key=lambda table: len({*map(role_of, table.header)}), default=None)


def _by_number(grids: Sequence[Grid], option: ColumnOption) -> Table | None:
    places = {role: int(name[:9]) - 1 for role, name in option.names.items()}
    needed = max(1, *places.values()) + 1
    grid = max(grids, key=lambda one: sum(len(row) >= needed for row in one.head), default=None)
    wide = [n for n, row in enumerate(grid.head if grid else ()) if any(row[needed - 1 :])]
    if grid is None or not wide or min(places.values()) < 0:
        return None
    first = grid.head[wide[0]]
    times = [first[index] for role, index in places.items() if role in TIME_ROLES]
    video = places.get("video", 0)
    is_video = [has_video_suffix(grid.head[n][video]) for n in wide[:2]]
    if not is_video[0] and (
        is_video[-1] or role_of(first[video]) or any(re.match(r"[^\W\d]", cell) for cell in times)
    ):
        return Table(grid, wide[0])
    width = max(map(len, grid.head))
    return Table(grid, -1, [str(number) for number in range(1, width + 1)])


def _spaced_rows(path: Path, text: str, option: ColumnOption) -> Iterator[list[str]]:
    """Cells between spaces. A path with its extension, and a label in words, may hold some."""
    numbers = {role: int(name[:9]) for role, name in option.names.items() if name.isdecimal()}
    video, label = numbers.get("video", 1) - 1, numbers.get("label", 0) - 1
    for line in map(str.strip, lines(path, text)):
        cells = [] if is_comment(line) else [a or b for a, b in _FIELD.findall(line)]
        limits.check_limit(path, len(cells), limits.MAX_COLUMNS, "columns")
        last = next((n for n in range(video, len(cells)) if has_video_suffix(cells[n])), video)
        if last > video:
            cells[video : last + 1] = [" ".join(cells[video : last + 1])]
        is_last = 0 <= label == max(numbers.values(), default=0) - 1
        if is_last and cells[label + 1 :] and not cells[label][:1].isdecimal():
            cells[label:] = [" ".join(cells[label:])]
        yield clean(cells)
