"""Reading a recordings table: which videos, arenas and stretches to score, and whose they are."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, cast

from vidspan.errors import InputError
from vidspan.files import PathLike
from vidspan.labels.labelled import LabelledVideo, Stretch
from vidspan.labels.model import SUBJECT
from vidspan.labels.readers.columns import (
    ignored_columns,
    nearest_name,
    role_of,
    single_columns,
    unit_seconds,
    words,
)
from vidspan.labels.readers.data_frames import frame_grid
from vidspan.labels.readers.entries import as_named, track_name
from vidspan.labels.readers.formats.tables import chosen_sheets
from vidspan.labels.readers.label_file import LabelFile
from vidspan.labels.readers.locate import absolute
from vidspan.labels.readers.named_tables import named_tables
from vidspan.labels.readers.options import ReadOptions
from vidspan.labels.readers.reading import Reading
from vidspan.labels.readers.sheets import Table, column_key, possible_tables, text_grids
from vidspan.labels.readers.times import TimeParser
from vidspan.labels.stretches import WHOLE, intersect, union
from vidspan.notebook import is_data_frame
from vidspan.video.view import Crop

if TYPE_CHECKING:
    from pandas import DataFrame

_ROLES = ("video", "arena", "track", "crop", "start", "end")
_DEFAULTS = ReadOptions()


def read_recordings(
    data: PathLike | DataFrame, options: ReadOptions = _DEFAULTS, *, by_name: bool = False
) -> list[LabelledVideo]:
    """One for each arena of each video, in the table's order, with all of the user's columns.

    Paths are absolute, and no video is opened unless the times count frames. A row that cannot be
    used has a `fault`. Rows that differ only in their times are stretches of one recording.
    `by_name` tells rows apart by arena and subject alone, for work that looks at no pictures.
    """
    reading = Reading(options)
    try:
        source = frame_grid(data) if is_data_frame(data) else absolute(Path(cast(PathLike, data)))
        if isinstance(source, Path) and not source.exists():
            raise InputError(f"{data} does not exist.")
        file = LabelFile(source, reading)
    except OSError as error:
        raise InputError(f"{data} cannot be read: {error.strerror}.") from None
    rows = [row for table in _tables(file) for row in _Rows(file, table).read()]
    reading.used_columns = True
    reading.finish(file.name)
    if not rows:
        raise InputError(f"{file.name} has no rows below its header.")
    return _joined(rows, by_name)


def _tables(file: LabelFile) -> list[Table]:
    """In each sheet, the header is the first of the rows that name a video and the most else."""
    tables = named_tables(file)
    sheets = [[*grids] for grids in file.sheets]
    if file.text:
        sheets[0] += text_grids(file.path, file.text + "\n\t")  # One column has no separator.
    for grids in [] if tables else sheets:
        headed = (t for t in possible_tables(grids) if "video" in map(role_of, t.header))
        if best := max(headed, key=_fit, default=None):
            tables.append(best)
    if not tables:
        raise InputError(
            f"{file.name} has no column named video, so it is no recordings table. Rename that "
            "column, or name it with --columns video=NAME."
        )
    return [table for table, _ in chosen_sheets(tables, file)]


def _fit(table: Table) -> tuple[int, int]:
    return len({*map(role_of, table.header)} & {*_ROLES}), sum(map(bool, table.header))


class _Rows:
    def __init__(self, file: LabelFile, table: Table) -> None:
        self._file, self._table = file, table
        self._roles = _roles(file, table)
        self._user_columns = {n: name for n, name in enumerate(table.header) if name}
        for role, index in self._roles.items():
            if role not in ("arena", "track") or column_key(table.header[index]) == role:
                del self._user_columns[index]
        names = [name.casefold() for name in self._user_columns.values()]
        if twice := [name for name in names if names.count(name) > 1]:
            raise InputError(f"{table.origin}: two columns are named {twice[0]!r}. Rename one.")
        times = [self._roles[role] for role in ("start", "end", "duration") if role in self._roles]
        self._parser = TimeParser(cells[index] for _, cells in table.rows() for index in times)

    def read(self) -> list[LabelledVideo]:
        return [self._row(where, cells) for where, cells in self._table.rows()]

    def _row(self, where: str, cells: Sequence[str]) -> LabelledVideo:
        given = {role: cells[index] for role, index in self._roles.items() if cells[index]}
        columns = tuple(
            (name, as_named(cells[index])) for index, name in self._user_columns.items()
        )
        arena, track = as_named(given.get("arena", "")) or None, track_name(given.get("track", ""))
        row = LabelledVideo(
            self._file.path, (), origin=where, columns=columns, arena=arena, track=track
        )
        if any(cell for cell, name in zip(cells, self._table.header, strict=True) if not name):
            self._file.note("A column without a name is left out", where)
        try:
            if "video" not in given:
                raise InputError("the video is empty. Every row needs its video's name.")
            row = replace(row, path=self._file.find_video(where, given["video"]))
            crop = Crop.parse(given["crop"]) if "crop" in given else None
            return replace(row, crop=crop, scored=self._scored(row, given))
        except InputError as error:
            return replace(row, fault=str(error).removeprefix(f"{where}: "))

    def _scored(self, row: LabelledVideo, given: dict[str, str]) -> tuple[Stretch] | None:
        times = {
            r: self._time(row, r, given[r]) for r in ("start", "end", "duration") if r in given
        }
        start = times.get("start", 0.0)
        end = times.get("end", start + times.get("duration", math.inf))
        if not 0 <= start < end:
            raise InputError(
                f"the start is {start:g} s and the end {end:g} s. The start must be 0 or more, "
                "and before the end."
            )
        return ((start, end),) if times else None

    def _time(self, row: LabelledVideo, role: str, cell: str) -> float:
        if unit := unit_seconds(self._table.header[self._roles[role]], self._file.columns):
            return self._parser.seconds(cell, row.origin, unit)
        frame = int(self._parser.frame(cell, row.origin)) + (role == "end")
        return self._file.frames.seconds_at(row.path, frame, row.origin)


def _roles(file: LabelFile, table: Table) -> dict[str, int]:
    """A duration counts only where `--columns` names it: a dose or a stimulus has one too."""
    header, roles = table.header, {}
    wanted = {*_ROLES, *{"duration"} & file.columns.names.keys()}
    for role, best in single_columns(header, table.origin, file.columns, wanted).items():
        if role in wanted:
            roles[role] = best
            if role in {"start", "end"} - {header[best].casefold(), *file.columns.names}:
                file.note(
                    f"The column {header[best]!r} is read as the {role} of what is scored, from "
                    f"the video's first frame (if it is your own, add --columns 'ignore=NAME')",
                    file.name,
                )
        elif role == "duration" and "end" not in map(role_of, header):
            advice = "to score only that long, add --columns duration=NAME"
            file.note(f"A column of durations is only repeated ({advice})", header[best])
    if "video" not in roles:
        raise InputError(f"{table.origin}: no column is the video. Add --columns video=NAME.")
    used = {*roles.values(), *ignored_columns(header, file.columns)}
    spare = [name for index, name in enumerate(header) if index not in used and not role_of(name)]
    spare = [name for name in spare if not {"date", "state", "area"} & {*words(name)}]
    for role in (role for role in _ROLES if role not in (*roles, "track")):
        if typo := nearest_name(role, spare, 0.8):
            raise InputError(
                f"{table.origin}: is the column {typo!r} the {role}? If so, add --columns "
                f"'{role}={typo}'; if it is your own, --columns 'ignore={typo}'."
            )
    return roles


def _joined(rows: Sequence[LabelledVideo], by_name: bool) -> list[LabelledVideo]:
    """Of two rows that clash, the first is kept."""
    crops = defaultdict(set)
    for row in rows:
        crops[row.path].add(row.crop)
    joined: list[LabelledVideo] = []
    places: dict[object, list[int]] = defaultdict(list)
    for row in rows:
        if row.crop and not row.arena and len(crops[row.path] - {None}) > 1:
            row = replace(row, arena=str(row.crop))
        subjects = (value for name, value in row.columns if name.casefold() == SUBJECT)
        names = [name.casefold() for name in (row.arena or "", *subjects) if by_name]
        earlier = [] if row.fault else places[row.path, (row.track or "").casefold(), *names]
        if faults := [fault for place in earlier if (fault := _clash(row, joined[place]))]:
            joined.append(replace(row, fault=faults[0]))
        elif same := [place for place in earlier if _same_arena(row, joined[place])]:
            first = joined[same[0]]
            scored = union([*(first.scored or ()), *(row.scored or ())])
            joined[same[0]] = replace(first, scored=scored, origin=f"{first.origin}; {row.origin}")
        else:
            earlier.append(len(joined))
            joined.append(row)
    return joined


def _same_arena(row: LabelledVideo, other: LabelledVideo) -> bool:
    return (row.arena or "").casefold() == (other.arena or "").casefold()


def _clash(row: LabelledVideo, other: LabelledVideo) -> str:
    overlaps = intersect(row.scored or WHOLE, other.scored or WHOLE)
    if _same_arena(row, other):
        if overlaps or (row.crop, row.columns) != (other.crop, other.columns):
            what = f"the arena {row.arena!r}" if row.arena else "the video"
            return f"{what} is repeated from {other.origin}. Give each row its own arena."
    elif not (row.arena and other.arena):
        return f"only one of this row and {other.origin} names its arena. Name both."
    elif overlaps and row.crop == other.crop:
        return (
            f"the arena {row.arena!r} repeats the picture of {other.arena!r} in {other.origin}. "
            "Give each its own X,Y,W,H in a column `crop`."
        )
    return ""
