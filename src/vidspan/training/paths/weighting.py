"""Adding up the paths' scores, with weights that are fitted on held-out groups."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from vidspan.geometry import Pooling
from vidspan.training.data.folds import Folds
from vidspan.training.data.sections import Section
from vidspan.training.paths.frozen import Frozen
from vidspan.training.scores import (
    Scored,
    by_video,
    examples,
    learnable,
    nearest,
    pool_runs,
    pooled_again,
    units,
)

# Where held-out data says nothing, a path that may have learnt the scene counts this much beside
# one that cannot have.
_DOUBTED = 0.3
_MOST = 20.0
# So many examples halve the least weight that a path can get.
_FEW = 10
# A path makes a model slower, so it must remove this share of the loss, once there are enough
# examples to show that it does not.
LEAST_GAIN, _LEAST_COSTLY_GAIN, _ENOUGH = 0.01, 0.02, 50
_MOST_WINDOWS = 5000
# Where paths are weighed against each other, the share of windows whose label is taken to say
# nothing, as at a segment's edge. Otherwise a few confident errors would cost a path its weight.
_STRAY = 0.2


class PathTrial(NamedTuple):
    """One head's held-out scores, or those of a model's networks together."""

    scored: Sequence[Scored]
    title: str
    sees_scene: bool = True
    least_gain: float | None = None
    """The share of the loss that it must remove to be kept. None keeps it in any case."""
    reads: Sequence[str] = ()
    """The extractors that it needs. A network has none."""

    @classmethod
    def of(cls, frozen: Frozen, scored: Sequence[Scored]) -> PathTrial:
        part = frozen.extractor
        gain = _LEAST_COSTLY_GAIN if part.costly else LEAST_GAIN
        return cls(scored, frozen.extracted.title, part.sees_scene, gain, [frozen.name])


@dataclass(frozen=True)
class Weights:
    of: dict[str, float]
    bias: float = 0.0
    """Every path has learnt how rare the classes are, and this keeps that from counting twice."""
    sharpness: float = 0.0
    """The logarithm of a factor on a video's logits, which stands in for their calibration.
    Without it, a weak path would get weight for making a timid one's right answers surer."""
    loss: float = 0.0
    """What is left on the examples that they were fitted to."""


