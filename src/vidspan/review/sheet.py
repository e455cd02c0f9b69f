"""The labels of one video or arena, in the form in which they are edited."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from vidspan.labels.labelled import LabelledVideo, Segment, Stretch
from vidspan.labels.readers.arenas import ArenaRows
from vidspan.labels.readers.entries import SCORED, SOURCE, UNSCORED, as_named, scored_time
from vidspan.labels.stretches import WHOLE, intersect, subtract
from vidspan.review.plain_table import TIMES, Cells, Row, time_cell
from vidspan.video.view import Crop

FOREVER = 1e10
"""Stands for an open end on the page, since JSON has no infinity."""
PLACE_COLUMNS = ("video", "arena", "crop")
LABEL_COLUMNS = (*TIMES, "label", SOURCE)


@dataclass(frozen=True, slots=True)
class Bout:
    """A segment or, without times, a class of the whole video."""

    start: float | None
    end: float | None
    label: str
    source: str = ""
    own: Cells = field(default_factory=dict, compare=False)
    """The cells of the user's own columns."""
    written: Cells = field(default_factory=dict, compare=False)
    """Its times as the table spells them."""

    def cells(self) -> Cells:
        times = () if self.start is None or self.end is None else (self.start, self.end)
        spelt = self.written or dict(zip(TIMES, map(time_cell, times), strict=False))
        return self.own | spelt | {"label": self.label, SOURCE: self.source}


@dataclass
class Sheet:
    arena: str | None = None
    crop: Crop | None = None
    facts: Cells = field(default_factory=dict)
    """What holds for the whole recording, such as its subject. New rows repeat it."""
    bouts: list[Bout] = field(default_factory=list)
    looked: tuple[Stretch, ...] = ()
    remarks: list[Row] = field(default_factory=list)
    """Rows without a class that have cells of their own, such as a note on a scored stretch."""
    is_listed: bool = False
    """Whether the table had it when it was read."""

    @classmethod
    def of(cls, arena: ArenaRows, rows: Sequence[Row], steady: Collection[str]) -> Sheet:
        """`steady` are the columns that may describe the whole recording."""
        owns = [_own(row.cells) for row in rows]
        facts = {
            key: value
            for key, value in owns[0].items()
            if key in steady and all(own.get(key) == value for own in owns)
        }
        facts |= {key: own[key] for own in owns for key in ("split", "group") if key in own}
        crop = next((entry.crop for entry, _ in rows if entry.crop), None)
        sheet = cls(arena.name, crop, facts, is_listed=True)
        for row, own in zip(rows, owns, strict=True):
            entry, cells = row
            if entry.has_class or not entry.timed:
                start, end = entry.stretch or (None, None)
                label, source = as_named(entry.label or ""), cells.get(SOURCE, "")
                written = {key: cells[key] for key in TIMES if key in cells}
                sheet.bouts.append(Bout(start, end, label, source, own, written))
            elif own.items() - facts.items():
                sheet.remarks.append(row)
        if rows[0].entry.timed:
            sheet.looked = scored_time(arena.entries)
        return sheet

    def rows(self, video: str, *, timed: bool) -> Iterator[Cells]:
        place = {"video": video, "arena": self.arena or "", "crop": str(self.crop or "")}
        bouts = sorted(self.bouts, key=lambda bout: bout.start or 0)
        for cells in (*map(Bout.cells, bouts), *(self._marks() if timed else ())):
            yield {key: value for key, value in (self.facts | cells | place).items() if value}

    def _marks(self) -> Iterator[Cells]:
        """The rows that say which time was looked at."""
        stated: list[Stretch] = []
        for entry, cells in self.remarks:
            stretch, mark = [entry.stretch or WHOLE[0]], (entry.label or "").lower()
            if mark == SCORED and not subtract(stretch, self.looked):
                stated += stretch
                yield cells
            elif mark == UNSCORED and not intersect(stretch, self.looked):
                yield cells
            else:
                yield _own(cells)
        if not self.looked:
            if self.bouts or self.remarks or self.crop or self.is_listed:
                yield {"label": UNSCORED}
        elif self.looked[-1][1] == math.inf:
            yield {"label": SCORED}
            yield from (_mark(UNSCORED, each) for each in subtract(WHOLE, self.looked))
        else:
            yield from (_mark(SCORED, each) for each in subtract(self.looked, stated))

    def recording(self, given: LabelledVideo) -> LabelledVideo:
        return replace(given, arena=self.arena, crop=self.crop)

    def labelled(self, given: LabelledVideo, *, timed: bool) -> LabelledVideo:
        names = tuple(sorted({bout.label for bout in self.bouts} - {""}))
        video = LabelledVideo(given.path, names, crop=self.crop, arena=self.arena)
        if not timed:
            return video
        segments = (Segment(each.start or 0, each.end or 0, each.label) for each in self.bouts)
        return replace(video, segments=tuple(segments), scored=self.looked)

    def as_json(self) -> dict[str, Any]:
        bouts = [
            {"start": b.start, "end": b.end, "label": b.label, "source": b.source, "own": b.own}
            for b in self.bouts
        ]
        looked = [(start, min(end, FOREVER)) for start, end in self.looked]
        crop = self.crop and str(self.crop)
        return {"arena": self.arena, "crop": crop, "bouts": bouts, "looked": looked}


def _own(cells: Cells) -> Cells:
    return {key: cell for key, cell in cells.items() if key not in PLACE_COLUMNS + LABEL_COLUMNS}


def _mark(label: str, stretch: Stretch) -> Cells:
    return {"start": time_cell(stretch[0]), "end": time_cell(stretch[1]), "label": label}
