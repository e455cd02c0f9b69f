"""The numbers that a lab publishes: each class's total time, segments and first occurrence."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from operator import itemgetter
from typing import NamedTuple, Protocol

from vidspan.errors import InputError
from vidspan.labels.labelled import Stretch
from vidspan.labels.stretches import WHOLE, clip, intersect, reaches, total_seconds

SegmentTimes = Mapping[str, Sequence[Stretch]]
"""Each class's segments, sorted and disjoint. A point event is a segment of no length."""

_SHORTEST_BIN_SECONDS = 0.1
# Times are decimals, so a gap of exactly `merge_gap` may be computed as a little more.
_ROUNDING = 1e-9


class _Timed(Protocol):
    @property
    def start_seconds(self) -> float: ...
    @property
    def end_seconds(self) -> float: ...
    @property
    def label(self) -> str: ...


class SummaryRow(NamedTuple):
    """A segment's time is shared among its bins, and it is counted in the bin where it begins."""

    bin_start: float
    bin_end: float
    label: str
    total_seconds: float
    begun: int
    first_seconds: float | None
    scored_seconds: float
    present: int
    """With the segment that goes on from the bin before."""
    latency_seconds: float | None
    """The bin's scored time before `first_seconds`."""


def summarise(
    segments: Iterable[_Timed],
    classes: Sequence[str],
    seconds: float,
    bin_seconds: float | None = None,
    scored: Sequence[Stretch] | None = None,
) -> Iterator[SummaryRow]:
    """`time_budget` of the segments in a video that is `seconds` long."""
    scored = intersect(WHOLE if scored is None else scored, [(0.0, round(seconds, 3))])
    return time_budget(scored_segments(segments, scored), classes, scored, bin_seconds)


def check_bin_seconds(bin_seconds: float | None) -> None:
    if bin_seconds is not None and not _SHORTEST_BIN_SECONDS <= bin_seconds < math.inf:
        raise InputError(
            f"--bin-seconds must be a number from {_SHORTEST_BIN_SECONDS} up; got {bin_seconds}."
        )


def scored_segments(
    segments: Iterable[_Timed], scored: Sequence[Stretch], merge_gap: float = 0.0
) -> dict[str, list[Stretch]]:
    """The scored parts of segments, joined across gaps of up to `merge_gap` that were scored."""
    pieces = []
    for one in segments:
        start, end = one.start_seconds, one.end_seconds
        part = bisect_left(scored, start, key=itemgetter(1))
        while part < len(scored) and scored[part][0] <= end:
            first, last = max(start, scored[part][0]), min(end, scored[part][1])
            if last > first or start == end:
                pieces.append((first, last, scored[part][0], one.label))
            part += 1
    found: dict[str, list[Stretch]] = {}
    for first, last, since, label in sorted(pieces):
        times = found.setdefault(label, [])
        if times and times[-1][1] >= since and first - times[-1][1] <= merge_gap + _ROUNDING:
            times[-1] = times[-1][0], max(times[-1][1], last)
        else:
            times.append((first, last))
    return found


def time_budget(
    segments: SegmentTimes,
    classes: Sequence[str],
    scored: Sequence[Stretch],
    bin_seconds: float | None,
) -> Iterator[SummaryRow]:
    """A row for every class in every bin that has scored time. By default there is one bin."""
    taken = dict.fromkeys(classes, 0)
    for start, end in _bins(scored, bin_seconds):
        watched = clip(scored, [(start, end)])
        seconds, after = round(total_seconds(watched), 3), math.nextafter(end, math.inf)
        # A point event at the very end of the scored time has no later bin to fall in.
        limit = end if reaches(scored, end, after) else after
        for name in classes:
            times, before = segments.get(name, ()), taken[name]
            taken[name] = bisect_left(times, limit, before, key=itemgetter(0))
            goes_on = before > 0 and times[before - 1][1] > start
            present = times[before - goes_on : taken[name]]
            total = math.fsum(min(last, end) - max(first, start) for first, last in present)
            begun, onset, latency = taken[name] - before, None, None
            if begun:
                onset = round(times[before][0], 3)
                latency = round(math.fsum(b - a for a, b in clip(watched, [(start, onset)])), 3)
            yield SummaryRow(
                start, end, name, round(total, 3), begun, onset, seconds, len(present), latency
            )


def _bins(scored: Sequence[Stretch], width: float | None) -> Iterator[Stretch]:
    if not scored:
        return
    last = scored[-1][1]
    if not width or not last:
        yield scored[0][0], last
        return
    number = 0
    for since, until in scored:
        number = max(number, int(since / width) - 1)
        while (start := round(number * width, 3)) < until:
            number += 1
            if (end := round(number * width, 3)) > since:
                yield start, min(end, last)
