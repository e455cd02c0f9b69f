"""Comparing spans on held-out examples, with intervals from resampling their groups."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from vidspan.evaluation.intervals import wilson
from vidspan.evaluation.metrics import average_precision
from vidspan.evaluation.resampling import Paired
from vidspan.geometry import Span
from vidspan.training.data.task import Task


@dataclass(frozen=True)
class Trial:
    """One span's held-out examples: videos or, with segments, windows."""

    logits: Tensor
    targets: Tensor
    groups: Tensor
    """A number for each example. Those that share one are not independent."""

    def __add__(self, other: Trial) -> Trial:
        return Trial(*(torch.cat([own, vars(other)[name]]) for name, own in vars(self).items()))


class Comparison:
    """Every span is scored on the same draws of groups, so differences are paired."""

    def __init__(self, trials: Mapping[Span, Trial], task: Task) -> None:
        self._trials, self._task = trials, task
        groups = torch.cat([trial.groups for trial in trials.values()]).unique().numpy()
        paired = Paired(groups.tolist())
        self.groups = len(groups)
        self.chance = task.chance(next(iter(trials.values())).targets)
        self.scores = {span: task.score(t.logits, t.targets) for span, t in trials.items()}
        self._resampled = {}
        measure = paired.precisions if task.multi_label else paired.accuracies
        for span, trial in trials.items():
            lots = paired.lots[groups.searchsorted(trial.groups.numpy())]
            truth, scores = trial.targets.numpy() >= 0.5, task.ranking(trial.logits).numpy()
            overall, classes = measure(truth, scores, lots)
            values = overall.values
            if task.metric == "balanced_top1":
                values = np.nanmean([each.values for each in classes.values()], 0)
            self._resampled[span] = np.nan_to_num(values[1:], nan=self.scores[span])

    def interval(self, span: Span) -> tuple[float, float]:
        score, count = self.scores[span], len(self._trials[span].logits)
        bounds = [score, *np.percentile(self._resampled[span], [2.5, 97.5]).clip(0, 1).tolist()]
        if not self._task.multi_label:
            # Resampling sees no doubt in a perfect score.
            bounds += wilson(round(score * count), count)
        return min(bounds), max(bounds)

    def lead(self, span: Span, over: Span, percentile: float) -> float:
        """A percentile of how much better `span` is than `over`."""
        return float(np.percentile(self._resampled[span] - self._resampled[over], percentile))

    def by_class(self, span: Span) -> dict[str, dict[str, float]]:
        """Each class's average precision as `score`, and its share as `chance`.

        Recall would not do: a model that always gives one answer has all of it for that class.
        """
        task, trial = self._task, self._trials[span]
        truth = trial.targets.numpy() >= 0.5
        scores = task.ranking(trial.logits) if task.multi_label else trial.logits.log_softmax(1)
        return {
            task.classes[column]: {
                "score": average_precision(truth[:, column], scores[:, column].numpy()),
                "chance": float(truth[:, column].mean()),
            }
            for column in np.flatnonzero(truth.any(0))
        }
