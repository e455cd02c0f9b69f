"""Every metric of scores against labels. A new one is a file here and a line in `METRICS`.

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

from vidspan.evaluation.metrics.ranking import average_precision as average_precision
from vidspan.evaluation.metrics.ranking import mean_average_precision
from vidspan.evaluation.metrics.samples import Samples
from vidspan.evaluation.metrics.top_k import accuracy, balanced_accuracy


@dataclass(frozen=True)
class MetricSpec:
    title: str
    function: Callable[[np.ndarray, np.ndarray, Samples], np.ndarray]
    """Gives (samples,) values from 0 to 1, and NaN for a sample that allows none."""
    labels: Literal["single", "any", "segments", "steps"]
    """What it needs. With the last two the cases are frames, in order of time.

    With `steps`, a frame's score is 1 for the step that was found there, and 0 for the others.
    """
    by_class: bool = True
    """Whether every class counts equally, rather than every case."""
    least_classes: int = 1

    @property
    def per_frame(self) -> bool:
        return self.labels in ("segments", "steps")


METRICS = {
    "frame_accuracy": MetricSpec("frame accuracy", accuracy, "steps", by_class=False),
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


def precision_recall_f1(
    right: int, given: int, true: int
) -> tuple[float | None, float | None, float | None]:
    """From counts of videos, frames or segments. A figure is None where it would divide by zero."""
    return (
        right / given if given else None,
        right / true if true else None,
        2 * right / (true + given) if true + given else None,
    )


def mean_over_labelled(figures: Iterable[float | None], amounts: Iterable[float]) -> float | None:
    """The figure of all classes, from each one's figure and how much of it is labelled.

    A rare class counts as much as a common one, and one that never occurs not at all.
    """
    known = [x for x, amount in zip(figures, amounts, strict=True) if amount and x is not None]
    return sum(known) / len(known) if known else None
