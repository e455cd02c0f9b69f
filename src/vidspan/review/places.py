"""Where each row of a table belongs: its place, who acted and scored, and what new rows repeat."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from vidspan.errors import InputError
from vidspan.labels.model import OBSERVATION, OF_EVENTS, OFFSET
from vidspan.labels.readers.arenas import sort_into_arenas
from vidspan.labels.readers.entries import SCORED, UNSCORED, as_named, read_mark
from vidspan.review.edits import Place
from vidspan.review.plain_table import WHO, Cells, ReadRow
from vidspan.review.rows import COLUMNS, Row

_OF_VIDEOS = ("split", "group", OBSERVATION, OFFSET)


def placed_rows(video: str, read: Sequence[ReadRow], known: Sequence[Place]) -> list[Row]:
    """One video's rows, each in its arena and track.

    A mark for all its arenas becomes a row for each. `known` are its arenas apart from the table,
    and a video that is not under review has none.
    """
    homes, crops = defaultdict(list), {(each.arena or "").casefold(): each.crop for each in known}
    entries, problems = [row.entry for row in read], []
    note = lambda text, where: problems.append(f"{text}: {where}.")  # noqa: E731
    arenas = sort_into_arenas(entries, note, by_name=True) if read else []
    problems += [f"{each.entries[0].origin}: {each.fault}." for each in arenas if each.fault]
    if problems and known:
        raise InputError(problems[0])
    for arena in () if problems else arenas:
        given = crops.get((arena.name or "").casefold())
        crop = next((str(entry.crop) for entry in arena.entries if entry.crop), given)
        for entry in arena.entries:
            homes[entry.origin].append((arena.name, crop, arena.track))
    rows, by_place = [], defaultdict(list)
    for entry, cells, number, line in read:
        user_columns = {key: cell for key, cell in cells.items() if key not in COLUMNS}
        start, end = entry.stretch or (None, None)
        stated = entry.arena, str(entry.crop or "") or None, entry.track
        places = homes.get(entry.origin) or [stated]
        for nth, place in enumerate(places):
            row = Row(video, *place, start, end, as_named(entry.label or ""), user_columns, cells)
            row.line, row.order = b"" if nth else line, (number,)
            row.is_implied = len(places) > 1 or row.track != entry.track
            rows.append(row)
            by_place[place].append(row)
    for arena_rows in by_place.values():
        everyone = _of_all_rows([row.columns for row in arena_rows])
        for row in (row for row in arena_rows if everyone.keys() - row.columns.keys()):
            row.columns, row.is_implied = everyone | row.columns, True
    return rows


def whole_marks(rows: Sequence[Row], facts: Facts) -> Iterator[Row]:
    """A recording of one video that has no `[scored]` row gets one, as yet without a line."""
    recordings, marks = defaultdict(list), set()
    for row in rows:
        if (read_mark(row.label) or ("",))[0] == SCORED:
            marks.add((row.where, *row.who))
        elif row.label.lower() != UNSCORED or row.start is not None:
            recordings[row.where, row.who].append(row)
    for (where, who), members in recordings.items():
        if not any(place == where and all(map(_may_be, who, other)) for place, *other in marks):
            mark = Row(members[0].video, *where, None, None, SCORED, facts.of(members)[0])
            mark.order = (rows[-1].order[0], True, 0.0)
            yield mark


def _may_be(name: str | None, other: str | None) -> bool:
    return not name or not other or name == other


def _of_all_rows(rows: Sequence[Cells]) -> Cells:
    """As readers have it: an arena's only rater, and a subject that only its first row names."""
    subject, rater = WHO
    raters = {row[rater] for row in rows if rater in row}
    found = {rater: raters.pop()} if len(raters) == 1 else {}
    if rows and subject in rows[0] and not any(subject in row for row in rows[1:]):
        found[subject] = rows[0][subject]
    return found


class Facts:
    """Finds the cells that describe a recording, and not one of its rows."""

    def __init__(self, rows: Sequence[Row]) -> None:
        firsts: dict[tuple[object, ...], Cells] = defaultdict(dict)
        self._varying, self._filled = {*OF_EVENTS}, {*rows[0].columns} if rows else set()
        for row in rows:
            first = firsts[row.video, row.where, row.who]
            self._varying.update(k for k, v in row.columns.items() if first.setdefault(k, v) != v)
            self._filled.intersection_update(row.columns)

    def of(self, rows: Iterable[Row]) -> list[Cells]:
        """For each subject and rater of one place."""
        by_who = defaultdict(list)
        for row in rows:
            by_who[row.who].append(row.columns)
        return [self._shared(*columns) for columns in by_who.values()]

    def _shared(self, first: Cells, *rest: Cells) -> Cells:
        # A note in a recording's only row is not a fact about the recording.
        keys = (first.keys() if rest else self._filled) - self._varying | {*WHO}
        facts = {k: v for k, v in first.items() if k in keys and all(o.get(k) == v for o in rest)}
        return facts | {k: cells[k] for cells in (*rest, first) for k in _OF_VIDEOS if k in cells}


def places_of(rows: Iterable[Row], known: Sequence[Place], facts: Facts) -> list[Place]:
    """Those of one video's rows, and the `known` places that have no row and fit beside them."""
    homes = defaultdict(list)
    for row in rows:
        homes[row.where].append(row)
    places = [
        Place.model_construct(arena=arena, crop=crop, track=track, facts=facts.of(members))
        for (arena, crop, track), members in homes.items()
    ]
    for other in known:
        if same := [each for each in places if _name(each) == _name(other)]:
            given = other.facts[0] if len(other.facts) == 1 else {}
            same[0].facts = [given | cells for cells in same[0].facts]
        elif all(are_apart(each, other) for each in places):
            places.append(other)
    ranks = {_name(each): rank for rank, each in enumerate(known)}
    return sorted(places, key=lambda each: ranks.get(_name(each), len(ranks)))


def are_apart(one: Place, other: Place) -> bool:
    """Whether they are two tracks of one picture, or lie in two arenas."""
    if _name(one)[0] == _name(other)[0]:
        return (
            bool(one.track and other.track) and one.track != other.track and one.crop == other.crop
        )
    return bool(one.arena and other.arena) and one.crop != other.crop


def _name(place: Place) -> tuple[str, str | None]:
    return (place.arena or "").casefold(), place.track
