"""Tables of `video,label` or `video,start,end,label`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from vidspan.errors import InputError
from vidspan.labels.labelled import Columns, Stretch, key_of
from vidspan.labels.model import (
    ACTORS,
    OBSERVATION,
    OF_EVENTS,
    OFFSET,
    RATERS,
)
from vidspan.labels.readers.columns import (
    ignored_columns,
    is_loose,
    likeliest_table,
    match_columns,
    mistyped_table,
    other_times,
    position,
    role_of,
    single_columns,
    stated_unit,
    unit_seconds,
)
from vidspan.labels.readers.details import with_uncoded
from vidspan.labels.readers.entries import (
    FAILED,
    UNSCORED,
    Entry,
    as_named,
    read_mark,
    split_name,
    standard_split,
    track_name,
)
from vidspan.labels.readers.label_file import LabelFile, left_out
from vidspan.labels.readers.locate import has_video_suffix
from vidspan.labels.readers.named_tables import named_tables
from vidspan.labels.readers.options import RESERVED
from vidspan.labels.readers.other_times import OtherTimes, precision
from vidspan.labels.readers.sheets import Table
from vidspan.labels.readers.text import PartError
from vidspan.labels.readers.time_like import (
    are_start_and_duration,
    check_whole_video_labels,
    refuse_times,
    spare_columns,
)
from vidspan.labels.readers.times import TimeParser
from vidspan.outputs import contents_of
from vidspan.video.view import Crop

_NEEDS = "A segment needs a start, an end and a label; a video without segments has only its name."
_FRAME_SECONDS = 0.2
"""The longest that a frame is taken to last, where times are compared."""
_EXPECTED = ("", "score", "unfamiliar", OBSERVATION, OFFSET, *ACTORS, *RATERS, *OF_EVENTS)


def find_of_one_video(file: LabelFile) -> Iterator[Entry] | None:
    """Segments without a video column, in a file that is named after its video."""
    tables = named_tables(file) or [t for grids in file.sheets if (t := likeliest_table(grids))]
    fits = tables and all(_is_of_one_video(file, table) for table in tables)
    return _read_tables(file, tables, is_named=True) if fits else None


def _is_of_one_video(file: LabelFile, table: Table) -> bool:
    option = file.columns
    if "video" in option.names or not all(
        position(table.header, n) is not None for n in option.names.values()
    ):
        return False
    roles = single_columns(table.header, table.origin, option)
    has_times = roles.keys() & {"start", "point"} or {"time", "duration"} <= roles.keys()
    video = roles.pop("video", None)
    if not has_times or names_videos(table) or not (video is None or is_loose(table.header[video])):
        return False
    if any(file.own_video(name).exists() for name in (None, table.grid.sheet)):
        first = next(table.cells(), None)
        return video is None or not (
            first and first[video] and file.find_video(table.origin, first[video]).exists()
        )
    # Without the video to show it, any other column might be the one that names the videos.
    spare = {*range(len(table.header))} - {*roles.values(), *ignored_columns(table.header, option)}
    names = (table.header[index] for index in spare)
    return video is None and all(name.casefold() in _EXPECTED or role_of(name) for name in names)


def names_videos(table: Table) -> str | None:
    """The first column that holds the names of video files."""
    first = next(table.cells(), ())
    return next((table.header[n] for n, cell in enumerate(first) if has_video_suffix(cell)), None)


def find_named(file: LabelFile) -> Iterator[Entry] | None:
    return _read_tables(file, tables) if (tables := named_tables(file)) else None


def find(file: LabelFile) -> Iterator[Entry] | None:
    tables = [table for grids in file.sheets if (table := likeliest_table(grids))]
    return _read_tables(file, tables) if tables else None


def find_mistyped(file: LabelFile) -> Iterator[Entry] | None:
    table = mistyped_table([grid for grids in file.sheets for grid in grids])
    return _read_tables(file, [table]) if table else None


def _read_tables(
    file: LabelFile, tables: Sequence[Table], *, is_named: bool = False
) -> Iterator[Entry]:
    """With `is_named`, the video is that of the sheet's name, or else of the file's."""
    videos = [file.own_video(table.grid.sheet) for table in tables] if is_named else []
    if videos and all(video.exists() for video in videos):
        for table, video in zip(tables, videos, strict=True):
            yield from _read_table(file, table, None, video)
        return
    for table, split in chosen_sheets(tables, file):
        yield from _read_table(file, table, split, file.own_video() if is_named else None)


def chosen_sheets(tables: Sequence[Table], file: LabelFile) -> list[tuple[Table, str | None]]:
    """Several tables are a workbook's sheets, among which `--tier` chooses. Some name a split."""
    if len(tables) > 1:
        sheets = [table.grid.sheet or "" for table in tables]
        chosen = file.choose_tiers(sheets, "sheet")
        tables = [table for table in tables if table.grid.sheet in chosen]
    return [(t, standard_split(t.grid.sheet or "") if len(tables) > 1 else None) for t in tables]


