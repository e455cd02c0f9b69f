"""Smoothing scores over time and finding their runs above a threshold, chunk by chunk."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

Chunk = tuple[np.ndarray, np.ndarray]
"""(windows,) ascending seconds and their (windows, classes) scores."""


class Run(NamedTuple):
    start_seconds: float
    end_seconds: float
    column: int
    score: float
    """The mean over its windows."""


class Smoother:
    """Each window's mean over the windows within half of `smoothing_seconds` on either side."""

    def __init__(self, smoothing_seconds: float) -> None:
        # A window exactly at the edge is inside, however its time was rounded.
        self._reach = smoothing_seconds / 2 + 1e-6 if smoothing_seconds > 0 else 0.0
        self._held: Chunk | None = None
        self._done = 0

    def push(self, chunk: Chunk) -> list[Chunk]:
        """The windows that this chunk completes, if any."""
        reach, done = self._reach, self._done
        if not reach:
            return [chunk]
        seconds, scores = _joined(self._held, chunk)
        ready = max(done, int(np.searchsorted(seconds, seconds[-1] - reach)))
        needed = int(np.searchsorted(seconds, seconds[ready] - reach))
        self._held, self._done = (seconds[needed:], scores[needed:]), ready - needed
        return [_means((seconds, scores), slice(done, ready), reach)] if ready > done else []

    def finish(self) -> list[Chunk]:
        return [_means(self._held, slice(self._done, None), self._reach)] if self._held else []


def smooth(chunks: Iterable[Chunk], smoothing_seconds: float) -> Iterator[Chunk]:
    smoother = Smoother(smoothing_seconds)
    for chunk in chunks:
        yield from smoother.push(chunk)
    yield from smoother.finish()


class RunFinder:
    """Gives runs in the order of their ends. The first window holds from 0, the last to the end.

    An edge lies where the straight line between two windows' scores meets the threshold.
    """

    def __init__(self, thresholds: np.ndarray, exclusive: bool) -> None:
        self._thresholds, self._exclusive = thresholds, exclusive
        # For each class that is on: when it began, and the windows and sum of scores before that.
        self._begun: dict[int, tuple[float, int, float]] = {}
        self._last: Chunk | None = None
        self._windows, self._sums, self._step = 0, np.zeros(len(thresholds)), 0.0

    @property
    def seconds(self) -> float:
        """The time of the newest window."""
        return float(self._last[0][0]) if self._last else 0.0

    def push(self, chunk: Chunk) -> list[Run]:
        """The runs that end in this chunk."""
        thresholds, ended = self._thresholds, []
        seconds, scores = _joined(self._last, chunk)
        on = scores >= thresholds
        if self._exclusive:
            on &= np.where(on, scores, -1).argmax(axis=1)[:, None] == np.arange(len(thresholds))
        if self._last is None:
            self._begun = dict.fromkeys(np.flatnonzero(on[0]).tolist(), (0.0, 0, 0.0))
        totals = self._sums + np.cumsum(scores, axis=0, dtype=np.float64)
        rows, columns = np.nonzero(on[1:] != on[:-1])
        shares = _edge_shares(scores, on, thresholds, rows, columns, self._exclusive)
        times = seconds[rows] + shares * (seconds[rows + 1] - seconds[rows])
        edges = (columns, times, self._windows + rows + 1, totals[rows, columns])
        for column, time, count, total in zip(*(part.tolist() for part in edges), strict=True):
            if column in self._begun:
                start, before, earlier = self._begun.pop(column)
                ended.append(Run(start, time, column, (total - earlier) / (count - before)))
            else:
                self._begun[column] = (time, count, total)
        self._step = seconds[-1] - seconds[-2] if len(seconds) > 1 else 2 * seconds[0]
        self._last = seconds[-1:], scores[-1:]
        self._windows, self._sums = self._windows + len(seconds) - 1, totals[-1] - scores[-1]
        return ended

    def going(self) -> list[Run]:
        """The runs that are still on, as far as the last window."""
        if self._last is None:
            return []
        end, totals = float(self._last[0][0]), self._sums + self._last[1][0]
        return [
            Run(start, end, column, float(totals[column] - earlier) / (self._windows + 1 - before))
            for column, (start, before, earlier) in self._begun.items()
        ]

    def finish(self, end_seconds: float | None) -> list[Run]:
        """Without `end_seconds`, the video ends half a step after its last window."""
        return [
            run._replace(end_seconds=float(end_seconds or run.end_seconds + self._step / 2))
            for run in self.going()
        ]


def _edge_shares(
    scores: np.ndarray,
    on: np.ndarray,
    thresholds: np.ndarray,
    rows: np.ndarray,
    columns: np.ndarray,
    exclusive: bool,
) -> np.ndarray:
    """For each edge, how far it lies from window `row` to the next, from 0 to 1."""

    def margins(column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        level = thresholds[column]
        return scores[rows, column] - level, scores[rows + 1, column] - level

    crossed = _crossing(*margins(columns))
    if not exclusive:
        return crossed
    old, new = on[rows].argmax(axis=1), on[rows + 1].argmax(axis=1)
    fall = np.where(margins(old)[1] < 0, _crossing(*margins(old)), 1.0)
    rise = np.where(margins(new)[0] < 0, _crossing(*margins(new)), 0.0)
    lead = _crossing(*(scores[at, old] - scores[at, new] for at in (rows, rows + 1)))
    # Where one class follows another with no gap, both edges are the moment the lead changes.
    handed_over = on[rows, old] & on[rows + 1, new] & (fall > rise)
    return np.where(handed_over, np.minimum(np.maximum(lead, rise), fall), crossed)


def _crossing(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    change = (before - after).astype(np.float64)
    return np.divide(before, change, out=np.full(len(change), 0.5), where=change != 0).clip(0, 1)


def _joined(first: Chunk | None, second: Chunk) -> Chunk:
    if first is None:
        return second
    return np.concatenate([first[0], second[0]]), np.concatenate([first[1], second[1]])


def _means(chunk: Chunk, wanted: slice, reach: float) -> Chunk:
    seconds, scores = chunk
    totals = np.zeros((len(scores) + 1, scores.shape[1]))
    np.cumsum(scores, axis=0, dtype=np.float64, out=totals[1:])
    first = np.searchsorted(seconds, seconds[wanted] - reach)
    stop = np.searchsorted(seconds, seconds[wanted] + reach, side="right")
    # Rounded, so that where a chunk began cannot tip a score that equals its threshold.
    return seconds[wanted], np.round((totals[stop] - totals[first]) / (stop - first)[:, None], 9)
