"""Tables with one row a frame: a label column, or a column of 0 and 1 for each class."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from vidspan.errors import InputError
from vidspan.labels.readers.columns import (
    ignored_columns,
    match_columns,
    role_of,
    single_columns,
    unit_seconds,
)
from vidspan.labels.readers.entries import SCORED, UNSCORED, Entry, as_named
from vidspan.labels.readers.formats.tables import (
    FurtherColumns,
    chosen_sheets,
    names_videos,
    row_entry,
)
from vidspan.labels.readers.label_file import LabelFile
from vidspan.labels.readers.named_tables import named_tables
from vidspan.labels.readers.options import ColumnOption
from vidspan.labels.readers.other_times import OtherTimes
from vidspan.labels.readers.sheets import Table, column_key, possible_tables
from vidspan.labels.readers.text import PartError, UnknownFormatError
from vidspan.labels.readers.times import TimeParser

_UNLABELLED = 2
_MARKS = {
    "": 0,
    **{"false": 0, "true": 1, "no": 0, "yes": 1},
    **{
        number + decimals: mark
        for number, mark in (("0", 0), ("1", 1), ("-1", _UNLABELLED), ("\u22121", _UNLABELLED))
        for decimals in ("", ".0", ",0", ".00", ",00")
    },
}
_INDEX_KEYS = ("", "unnamed0", "index")
# Fewer point events are evenly spaced by chance.
_LEAST_STEPS = 4
_FIRST = ("0", "1", "0.0", "1.0")
_OF_VIDEO = ("video", "split", "group", "crop", "arena", "track")


@dataclass(frozen=True)
class FrameColumns:
    table: Table
    place: int
    """The column that says where in the video a row is."""
    unit: float | None
    """Of that column, in seconds. None stands for frames."""
    columns: dict[str, int]
    classes: Sequence[int] = ()
    time: int | None = None
    """A column of times beside that of frames."""


def class_of(label: str) -> str:
    """Where every frame has a label, `background` stands for none."""
    return "" if label.casefold() == "background" else label


def find_of_one_video(file: LabelFile) -> Iterator[Entry] | None:
    """Such a file is named after its video."""
    layouts = [layout for layout in find_layouts(file) if "video" not in layout.columns]
    return _read(layouts, file) if layouts else None


def find_of_videos(file: LabelFile) -> Iterator[Entry] | None:
    layouts = [one for one in find_layouts(file) if _has_frames_in_a_row(one, file.columns)]
    return _read(layouts, file) if layouts else None


def find_layouts(file: LabelFile) -> list[FrameColumns]:
    option = file.columns
    if option.no_times or option.names.keys() & {"start", "end", "duration", "point"}:
        return []
    sheets = [[table] for table in named_tables(file)]
    if not option.names:
        sheets = [[*filter(_may_be_header, possible_tables(grids))] for grids in file.sheets]
    found = (next(filter(None, (_layout(t, option) for t in tables)), None) for tables in sheets)
    return [layout for layout in found if layout]


def _may_be_header(table: Table) -> bool:
    cells, above = table.header, table.grid.head[: table.header_index]
    if {*map(role_of, cells)} & {"frame", "time"}:
        # Below the header of a label table, `time` is a class or a value of the user's.
        if any({"video", "label"} <= {*map(role_of, row)} for row in above):
            return False
        return any(cells[1:]) and not cells[0].isdecimal()
    # Below the header, a row may lack its number too.
    is_named = any(re.search(r"[^\W\d]", cell) and cell.lower() not in _MARKS for cell in cells[1:])
    return is_named and column_key(cells[0]) in _INDEX_KEYS


def _layout(table: Table, option: ColumnOption) -> FrameColumns | None:
    header = table.header
    below = [row for row in table.grid.head[table.header_index + 1 :] if any(row)]
    roles = single_columns(header, table.origin, option)
    given = option.names.keys() & {"frame", "time"}
    time = roles.get("time") if "frame" in roles else None
    if "frame" in roles:
        place, unit = roles["frame"], None
    elif "time" in roles:
        place, unit = roles["time"], unit_seconds(header[roles["time"]], option)
    elif column_key(header[0]) in _INDEX_KEYS and any(row[0] in _FIRST for row in below[:2]):
        place, unit = 0, None
    else:
        return None

    # A class may be called `stop` or `target`, so what a column holds counts before its name.
    skipped = {place, *ignored_columns(header, option), roles.get("time")}
    skipped |= {roles[role] for role in option.names}
    named = [index for index, name in enumerate(header) if name and index not in skipped]
    marked = [index for index in named if _holds_marks([row[index:][:1] for row in below])]
    # Arenas and tracks may be numbered 0 and 1.
    numbered = roles.get("track"), roles.get("arena") if "crop" in roles else None
    marked = [index for index in marked if index not in numbered]
    plain = {role: index for role, index in roles.items() if index not in marked}
    if plain.keys() & {"start", "end"}:
        return None
    if "label" in plain or ("label" in roles and (len(marked) == 1 or "video" in roles)):
        # With a video's name or a duration beside it, a time is that of a clip or of a bout.
        is_sampled = "time" in roles and not roles.keys() & {"video", "duration"}
        if not given and "frame" not in roles and not is_sampled:
            return None
        columns = match_columns(header, table.origin, option, needed=("label",))
        kept = {role: columns[role] for role in (*_OF_VIDEO, "label") if role in columns}
        return FrameColumns(table, place, unit, kept, time=time)
    columns = {role: plain[role] for role in _OF_VIDEO if role in plain}
    others = [header[i] for i in named if i not in marked and i not in columns.values()]
    if not marked or (not given and "frame" not in roles and (others or (columns and not unit))):
        return None
    if others:
        raise UnknownFormatError(
            f"{table.origin}: {header[marked[0]]!r} holds 0 and 1 as a class does, but"
            f" {others[0]!r} does not. Name the column of classes with --columns label=NAME, or"
            f" those that are no classes with --columns 'ignore={','.join(others[:20])}'."
        )
    classes = [index for index in marked if header[index].lower() != "background"]
    return FrameColumns(table, place, unit, columns, classes, time)


def _holds_marks(cells: Sequence[Sequence[str]]) -> bool:
    """A stray value is refused later, with its row."""
    filled = [cell.lower() for cell in chain.from_iterable(cells) if cell]
    return sum(cell in _MARKS for cell in filled) >= 0.8 * len(filled)


def _has_frames_in_a_row(layout: FrameColumns, option: ColumnOption) -> bool:
    """Frames far apart may as well be key frames, starts of bouts or the lengths of clips."""
    if "label" not in layout.columns or option.names.keys() & {"frame", "time"}:
        return True
    rows = layout.table.rows([])
    video, place = layout.columns["video"], layout.place
    numbers = ((row[video], re.fullmatch(r"(\d{1,9})(?:[.,]0+)?", row[place])) for _, row in rows)
    seen = {(name, int(found[1])) for name, found in numbers if found}
    return 3 * sum((name, frame + 1) in seen for name, frame in seen) >= max(len(seen), 1)


@dataclass
class _Rows:
    """Those of one video, or of one arena."""

    origins: list[str] = field(default_factory=list)
    places: list[float] = field(default_factory=list)
    by_label: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    marks: bytearray = field(default_factory=bytearray)
    further: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))


def _read(layouts: Sequence[FrameColumns], file: LabelFile) -> Iterator[Entry]:
    by_table = {id(layout.table): layout for layout in layouts}
    for table, split in chosen_sheets([layout.table for layout in layouts], file):
        yield from read_layout(by_table[id(table)], file, split=split)


def read_layout(
    layout: FrameColumns, file: LabelFile, *, split: str | None = None, video: Path | None = None
) -> Iterator[Entry]:
    """`video` is that of a table without such a column, if the file's name does not tell."""
    table, columns = layout.table, layout.columns
    background = [index for index, name in enumerate(table.header) if name.lower() == "background"]
    further = FurtherColumns(file, table, columns, [layout.place, *layout.classes, *background])
    if "video" not in columns and video is None:
        if (other := names_videos(table)) is not None:
            raise InputError(
                f"{table.origin}: is {other!r} the video? If so, add --columns 'video={other}'."
            )
        video = file.own_video(table.grid.sheet)
    file.ethogram += [table.header[index] for index in layout.classes]
    parser = TimeParser(cells[layout.place] for cells in table.cells())
    times = OtherTimes(file, table, {} if layout.time is None else {layout.time: "time"})
    read_place = partial(parser.seconds, unit_seconds=layout.unit) if layout.unit else parser.frame
    of_video = {role: index for role, index in columns.items() if role != "label"}
    places: dict[tuple[str, ...], Entry] = {}
    videos: dict[Entry, _Rows] = defaultdict(_Rows)

    def add(where: str, cells: Sequence[str]) -> Iterator[Entry]:
        key = tuple(cells[index] for index in of_video.values())
        if key not in places:
            row = dict(zip(of_video, key, strict=True))
            yield (entry := row_entry(file, row, where, split, (), video=video, timed=True))
            crop = None if entry.arena else entry.crop
            places[key] = replace(entry, origin="", split=None, group=None, crop=crop)
        rows = videos[places[key]]
        for name, value in further.of(cells):
            # Two values show that a column varies, and one such as a time has a million.
            if len(seen := rows.further[name]) < 2 and value not in seen:
                seen.add(value)
                yield replace(places[key], origin=where, columns=((name, value),))
        cell, label = cells[layout.place], cells[columns["label"]] if "label" in columns else None
        if not cell and label == "":
            return
        place, path = read_place(cell, where), places[key].path
        at = layout.time is not None and file.frames.time_of(path, place)
        if at and (clash := times.clash(path, cells, {"time": at[0]}, 1.5 * at[1])):
            raise InputError(f"{where}: by its frame, {clash}.")
        if label is None:
            rows.marks += _marks(cells, layout, where)
        else:
            rows.by_label[class_of(as_named(label))].append(len(rows.places))
        rows.places.append(place)
        rows.origins.append(where)

    for where, cells in table.rows(file.faults):
        with file.or_left_out():
            yield from add(where, cells)
    entries = (e for place, rows in videos.items() for e in _segments(place, rows, layout, file))
    timed = list(entries) if layout.unit else file.frames.in_seconds(entries, every_frame=True)
    for entry in timed:
        if entry.label == SCORED and entry.stretch and entry.stretch != (0, np.inf):
            text = "Where rows also list the background, only time with a row counts as scored"
            file.note(text, f"{entry.stretch[0]:g} to {entry.stretch[1]:g} s in {entry.origin}")
        yield entry


