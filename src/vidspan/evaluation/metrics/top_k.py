"""Accuracy: whether a true class is among the highest."""

from __future__ import annotations

import numpy as np

from vidspan.evaluation.metrics.samples import Samples, mean_over_classes, ratio


def top_k_hits(truth: np.ndarray, scores: np.ndarray, k: int) -> np.ndarray:
    """(cases,) whether a true class is among the `k` highest. Ties go to the earlier class."""
    best = np.argsort(-scores, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(truth & ~np.isnan(scores), best, axis=1).sum(axis=1) > 0


def accuracy(truth: np.ndarray, scores: np.ndarray, samples: Samples, k: int = 1) -> np.ndarray:
    wrong, right = samples.tally(slice(None), top_k_hits(truth, scores, k), 2).T
    return ratio(right, wrong + right)


def balanced_accuracy(truth: np.ndarray, scores: np.ndarray, samples: Samples) -> np.ndarray:
    """The mean of each class's accuracy."""
    cases, classes = truth.nonzero()
    hits = top_k_hits(truth, scores, 1)[cases]
    right = samples.tally(cases[hits], classes[hits], truth.shape[1])
    return mean_over_classes(ratio(right, samples.tally(cases, classes, truth.shape[1])))
