"""Tables of `video,label` or `video,start,end,label`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from vidspan.errors import InputError
from vidspan.labels.labelled import Columns, Stretch
from vidspan.labels.readers.columns import (
    ignored_columns,
    likeliest_table,
    match_columns,
    mistyped_table,
    stated_unit,
    unit_seconds,
)
from vidspan.labels.readers.entries import (
    SCORED,
    SOURCE,
    SUBJECT,
    UNSCORED,
    Entry,
    as_named,
    split_name,
    standard_split,
)
from vidspan.labels.readers.label_file import LabelFile
from vidspan.labels.readers.named_tables import named_tables
from vidspan.labels.readers.sheets import Table, column_key
from vidspan.labels.readers.time_like import SpareColumns, check_whole_video_labels
from vidspan.labels.readers.times import TimeParser
from vidspan.video.view import Crop


def find_named(file: LabelFile) -> Iterator[Entry] | None:
    return _read_tables(file, tables) if (tables := named_tables(file)) else None


def find(file: LabelFile) -> Iterator[Entry] | None:
    tables = [table for grids in file.sheets if (table := likeliest_table(grids))]
    return _read_tables(file, tables) if tables else None


def find_mistyped(file: LabelFile) -> Iterator[Entry] | None:
    table = mistyped_table([grid for grids in file.sheets for grid in grids])
    return _read_tables(file, [table]) if table else None


def _read_tables(file: LabelFile, tables: Sequence[Table]) -> Iterator[Entry]:
    for table, split in chosen_sheets(tables, file):
        yield from _read_table(file, table, split)


def chosen_sheets(tables: Sequence[Table], file: LabelFile) -> list[tuple[Table, str | None]]:
    """Several tables are a workbook's sheets, among which `--tier` chooses. Some name a split."""
    if len(tables) > 1:
        sheets = [table.grid.sheet or "" for table in tables]
        chosen = file.choose_tiers(sheets, "sheet")
        tables = [table for table in tables if table.grid.sheet in chosen]
    return [(t, standard_split(t.grid.sheet or "") if len(tables) > 1 else None) for t in tables]


def _read_table(file: LabelFile, table: Table, split: str | None) -> Iterator[Entry]:
    columns = _columns(file, table)
    further = FurtherColumns(file, table, columns)
    rows = (
        (where, row, further.of(cells))
        for where, cells in table.rows()
        if any((row := {role: cells[index] for role, index in columns.items()}).values())
    )
    if columns.keys() & {"start", "point"}:
        yield from _Segments(file, table, columns).entries(rows, split)
        return
    counts: Counter[tuple[Path, object, str | None]] = Counter()
    for where, row, others in rows:
        if row["label"].lower() in (SCORED, UNSCORED):
            raise InputError(f"{where}: {row['label']} needs the columns start and end.")
        entry = row_entry(file, row, where, split, others)
        counts[entry.path, entry.arena or entry.crop, entry.label] += 1
        yield entry
    if not file.columns.no_times:
        check_whole_video_labels(file, counts)


def _columns(file: LabelFile, table: Table) -> dict[str, int]:
    option = file.columns
    columns = match_columns(table.header, table.origin, option, needed=("video", "label"))
    time = columns.pop("time", None)
    columns.pop("frame", None)
    if columns.keys() & {"start", "point"}:
        return columns
    duration = columns.pop("duration", None)
    used = {*columns.values(), *ignored_columns(table.header, option)}
    unused = [index for index in range(len(table.header)) if index not in used]
    if unused and not option.no_times:
        spare = SpareColumns(file, table, columns, unused)
        given = "duration" in option.names
        if time is not None and duration is not None:
            if given or spare.are_start_and_duration(time, duration):
                return columns | {"start": time, "duration": duration}
        elif given:
            raise InputError(f"{table.origin}: a duration needs a start. Add start=NAME.")
        spare.refuse_times()
    return columns


class FurtherColumns:
    """The columns that say nothing about the labels, which `--by` can name."""

    def __init__(
        self, file: LabelFile, table: Table, roles: dict[str, int], used: Iterable[int] = ()
    ) -> None:
        used = {*used, *roles.values()}
        names = {index: name for index, name in enumerate(table.header) if index not in used}
        expected = ("", "score", SOURCE, SUBJECT)
        if unused := [name for name in names.values() if column_key(name) not in expected]:
            file.note(
                f"The columns {', '.join(unused)} are not used as labels, and are kept as your own",
                file.name,
            )
        for role in ("group", "split", "arena"):
            if role in roles and table.header[roles[role]].casefold() != role:
                names[roles[role]] = table.header[roles[role]]
        ignored = ignored_columns(table.header, file.columns)
        self._names = {i: name for i, name in names.items() if name and i not in ignored}

    def of(self, cells: Sequence[str]) -> Columns:
        return tuple((name, cells[index]) for index, name in self._names.items() if cells[index])