def _read_table(
    file: LabelFile, table: Table, split: str | None, video: Path | None
) -> Iterator[Entry]:
    columns = _columns(file, table, is_named=video is not None)
    further = FurtherColumns(file, table, columns)
    timed = bool(columns.keys() & {"start", "point"})

    def rows() -> Iterator[tuple[Entry, list[str]]]:
        for where, cells in table.rows(file.faults):
            if any((row := {role: cells[index] for role, index in columns.items()}).values()):
                with file.or_left_out():
                    others = further.of(cells)
                    entry = row_entry(file, row, where, split, others, video=video, timed=timed)
                    if row["label"].lower() == FAILED:
                        name = key_of(entry.path.name, entry.arena, entry.track)
                        file.faults.append(f"{where}: predict could not score {name}.")
                        entry = replace(entry, label=UNSCORED)
                    if timed or row["label"].lower() != FAILED:
                        yield entry, cells

    if timed:
        # A table of `predict` shows a class only where it was found. An edit ends its record.
        file.ethogram += (contents_of(file.path, "predict --segments") or {}).get("classes", [])
        if video:
            yield Entry(video, file.name, timed=True, split=split)
        yield from with_uncoded(_Segments(file, table, columns).entries(rows()))
        return
    counts: Counter[tuple[Path, object, str | None]] = Counter()
    for entry, _ in rows():
        if read_mark(entry.label or ""):
            raise InputError(f"{entry.origin}: {entry.label} needs the columns start and end.")
        counts[entry.path, (entry.arena or entry.crop, entry.track), entry.label] += 1
        yield entry
    if not file.columns.no_times:
        check_whole_video_labels(file, counts)


def _columns(file: LabelFile, table: Table, *, is_named: bool) -> dict[str, int]:
    option, needed = file.columns, ("label",) if is_named else ("video", "label")
    columns = match_columns(table.header, table.origin, option, needed=needed)
    time = columns.pop("time", None)
    columns.pop("frame", None)
    if is_named:
        columns.pop("video", None)
        if time is not None and not columns.keys() & {"start", "point"}:
            columns["start"] = time
    if columns.keys() & {"start", "point"}:
        return columns
    duration = columns.pop("duration", None)
    used = {*columns.values(), *ignored_columns(table.header, option)}
    unused = [index for index in range(len(table.header)) if index not in used]
    if unused and not option.no_times:
        spare = spare_columns(file, table, columns, unused)
        given = "duration" in option.names
        if time is not None and duration is not None:
            if given or are_start_and_duration(spare.get(time), spare.get(duration)):
                return columns | {"start": time, "duration": duration}
        elif given:
            raise InputError(f"{table.origin}: a duration needs a start. Add start=NAME.")
        refuse_times(spare, table.origin)
    return columns


class FurtherColumns:
    """The columns that say nothing about the labels, which `--by` can name."""

    def __init__(
        self, file: LabelFile, table: Table, roles: dict[str, int], used: Iterable[int] = ()
    ) -> None:
        used = {*used, *roles.values()}
        names = {index: name for index, name in enumerate(table.header) if index not in used}
        if unused := [name for name in names.values() if name.casefold() not in _EXPECTED]:
            file.note("Not used as labels, and kept as your own columns", ", ".join(unused))
        for role in ("group", "split", "arena", "track"):
            if role in roles and table.header[roles[role]].casefold() != role:
                names[roles[role]] = table.header[roles[role]]
        ignored = ignored_columns(table.header, file.columns)
        self._names = {
            index: bare if role_of(bare := name.removeprefix("own_")) in RESERVED else name
            for index, name in names.items()
            if name and index not in ignored
        }

    def of(self, cells: Sequence[str]) -> Columns:
        return tuple((name, cells[index]) for index, name in self._names.items() if cells[index])


