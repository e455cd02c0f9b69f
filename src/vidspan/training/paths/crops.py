"""The batches from which the temporal head learns: crops of the series, some of them reordered."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

_REORDERED_SHARE = 0.3
# A crop is played faster or slower by up to this factor.
_SPEED = 1.2


class Crops:
    """`edges` are those of each series' pieces, which are its steps and the gaps between them.

    They count the windows of all series laid end to end. `labels` has a number for each window,
    which is the same where the labels are. `weights` say how much more often to draw each series.
    """

    def __init__(
        self,
        edges: Sequence[np.ndarray],
        labels: np.ndarray,
        weights: Sequence[float],
        *,
        reorder: bool,
        seed: int,
    ) -> None:
        self._edges, self._labels, self._reorder = edges, labels, reorder
        self._rng = np.random.default_rng(seed)
        self._pieces = [(n, *piece) for n, each in enumerate(edges) for piece in pairwise(each)]
        # By the root of its length, so that rare events are not lost in hours of background.
        shares = np.cumsum([weights[n] * math.sqrt(b - a) for n, a, b in self._pieces])
        self._shares = shares / shares[-1]

    def draw(self, places: int, stride: int) -> tuple[int, np.ndarray]:
        """A series, and up to `places` of its windows that lie about `stride` apart."""
        rng = self._rng
        series, first, stop = self._pieces[self._shares.searchsorted(rng.random())]
        edges, pace = self._edges[series], stride * _SPEED ** rng.uniform(-1, 1)
        length = min(math.ceil(places * pace), edges[-1] - edges[0])
        if self._reorder and len(edges) > 2 and rng.random() < _REORDERED_SHARE:
            windows = self._reordered(edges, length)
        else:
            start = rng.integers(first, stop) - rng.integers(length)
            windows = min(max(start, edges[0]), edges[-1] - length) + np.arange(length)
        steps = np.arange(rng.random() * min(pace, length), length, pace)[:places]
        return series, windows[steps.astype(int).clip(max=length - 1)]

    def _reordered(self, edges: np.ndarray, length: int) -> np.ndarray:
        """Pieces of one series in a random order.

        Real steps have no cut between them. Half the pieces therefore also have a cut in their
        middle, to another piece with the same labels, so that a cut does not announce a new step.
        """
        rng, labels = self._rng, self._labels[(edges[:-1] + edges[1:]) // 2]
        parts, left = [], length
        while left > 0:
            first = second = rng.integers(len(labels))
            if rng.random() < 0.5:
                alike = np.flatnonzero(labels == labels[first])
                second = alike[rng.integers(len(alike))]
            (a, b), (c, d), share = edges[first:][:2], edges[second:][:2], rng.uniform(0.2, 0.8)
            # The middle of a long piece is left out, so that a crop still holds several.
            parts.append(np.arange(a, a + int(share * (b - a)))[: length // 4])
            parts.append(np.arange(c + int(share * (d - c)), d)[-(length // 4) - 1 :])
            left -= len(parts[-2]) + len(parts[-1])
        return np.concatenate(parts)[rng.integers(1 - left) :][:length]
