"""Telling apart the rows of one picture by a column, such as its raters or subjects."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from vidspan.labels.model import OF_EVENTS, SUBJECT, cell
from vidspan.labels.readers.arenas import ArenaRows
from vidspan.labels.readers.entries import Entry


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
