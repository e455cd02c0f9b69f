"""Tables of `video,label` or `video,start,end,label`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from vidspan.data.labelled import Stretch
from vidspan.data.readers.columns import match_columns, unit_seconds
from vidspan.data.readers.entries import SCORED, UNSCORED, Entry, composed, standard_split
from vidspan.data.readers.sheets import Table, column_key
from vidspan.data.readers.source import Source
from vidspan.data.readers.times import TimeParser
from vidspan.errors import InputError
from vidspan.video.view import Crop


def read_tables(tables: Sequence[Table], source: Source) -> Iterator[Entry]:
    """Several tables are the sheets of one workbook, among which `--tier` chooses."""
    if len(tables) > 1:
        sheets = [table.grid.sheet or "" for table in tables]
        chosen = source.tiers.choose(source.path, sheets, "sheet", merge=False)
        tables = [table for table in tables if table.grid.sheet in chosen]
    for table in tables:
        split = standard_split(table.grid.sheet or "") if len(tables) > 1 else None
        yield from _read_table(source, table, split)


def _read_table(source: Source, table: Table, sheet_split: str | None) -> Iterator[Entry]:
    header = table.header
    columns = match_columns(header, table.origin)
    unused = [name for index, name in enumerate(header) if index not in columns.values()]
    if unused := [name for name in unused if column_key(name) not in ("", "score")]:
        source.notes.add(f"The columns {', '.join(unused)} are not used", source.path.name)
    timed = "start" in columns
    clock = _Clock(source, table, columns) if timed else None

    for where, cells in table.rows():
        row = {role: cells[index] for role, index in columns.items()}
        if not any(row.values()):
            continue
        if not row["video"]:
            raise InputError(f"{where}: the video is empty. Every row needs its video's name.")
        if not timed and row["label"].lower() in (SCORED, UNSCORED):
            raise InputError(f"{where}: {row['label']} needs the columns start and end.")
        split = composed(row.get("split", ""))
        yield Entry(
            source.locator.find(row["video"], where),
            where,
            row["label"] or None,
            clock.stretch(row, where) if clock else None,
            timed,
            split=standard_split(split) or split if split else sheet_split,
            group=composed(row.get("group", "")) or None,
            crop=_crop(row.get("crop", ""), where),
        )


class _Clock:
    """Reads the start and end of each row of one table."""

    def __init__(self, source: Source, table: Table, columns: dict[str, int]) -> None:
        self._roles = ("start", "end" if "end" in columns else "duration")
        indices = [columns[role] for role in self._roles]
        names = [table.header[index] for index in indices]
        self._units = [_unit(source, name) for name in names]
        self._ends_on_frame = "end" in columns and unit_seconds(names[1]) is None
        self._parser = TimeParser(cells[index] for _, cells in table.rows() for index in indices)

    def stretch(self, row: dict[str, str], where: str) -> Stretch | None:
        cells: Sequence[str] = [row[role] for role in self._roles]
        if not any(cells) and row["label"].lower() in ("", SCORED, UNSCORED):
            return None
        for role in (*self._roles, "label"):
            if not row[role]:
                raise InputError(
                    f"{where}: the {role} is empty. A segment needs a start, an end and a label;"
                    " a video without segments has only its name."
                )
        start, end = (
            self._parser.seconds(cell, where, unit)
            for cell, unit in zip(cells, self._units, strict=True)
        )
        if "duration" in self._roles:
            end += start
        elif self._ends_on_frame and end >= start:
            end += self._units[1]
        return start, round(end, 9)


def _unit(source: Source, name: str) -> float:
    if unit := unit_seconds(name):
        return unit
    if source.options.label_fps is None:
        raise InputError(
            f"{source.path}: the column {name!r} counts frames. Give their rate with --label-fps."
        )
    return 1 / source.options.label_fps


def _crop(cell: str, where: str) -> Crop | None:
    try:
        return Crop.parse(cell) if cell else None
    except ValueError as error:
        raise InputError(f"{where}: {error}") from None
