"""How the entries of label files add up to labelled videos."""

from __future__ import annotations

import difflib
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from vidspan import progress
from vidspan.errors import InputError
from vidspan.labels.labelled import LabelledVideo, Segment, values_of
from vidspan.labels.readers import limits
from vidspan.labels.readers.apart import divide
from vidspan.labels.readers.arenas import ArenaRows, sort_into_arenas
from vidspan.labels.readers.entries import (
    SCORED,
    SOURCE,
    SUBJECT,
    UNSCORED,
    Entry,
    as_named,
    scored_time,
)
from vidspan.labels.stretches import WHOLE, subtract, union

_ROWS_SHOWN = 5


def assemble(
    entries: Iterable[Entry],
    warnings: list[str],
    by_name: bool,
    apart: Sequence[str],
    reconcile: Callable[[ArenaRows], ArenaRows] = lambda rows: rows,
) -> list[LabelledVideo]:
    """One labelled video for each arena, in order of path. `read_labels` has the arguments."""
    by_path = defaultdict(list)
    classes = set()
    kinds: dict[bool, str] = {}
    for count, entry in enumerate(entries, 1):
        limits.check_limit(entry.origin, count, limits.MAX_ROWS, "rows of labels")
        by_path[entry.path].append(entry)
        kinds.setdefault(entry.timed, entry.origin)
        if len(kinds) > 1:
            raise InputError(
                f"{kinds[True]} has segments, but {kinds[False]} labels a whole video. A data set"
                " has one kind or the other: give one file, or choose with --tier."
            )
        if entry.stretch:
            _check_stretch(entry, *entry.stretch)
        if entry.label and entry.label not in classes and not entry.is_mark:
            classes.add(entry.label)
            size, advice = len(entry.label), "Is the label column the right one?"
            limits.check_limit(
                entry.origin, size, limits.MAX_LABEL_CHARACTERS, "letters in a label"
            )
            limits.check_limit(entry.origin, len(classes), limits.MAX_CLASSES, "classes", advice)
            if entry.timed and entry.label.startswith("["):
                _refuse_mistyped_mark(entry.label, entry.origin)
    # Sorting the parts gives the same order on every system, which comparing paths does not.
    paths = sorted(by_path, key=lambda path: path.parts)
    notes: dict[str, object] = {}
    arenas = (sort_into_arenas(by_path[path], notes.setdefault, by_name=by_name) for path in paths)
    parts = [part for own in arenas for rows in own for part in divide(reconcile(rows), apart)]
    warnings += [f"{text}: {example}." for text, example in notes.items()]
    videos = [_video(part, sorted(classes)) for part in parts]
    return videos if by_name else _grouped_by_subject(videos, [p.entries[0].source for p in parts])


def _grouped_by_subject(videos: list[LabelledVideo], sources: list[int]) -> list[LabelledVideo]:
    """In each source that gives no groups."""
    notes = []
    for source in dict.fromkeys(sources):
        numbers = [n for n, video in enumerate(videos) if sources[n] == source and not video.fault]
        own = [videos[number] for number in numbers]
        names = (name for v in own for name in (*dict(v.columns), *v.varying_columns))
        if any(video.group for video in own) or SUBJECT not in map(str.casefold, names):
            continue
        try:
            for number, subject in zip(numbers, values_of(own, SUBJECT), strict=True):
                videos[number] = replace(videos[number], group=subject)
            notes.append("Each video's subject is its group.")
        except InputError:
            notes.append(
                "The subjects are not used as groups, since not every video has exactly one."
            )
    for note in dict.fromkeys(notes):
        progress.say(note)
    return videos


def refuse_reversed(videos: Iterable[LabelledVideo]) -> None:
    rows = [
        f"{segment.origin} ({segment.start_seconds:g} to {segment.end_seconds:g} s)"
        for video in videos
        for segment in video.segments or ()
        if segment.end_seconds < segment.start_seconds
    ]
    if rows:
        more = len(rows) - _ROWS_SHOWN
        shown = "; ".join(rows[:_ROWS_SHOWN]) + (f"; and {more} more" if more > 0 else "")
        raise InputError(f"{shown}: the segment is reversed. Its end must come after its start.")


