"""All the labels of a review: the table's rows, sorted into a sheet for each video and arena."""

from __future__ import annotations

import hashlib
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from vidspan.errors import InputError
from vidspan.labels.labelled import LabelledVideo
from vidspan.labels.readers.arenas import sort_into_arenas
from vidspan.labels.readers.entries import as_named
from vidspan.labels.writers.table import video_name
from vidspan.review.plain_table import Cells, PlainTable, Row
from vidspan.review.sheet import LABEL_COLUMNS, PLACE_COLUMNS, Sheet
from vidspan.video.view import Crop

Kind = Literal["segments", "videos"]
Given = Mapping[str, Sequence[LabelledVideo]]
"""The arenas of each video under review, by `id_of` its path."""


class Extras(BaseModel):
    """What a table has no place for."""

    classes: list[str] = []
    """In the order of their keys, with those that have no label yet."""
    renamed: dict[str, str] = {}
    """The present names of classes, for a model that was trained before."""
    arenas: dict[str, list[tuple[str | None, str | None]]] = {}
    """Names and crops by video, since a table of whole videos lists only labelled arenas."""
    facts: dict[str, dict[str, Cells]] = {}
    """By video and arena, the split, group and own cells of whole videos that have no row now."""


def id_of(path: Path) -> str:
    """The same from one run to the next, and by whichever link the file is reached."""
    return hashlib.sha256(os.fsencode(os.path.realpath(path))).hexdigest()[:16]


