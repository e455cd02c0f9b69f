"""Telling apart the rows of one picture by a column, such as the subjects of a BORIS video."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from vidspan.labels.readers.arenas import ArenaRows
from vidspan.labels.readers.entries import SUBJECT, Entry, as_named


def divide(arena: ArenaRows, columns: Sequence[str]) -> list[ArenaRows]:
    """A part for each value of those columns that have several.

    A row without a value that marks time or only lists the video holds for every part.
    """
    parts = [arena]
    for column in columns:
        parts = [each for part in parts for each in _divide(part, column.casefold())]
    return parts


def _divide(arena: ArenaRows, column: str) -> list[ArenaRows]:
    parts: dict[str, list[Entry]] = {}
    shared = []
    for entry in arena.entries:
        value = next((value for name, value in entry.columns if name.casefold() == column), "")
        if value or entry.has_class:
            parts.setdefault(as_named(value), []).append(entry)
        else:
            shared.append(entry)
    # A table may give a value only in a video's first row. But in BORIS, an event without a
    # subject is not that of the subject whom other events name.
    named = (entry for value, own in parts.items() if value for entry in own if entry.has_class)
    by_event = column == SUBJECT and any(entry is not arena.entries[0] for entry in named)
    if len(parts if by_event else parts.keys() - {""}) < 2:
        return [arena]
    if "" in parts:
        marks = [entry for own in parts.values() for entry in own if entry.is_mark]
        parts[""] += (replace(entry, columns=()) for entry in marks)
    return [replace(arena, entries=[*own, *shared]) for own in parts.values()]