def _check_stretch(entry: Entry, start: float, end: float) -> None:
    is_open = end == math.inf and entry.is_mark
    if not (abs(start) < limits.MAX_SECONDS and (abs(end) < limits.MAX_SECONDS or is_open)):
        raise InputError(f"{entry.origin}: {start:g} to {end:g} s is no time in a video.")
    if end < start and entry.is_mark:
        raise InputError(
            f"{entry.origin}: the stretch from {start:g} to {end:g} s is reversed."
            " Its end must come after its start."
        )


def _refuse_mistyped_mark(label: str, origin: str) -> None:
    """As a class, it would turn all the time that nobody scored into background."""
    if nearest := difflib.get_close_matches(label.lower(), (SCORED, UNSCORED), n=1, cutoff=0.8):
        raise InputError(
            f"{origin}: unknown mark {label!r}. Did you mean {nearest[0]!r}? If it is a class,"
            " drop its brackets."
        )


def _video(arena: ArenaRows, classes: Sequence[str]) -> LabelledVideo:
    # Rows that are left out anyway need not agree with each other.
    entries, agreeing = arena.entries, arena.entries[: 1 if arena.fault else None]
    origins: dict[str, str] = {}
    segments = []
    for entry in entries:
        if not entry.label or entry.is_mark:
            continue
        label = as_named(entry.label)
        origins.setdefault(label, entry.origin)
        if entry.stretch:
            segments.append(Segment(*entry.stretch, label, entry.origin, entry.columns))
    segments.sort(key=lambda segment: (segment.start_seconds, segment.end_seconds, segment.label))
    timed = entries[0].timed
    rows = [] if timed else list(dict.fromkeys(origins.values()))
    sources = {entry.source for entry in entries}
    each = (scored_time(entry for entry in entries if entry.source == own) for own in sources)
    scored = union(stretch for own in each for stretch in own)
    columns = _further_columns(entries)
    is_partial = any(e.is_mark and e.label and not e.label.endswith("]") for e in entries)
    unknown = {c: subtract(scored, scored_time(entries, c)) for c in classes if is_partial}
    return LabelledVideo(
        path=entries[0].path,
        labels=tuple(sorted(origins)),
        split=_agreed(agreeing, "split"),
        group=_agreed(agreeing, "group"),
        crop=_agreed(entries, "crop"),
        segments=tuple(segments) if timed else None,
        scored=None if scored == WHOLE else scored,
        origin="; ".join(rows) or entries[0].origin,
        columns=tuple((name, min(values)) for name, values in columns.items() if len(values) == 1),
        varying_columns=tuple(name for name, values in columns.items() if len(values) > 1),
        arena=arena.name,
        fault=arena.fault,
        unknown=tuple((name, times) for name, times in unknown.items() if times),
        stated_seconds=next(filter(None, (entry.stated_seconds for entry in entries)), None),
    )


def _further_columns(entries: Sequence[Entry]) -> dict[str, set[str]]:
    """Each column's values. The files of a folder may spell its name in different cases."""
    names: dict[str, str] = {}
    columns = defaultdict(set)
    for entry in entries:
        for name, value in entry.columns:
            columns[names.setdefault(name.casefold(), name)].add(as_named(value))
    # An empty cell usually repeats the video's value, but here it says that a person labelled.
    if SOURCE in names:
        given = ([name.casefold() for name, _ in e.columns] for e in entries if e.has_class)
        if any(SOURCE not in own for own in given):
            columns[names[SOURCE]].add("")
    return columns


def _agreed(entries: Sequence[Entry], field: str) -> Any:
    """The one value that a video's entries give, where they give any."""
    given = [entry for entry in entries if getattr(entry, field) is not None]
    if not given:
        return None
    value = getattr(given[0], field)
    for entry in given:
        if getattr(entry, field) != value:
            # UCF101 comes with three ways to split the same videos, all in one folder.
            several = entry.origin.partition(", ")[0] != given[0].origin.partition(", ")[0]
            several &= entry.source == given[0].source
            advice = " Put the files that belong together in a folder of their own."
            raise InputError(
                f"{entry.origin}: {entry.path.name} has the {field} '{getattr(entry, field)}', but"
                f" '{value}' in {given[0].origin}. A video can have only one {field}."
                + (advice if several else "")
            )
    return value
