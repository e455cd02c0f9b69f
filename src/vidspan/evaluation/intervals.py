"""A score with its 95% interval, from resampling whole groups of cases.

The resamples give the score's variance. The interval is Wilson's for the number of independent
examples that would vary as much, reduced by Student's t where groups are few (Korn and Graubard,
1998). Percentiles of the resamples would be too narrow there, and see no doubt in a perfect score.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from vidspan.evaluation.metrics import METRICS, MetricSpec, chance_of
from vidspan.evaluation.metrics.samples import Samples
from vidspan.evaluation.metrics.top_k import top_k_hits

Interval = tuple[float, float]

FEW_GROUPS_NOTE = "It takes more subjects or recordings to say how well it does on new ones."
"""For a score that is above chance here, while its interval is not."""

_RESAMPLES = 1000
_Z = 1.959964
# More groups than this are dealt at random into this many lots, which are as independent as the
# groups are, and keep the cost from growing with their number.
_MAX_LOTS = 200


@dataclass(frozen=True, eq=False)
class Measured:
    """Two that were measured on the same groups have the same resamples, and so are paired."""

    score: float
    chance: float
    low: float
    high: float
    resampled: np.ndarray
    """(resamples,) the score on each. NaN where one has no true case."""
    groups: float
    """How many groups of equal weight the cases are worth. With 1, nothing can be said."""
    examples: int
    """The labelled videos or segments that it rests on."""
    hits: np.ndarray | None = None
    """For top-1, whether each case was right."""

    @property
    def above_chance_here(self) -> bool:
        """On these videos. With few groups, the interval may leave that open for new ones."""
        return max(self.low, wilson(self.score, self.examples)[0]) > self.chance

    def lead(self, over: Measured, percentile: float) -> float:
        """A percentile, from 0 to 100, of how much higher this score is than the other."""
        groups = min(self.groups, over.groups)
        if groups < 2:
            return math.copysign(1, percentile - 50)
        error = math.sqrt(_variance(self.resampled - over.resampled, groups))
        return min(max(self.score - over.score + _t(groups, percentile) * error, -1.0), 1.0)

    def change(self, original: Measured) -> Interval:
        """The 95% interval of the difference from another score of the same cases."""
        low, high = self.lead(original, 2.5), self.lead(original, 97.5)
        if self.hits is None or original.hits is None:
            return low, high
        # Resampling sees no doubt where all cases agree, however few they are.
        least, most = _agresti_min(self.hits, original.hits)
        return min(low, least), max(high, most)


def measure(metric: str, truth: np.ndarray, scores: np.ndarray, groups: ArrayLike) -> Measured:
    """`truth` and `scores` are (cases, classes). Cases that share a group are not independent.

    `groups` is (cases,) numbers, and not empty. One group alone gives the interval from 0 to 1.
    """
    spec, truth, scores = METRICS[metric], np.asarray(truth, bool), np.asarray(scores)
    names, numbers = np.unique(np.asarray(groups), return_inverse=True)
    size = min(len(names), _MAX_LOTS)
    lots = (np.random.default_rng(0).permutation(len(names)) % size)[numbers]
    values = np.asarray(spec.function(truth, scores, Samples(lots, _counts(size))))
    score, resampled = float(values[0]), values[1:]

    cases, weights = _examples(spec, truth, numbers)
    worth = _effective_count(np.bincount(lots[cases], weights))
    low, high = 0.0, 1.0
    if worth >= 2:
        count = _effective_count(weights)
        caution = (_t(count, 97.5) / _t(worth, 97.5)) ** 2
        if (variance := _variance(resampled, worth)) > 1e-12 and 0 < score < 1:
            count = min(count, score * (1 - score) / variance)
        low, high = wilson(score, count * caution)
    hits = top_k_hits(truth, scores, 1) if metric == "top1" else None
    chance = chance_of(metric, truth, scores)
    return Measured(score, chance, low, high, resampled, worth, len(np.unique(cases)), hits)


def measure_classes(
    metric: str, truth: np.ndarray, scores: np.ndarray, groups: np.ndarray
) -> dict[int, Measured]:
    """For each class that occurs, by its column."""
    present = np.flatnonzero(truth.any(0)).tolist()
    if METRICS[metric].labels != "single":
        return {c: measure(metric, truth[:, [c]], scores[:, [c]], groups) for c in present}
    rows = {c: truth[:, c] for c in present}
    return {
        c: measure(metric, truth[cases], scores[cases], groups[cases]) for c, cases in rows.items()
    }


def wilson(share: float, count: float) -> Interval:
    centre = (share * count + _Z**2 / 2) / (count + _Z**2)
    reach = _Z * math.sqrt(max(share * (1 - share), 0) * count + _Z**2 / 4) / (count + _Z**2)
    return min(max(centre - reach, 0.0), share), max(min(centre + reach, 1.0), share)


@lru_cache(maxsize=8)
def _counts(lots: int) -> np.ndarray:
    drawn = np.random.default_rng(0).multinomial(lots, [1 / lots] * lots, _RESAMPLES)
    return np.vstack([np.ones(lots), drawn])


def _examples(
    spec: MetricSpec, truth: np.ndarray, groups: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The case and the weight of each example that the score rests on: a label or a segment."""
    if not (spec.by_class or spec.per_frame):
        return np.arange(len(truth)), np.ones(len(truth))
    if spec.per_frame:
        goes_on = truth[:-1] & (groups[1:] == groups[:-1])[:, None]
        truth = np.vstack([truth[:1], truth[1:] & ~goes_on])
    cases, classes = truth.nonzero()
    return cases, 1 / np.bincount(classes)[classes] if spec.by_class else np.ones(len(cases))


def _effective_count(weights: np.ndarray) -> float:
    """Kish's, but three stay three however unequal: below that, t overshoots by far."""
    count = int(np.count_nonzero(weights))
    if count <= 3:
        return float(max(count, 1))
    return max(float(weights.sum() ** 2 / (weights**2).sum()), 3.0)


def _variance(resampled: np.ndarray, groups: float) -> float:
    return float(np.nanvar(resampled)) * groups / (groups - 1)


def _t(count: float, percentile: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(count - 1, percentile / 100))


def _agresti_min(after: np.ndarray, before: np.ndarray) -> Interval:
    """The interval of a difference of paired shares, with half a case added to each outcome."""
    gained, lost = int((after & ~before).sum()) + 0.5, int((before & ~after).sum()) + 0.5
    count = len(after) + 2
    reach = _Z * math.sqrt(gained + lost - (gained - lost) ** 2 / count)
    return max((gained - lost - reach) / count, -1.0), min((gained - lost + reach) / count, 1.0)
