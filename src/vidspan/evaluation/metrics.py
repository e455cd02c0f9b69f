"""Accuracy and average precision. A score that is not a number stands for an unreadable video."""

from __future__ import annotations

import numpy as np


def top_k_hits(truth: np.ndarray, scores: np.ndarray, k: int) -> np.ndarray:
    """(n,) whether a true class is among the `k` highest. Ties go to the earlier class."""
    best = np.argsort(-scores, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(truth & ~np.isnan(scores), best, axis=1).sum(axis=1) > 0


def average_precision(truth: np.ndarray, scores: np.ndarray) -> float:
    """The mean, over true cases, of the precision among cases that score at least as high.

    It is not interpolated. A true case without a score counts as 0. NaN if no case is true.
    """
    truth = np.asarray(truth, bool)
    if not truth.any():
        return float("nan")
    known = ~np.isnan(scores)
    on, every = np.sort(scores[truth & known]), np.sort(scores[known])
    precision = (len(on) - on.searchsorted(on)) / (len(every) - every.searchsorted(on))
    return float(precision.sum() / truth.sum())


def mean_average_precision(truth: np.ndarray, scores: np.ndarray) -> float:
    """Of (n, classes) arrays, over the classes that occur. NaN if none does."""
    truth, scores = np.asarray(truth, bool), np.asarray(scores)
    each = [average_precision(truth[:, c], scores[:, c]) for c in np.flatnonzero(truth.any(0))]
    return float(np.mean(each)) if each else float("nan")
