"""Scores on changed videos against the originals, with the same groups drawn for both."""

from __future__ import annotations

import math

import numpy as np

from vidspan.auditing.result import Estimate
from vidspan.evaluation.intervals import wilson
from vidspan.evaluation.resampling import Draws

_Z = 1.959964


def compare(changed: Draws, original: Draws) -> Estimate:
    score, change = float(changed.values[0]), float(changed.values[0] - original.values[0])
    low, high = _interval(changed.values, 0.0)
    change_low, change_high = _interval(changed.values - original.values, -1.0)
    if changed.lots < 2:
        low, high, change_low, change_high = 0.0, 1.0, -1.0, 1.0
    if changed.hits is not None and original.hits is not None:
        # Resampling sees no doubt where all videos agree, however few they are.
        least, most = wilson(int(changed.hits.sum()), len(changed.hits))
        low, high = min(low, least), max(high, most)
        least, most = _agresti_min(changed.hits, original.hits)
        change_low, change_high = min(change_low, least), max(change_high, most)
    if changed is original:
        change_low = change_high = 0.0
    return Estimate(score, low, high, change, change_low, change_high)


def _agresti_min(after: np.ndarray, before: np.ndarray) -> tuple[float, float]:
    """The interval of a difference of paired shares, with half a case added to each outcome."""
    gained, lost = int((after & ~before).sum()) + 0.5, int((before & ~after).sum()) + 0.5
    count = len(after) + 2
    reach = _Z * math.sqrt(gained + lost - (gained - lost) ** 2 / count)
    return max((gained - lost - reach) / count, -1.0), min((gained - lost + reach) / count, 1.0)


def _interval(values: np.ndarray, least: float) -> tuple[float, float]:
    low, high = np.percentile(values[np.isfinite(values)], [2.5, 97.5]).clip(least, 1).tolist()
    return min(low, float(values[0])), max(high, float(values[0]))
