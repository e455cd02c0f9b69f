"""All the labels of a review, and the edits that they allow."""

from __future__ import annotations

import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, takewhile
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from vidspan.errors import InputError
from vidspan.labels.labelled import LabelledVideo, Segment
from vidspan.labels.model import OBSERVATION, OFFSET, RATER
from vidspan.labels.names import natural, respellings
from vidspan.labels.readers import limits
from vidspan.labels.readers.entries import UNSCORED, Entry, read_mark, scored_time
from vidspan.labels.stretches import subtract
from vidspan.labels.writers.table import video_name
from vidspan.review.edits import Kind, Place, Rename, Settings
from vidspan.review.places import Facts, are_apart, placed_rows, places_of, whole_marks
from vidspan.review.plain_table import Cells, PlainTable
from vidspan.review.rows import COLUMNS, Row, Rows, Where
from vidspan.video.view import Crop

Given = Mapping[str, Sequence[LabelledVideo]]
"""The arenas of each video under review, by `id_of` its path."""
_OF_SCORING = (RATER, OBSERVATION, OFFSET)


class Extras(BaseModel):
    """What a table has no place for."""

    classes: list[str] = []
    """In the order of their keys, with those that have no label yet."""
    renames: list[Rename] = []
    """Of classes, in order, for a model that was trained before some of them."""
    places: dict[str, list[Place]] = {}
    """By a video's name: its arenas as they were drawn, and its facts while it has no row."""
    arenas: dict[str, list[tuple[str | None, str | None]]] = {}
    facts: dict[str, dict[str, Cells]] = {}
    renamed: dict[str, str] = {}
    """These three are format 2's `places`, by a video's id, and `renames`. They are moved there."""


def id_of(path: Path) -> str:
    """The same from one run to the next, and by whichever link the file is reached."""
    return hashlib.sha256(os.fsencode(os.path.realpath(path))).hexdigest()[:16]