def row_entry(
    file: LabelFile,
    row: dict[str, str],
    where: str,
    sheet_split: str | None,
    further: Columns,
    stretch: Stretch | None = None,
    *,
    timed: bool = False,
) -> Entry:
    """`row` holds the cells by their role."""
    if not row["video"]:
        raise InputError(f"{where}: the video is empty. Every row needs its video's name.")
    split = as_named(row.get("split", ""))
    return Entry(
        file.find_video(where, row["video"]),
        where,
        row.get("label") or None,
        stretch,
        timed,
        split=split_name(split) or sheet_split,
        group=as_named(row.get("group", "")) or None,
        crop=_crop(row.get("crop", ""), where),
        columns=further,
        arena=as_named(row.get("arena", "")) or None,
    )


class _Segments:
    """Reads the times of one table."""

    def __init__(self, file: LabelFile, table: Table, columns: dict[str, int]) -> None:
        self._file = file
        self._roles = [role for role in ("point", "start", "end", "duration") if role in columns]
        indices = [columns[role] for role in self._roles]
        names = [table.header[index] for index in indices]
        self._units = [unit_seconds(name, file.columns) for name in names]
        self._parser = TimeParser(cells[index] for _, cells in table.rows() for index in indices)
        plain = [name for name in names if not stated_unit(name)]
        if plain and len(set(self._units)) > 1:
            file.note(
                f"The column {plain[0]} names no unit and is read as seconds, unlike its"
                " neighbour (--columns unit=UNIT sets both)",
                file.name,
            )

    def entries(
        self, rows: Iterator[tuple[str, dict[str, str], Columns]], split: str | None
    ) -> Iterator[Entry]:
        file = self._file
        entries = (
            row_entry(file, row, where, split, further, self._numbers(row, where), timed=True)
            for where, row, further in rows
        )
        if all(self._units):
            return entries
        if not any(self._units) and "point" not in self._roles:
            return iter(file.frames.in_seconds(entries))
        return self._partly_in_frames(list(entries))

    def _numbers(self, row: dict[str, str], where: str) -> Stretch | None:
        """A stretch in seconds or in frames, or else the two cells, each in its own unit."""
        cells = [row[role] for role in self._roles]
        if not any(cells) and row["label"].lower() in ("", SCORED, UNSCORED):
            return None
        for role in (*self._roles, "label"):
            if not row[role]:
                raise InputError(
                    f"{where}: the {role} is empty. A segment needs a start, an end and a label;"
                    " a video without segments has only its name."
                )
        start, *rest = (
            self._parser.seconds(cell, where, unit) if unit else self._parser.frame(cell, where)
            for cell, unit in zip(cells, self._units, strict=True)
        )
        if not rest:
            return self._file.around(start) if self._units[0] else (start, start)
        end, alike = rest[0], bool(self._units[0]) == bool(self._units[1])
        if "duration" in self._roles:
            end += start if alike else 0
        elif not self._units[1] and (end >= start or not alike):
            end += 1
        return start, round(end, 9)

    def _partly_in_frames(self, entries: list[Entry]) -> Iterator[Entry]:
        counted = self._units.index(None)
        timed = self._file.frames.in_seconds(
            replace(entry, stretch=entry.stretch and (entry.stretch[counted],) * 2)
            for entry in entries
        )
        for written, entry in zip(entries, timed, strict=True):
            if not (written.stretch and entry.stretch):
                yield entry
                continue
            start, end = (
                (entry if n == counted else written).stretch[n]  # type: ignore[index]
                for n in (0, 1)
            )
            end += start if "duration" in self._roles else 0
            is_point = "point" in self._roles
            stretch = self._file.around(start) if is_point else (start, round(end, 9))
            yield replace(entry, stretch=stretch)


def _crop(cell: str, where: str) -> Crop | None:
    try:
        return Crop.parse(cell) if cell else None
    except ValueError as error:
        raise InputError(f"{where}: {error}") from None
