"""Arithmetic on stretches of time, in seconds. Results are sorted and disjoint."""

from __future__ import annotations

import math
from collections.abc import Iterable

from vidspan.data.labelled import Stretch

WHOLE: tuple[Stretch, ...] = ((0.0, math.inf),)


def union(stretches: Iterable[Stretch]) -> tuple[Stretch, ...]:
    merged: list[Stretch] = []
    for start, end in sorted(stretches):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(merged[-1][1], end))
        elif end > start:
            merged.append((start, end))
    return tuple(merged)


def intersect(first: Iterable[Stretch], second: Iterable[Stretch]) -> tuple[Stretch, ...]:
    left, right = union(first), union(second)
    shared = []
    i = j = 0
    while i < len(left) and j < len(right):
        start, end = max(left[i][0], right[j][0]), min(left[i][1], right[j][1])
        if end > start:
            shared.append((start, end))
        if left[i][1] < right[j][1]:
            i += 1
        else:
            j += 1
    return tuple(shared)


def subtract(stretches: Iterable[Stretch], removed: Iterable[Stretch]) -> tuple[Stretch, ...]:
    edges = [-math.inf, *(edge for stretch in union(removed) for edge in stretch), math.inf]
    return intersect(stretches, zip(edges[::2], edges[1::2], strict=True))


def total_seconds(stretches: Iterable[Stretch]) -> float:
    return sum(end - start for start, end in stretches)
