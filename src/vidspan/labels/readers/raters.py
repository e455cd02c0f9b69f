"""Telling raters apart where no column names them, and choosing one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import combinations
from pathlib import Path

from vidspan.errors import InputError, unknown
from vidspan.labels.labelled import Stretch
from vidspan.labels.model import SUBJECT, Observation, cell
from vidspan.labels.names import fold
from vidspan.labels.notes import Notes
from vidspan.labels.readers import limits
from vidspan.labels.readers.entries import Entry, FileLabels, scored_time
from vidspan.labels.stretches import WHOLE, intersect, shift


@dataclass(eq=False)
class _Claim:
    """What one file, or one observation in it, says of one video."""

    file: FileLabels
    observation: Observation | None
    entries: list[Entry]
    extent: Stretch

    @cached_property
    def scored(self) -> tuple[Stretch, ...]:
        return shift(intersect(scored_time(self.entries), [self.extent]), -self.extent[0])

    @cached_property
    def who(self) -> tuple[Set[object], ...]:
        """The arenas, the tracks and the subjects that it names."""
        arenas = {fold(e.arena) if e.arena else e.crop for e in self.entries}
        subjects = {cell(e.columns, SUBJECT) for e in self.entries}
        return arenas - {None}, {e.track for e in self.entries} - {None}, subjects - {""}


def name_rivals(files: Sequence[FileLabels], timed: bool) -> None:
    """Files or observations that scored the same thing are two raters, and their entries say so.

    The same thing is one subject in one video, at one time, for one class. Others only add to each
    other, as the files of a folder do that has one for each class.
    """
    if len(files) == 1 and not any(entry.observation for entry in files[0].entries):
        return
    raters: dict[tuple[FileLabels, object], str] = {}
    for path, claims in _claims(files).items():
        advice = "Is each file's video the right one?"
        limits.check_limit(path, len(claims), limits.MAX_COLUMNS, "files on one video", advice)
        pairs = (pair for pair in combinations(claims, 2) if _are_rivals(*pair, timed))
        rivals = [*dict.fromkeys(claim for pair in pairs for claim in pair)]
        for claim, name in zip(rivals, _names(rivals), strict=True):
            raters[claim.file, claim.observation or path] = name
    for file in {file for file, _ in raters}:
        file.entries = [
            replace(entry, rater=raters.get((file, entry.observation or entry.path), ""))
            for entry in file.entries
        ]


def _claims(files: Sequence[FileLabels]) -> dict[Path, list[_Claim]]:
    claims = defaultdict(list)
    for file in files:
        parts: dict[Observation | Path, list[Entry]] = defaultdict(list)
        for entry in file.entries:
            parts[entry.observation or entry.path].append(entry)
        for place, entries in parts.items():
            if isinstance(place, Path):
                claims[place].append(_Claim(file, None, entries, WHOLE[0]))
                continue
            for video, start, end in place.extents():
                claims[video.path].append(_Claim(file, place, entries, (start, end)))
    return claims


def _are_rivals(one: _Claim, other: _Claim, timed: bool) -> bool:
    if one.entries is other.entries:
        return False
    if any(a and b and a.isdisjoint(b) for a, b in zip(one.who, other.who, strict=True)):
        return False
    # Two sources that give a clip different classes contradict each other.
    if not timed and one.file.source != other.file.source:
        return True
    same_classes = one.file is other.file or not one.file.classes.isdisjoint(other.file.classes)
    return same_classes and bool(intersect(one.scored, other.scored))


def _names(rivals: Sequence[_Claim]) -> Iterator[str]:
    """The first thing that tells them apart: a folder, a file's name or an observation's."""
    places = [
        [
            *claim.file.path.with_suffix("").parts,
            claim.observation.name if claim.observation else "",
        ]
        for claim in rivals
    ]
    parts = [names for names in zip(*places, strict=False) if len(set(names)) > 1]
    parts += [tuple(claim.file.path.name for claim in rivals)]
    if telling := [names for names in parts if len(set(names)) == len(rivals)]:
        return iter(telling[0])
    return (
        f"{claim.file.name} {place[-1]}".strip()
        for claim, place in zip(rivals, places, strict=True)
    )


def choose_rater(
    observations: list[Observation], pattern: str | None, notes: Notes
) -> list[Observation]:
    """Those of that rater, and those of nobody in particular."""
    if pattern is None:
        return observations
    raters = dict.fromkeys(each.rater for each in observations if each.rater)
    if not raters:
        raise InputError(
            f"--rater {pattern}: the labels name no rater, and no video was scored twice."
        )
    chosen = {n for n in raters if fold(n) == fold(pattern) or fnmatchcase(fold(n), fold(pattern))}
    if not chosen:
        raise unknown("rater", pattern, raters)
    kept = [each for each in observations if each.rater in chosen or not each.rater]
    scored = {video.path for each in kept for video in each.videos}
    for video in (v.path for each in observations for v in each.videos if v.path not in scored):
        notes.add(f"Left out, a video that {pattern!r} did not score", video.name)
    return kept
