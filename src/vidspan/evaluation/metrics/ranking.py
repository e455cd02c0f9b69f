"""Average precision: how well true cases are ranked above the others."""

from __future__ import annotations

import numpy as np

from vidspan.evaluation.metrics.samples import Samples, mean_over_classes, ratio

_MOST_BINS = 100


def mean_average_precision(truth: np.ndarray, scores: np.ndarray, samples: Samples) -> np.ndarray:
    each = np.full((len(samples.counts), truth.shape[1]), np.nan)
    for column in np.flatnonzero(truth.any(0)):
        of_class = truth[:, column], scores[:, column]
        each[:, column] = average_precision(*of_class)
        if len(each) > 1:
            each[:, column] += _resampled_change(*of_class, samples)
    return mean_over_classes(each)


def average_precision(truth: np.ndarray, scores: np.ndarray) -> float:
    """Of one class: the mean, over true cases, of the precision among cases that score as high.

    It is not interpolated. NaN if no case is true.
    """
    truth = np.asarray(truth, bool)
    levels, true = np.unique(-scores[truth & ~np.isnan(scores)], return_counts=True)
    above = np.sort(-scores).searchsorted(levels, side="right")
    return float(_area(true, above, truth.sum()))


def _resampled_change(truth: np.ndarray, scores: np.ndarray, samples: Samples) -> np.ndarray:
    """(samples,) how far each moves the average precision, going by scores in a few bins."""
    ranked = np.sort(-scores[truth & ~np.isnan(scores)])
    places = np.linspace(0, len(ranked) - 1, min(len(ranked), _MOST_BINS))
    levels = np.unique(ranked[places.round().astype(int)])
    # The last bin holds the cases below every true one, and those without a score.
    bins, width = levels.searchsorted(-scores), len(levels) + 1
    true, every = samples.tally(truth, bins[truth], width), samples.tally(slice(None), bins, width)
    values = _area(true[:, :-1], every[:, :-1].cumsum(1), true.sum(1))
    return values - values[0]


def _area(true: np.ndarray, above: np.ndarray, total: np.ndarray) -> np.ndarray:
    """Under the precision-recall curve, from the highest level of score down.

    `true` counts the true cases at each level, and `above` all the cases at it or higher.
    """
    return ratio((true * true.cumsum(-1) / np.maximum(above, 1)).sum(-1), total)