def _marks(cells: Sequence[str], layout: FrameColumns, where: str) -> bytes:
    try:
        return bytes([_MARKS[cells[index].lower()] for index in layout.classes])
    except KeyError:
        index = next(index for index in layout.classes if cells[index].lower() not in _MARKS)
        raise PartError(
            f"{where}: {layout.table.header[index]!r} is {cells[index][:80]!r}. A class's column"
            " holds 1 where it occurs, 0 where it does not, and -1 where nobody has looked."
        ) from None


def _segments(place: Entry, rows: _Rows, layout: FrameColumns, file: LabelFile) -> Iterator[Entry]:
    """`place` has their video and arena."""
    if not rows.places:
        return
    places = np.array(rows.places)
    listed = np.unique(places)
    least = 1 if "time" in file.columns.names or layout.classes else _LEAST_STEPS
    step = _even_step(listed, rows.origins[0], least) if layout.unit else 1.0
    # A row lasts until the next, unless rows are missing between them.
    ends = np.append(listed[1:], np.inf)
    ends = np.where(ends - listed < 1.5 * step, ends, listed + step)

    def runs(label: str, chosen: np.ndarray) -> Iterator[Entry]:
        if not len(chosen):
            return
        starts, first_rows = np.unique(places[chosen], return_index=True)
        stops = ends[listed.searchsorted(starts)]
        breaks = np.flatnonzero(starts[1:] != stops[:-1])
        for first, last in zip([0, *(breaks + 1)], [*breaks, -1], strict=True):
            stretch = float(starts[first]), round(float(stops[last]), 9)
            origin = rows.origins[chosen[first_rows[first]]]
            yield replace(place, origin=origin, label=label, stretch=stretch)

    for label, chosen in rows.by_label.items():
        yield from runs(label, np.array(chosen)) if label else ()
    lists_background = "" in rows.by_label
    if "label" not in layout.columns:
        marks = np.frombuffer(rows.marks, np.uint8).reshape(len(places), len(layout.classes))
        for index, column in zip(layout.classes, marks.T, strict=True):
            yield from runs(layout.table.header[index], np.flatnonzero(column == 1))
        if len(unlabelled := np.flatnonzero((marks == _UNLABELLED).any(axis=1))):
            file.note("Frames with a -1 are left unscored", *(rows.origins[n] for n in unlabelled))
            yield from runs(UNSCORED, unlabelled)
        lists_background = not marks.any(axis=1).all()
    if lists_background:
        yield from runs(SCORED, np.arange(len(places)))


def _even_step(times: np.ndarray, origin: str, least: int) -> float:
    steps = np.diff(times)
    step = float(np.median(steps)) if len(steps) >= least else 0.0
    if not step or np.mean(np.abs(steps - step) < step / 4) < 0.8:
        raise InputError(
            f"{origin}: the times of this video's rows are not evenly spaced, so it is unclear"
            " how long each lasts. Give every row a start and an end or, if the rows are point"
            " events, add --columns point=NAME."
        )
    return step
