"""The numbers that a lab publishes: each class's total time, count and first occurrence."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from vidspan.inference.segments import FoundSegment


class SummaryRow(NamedTuple):
    """A segment's time is shared among its bins, and it is counted in the bin where it begins."""

    bin_start: float
    bin_end: float
    label: str
    total_seconds: float
    begun: int
    first_seconds: float | None


def summarise(
    segments: Sequence[FoundSegment],
    classes: Sequence[str],
    seconds: float,
    bin_seconds: float | None = None,
) -> Iterator[SummaryRow]:
    """A row for every bin and class, from segments in order of start. By default one bin."""
    seconds = round(seconds, 3)
    width = min(bin_seconds or math.inf, seconds) or 1.0
    going: list[FoundSegment] = []
    taken = 0
    for number in itertools.count():
        start, end = round(number * width, 3), min(round((number + 1) * width, 3), seconds)
        onsets: dict[str, list[float]] = {}
        while taken < len(segments) and segments[taken].start_seconds < end:
            going.append(segments[taken])
            onsets.setdefault(going[-1].label, []).append(going[-1].start_seconds)
            taken += 1
        totals = dict.fromkeys(classes, 0.0)
        for one in going:
            totals[one.label] += min(one.end_seconds, end) - max(one.start_seconds, start)
        going = [one for one in going if one.end_seconds > end]
        for name, total in totals.items():
            own = onsets.get(name, [])
            yield SummaryRow(start, end, name, round(total, 3), len(own), min(own, default=None))
        if end == seconds:
            return
