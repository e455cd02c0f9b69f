"""Comparing spans on held-out examples, with intervals from resampling their groups."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from vidspan.evaluation.intervals import Measured, measure
from vidspan.evaluation.metrics import average_precision
from vidspan.geometry import Span
from vidspan.training.data.task import Task


@dataclass(frozen=True)
class Trial:
    """One span's held-out examples: videos or, with segments, windows."""

    logits: Tensor
    targets: Tensor
    groups: Tensor
    """A number for each example. Those that share one are not independent."""


class Comparison:
    """Every span is scored on the same draws of groups, so differences are paired."""

    def __init__(self, trials: Mapping[Span, Trial], task: Task) -> None:
        self._trials, self._task = trials, task
        self.groups = len(torch.cat([trial.groups for trial in trials.values()]).unique())
        self.metric = task.metric
        self.chance = task.chance(next(iter(trials.values())).targets)
        self.scores = {span: task.score(t.logits, t.targets) for span, t in trials.items()}
        self._measured = functools.cache(self._measure)

    def _measure(self, span: Span) -> Measured:
        trial, task = self._trials[span], self._task
        return measure(task.metric, *task.cases(trial.logits, trial.targets), trial.groups.numpy())

    def examples(self, span: Span) -> int:
        """The labelled videos or segments that its score rests on."""
        return self._measured(span).examples

    def interval(self, span: Span) -> tuple[float, float]:
        measured, score = self._measured(span), self.scores[span]
        return min(measured.low, score), max(measured.high, score)

    def lead(self, span: Span, over: Span, percentile: float) -> float:
        """A percentile of how much better `span` is than `over`."""
        return 0.0 if span == over else self._measured(span).lead(self._measured(over), percentile)

    def by_class(self, span: Span) -> dict[str, dict[str, float]]:
        """Each class's average precision as `score`, and its share as `chance`.

        Recall would not do: a model that always gives one answer has all of it for that class.
        """
        task, trial = self._task, self._trials[span]
        logits = trial.logits if task.multi_label else trial.logits.log_softmax(1)
        truth, scores = task.cases(logits, trial.targets)
        return {
            task.classes[column]: {
                "score": average_precision(truth[:, column], scores[:, column]),
                "chance": float(truth[~np.isnan(scores[:, column]), column].mean()),
            }
            for column in np.flatnonzero(truth.any(0))
        }
