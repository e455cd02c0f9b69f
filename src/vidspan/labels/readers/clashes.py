"""What it takes to join several sources of labels, and where they contradict each other."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path

from vidspan.labels.labelled import Stretch
from vidspan.labels.readers.arenas import ArenaRows
from vidspan.labels.readers.entries import Entry, as_named, scored_time
from vidspan.labels.readers.label_file import seconds_of
from vidspan.labels.stretches import intersect, subtract, total_seconds, union

_NAMED = 8
# Tools round the same boundary differently.
_ROUNDING_SECONDS = 0.05


class Sources:
    """The entries of each source, by its name. Each clash is added to `warnings` as a sentence."""

    def __init__(
        self, names: Sequence[str], entries: list[list[Entry]], warnings: list[str]
    ) -> None:
        self._names, self._warnings = names, warnings
        self._classes = [{_class(each) for each in own if each.has_class} for own in entries]
        self._timed = any(own[0].timed for own in entries)
        self._one_label = not self._timed and all(map(_has_one_label_each, entries))
        if self._timed:
            segmented = {entry.path for own in entries for entry in own if entry.timed}
            entries = [
                own if own[0].timed else self._as_segments(name, own, segmented)
                for name, own in zip(names, entries, strict=True)
            ]
        self.entries = [replace(e, source=n) for n, own in enumerate(entries) for e in own]
        if not self._one_label:
            warnings += self._missing_classes()

    def reconcile(self, arena: ArenaRows) -> ArenaRows:
        """Labels are added together, and a segment that two sources give counts once."""
        by_source = defaultdict(list)
        for entry in arena.entries:
            by_source[entry.source].append(entry)
        if len(by_source) < 2 or arena.fault:
            return arena
        video = arena.entries[0].path.name + (f" [{arena.name}]" if arena.name else "")
        for one, other in combinations(by_source.values(), 2):
            if not (clash := (_of_segments if self._timed else _of_labels)(one, other)):
                continue
            both = f"{self._names[one[0].source]} and {self._names[other[0].source]}"
            if self._one_label:
                # Adding them together would make the whole data set multi-label.
                return replace(arena, fault=f"{both} clash: {clash}. Correct one of them")
            self._warnings.append(f"{both} clash on {video}: {clash}. The labels of both are used.")
        first: dict[object, int] = {}
        kept = [
            entry
            if not entry.has_class
            or first.setdefault((_class(entry), entry.stretch), entry.source) == entry.source
            else replace(entry, label=None, stretch=None)
            for entry in arena.entries
        ]
        return replace(arena, entries=kept)

    def _as_segments(self, name: str, entries: list[Entry], segmented: set[Path]) -> list[Entry]:
        """Where another source has a video's segments, those say more."""
        self._warnings.append(
            f"{name} labels whole videos, and other sources label segments. Each of its labels is "
            "taken to last for all of its video, which is right only for trimmed clips."
        )
        self._warnings += [
            f"The label {each.label!r} of all of {each.path.name} ({each.origin}) is left out, "
            "since another source has that video's segments."
            for each in entries
            if each.label and each.path in segmented
        ]
        kept = [replace(each, timed=True) for each in entries if each.path not in segmented]
        # A video that cannot be read is named by the checks.
        return [
            replace(e, stretch=(0.0, seconds_of(e.path) or 0.0)) if e.label else e for e in kept
        ]

    def _missing_classes(self) -> Iterator[str]:
        every = set().union(*self._classes)
        labelled: dict[Path, set[str]] = defaultdict(set)
        pairs = {(entry.source, entry.path) for entry in self.entries}
        for source, path in pairs:
            labelled[path] |= self._classes[source]
        lacking: dict[int, set[str]] = defaultdict(set)
        for source, path in pairs:
            lacking[source] |= every - labelled[path]
        for source, classes in sorted(lacking.items()):
            if classes:
                yield (
                    f"{self._names[source]} never uses {_listed(classes)}, which another source "
                    "does, so its videos count as showing none of that. If nobody looked for it "
                    "there, or it has another name there, correct the labels."
                )


def _class(entry: Entry) -> str:
    return as_named(entry.label or "")


def _listed(classes: set[str]) -> str:
    more = f" and {len(classes) - _NAMED} more" * (len(classes) > _NAMED)
    return ", ".join(map(repr, sorted(classes)[:_NAMED])) + more


def _has_one_label_each(entries: Sequence[Entry]) -> bool:
    labels: dict[object, set[str]] = defaultdict(set)
    for entry in entries:
        labels[entry.path, entry.arena or entry.crop] |= {_class(entry)} - {""}
    return all(len(own) < 2 for own in labels.values())


def _of_labels(one: Sequence[Entry], other: Sequence[Entry]) -> str | None:
    first, second = ({_class(entry) for entry in own} - {""} for own in (one, other))
    if first == second or not (first and second):
        return None
    return f"{_listed(first)} in {one[0].origin}, but {_listed(second)} in {other[0].origin}"


def _of_segments(one: Sequence[Entry], other: Sequence[Entry]) -> str | None:
    """The longest stretch that both have scored, and that only one gives a class."""
    shared = intersect(scored_time(one), scored_time(other))
    disputes: list[tuple[Stretch, str, Sequence[Entry], Sequence[Entry]]] = []
    for label in sorted({_class(entry) for entry in (*one, *other) if entry.has_class}):
        for own, rival in (one, other), (other, one):
            alone = intersect(subtract(_times(own, label), _times(rival, label)), shared)
            disputes += [(s, label, own, rival) for s in alone if s[1] - s[0] > _ROUNDING_SECONDS]
    if not disputes:
        return None
    (start, end), label, own, rival = max(disputes, key=lambda each: each[0][1] - each[0][0])
    row = next(entry for entry in _during(own, start, end) if _class(entry) == label)
    others = [entry for entry in _during(rival, start, end) if _class(entry) != label]
    instead = f"{others[0].label!r} in {others[0].origin}" if others else "no class in the other"
    seconds = total_seconds(union(each[0] for each in disputes))
    return (
        f"they differ for {seconds:.1f} s in all, such as from {start:g} to {end:g} s, which is "
        f"{label!r} in {row.origin}, but {instead}"
    )


def _times(entries: Sequence[Entry], label: str) -> list[Stretch]:
    return [each.stretch for each in entries if each.stretch and _class(each) == label]


def _during(entries: Sequence[Entry], start: float, end: float) -> list[Entry]:
    return [
        each
        for each in entries
        if each.has_class and each.stretch and each.stretch[0] < end and start < each.stretch[1]
    ]
