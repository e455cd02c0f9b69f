"""Every metric of scores against labels. A new one is a function here and a line in `METRICS`.

`truth` is (cases, classes) bool and `scores` is (cases, classes), where a case is a video or a
frame. A score that is not a number earns nothing, and is no false alarm. It stands for a case that
could not be read or, where the truth is false too, for a class that nobody looked for in the case.

Each metric scores all resamples at once, which scikit-learn's cannot. The tests compare the two.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

_MOST_BINS = 100


@dataclass(frozen=True, eq=False)
class Samples:
    """The cases as they are, and then any resamples. `counts[n, lots]` weighs each case in one."""

    lots: np.ndarray
    """(cases,) the lot that each case is drawn with."""
    counts: np.ndarray
    """(samples, lots) how often each lot is drawn. The first row is all ones."""

    @classmethod
    def once(cls, cases: int) -> Samples:
        return cls(np.zeros(cases, int), np.ones((1, 1)))

    def tally(self, cases: np.ndarray | slice, bins: np.ndarray | int, width: int) -> np.ndarray:
        """(samples, width): how many of the chosen `cases` fall in each bin."""
        cells = self.lots[cases] * width + bins
        own = np.bincount(cells, minlength=self.counts.shape[1] * width)
        return self.counts @ own.reshape(-1, width).astype(float)


def top_k_hits(truth: np.ndarray, scores: np.ndarray, k: int) -> np.ndarray:
    """(cases,) whether a true class is among the `k` highest. Ties go to the earlier class."""
    best = np.argsort(-scores, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(truth & ~np.isnan(scores), best, axis=1).sum(axis=1) > 0


def accuracy(truth: np.ndarray, scores: np.ndarray, samples: Samples, k: int = 1) -> np.ndarray:
    wrong, right = samples.tally(slice(None), top_k_hits(truth, scores, k), 2).T
    return _ratio(right, wrong + right)


def balanced_accuracy(truth: np.ndarray, scores: np.ndarray, samples: Samples) -> np.ndarray:
    """The mean of each class's accuracy."""
    cases, classes = truth.nonzero()
    hits = top_k_hits(truth, scores, 1)[cases]
    right = samples.tally(cases[hits], classes[hits], truth.shape[1])
    return _mean_over_classes(_ratio(right, samples.tally(cases, classes, truth.shape[1])))


def mean_average_precision(truth: np.ndarray, scores: np.ndarray, samples: Samples) -> np.ndarray:
    each = np.full((len(samples.counts), truth.shape[1]), np.nan)
    for column in np.flatnonzero(truth.any(0)):
        own = truth[:, column], scores[:, column]
        each[:, column] = average_precision(*own)
        if len(each) > 1:
            each[:, column] += _resampled_change(*own, samples)
    return _mean_over_classes(each)


@dataclass(frozen=True)
class MetricSpec:
    title: str
    function: Callable[[np.ndarray, np.ndarray, Samples], np.ndarray]
    """Gives (samples,) values from 0 to 1, and NaN for a sample that allows none."""
    labels: Literal["single", "any", "segments"]
    """What it needs. With `segments` the cases are frames, in order of time."""
    by_class: bool = True
    """Whether every class counts equally, rather than every case."""
    least_classes: int = 1


METRICS = {
    "frame_map": MetricSpec("frame mAP", mean_average_precision, "segments"),
    "top1": MetricSpec("top-1", accuracy, "single", by_class=False),
    "top5": MetricSpec("top-5", partial(accuracy, k=5), "single", by_class=False, least_classes=6),
    "balanced_top1": MetricSpec("mean class accuracy", balanced_accuracy, "single"),
    "map": MetricSpec("mAP", mean_average_precision, "any"),
}
"""`evaluate` reports each one that the labels allow."""


def score_of(metric: str, truth: np.ndarray, scores: np.ndarray) -> float:
    """Means are over the classes that occur, and NaN if none does."""
    truth, scores = np.asarray(truth, bool), np.asarray(scores)
    return float(METRICS[metric].function(truth, scores, Samples.once(len(truth)))[0])


def chance_of(metric: str, truth: np.ndarray, scores: np.ndarray | float = 0.0) -> float:
    """The score of a model that knows only how common each class is, given the same cases."""
    shares = np.broadcast_to(np.mean(truth, axis=0, dtype=np.float32), np.shape(truth))
    return score_of(metric, truth, np.where(np.isnan(scores), np.nan, shares))


def average_precision(truth: np.ndarray, scores: np.ndarray) -> float:
    """Of one class: the mean, over true cases, of the precision among cases that score as high.

    It is not interpolated. NaN if no case is true.
    """
    truth = np.asarray(truth, bool)
    levels, true = np.unique(-scores[truth & ~np.isnan(scores)], return_counts=True)
    above = np.sort(-scores).searchsorted(levels, side="right")
    return float(_area(true, above, truth.sum()))


def precision_recall_f1(
    right: int, given: int, true: int
) -> tuple[float | None, float | None, float | None]:
    """From counts of videos, frames or bouts. A figure is None where it would divide by zero."""
    return (
        right / given if given else None,
        right / true if true else None,
        2 * right / (true + given) if true + given else None,
    )


def mean_over_labelled(figures: Iterable[float | None], amounts: Iterable[float]) -> float | None:
    """The figure of all classes, from each one's figure and how much of it is labelled.

    A rare class counts as much as a common one, and one that never occurs not at all.
    """
    own = [x for x, amount in zip(figures, amounts, strict=True) if amount and x is not None]
    return sum(own) / len(own) if own else None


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
    return _ratio((true * true.cumsum(-1) / np.maximum(above, 1)).sum(-1), total)


def _mean_over_classes(values: np.ndarray) -> np.ndarray:
    return _ratio(np.nansum(values, 1), np.isfinite(values).sum(1))


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.full(np.shape(above), np.nan), where=below > 0)
