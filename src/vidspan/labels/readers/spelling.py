"""One spelling for each class, for each of the user's columns, and for each value in one."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from vidspan.labels.labelled import Columns
from vidspan.labels.model import COMMENT, Observation
from vidspan.labels.names import fold, respellings
from vidspan.labels.notes import Notes
from vidspan.labels.readers.entries import Entry, FileLabels, as_named, read_mark
from vidspan.labels.readers.options import ReadOptions

_FIELDS = ("group", "arena", "track")


def join_names(
    files: Sequence[FileLabels], classes: Sequence[str], options: ReadOptions, notes: Notes
) -> None:
    """Names that one file lists side by side stay apart, and `classes` keep their spelling."""
    is_exact = options.column_option.exact_names
    key = cache(fold)
    # What is counted is a column's name, or "" for the classes, and a value.
    counts: Counter[tuple[str, str]] = Counter()
    listed: dict[str, list[str]] = defaultdict(list, {"": [*classes]})
    for file in files:
        for column, names in ("", file.ethogram), *file.listed.items():
            twins = Counter(map(fold, names := [*dict.fromkeys(map(as_named, names))]))
            listed[key(column)] += [name for name in names if twins[fold(name)] > 1]
        counts.update(("", name) for name in file.ethogram)
        for observation in dict.fromkeys(entry.observation for entry in file.entries):
            counts.update(observation.variables if observation else ())
        counts.update(pair for entry in file.entries for pair in _names(entry))
        # One segment may stand for thousands of rows, so its length counts too.
        for entry in file.entries:
            if entry.label and entry.stretch and entry.has_class:
                counts["", entry.label] += round(entry.stretch[1] - entry.stretch[0])

    titles: dict[str, str] = {}
    used: dict[str, Counter[str]] = defaultdict(Counter)
    for (column, value), count in counts.items():
        titles.setdefault(key(column), column)
        used[key(column)][as_named(value)] += count
    joined = {
        column: respellings(spellings, listed[column], where=titles[column], notes=notes)
        for column, spellings in used.items()
        if not is_exact and column != COMMENT
    }
    changes = {}
    for column, value in counts:
        name = as_named(value)
        spelt = titles[key(column)], joined.get(key(column), {}).get(name, name)
        if spelt != (column, value):
            changes[column, value] = spelt
    for file in files if changes else ():
        _respell(file, changes)


def _names(entry: Entry) -> list[tuple[str, str]]:
    label = entry.label if entry.has_class else entry.marked_class
    fields = [("", label), *((field, getattr(entry, field)) for field in _FIELDS)]
    return [*entry.columns, *((column, name) for column, name in fields if name)]


def _respell(file: FileLabels, changes: dict[tuple[str, str], tuple[str, str]]) -> None:
    def name(column: str, value: str) -> str:
        return changes.get((column, value), (column, value))[1]

    def columns(old: Columns) -> Columns:
        return tuple(changes.get(pair, pair) for pair in old)

    @cache
    def observation(old: Observation | None) -> Observation | None:
        return old and replace(old, variables=columns(old.variables))

    def label(entry: Entry) -> str | None:
        if entry.label and entry.is_mark and (mark := read_mark(entry.label)):
            return f"{mark[0]} {name('', mark[1])}".strip()
        return entry.label and name("", entry.label)

    file.ethogram = [name("", each) for each in file.ethogram]
    file.entries = [
        replace(
            entry,
            label=label(entry),
            group=entry.group and name("group", entry.group),
            arena=entry.arena and name("arena", entry.arena),
            track=entry.track and name("track", entry.track),
            columns=columns(entry.columns),
            observation=observation(entry.observation),
        )
        for entry in file.entries
    ]
