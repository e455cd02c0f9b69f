"""Sorting the rows of one video into its arenas and tracks, and then by rater or subject."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from vidspan.labels.model import OF_EVENTS, SUBJECT, cell
from vidspan.labels.readers.entries import UNSCORED, Entry
from vidspan.video.view import Crop

Note = Callable[[str, str], object]


@dataclass
class ArenaRows:
    name: str | None
    entries: list[Entry] = field(default_factory=list)
    fault: str = ""
    track: str | None = None


def sort_into_arenas(entries: Sequence[Entry], note: Note, *, by_name: bool) -> list[ArenaRows]:
    """In the order of their first rows. Rows that fit no arena come last, with a `fault`.

    A model tells arenas apart only by their crops. With `by_name`, a name is enough.
    """
    return [part for arena in _arenas(entries, note, by_name) for part in _tracks(arena)]


def _tracks(arena: ArenaRows) -> list[ArenaRows]:
    """A row without a track or a class holds for every track."""
    parts: dict[str | None, list[Entry]] = defaultdict(list)
    for entry in arena.entries:
        parts[entry.track].append(entry)
    rest = parts.pop(None, [])
    if arena.fault or len(parts) < 2:
        return [replace(arena, track=next(iter(parts), None))]
    strays = [entry for entry in rest if entry.has_class]
    shared = [row for entry in rest for row in (_unscored(entry) if entry.has_class else [entry])]
    fault = "the row names no track, but its video has several. Give it a track"
    found = [ArenaRows(arena.name, rows + shared, track=name) for name, rows in parts.items()]
    return found + [ArenaRows(arena.name, strays, fault)] * bool(strays)


def _arenas(entries: Sequence[Entry], note: Note, by_name: bool) -> list[ArenaRows]:
    names: dict[str, str] = {}
    crops: dict[str, Counter[Crop]] = defaultdict(Counter)
    for entry in entries:
        if entry.arena:
            name = names.setdefault(entry.arena.casefold(), entry.arena)
            crops[name].update([entry.crop] if entry.crop else [])
    if len({entry.crop for entry in entries} - {None}) < 2 and (len(names) < 2 or not by_name):
        return [_one_picture(entries, [*names.values()], note)]

    # The crop that most of an arena's rows give is less likely to be the mistyped one.
    crop_of = {
        name: max(counts, key=counts.__getitem__, default=None) for name, counts in crops.items()
    }
    name_of = {crop: name for name, crop in reversed(crop_of.items()) if crop}
    arenas: dict[str, ArenaRows] = {}
    strays: dict[str | None, ArenaRows] = {}
    shared = []
    for entry in entries:
        if entry.arena:
            name = names[entry.arena.casefold()]
        elif entry.crop:
            if entry.crop not in name_of and not by_name:
                text = (
                    "A video has several crops, so each is an arena (a column `arena` names them)"
                )
                note(text, entry.origin)
            name = name_of.get(entry.crop, str(entry.crop))
        elif entry.has_class:
            fault = "the row names no arena, but its video has several. Give it an arena"
            strays.setdefault(None, ArenaRows(None, fault=fault)).entries.append(entry)
            shared += _unscored(entry)
            continue
        else:
            shared.append(entry)
            continue
        arena = arenas.setdefault(name, ArenaRows(name))
        if entry.crop in (None, crop_of.get(name, entry.crop)):
            arena.entries.append(entry)
            continue
        fault = (
            f"the arena {name!r} is repeated with the crop {entry.crop}, but has {crop_of[name]}"
            " in another row. Give each arena of a video one name and one crop"
        )
        other = f"{name} at {entry.crop}"
        strays.setdefault(other, ArenaRows(other, fault=fault)).entries.append(entry)
        arena.entries += _unscored(entry)

    for name, arena in arenas.items():
        arena.entries += shared
        if by_name or name not in crop_of:
            continue
        if (crop := crop_of[name]) is None:
            arena.fault = f"the arena {name!r} has no crop, unlike others of its video. Give it one"
        elif name_of[crop] != name:
            arena.fault = (
                f"the arena {name!r} repeats the crop of {name_of[crop]!r}. Give it its own"
            )
    return [*arenas.values(), *strays.values()]


def _one_picture(entries: Sequence[Entry], names: Sequence[str], note: Note) -> ArenaRows:
    if len(names) < 2:
        return ArenaRows(names[0] if names else None, [*entries])
    second = next(entry for entry in entries if entry.arena == names[1])
    note(
        "Arenas without crops of their own are one picture, so their labels are added together"
        " (to tell them apart, give each its X,Y,W,H in a column `crop`)",
        f"{names[0]!r} and {names[1]!r} of {second.path.name} in {second.origin}",
    )
    named = [
        replace(e, columns=(*e.columns, ("arena", e.arena))) if e.arena else e for e in entries
    ]
    return ArenaRows(None, named)


def _unscored(stray: Entry) -> list[Entry]:
    """The time of a segment that is left out must not count as background."""
    if not (stray.has_class and stray.stretch):
        return []
    blank = replace(stray, columns=(), crop=None, arena=None, split=None, group=None)
    return [replace(blank, label=UNSCORED, is_point=False)]


def divide(arena: ArenaRows, columns: Sequence[Sequence[str]]) -> list[ArenaRows]:
    """A part for each value of those columns that have several. Each is given by all its names.

    A row without a value that marks time or only lists the video holds for every part.
    """
    parts = [arena]
    present = {name.casefold() for name in {n for e in arena.entries for n, _ in e.columns}}
    for names in (names for names in columns if present.intersection(names)):
        parts = [each for part in parts for each in _divide(part, names)]
    return parts


def _divide(arena: ArenaRows, names: Sequence[str]) -> list[ArenaRows]:
    parts: dict[str, list[Entry]] = {}
    shared = []
    for entry in arena.entries:
        if (value := cell(entry.columns, *names)) or entry.has_class:
            parts.setdefault(value, []).append(entry)
        else:
            shared.append(entry)
    # A table may give a value only in a video's first row. But in BORIS, an event without a
    # subject is not that of the subject whom other events name.
    named = (entry for value, rows in parts.items() if value for entry in rows)
    by_event = names[0] == SUBJECT and any(entry is not arena.entries[0] for entry in named)
    if len(parts if by_event or names[0] in OF_EVENTS else parts.keys() - {""}) < 2:
        return [arena]
    if "" in parts:
        marks = [entry for rows in parts.values() for entry in rows if entry.is_mark]
        parts[""] += (replace(entry, columns=()) for entry in marks)
    return [replace(arena, entries=[*rows, *shared]) for rows in parts.values()]
