"""The table's rows as they are edited. Bouts, points, whole videos' classes and marks are alike."""

from __future__ import annotations

from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

from vidspan.errors import InputError
from vidspan.labels.readers.entries import UNSCORED, read_mark
from vidspan.review.plain_table import TIMES, WHO, Cells, PlainTable, time_cell

COLUMNS = ("video", "arena", "crop", "track", *TIMES, "label")
"""All others are a row's `columns`."""

Where = tuple[str | None, str | None, str | None]
"""An arena, its crop and a track."""
Identity = tuple[str, Where, float | None, float | None, str, str, str]

_ORDER = attrgetter("order")
_PAST_THE_END = 1e9


@dataclass(eq=False, slots=True)
class Row:
    video: str
    """By `id_of` its path."""
    arena: str | None
    crop: str | None
    track: str | None
    start: float | None
    end: float | None
    label: str
    columns: Cells
    written: Cells = field(default_factory=dict)
    """Its cells as the table spells them."""
    line: bytes = b""
    is_implied: bool = False
    """Whether its line leaves its place, subject or rater to the other rows of its video."""
    order: tuple[float, ...] = ()
    """The number of the line that it is or follows, and then its `_rank`."""

    @property
    def where(self) -> Where:
        return self.arena, self.crop, self.track

    @property
    def who(self) -> tuple[str, str]:
        return self.columns.get(WHO[0], ""), self.columns.get(WHO[1], "")

    @property
    def identity(self) -> Identity:
        """What it states. A spreadsheet may round its times or change its notes."""
        start, end = self.start and round(self.start, 3), self.end and round(self.end, 3)
        return self.video, self.where, start, end, self.label, *self.who

    @property
    def class_name(self) -> str:
        """Of a mark, the class that it is limited to."""
        return mark[1] if (mark := read_mark(self.label)) else self.label

    @property
    def is_label(self) -> bool:
        return bool(self.label) and not read_mark(self.label)

    @property
    def is_listing(self) -> bool:
        """Whether it says no more than that its place exists."""
        return self.start is None and self.label.lower() == UNSCORED

    def as_json(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in (*COLUMNS, "columns")}


class Rows:
    """Each keeps its line of the file, so an edit spells only its own rows.

    What a video's lines leave unsaid is spelt out when it is edited, since it may then change.
    """

    def __init__(self, table: PlainTable, names: Mapping[str, str], rows: list[Row]) -> None:
        self._table, self._names = table, names
        self.all = sorted(rows, key=_ORDER)
        self.of: dict[str, list[Row]] = {video: [] for video in names}
        self._alike: dict[Identity, list[Row]] = defaultdict(list)
        for row in self.all:
            self.of[row.video].append(row)
            self._alike[row.identity].append(row)
        self._implied = defaultdict(list)
        for row in self.all:
            if row.is_implied or not row.line:
                self._implied[row.video, row.is_implied].append(row)
        self._new_videos: dict[str, float] = {}

    def like(self, row: Row) -> list[Row]:
        """The rows that state the same."""
        return self._alike.get(row.identity, [])

    def replace(self, remove: Sequence[Row], add: Sequence[Row]) -> None:
        """A new row takes the line of a removed one with its times, or else goes by its start."""
        gone = [*map(self._take, remove)]
        vacant = {(row.video, row.start, row.end): row for row in gone}
        for row in add:
            if twin := vacant.get((row.video, row.start, row.end)):
                row.written, row.order = twin.written, twin.order
            else:
                row.order = (self._line_before(row), *_rank(row))
        for row in gone:
            for rows in self.all, self.of[row.video]:
                del rows[rows.index(row, bisect_left(rows, row.order, key=_ORDER))]
        for row in add:
            for rows in self.all, self.of[row.video]:
                insort(rows, row, key=_ORDER)
            self._alike[row.identity].append(row)
        due = {(row.video, True) for row in (*gone, *add)}
        # A wholly scored video needs its mark once it has another, or may have no bout left.
        due |= {(row.video, False) for row in (*gone, *add) if not row.is_label}
        due |= {(row.video, False) for row in gone if len(gone) > len(add)}
        self._spell([*add, *(row for key in due for row in self._implied.pop(key, ()))])

    def encode(self) -> bytes:
        return self._table.encode(filter(None, map(attrgetter("line"), self.all)))

    def _take(self, stated: Row) -> Row:
        for row in (twins := self.like(stated)):
            if (row.start, row.end, row.columns) == (stated.start, stated.end, stated.columns):
                twins.remove(row)
                return row
        raise InputError("That label is no longer in the table.")

    def _line_before(self, row: Row) -> float:
        if not (rows := self.of[row.video]):
            return self._new_videos.setdefault(row.video, _PAST_THE_END + len(self._new_videos))
        at = bisect_right(rows, _rank(row), key=_rank)
        first = rows[0].order
        return rows[at - 1].order[0] if at else first[0] - 0.5 * (len(first) == 1)

    def _spell(self, rows: Sequence[Row]) -> None:
        for row in rows:
            cells = {"video": self._names[row.video], "label": row.label}
            for key, seconds in zip(TIMES, (row.start, row.end), strict=True):
                cells[key] = "" if seconds is None else row.written.get(key) or time_cell(seconds)
            cells |= row.columns | {k: getattr(row, k) or "" for k in ("arena", "track", "crop")}
            row.written = {key: cell for key, cell in cells.items() if cell}
        if padding := self._table.widen(key for row in rows for key in row.written):
            for row in self.all:
                row.line = row.line and row.line + padding
        for row in rows:
            row.line = self._table.line(row.written)


def _rank(row: Row) -> tuple[bool, float]:
    """A video's labels come by their start, and then its marks."""
    return not row.is_label, row.start or 0.0
