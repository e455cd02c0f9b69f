"""The likeliest sequence of steps where every change has one cost (Viterbi's), chunk by chunk."""

from __future__ import annotations

import numpy as np

from vidspan.inference.runs import Chunk

LONGEST_DOUBT_SECONDS = 10.0
"""A window's step is settled this long after it at the latest, which bounds a stream's delay."""

_LEAST_SCORE = 1e-6
_FIRST_SECONDS = 1e-3


class BestPath:
    """Stands for a `Smoother`: in each window, only the step on the best path keeps its score.

    A path earns the logarithm of its step's score for each second, and pays `cost` for a change.
    No order is cheaper than another.
    """

    def __init__(self, classes: int, cost: float) -> None:
        self._cost, self._totals = cost, np.zeros(classes)
        self._held: Chunk = np.zeros(0), np.zeros((0, classes), np.float32)
        self._paths = np.zeros((classes, 0), int)
        """For each class, the steps of the held windows on the best path that ends in it."""

    def push(self, chunk: Chunk) -> list[Chunk]:
        """The windows on which all paths now agree, if any."""
        seconds, scores = (np.concatenate(part) for part in zip(self._held, chunk, strict=True))
        totals, (classes, held) = self._totals, self._paths.shape
        paths = np.hstack([self._paths, np.arange(classes)[:, None].repeat(len(chunk[0]), 1)])
        lengths = np.diff(seconds, prepend=seconds[0]).clip(_FIRST_SECONDS)
        earned = np.log(scores.clip(_LEAST_SCORE)) * lengths[:, None]
        oldest, first = seconds.searchsorted(seconds - LONGEST_DOUBT_SECONDS).tolist(), 0
        for now in range(held, len(seconds)):
            best = totals.argmax()
            totals = totals - totals[best]
            paths[totals <= -self._cost, first:now] = paths[best, first:now]
            if oldest[now] > first:
                paths[:, first : oldest[now]] = paths[best, first : oldest[now]]
            totals, first = np.maximum(totals, -self._cost) + earned[now], oldest[now]
        self._held, self._totals, self._paths = (seconds, scores), totals, paths
        agreed = (paths == paths[0]).all(0)
        return self._give(int(np.append(agreed[:-1], False).argmin()))

    def finish(self) -> list[Chunk]:
        return self._give(len(self._held[0]))

    def _give(self, count: int) -> list[Chunk]:
        (seconds, scores), steps = self._held, self._paths[self._totals.argmax(), :count]
        self._held, self._paths = (seconds[count:], scores[count:]), self._paths[:, count:]
        is_step = steps[:, None] == np.arange(len(self._totals))
        return [(seconds[:count], scores[:count].clip(_LEAST_SCORE) * is_step)] if count else []
