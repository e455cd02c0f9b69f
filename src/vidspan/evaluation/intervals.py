"""95% confidence intervals, by resampling groups of videos."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Sequence

import numpy as np

Interval = tuple[float, float]

_RESAMPLES = 1000
_Z = 1.959964
# More groups than this are dealt at random into this many lots, which are as independent as the
# groups are, and keep the cost from growing with their number.
_MAX_LOTS = 200


class Bootstrap:
    """Draws whole groups with replacement. The same groups always give the same draws."""

    def __init__(self, groups: Sequence[Hashable]) -> None:
        numbers: dict[Hashable, int] = {}
        of_video = [numbers.setdefault(group, len(numbers)) for group in groups]
        rng = np.random.default_rng(0)
        self.size = min(len(numbers), _MAX_LOTS)
        self.lots = (rng.permutation(len(numbers)) % self.size)[of_video]
        """(videos,) the lot that each is drawn with."""
        self._draws = rng.multinomial(self.size, [1 / self.size] * self.size, _RESAMPLES) * 1.0

    def accuracy(self, hits: np.ndarray) -> Interval:
        """Never narrower than Wilson's interval: resampling sees no doubt in a perfect score."""
        right, every = (self._draws @ np.bincount(self.lots, w, self.size) for w in (hits, None))
        low, high = _percentiles(right / every, float(hits.mean()))
        wilson_low, wilson_high = wilson(int(hits.sum()), len(hits))
        return min(low, wilson_low), max(high, wilson_high)

    def video_map(self, truth: np.ndarray, scores: np.ndarray, estimate: float) -> Interval:
        classes = np.flatnonzero(truth.any(0))
        return self.binned_map((self._bins(truth[:, c], scores[:, c]) for c in classes), estimate)

    def binned_map(self, classes: Iterable[np.ndarray], estimate: float) -> Interval:
        """From each class's counts, (false and true, lots, bins), with the highest scores first.

        The last bin holds cases without a score. The interval is moved by what binning does to
        the estimate.
        """
        draws = np.vstack([np.ones(self.size), self._draws])
        total, present = np.zeros(len(draws)), np.zeros(len(draws))
        for counts in classes:
            used = np.flatnonzero(counts[1, :, :-1].any(0))
            on = draws @ counts[1][:, used]
            above = draws @ counts.sum(0).cumsum(1)[:, used]
            true = draws @ counts[1].sum(1)
            total += (on * on.cumsum(1) / np.maximum(above, 1)).sum(1) / np.maximum(true, 1)
            present += true > 0
        means = total[present > 0] / present[present > 0]
        if len(means) < 2:
            return 0.0, 1.0
        return _percentiles(means[1:] - means[0] + estimate, estimate)

    def _bins(self, truth: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """One bin for each true case's score, which loses nothing."""
        known = ~np.isnan(scores)
        edges = np.unique(-scores[truth & known])
        bins = np.where(known, edges.searchsorted(-scores), len(edges))
        counts = np.zeros((2, self.size, len(edges) + 1))
        np.add.at(counts, (truth.astype(int), self.lots, bins), 1)
        return counts


def wilson(right: int, count: int) -> Interval:
    centre = (right + _Z**2 / 2) / (count + _Z**2)
    reach = _Z * math.sqrt(right * (count - right) / count + _Z**2 / 4) / (count + _Z**2)
    return max(centre - reach, 0.0), min(centre + reach, 1.0)


def _percentiles(values: np.ndarray, estimate: float) -> Interval:
    low, high = np.percentile(values, [2.5, 97.5]).clip(0, 1).tolist()
    return min(low, estimate), max(high, estimate)
