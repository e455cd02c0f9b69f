"""Tables of `video,label` or `video,start,end,label`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from vidspan import progress
from vidspan.data.labelled import Stretch
from vidspan.data.readers.columns import match_columns, unit_seconds
from vidspan.data.readers.entries import SCORED, UNSCORED, Entry, standard_split
from vidspan.data.readers.sheets import Grid, column_key
from vidspan.data.readers.source import Source
from vidspan.data.readers.text import origin
from vidspan.data.readers.times import TimeParser
from vidspan.errors import InputError
from vidspan.video.view import Crop


def read_table(source: Source, grid: Grid, header_index: int) -> Iterator[Entry]:
    header = grid.head[header_index]
    header_origin = origin(source.path, header_index + 1)
    columns = match_columns(header, header_origin)
    unused = [name for index, name in enumerate(header) if index not in columns.values()]
    if unused := [name for name in unused if column_key(name) not in ("", "score")]:
        progress.say(f"{source.path.name}: columns not used: {', '.join(unused)}.")
    timed = "start" in columns
    clock = _Clock(source, grid, header_index, columns) if timed else None

    for where, cells in grid.below(header_index):
        row = {role: cells[index] for role, index in columns.items()}
        if not any(row.values()):
            continue
        if not row["video"]:
            raise InputError(f"{where}: the video is empty. Every row needs its video's name.")
        if not timed and row["label"].lower() in (SCORED, UNSCORED):
            raise InputError(f"{where}: {row['label']} needs the columns start and end.")
        split = row.get("split")
        yield Entry(
            source.locator.find(row["video"], where),
            where,
            row["label"] or None,
            clock.stretch(row, where) if clock else None,
            timed,
            split=standard_split(split) or split if split else None,
            group=row.get("group") or None,
            crop=_crop(row.get("crop", ""), where),
        )


class _Clock:
    """Reads the start and end of each row of one table."""

    def __init__(
        self, source: Source, grid: Grid, header_index: int, columns: dict[str, int]
    ) -> None:
        self._roles = ("start", "end" if "end" in columns else "duration")
        indices = [columns[role] for role in self._roles]
        names = [grid.head[header_index][index] for index in indices]
        self._units = [_unit(source, name) for name in names]
        self._ends_on_frame = "end" in columns and unit_seconds(names[1]) is None
        self._parser = TimeParser(
            cells[index] for _, cells in grid.below(header_index) for index in indices
        )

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
