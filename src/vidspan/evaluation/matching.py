"""Comparing found stretches of time with labelled ones."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence

import numpy as np

from vidspan.labels.labelled import Stretch

# Times are decimals, so an overlap of exactly one half may be computed as a little less.
_ROUNDING = 1e-9
_MATCH_IOU = 0.5


def covered(seconds: np.ndarray, stretches: Iterable[Stretch]) -> np.ndarray:
    """(n,) bool: which ascending times lie in a stretch, with its start and not its end."""
    inside = np.zeros(len(seconds), dtype=bool)
    for first, stop in np.searchsorted(seconds, np.array(list(stretches)).reshape(-1, 2)).tolist():
        inside[first:stop] = True
    return inside


def parts_within(stretch: Stretch, scored: Sequence[Stretch]) -> list[Stretch]:
    """The parts of `stretch` inside sorted, disjoint stretches."""
    start, end = stretch
    parts = ((max(start, scored[i][0]), min(end, scored[i][1])) for i in _touched(stretch, scored))
    return [part for part in parts if part[1] > part[0]]


def match(
    found: Sequence[Stretch], scores: Sequence[float], labelled: Iterable[Stretch], iou: float
) -> list[bool]:
    """Which of one class's sorted, disjoint found stretches are hits.

    From the highest score down, each takes the free labelled stretch that it overlaps best, if
    their intersection over union is at least `iou`.
    """
    candidates: dict[int, list[tuple[float, int]]] = {}
    for number, (start, end) in enumerate(labelled):
        for index in _touched((start, end), found):
            first, last = found[index]
            overlap = (min(end, last) - max(start, first)) / (max(end, last) - min(start, first))
            if overlap >= iou - _ROUNDING:
                candidates.setdefault(index, []).append((-overlap, number))
    hits = [False] * len(found)
    taken = set()
    for index in sorted(candidates, key=lambda index: (-scores[index], index)):
        if free := [pair for pair in candidates[index] if pair[1] not in taken]:
            taken.add(min(free)[1])
            hits[index] = True
    return hits


def count_matches(found: Sequence[Stretch], labelled: Sequence[Stretch]) -> tuple[int, int, int]:
    """How many of one class's segments match at an IoU of one half, were found, and are labelled.

    Both are sorted and disjoint, since those that touch count as one.
    """
    return sum(match(found, [0] * len(found), labelled, _MATCH_IOU)), len(found), len(labelled)


def _touched(stretch: Stretch, others: Sequence[Stretch]) -> range:
    return range(
        bisect_right(others, stretch[0], key=lambda other: other[1]),
        bisect_left(others, stretch[1], key=lambda other: other[0]),
    )
