"""Arithmetic on stretches of time, in seconds. Results are sorted and disjoint."""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from operator import itemgetter

from vidspan.labels.labelled import Stretch

WHOLE: tuple[Stretch, ...] = ((0.0, math.inf),)

_START, _END = itemgetter(0), itemgetter(1)


def union(stretches: Iterable[Stretch]) -> tuple[Stretch, ...]:
    merged: list[Stretch] = []
    for start, end in sorted(stretches):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(merged[-1][1], end))
        elif end > start:
            merged.append((start, end))
    return tuple(merged)


def intersect(first: Iterable[Stretch], second: Iterable[Stretch]) -> tuple[Stretch, ...]:
    return clip(union(first), union(second))


def clip(stretches: Sequence[Stretch], bounds: Sequence[Stretch]) -> tuple[Stretch, ...]:
    """`intersect` for two results of `union`, in a time that hardly grows with the first."""
    shared: list[Stretch] = []
    for start, end in bounds:
        first = bisect_right(stretches, start, key=_END)
        if inside := list(stretches[first : bisect_left(stretches, end, first, key=_START)]):
            inside[0] = max(inside[0][0], start), inside[0][1]
            inside[-1] = inside[-1][0], min(inside[-1][1], end)
            shared += inside
    return tuple(shared)


def reaches(stretches: Sequence[Stretch], start: float, end: float) -> bool:
    """Whether the time from `start` to `end` reaches into a result of `union`."""
    first = bisect_right(stretches, start, key=_END)
    return first < len(stretches) and stretches[first][0] < end


def subtract(stretches: Iterable[Stretch], removed: Iterable[Stretch]) -> tuple[Stretch, ...]:
    edges = [-math.inf, *(edge for stretch in union(removed) for edge in stretch), math.inf]
    return intersect(stretches, zip(edges[::2], edges[1::2], strict=True))


def total_seconds(stretches: Iterable[Stretch]) -> float:
    return sum(end - start for start, end in stretches)


def shift(stretches: Iterable[Stretch], seconds: float) -> tuple[Stretch, ...]:
    return tuple((round(start + seconds, 9), round(end + seconds, 9)) for start, end in stretches)


def around(seconds: float, length: float) -> Stretch:
    """The stretch that stands for a point. It begins no earlier than the video."""
    return round(max(seconds - length / 2, min(seconds, 0.0)), 9), round(seconds + length / 2, 9)
