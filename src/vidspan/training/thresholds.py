"""Choosing each class's threshold on validation scores."""

from __future__ import annotations

import numpy as np

# Even steps in log-odds, since an uncalibrated model keeps its scores near 0 and 1.
_CANDIDATES = np.round(1 / (1 + np.exp(-np.linspace(-7, 7, 71))), 4)
# How many examples of its own a class needs to count for as much as all classes together.
_SHARED_EXAMPLES = 8


def fit_thresholds(
    scores: np.ndarray, truth: np.ndarray, examples: np.ndarray
) -> tuple[float, ...]:
    """The thresholds with the best F1, for (n, classes) scores and truth.

    `examples` counts each class's independent cases: segments, not frames. A class with few
    leans on the threshold that suits all classes, and one with none takes it.
    """
    present = truth.any(axis=0)
    if not present.any():
        return ()
    curves = np.stack([_f1_curve(*columns) for columns in zip(scores.T, truth.T, strict=True)])
    trust = (examples * present / (examples + _SHARED_EXAMPLES))[:, None]
    curves = trust * curves + (1 - trust) * curves[present].mean(axis=0)
    # Of equally good thresholds, the middle one leaves the most room on either side.
    best = (np.flatnonzero(curve >= curve.max() - 1e-9) for curve in curves)
    return tuple(float(_CANDIDATES[tied[len(tied) // 2]]) for tied in best)


def _f1_curve(scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    chosen = len(scores) - np.searchsorted(np.sort(scores), _CANDIDATES)
    positives = np.sort(scores[truth])
    hits = len(positives) - np.searchsorted(positives, _CANDIDATES)
    return 2 * hits / np.maximum(chosen + len(positives), 1)