class Labels:
    """A video's rows are written as they were read until it is edited."""

    def __init__(
        self, path: Path, table: PlainTable, extras: Extras, given: Given, kind: Kind
    ) -> None:
        self._table, self.extras, self.given = table, extras, given
        self.kind: Kind = kind
        if table.titles:
            self.kind = "segments" if "start" in table.titles else "videos"
        self._rows: dict[str, list[Row]] = {}
        ids = {path: id_of(path) for path in {row.entry.path for row in table.rows}}
        self._order = [ids[row.entry.path] for row in table.rows]
        for video, row in zip(self._order, table.rows, strict=True):
            self._rows.setdefault(video, []).append(row)
        self._cells = {video: [row.cells for row in rows] for video, rows in self._rows.items()}
        self._names = {video: video_name(own[0].path, path) for video, own in given.items()}
        self._names |= {video: rows[0]["video"] for video, rows in self._cells.items()}
        self._filled = {key for key in table.titles if all(key in row.cells for row in table.rows)}
        self._varying = _varying_columns(table.rows)
        self.sheets = {video: self._read(video) for video in given}
        entries = (row.entry for row in table.rows)
        self.add_classes(sorted({as_named(e.label or "") for e in entries if e.has_class}))

    @property
    def timed(self) -> bool:
        return self.kind == "segments"

    @property
    def is_empty(self) -> bool:
        has_others = bool(self._cells.keys() - self.given.keys())
        return not (has_others or any(each.bouts or each.looked for each in self._all_sheets()))

    def left_alone(self) -> list[Path]:
        """The table's videos that are not under review."""
        return [rows[0].entry.path for video, rows in self._rows.items() if video not in self.given]

    def add_classes(self, names: Sequence[str]) -> None:
        self.extras.classes = list(dict.fromkeys([*self.extras.classes, *names]))

    def uses(self, label: str) -> bool:
        return any(_has(row, label) for row in self._all_cells())

    def rename(self, old: str, new: str) -> None:
        for video, rows in self._cells.items():
            self._cells[video] = [r | {"label": new} if _has(r, old) else r for r in rows]
        for sheet in self._all_sheets():
            sheet.bouts = [replace(b, label=new) if b.label == old else b for b in sheet.bouts]
        extras = self.extras
        extras.classes = [new if name == old else name for name in extras.classes]
        names = {was: new if now == old else now for was, now in extras.renamed.items()}
        extras.renamed = names | {old: new}

    def present_name(self, label: str) -> str:
        """Of a model's class."""
        return label if label in self.extras.classes else self.extras.renamed.get(label, label)

    def touch(self, video: str) -> None:
        """To be called after a video's sheets were changed."""
        name, sheets = self._names[video], self.sheets[video]
        self._cells[video] = [row for each in sheets for row in each.rows(name, timed=self.timed)]
        self.extras.arenas.pop(video, None)
        if not self.timed and any(each.crop for each in sheets):
            self.extras.arenas[video] = [(s.arena, str(s.crop or "") or None) for s in sheets]
        self.extras.facts.pop(video, None)
        cleared = {s.arena or "": s.facts for s in sheets if s.facts and not s.bouts}
        if cleared and not self.timed:
            self.extras.facts[video] = cleared

    def encode(self) -> bytes:
        """Each video's rows take the places that its rows had, and more follow the last."""
        waiting = {video: iter(rows) for video, rows in self._cells.items()}
        places, rows = Counter(self._order), list[Cells]()
        for video in self._order:
            places[video] -= 1
            rows += islice(waiting[video], 1 if places[video] else None)
        rows += (row for rest in waiting.values() for row in rest)
        return self._table.encode(rows, timed=self.timed)

    def recordings(self) -> list[LabelledVideo]:
        return [sheet.recording(given) for sheet, given in self._with_given()]

    def labelled(self) -> list[LabelledVideo]:
        pairs = (pair for pair in self._with_given() if pair[0].bouts or pair[0].looked)
        return [sheet.labelled(given, timed=self.timed) for sheet, given in pairs]

    def as_json(self) -> dict[str, Any]:
        sheets = {video: [each.as_json() for each in own] for video, own in self.sheets.items()}
        return {"kind": self.kind, "classes": self.extras.classes[:], "sheets": sheets}

    def _all_cells(self) -> Iterator[Cells]:
        return (row for rows in self._cells.values() for row in rows)

    def _all_sheets(self) -> Iterator[Sheet]:
        return (sheet for own in self.sheets.values() for sheet in own)

    def _with_given(self) -> Iterator[tuple[Sheet, LabelledVideo]]:
        for video, sheets in self.sheets.items():
            by_arena = {each.arena: each for each in self.given[video]}
            yield from ((each, by_arena.get(each.arena, self.given[video][0])) for each in sheets)

    def _read(self, video: str) -> list[Sheet]:
        """Those of the table, and then the arenas that it lacks."""
        rows, sheets = {row.entry.origin: row for row in self._rows.get(video, ())}, []
        entries = [row.entry for row in rows.values()]
        for arena in sort_into_arenas(entries, _refuse, by_name=True) if rows else ():
            if arena.fault:
                raise InputError(f"{arena.entries[0].origin}: {arena.fault}.")
            own = [rows[entry.origin] for entry in arena.entries]
            # A note in a recording's only row is not a fact about the recording.
            columns = self._table.titles.keys() if own[1:] else self._filled
            sheets.append(Sheet.of(arena, own, columns - self._varying))
        others = [Sheet(each.arena, each.crop, self._facts(each)) for each in self.given[video]]
        if not self.timed and (drawn := self.extras.arenas.get(video)):
            facts = {each.arena: each.facts for each in others}
            others = [
                Sheet(name, Crop.parse(crop) if crop else None, facts.get(name, {}))
                for name, crop in drawn
            ]
        for other in others:
            name = (other.arena or "").casefold()
            other.facts = self.extras.facts.get(video, {}).get(other.arena or "", {}) | other.facts
            if same := [each for each in sheets if (each.arena or "").casefold() == name]:
                same[0].facts = other.facts | same[0].facts
                same[0].crop = same[0].crop or other.crop
            elif all(each.arena and other.arena and each.crop != other.crop for each in sheets):
                sheets.append(other)
        return sheets

    def _facts(self, given: LabelledVideo) -> Cells:
        """From a recordings table, under the names that the label table has for its columns."""
        keys = {title.casefold(): key for key, title in self._table.titles.items()}
        own = {keys.get(name.casefold(), name): value for name, value in given.columns}
        return {k: v for k, v in own.items() if k.casefold() not in PLACE_COLUMNS + LABEL_COLUMNS}


def _varying_columns(rows: Sequence[Row]) -> set[str]:
    """Those with several values in some recording. They describe a bout, as its number does."""
    firsts: dict[tuple[object, ...], str] = {}
    return {
        key
        for entry, cells in rows
        for key, cell in cells.items()
        if firsts.setdefault((entry.path, entry.arena or entry.crop, key), cell) != cell
    }


def _has(row: Cells, label: str) -> bool:
    return as_named(row.get("label", "")) == label


def _refuse(text: str, example: object) -> None:
    raise InputError(f"{text}: {example}.")