class PathScores:
    """The paths' scores for the windows of the first, on the sections that all have scored."""

    def __init__(self, parts: Mapping[str, PathTrial], folds: Folds, pooling: Pooling) -> None:
        self._strays = folds.task.competing and len(parts) > 1
        self.parts, self._folds, self._task, self.pooling = parts, folds, folds.task, pooling
        found = {name: {e.section: e for e in part.scored} for name, part in parts.items()}
        self._first: dict[Section, Scored] = {}
        self._windows: dict[Section, dict[str, Tensor]] = {}
        for section, first in next(iter(found.values()), {}).items():
            if all(section in by_section for by_section in found.values()):
                by_path = {name: scored[section] for name, scored in found.items()}
                self._first[section] = replace(
                    first, learnable=all(e.learnable for e in by_path.values())
                )
                self._windows[section] = {
                    name: each.windows[nearest(each.seconds, first.seconds)]
                    for name, each in by_path.items()
                }
        self.sections = list(self._first)
        self._fitted: dict[object, Weights] = {}

    @classmethod
    def of_frozen(cls, scores: Mapping[Frozen, Sequence[Scored]], folds: Folds) -> PathScores:
        parts = {each.name: PathTrial.of(each, scored) for each, scored in scores.items()}
        return cls(parts, folds, next((each.pooling for each in scores), "mean"))

    @property
    def names(self) -> list[str]:
        return list(self.parts)

    def scored(self, weights: Weights, sections: Collection[Section] | None = None) -> list[Scored]:
        scored = self._among(sections)
        if not self._is_plain(weights.of):
            summed = (replace(each, windows=self._sum(each.section, weights)) for each in scored)
            scored = pooled_again(summed, self.pooling)
        return scored

    def choose(self, sections: Collection[Section] | None = None) -> Weights:
        """Fitted, and without the paths that are shown not to earn their time."""
        names = self.names
        for name, part in reversed([*self.parts.items()]):
            rest = [other for other in names if other != name]
            is_needed = not rest or any(name in self.parts[other].reads for other in rest)
            if part.least_gain and not is_needed and len(self._among(sections)) >= _ENOUGH:
                names = names if self.gain(name, names, sections)[0] >= part.least_gain else rest
        return self.fit(sections, names)

    def score(self, names: Sequence[str] | None = None) -> float:
        """Of these paths together, or of all."""
        scored = learnable(self.scored(self.fit(names=names)))
        return self._task.score(*examples(scored, self._task))

    def skill(self) -> float | None:
        """Of all, from 0 for guessing to 1. None with too little held out to tell."""
        task = self._task
        if len(self.sections) < (1 if task.from_segments else 2 * len(task.classes)):
            return None
        chance = task.chance(examples(learnable(self._among(None)), task)[1])
        return (self.score() - chance) / max(1 - chance, 1e-6)

    def gain(
        self, name: str, among: Sequence[str], sections: Collection[Section] | None = None
    ) -> tuple[float, float]:
        """How much of the loss one of these paths removes: as a share, and in nats."""
        rest = [other for other in among if other != name]
        loss, without = (self._fit(sections, names).loss for names in (among, rest))
        return 1 - loss / max(without, 1e-9), without - loss

    def fit(
        self, sections: Collection[Section] | None = None, names: Sequence[str] | None = None
    ) -> Weights:
        names = names or self.names
        return Weights({names[0]: 1.0}) if self._is_plain(names) else self._fit(sections, names)

    def _fit(self, sections: Collection[Section] | None, names: Sequence[str]) -> Weights:
        scored = learnable(self._among(sections))
        if (key := (*scored, *names)) not in self._fitted:
            self._fitted[key] = self._minimise(scored, names)
        return self._fitted[key]

    def _minimise(self, scored: Sequence[Scored], names: Sequence[str]) -> Weights:
        """A prior that is worth a few examples settles what the data leaves open."""
        blind = any(not self.parts[name].sees_scene for name in names)
        usual = [_DOUBTED if blind and self.parts[name].sees_scene else 1.0 for name in names]
        if not scored:
            return Weights(dict(zip(names, usual, strict=True)))
        loss = self._loss_function(scored, names)
        groups = len(set(self._folds.groups([each.section for each in scored])))
        prior, evidence = torch.tensor([*usual, 0.0, 0.0]).double(), math.sqrt(groups * len(scored))

        def objective(values: np.ndarray) -> tuple[float, np.ndarray]:
            line = torch.tensor(values, requires_grad=True)
            with torch.enable_grad():
                total = loss(line.float()) + (line - prior).square().sum() / 4 / evidence
            return total.item(), torch.autograd.grad(total, line)[0].numpy()

        bounds = [(each * _FEW / (_FEW + len(scored)) / 2, _MOST) for each in usual]
        multi_label = self._task.multi_label
        bounds += [(-_MOST, _MOST), (0, 0)] if multi_label else [(0, 0), (0, math.log(_MOST))]
        options = {"maxfun": 25, "ftol": 1e-4}
        # With stray labels, the loss is flat where the weights are large.
        first = prior.numpy() * (_DOUBTED if self._strays else 1)
        found = minimize(objective, first, jac=True, bounds=bounds, options=options).x
        *weights, bias, sharpness = found.tolist()
        left = loss(torch.from_numpy(found).float()).item()
        return Weights(dict(zip(names, weights, strict=True)), bias, sharpness, left)

    def _loss_function(
        self, scored: Sequence[Scored], names: Sequence[str]
    ) -> Callable[[Tensor], Tensor]:
        """From the paths' weights, the bias and the sharpness to the mean loss."""
        task, videos = self._task, by_video(scored)
        every = [each for parts in videos for each in parts]
        windows = torch.stack(
            [torch.cat([self._windows[e.section][n] for e in every]) for n in names]
        )
        lengths = torch.tensor([sum(len(each.seconds) for each in parts) for parts in videos])
        targets = torch.cat([each.targets for each in units(every, task)])
        if task.from_segments:
            rows = slice(None, None, math.ceil(len(targets) / _MOST_WINDOWS))
            windows, targets = windows[:, rows].contiguous(), targets[rows]
        shares = torch.ones(len(targets))
        if task.balance and not task.multi_label:
            shares = targets @ (1 / targets.sum(0).clamp(min=1))

        def loss(line: Tensor) -> Tensor:
            logits = torch.tensordot(line[:-2], windows, 1) + line[-2]
            logits = logits if task.from_segments else pool_runs(logits, lengths, self.pooling)
            losses = task.losses(logits * line[-1].exp(), targets)
            if self._strays:
                losses = -torch.logaddexp(
                    -losses, torch.tensor(_STRAY / (targets.shape[1] + 1)).log()
                )
            return losses @ shares / shares.sum()

        return loss

    def _is_plain(self, names: Collection[str]) -> bool:
        """A trained network alone is left as it is."""
        return len(names) == 1 and not self.parts[next(iter(names))].reads

    def _among(self, sections: Collection[Section] | None) -> list[Scored]:
        return [
            each for each in self._first.values() if sections is None or each.section in sections
        ]

    def _sum(self, section: Section, weights: Weights) -> Tensor:
        by_path = self._windows[section]
        return (
            torch.stack([weight * by_path[name] for name, weight in weights.of.items()]).sum(0)
            + weights.bias
        )
