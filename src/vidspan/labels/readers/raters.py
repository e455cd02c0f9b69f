"""Telling raters apart where no column names them, and choosing one."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import combinations
from pathlib import Path

from vidspan.errors import InputError, unknown
from vidspan.labels.labelled import Stretch
from vidspan.labels.model import SUBJECT, Observation, Video, cell
from vidspan.labels.names import fold
from vidspan.labels.notes import Notes
from vidspan.labels.readers import limits
from vidspan.labels.readers.entries import Entry, FileLabels, scored_time
from vidspan.labels.stretches import intersect, shift


@dataclass(eq=False)
class _Claim:
    """What one file, or one observation in it, says of one video."""

    file: FileLabels
    place: Observation | Path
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


def by_rater(
    files: Sequence[FileLabels], timed: bool
) -> dict[tuple[Observation | Path, str], list[Entry]]:
    """The entries of each observation or video. Files that scored the same thing are two raters.

    The same thing is one subject in one video, at one time, for one class. Others only add to each
    other, as the files of a folder do that has one for each class.
    """
    parts: dict[tuple[FileLabels, Observation | Path], list[Entry]] = defaultdict(list)
    for file in files:
        for entry in file.entries:
            parts[file, entry.observation or entry.path].append(entry)
    claims = defaultdict(list)
    for (file, place), entries in parts.items():
        observation = place if isinstance(place, Observation) else Observation((Video(place),))
        for video, start, end in observation.extents():
            claims[video.path].append(_Claim(file, place, entries, (start, end)))
    raters = {}
    for path, of_video in claims.items():
        advice = "Is each file's video the right one?"
        limits.check_limit(path, len(of_video), limits.MAX_COLUMNS, "files on one video", advice)
        pairs = (pair for pair in combinations(of_video, 2) if _are_rivals(*pair, timed))
        rivals = [*dict.fromkeys(claim for pair in pairs for claim in pair)]
        for claim, name in zip(rivals, _names(rivals), strict=True):
            raters[claim.file, claim.place] = name
    together: dict[tuple[Observation | Path, str], list[Entry]] = defaultdict(list)
    for (file, place), entries in parts.items():
        together[place, raters.get((file, place), "")] += entries
    return together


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
    titles = (claim.place.name * isinstance(claim.place, Observation) for claim in rivals)
    places = [[*c.file.path.with_suffix("").parts, t] for c, t in zip(rivals, titles, strict=True)]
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
