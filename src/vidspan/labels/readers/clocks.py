"""Putting a source's videos that play in turn on their observation's clock."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from vidspan.errors import InputError
from vidspan.labels.model import OBSERVATION, OFFSET, RATERS, SUBJECT, Observation, Video, cell
from vidspan.labels.readers.entries import SCORED, Entry, FileLabels, read_mark
from vidspan.labels.readers.times import TimeParser
from vidspan.labels.stretches import WHOLE, shift


def join_clocks(files: Sequence[FileLabels]) -> None:
    """Each video may have a file of its own."""
    if any(cell(e.columns, OFFSET) for file in files for e in file.entries if e.timed):
        # Until the files are joined, an entry's scope is free to say which file it is of.
        rows = [replace(e, scope=number) for number, file in enumerate(files) for e in file.entries]
        for file in files:
            file.entries = []
        for entry in _on_their_clocks(rows):
            files[entry.scope].entries.append(replace(entry, scope=0))


def _on_their_clocks(rows: Sequence[Entry]) -> Iterator[Entry]:
    """A row without an observation belongs to the first that its video has."""
    offsets: dict[str, dict[Path, float]] = defaultdict(dict)
    firsts: dict[Path, str] = {}
    for entry in rows:
        if (name := cell(entry.columns, OBSERVATION)) and (text := cell(entry.columns, OFFSET)):
            firsts.setdefault(entry.path, name)
            offset = TimeParser(()).seconds(text, entry.origin)
            if offsets[name].setdefault(entry.path, offset) != offset:
                raise InputError(f"{entry.origin}: {entry.path.name} has two values of {OFFSET}.")
    parts: dict[str, list[Entry]] = defaultdict(list)
    for entry in rows:
        name = cell(entry.columns, OBSERVATION) or firsts.get(entry.path, "")
        if entry.path in offsets.get(name, ()):
            parts[name].append(entry)
        else:
            yield entry
    for name, part in parts.items():
        if len({*offsets[name].values()}) < len(offsets[name]):
            raise InputError(f"{part[0].origin}: two videos of {name!r} have the same {OFFSET}.")
        videos = (Video(*each) for each in sorted(offsets[name].items(), key=lambda each: each[1]))
        yield from _on_one_clock(part, Observation(tuple(videos), name))


def _on_one_clock(entries: list[Entry], observation: Observation) -> Iterator[Entry]:
    """Marks hold within their video, and a video without a `[scored]` mark is scored whole."""
    extents = {video.path: (start, end) for video, start, end in observation.extents()}
    limited = defaultdict(set)
    for entry in (entry for entry in entries if (read_mark(entry.label or "") or " ")[0] == SCORED):
        limited[entry.path].add(_whose(entry))
    # A mark covers a row unless the two name different arenas, tracks, subjects or raters.
    marks = [
        replace(entry, label=SCORED, stretch=None, is_point=False)
        for (path, whose), entry in {(e.path, _whose(e)): e for e in entries if limited}.items()
        if not any(
            all(not a or not b or a == b for a, b in zip(whose, other, strict=True))
            for other in limited.get(path, ())
        )
    ]
    for entry in *entries, *marks:
        (start, end), stretch = extents[entry.path], entry.stretch
        if entry.is_mark:
            since, until = shift([stretch or WHOLE[0]], start)[0]
            stretch = min(since, end), min(until, end)
        elif stretch:
            (stretch,) = shift([stretch], start)
        columns = tuple(c for c in entry.columns if c[0].casefold() not in (OBSERVATION, OFFSET))
        yield replace(entry, stretch=stretch, columns=columns, observation=observation)


def _whose(entry: Entry) -> tuple[str | None, ...]:
    return entry.arena, entry.track, cell(entry.columns, SUBJECT), cell(entry.columns, *RATERS)