def row_entry(
    file: LabelFile,
    row: dict[str, str],
    where: str,
    sheet_split: str | None,
    further: Columns,
    *,
    video: Path | None = None,
    timed: bool = False,
) -> Entry:
    """`row` holds the cells by their role. `video` is that of a table without such a column."""
    if not (video or row["video"]):
        raise PartError(f"{where}: the video is empty. Every row needs its video's name.")
    split = as_named(row.get("split", ""))
    return Entry(
        video or file.find_video(where, row["video"]),
        where,
        row.get("label") or None,
        timed=timed,
        split=split_name(split) or sheet_split,
        group=as_named(row.get("group", "")) or None,
        crop=_crop(row.get("crop", ""), where),
        columns=further,
        arena=as_named(row.get("arena", "")) or None,
        track=track_name(row.get("track", "")),
    )


class _Segments:
    """Reads the times of one table."""

    def __init__(self, file: LabelFile, table: Table, columns: dict[str, int]) -> None:
        self._file = file
        self._roles = [role for role in ("point", "start", "end", "duration") if role in columns]
        self._indices = indices = [columns[role] for role in self._roles]
        names = [table.header[index] for index in indices]
        self._units = [unit_seconds(name, file.columns) for name in names]
        self._parser = TimeParser(cells[index] for cells in table.cells() for index in indices)
        others = {} if "point" in columns else other_times(table.header, columns, file.columns)
        self._others = OtherTimes(file, table, others) if others else None
        plain = [name for name in names if not stated_unit(name)]
        if plain and len(set(self._units)) > 1:
            file.note(
                f"The column {plain[0]} names no unit and is read as seconds, unlike its"
                " neighbour (--columns unit=UNIT sets both)",
                file.name,
            )

    def entries(self, rows: Iterable[tuple[Entry, list[str]]]) -> Iterable[Entry]:
        written: dict[str, tuple[list[str], float]] = {}
        entries = self._as_written(rows, written)
        if not any(self._units):
            entries = self._file.frames.in_seconds(entries)
        return self._others.agreeing(entries, written) if self._others else entries

    def _as_written(
        self, rows: Iterable[tuple[Entry, list[str]]], written: dict[str, tuple[list[str], float]]
    ) -> Iterable[Entry]:
        for entry, row in rows:
            cells = [row[index] for index in self._indices]
            if not any(cells) and not entry.has_class:
                yield entry
                continue
            try:
                stretch = self._numbers(cells, entry)
            except PartError as error:
                # Without its mark, time that nobody scored would become background.
                if entry.is_mark:
                    raise InputError(str(error)) from None
                self._file.faults.append(str(error))
                continue
            if not entry.label:
                self._file.faults.append(f"{entry.origin}: the label is empty. {_NEEDS}")
                yield left_out(entry, (min(stretch), max(stretch)))
                continue
            if self._others:
                units = zip(cells, self._units, strict=True)
                slack = max(precision(c, u) if u else _FRAME_SECONDS for c, u in units)
                written[entry.origin] = row, slack
            may_be_point = all(self._units) or "point" in self._roles
            yield replace(
                entry, stretch=stretch, is_point=may_be_point and stretch[0] == stretch[1]
            )

    def _numbers(self, cells: Sequence[str], entry: Entry) -> Stretch:
        """A stretch in frames if all its cells count those, and otherwise in seconds."""
        where, numbers = entry.origin, list[float]()
        if "" in cells:
            raise PartError(f"{where}: the {self._roles[cells.index('')]} is empty. {_NEEDS}")
        for role, cell, unit in zip(self._roles, cells, self._units, strict=True):
            if unit:
                numbers.append(self._parser.seconds(cell, where, unit))
                continue
            frame = self._parser.frame(cell, where)
            # A segment includes its last frame, but one that is reversed must stay so.
            frame += role == "end" and (any(self._units) or frame >= numbers[0])
            frames = self._file.frames
            numbers.append(
                frames.seconds_at(entry.path, frame, where) if any(self._units) else frame
            )
        return numbers[0], round(sum(numbers) if "duration" in self._roles else numbers[-1], 9)


def _crop(cell: str, where: str) -> Crop | None:
    try:
        return Crop.parse(cell) if cell else None
    except ValueError as error:
        raise PartError(f"{where}: {error}") from None