class Labels:
    """`path` is where the table's names of videos start from."""

    def __init__(
        self, path: Path, table: PlainTable, extras: Extras, given: Given, kind: Kind
    ) -> None:
        self._path, self._table, self.extras, self.given = path, table, extras, given
        self.kind: Kind = kind
        if table.titles:
            self.kind = "segments" if "start" in table.titles else "videos"
        table.set_kind(timed=self.timed)
        ids = {path: id_of(path) for path in {row.entry.path for row in table.rows}}
        self.left_alone = sorted(path for path, video in ids.items() if video not in given)
        """The table's videos that are not under review."""
        read = defaultdict(list)
        for each in table.rows:
            read[ids[each.entry.path]].append(each)
        table.rows = []
        self.names = {
            video: video_name(arenas[0].path, path, climb=True) for video, arenas in given.items()
        }
        self.names |= {video: rows[0].cells["video"] for video, rows in read.items()}
        known = {video: self._known_places(video) for video in self.names}
        placed = [placed_rows(video, read[video], known[video]) for video in self.names]
        rows = [row for of_video in placed for row in of_video]
        used = Counter(row.class_name for row in rows if row.class_name)
        changes = respellings(used, extras.classes)
        for row in rows if changes else ():
            name = row.class_name
            row.label = row.label.removesuffix(name) + changes.get(name, name)
        self.add_classes(sorted(used.keys() - changes, key=natural))
        extras.renames += [Rename(*e) for e in extras.renamed.items() if e[0] not in extras.classes]
        extras.renamed, facts = {}, Facts(rows)
        rows += [mark for of_video in placed if self.timed for mark in whole_marks(of_video, facts)]
        self.rows = Rows(table, self.names, rows)
        self.places = {
            v: places_of(of_video, known[v], facts) for v, of_video in self.rows.of.items()
        }
        self._labelled: dict[str, list[LabelledVideo]] = {}

    @property
    def timed(self) -> bool:
        return self.kind == "segments"

    @property
    def column_count(self) -> int:
        return len(self._table.titles)

    @property
    def is_empty(self) -> bool:
        return not (self.left_alone or any(map(_says_something, self.rows.all)))

    def add_classes(self, names: Sequence[str]) -> None:
        self.extras.classes = list(dict.fromkeys([*self.extras.classes, *names]))

    def present_name(self, label: str, known: Sequence[Rename] | None = None) -> str:
        """Of a model's class. `known` are the renames that were made before it was trained.

        Without them, a name that is in use is taken to mean the same class.
        """
        renames = self.extras.renames
        if known is None:
            known = renames if label in self.extras.classes else ()
        shared = len([*takewhile(lambda two: two[0] == two[1], zip(known, renames, strict=False))])
        undone = [(new, old) for old, new, is_merge in reversed(known[shared:]) if not is_merge]
        for old, new in *undone, *(each[:2] for each in renames[shared:]):
            label = new if label == old else label
        return label

    def edit(self, remove: Sequence[Row], add: Sequence[Row], after: Settings) -> None:
        """After an error, these labels are half edited and must be read again."""
        if after.places.keys() - self.given or {row.video for row in add} - self.names.keys():
            raise InputError("That video is not under review.")
        before = {*self.extras.classes}
        self.places |= after.places
        if after.kind not in (None, self.kind):
            if len(self.rows.all) > len(remove):
                raise InputError("A table has one kind of labels, and this one is not empty.")
            self.kind = after.kind or self.kind
            self._table.set_kind(timed=self.timed)
        for row in add:
            self._check(row)
        self.rows.replace(remove, add)
        for video in after.places:
            self._check_places(video)
        if after.classes is not None:
            self.extras.classes = [*dict.fromkeys(after.classes)]
            self._labelled.clear()
            used = {row.label for row in self.rows.all} if before - {*after.classes} else set()
            for name in (before - {*after.classes}) & used:
                raise InputError(f"The class {name!r} still has labels in the table.")
        self.add_classes([row.class_name for row in add if row.class_name])
        if any(name.startswith("[") for name in {*self.extras.classes} - before):
            raise InputError("A class cannot start with a square bracket, as [scored] does.")
        if after.renames is not None:
            self.extras.renames = after.renames
        for video in {*after.places, *(row.video for row in (*remove, *add))}:
            self._labelled.pop(video, None)
            name, places = self.names[video], self.places[video]
            # A table of whole videos has no row for an unlabelled one, and so none for its split.
            is_bare = len(places) > 1 or (
                not self.rows.of[video] and (any(places[0].where) or places[0].facts)
            )
            if video in after.places or name in self.extras.places or (is_bare and not self.timed):
                self.extras.places[name] = places

    def encode(self) -> bytes:
        """Refuses a table that other commands would."""
        content, advice = self.rows.encode(), "Go on in a second table: commands take several."
        for count, limit, things in (
            (content.count(b"\n") - 1, limits.MAX_ROWS, "rows"),
            (len(content), limits.MAX_BYTES, "bytes"),
            (self.column_count, limits.MAX_COLUMNS, "columns"),
            (len(self.extras.classes), limits.MAX_CLASSES, "classes"),
        ):
            limits.check_limit(f"{self._path.name} with this edit", count, limit, things, advice)
        return content

    def recordings(self) -> list[LabelledVideo]:
        return [each for video in self.given for each in self._recordings(video)]

    def labelled(self) -> list[LabelledVideo]:
        """The recordings that have labels, whoever acted or scored."""
        for video in self.given.keys() - self._labelled.keys():
            self._labelled[video] = [*self._with_labels(video)]
        return [each for video in self.given for each in self._labelled[video]]

    def as_json(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "classes": self.extras.classes[:],
            "renames": self.extras.renames,
            "places": {
                v: [each.model_dump() for each in places] for v, places in self.places.items()
            },
            "rows": {v: [row.as_json() for row in rows] for v, rows in self.rows.of.items()},
        }

    def _check(self, row: Row) -> None:
        if all(each.where != row.where for each in self.places[row.video]):
            raise InputError(f"The video has no arena {row.arena!r} with that rectangle and track.")
        has_no_times = row.start is row.end is None
        if not self.timed:
            fits = has_no_times and not read_mark(row.label)
        elif row.start is None or row.end is None:
            fits = has_no_times and not row.is_label
        else:
            fits = row.start <= row.end and bool(row.label)
        if not fits:
            raise InputError("A bout needs a start and a later end, and a whole video neither.")
        # A single cell is read only up to about an eighth of the limit on a row.
        size, most = sum(map(len, row.columns.values())), limits.MAX_ROW_CHARACTERS // 10
        limits.check_limit(self._path.name, size, most, "characters in an edited row")

    def _check_places(self, video: str) -> None:
        places = self.places[video]
        has_crops = all(each.crop or each.arena == places[0].arena for each in places)
        if not (places and has_crops and all(are_apart(*two) for two in combinations(places, 2))):
            raise InputError("Each arena of a video needs a name and a rectangle of its own.")
        if {row.where for row in self.rows.of[video]} - {each.where for each in places}:
            raise InputError("An arena or a track can be removed only when it has no labels.")

    def _recordings(self, video: str) -> Iterator[LabelledVideo]:
        """With the user's columns that have one value for each."""
        by_arena = {(each.arena, each.track): each for each in self.given[video]}
        for place in self.places[video]:
            arena, crop, track = (
                place.arena,
                Crop.parse(place.crop) if place.crop else None,
                place.track,
            )
            given = by_arena.get((arena, track), by_arena.get((arena, None), self.given[video][0]))
            first, *rest = place.facts or [{}]
            columns = tuple(
                (self._table.titles.get(key, key), cell)
                for key, cell in first.items()
                if key not in _OF_SCORING and all(other.get(key) == cell for other in rest)
            )
            yield replace(given, arena=arena, crop=crop, track=track, columns=columns)

    def _with_labels(self, video: str) -> Iterator[LabelledVideo]:
        for given in self._recordings(video):
            place = given.arena, given.track
            rows = [row for row in self.rows.of[video] if (row.arena, row.track) == place]
            if any(map(_says_something, rows)):
                names = tuple(sorted({row.label for row in rows if row.is_label}))
                found = replace(given, labels=names, scored=None)
                yield _with_segments(found, rows, self.extras.classes) if self.timed else found

    def _known_places(self, video: str) -> list[Place]:
        """As they were last drawn, or else as the recordings table has them."""
        if video not in self.given:
            return []
        extras, facts, given = self.extras, {}, list[Where]()
        for each in self.given[video]:
            columns = ((self._table.key(name), value) for name, value in each.columns)
            facts[each.arena, each.track] = {
                key: value for key, value in columns if value and key.casefold() not in COLUMNS
            }
            given.append((each.arena, str(each.crop) if each.crop else None, each.track))
        drawn, cleared = extras.arenas.pop(video, ()), extras.facts.pop(video, {})
        places = [
            Place.model_construct(arena=arena, crop=crop, track=track, facts=[cells] * bool(cells))
            for arena, crop, track in [(*each, None) for each in drawn] or given
            for cells in [cleared.get(arena or "", {}) | facts.get((arena, track), {})]
        ]
        if drawn or cleared:
            extras.places[self.names[video]] = places
        return extras.places.get(self.names[video], places)


def _says_something(row: Row) -> bool:
    """One that only lists an arena does not."""
    return row.label.lower() != UNSCORED


def _with_segments(video: LabelledVideo, rows: Sequence[Row], classes: list[str]) -> LabelledVideo:
    segments, marks = [], []
    for row in rows:
        times = None if row.start is None or row.end is None else (row.start, row.end)
        if read_mark(row.label):
            marks.append(Entry(video.path, "", row.label, times, timed=True))
        elif times:
            segments.append(Segment(*times, row.label, "", tuple(row.columns.items())))
    scored = scored_time(marks)
    unknown = [(name, subtract(scored, scored_time(marks, name))) for name in classes]
    unknown = [each for each in unknown if each[1]]
    return replace(video, segments=tuple(segments), scored=scored, unknown=tuple(unknown))
