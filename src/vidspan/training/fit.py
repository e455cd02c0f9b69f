"""The one fit: features, labels and folds in; a model and its held-out scores out.

`train`, `sweep`, `crossval` and the review page all call it. It has no clock and touches no file.
A network that learns from pixels takes part through the scores of its rounds on the same folds.
"""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import torch

from vidspan.geometry import Span
from vidspan.models.base import VideoNet
from vidspan.models.small import SmallNet
from vidspan.store.spec import ModelSpec
from vidspan.training.calibration import calibrate
from vidspan.training.data.folds import Folds
from vidspan.training.loop.rounds import Round
from vidspan.training.paths.frozen import Frozen
from vidspan.training.paths.linear import Linear
from vidspan.training.scores import Scored
from vidspan.training.selection import Selection, select


@dataclass(frozen=True)
class Fit:
    net: VideoNet
    """That of the chosen span. It is the whole model once `complete` has been called."""
    spec: ModelSpec
    """Calibrated, and with its rules for segments."""
    used: list[Frozen]
    selection: Selection
    folds: Folds
    network_size: tuple[int, int]
    """The height and width at which the network has learnt."""

    @property
    def held_out(self) -> list[Scored]:
        """Scores that nothing was learnt from or chosen on."""
        return self.selection.unselected

    @torch.no_grad()
    def complete(self, *, lean: bool = True) -> None:
        """Gives `net` the frozen paths, with classifiers that have learnt from every fold.

        If `lean`, an extractor stops computing a subject's vector that has no weight.
        """
        net, weights = self.net.cpu().eval(), self.selection.weights
        if not self.used:
            return
        assert isinstance(net, SmallNet)
        classifiers = dict.fromkeys(weights.of, Linear(net.fc.weight, net.fc.bias))
        added = {}
        for each in self.used:
            extractor, linear = each.extracted.extractors[net.span], each.classifier(net.span)
            if lean and each.regard == "picture":
                linear = replace(linear, weight=extractor.drop_subject(linear.weight))
            classifiers[each.name] = linear
            if each.name not in net.options["paths"]:
                added[each.name] = copy.copy(extractor)
        net.add_paths(added, self.network_size)
        weighted = [(weights.of[name], linear) for name, linear in classifiers.items()]
        net.fc.weight.copy_(torch.cat([weight * each.weight for weight, each in weighted], 1))
        net.fc.bias.copy_(sum((w * each.bias for w, each in weighted), torch.tensor(weights.bias)))


def fit(
    frozen: Sequence[Frozen],
    folds: Folds,
    nets: Mapping[Span, VideoNet],
    spec: ModelSpec,
    rounds: Sequence[Round] = (),
    *,
    shortest: bool = False,
) -> Fit:
    """Chooses among `nets`, weighs their paths and calibrates, all on held-out scores.

    Without `rounds`, each net has only the first of the frozen paths, and nothing was trained.
    """
    selection = select(nets, rounds, frozen, folds, shortest=shortest)
    net, weights, orders = nets[selection.span], selection.weights, selection.paths.orders
    used, size = [f for f in frozen if f.name in weights.of], (spec.view.height, spec.view.width)
    views = (each.extracted.spec.view for each in used)
    view = max(views, key=lambda each: each.width * each.height, default=spec.view)
    order = orders.learnt(weights.order) if orders and weights.order else None
    spec = calibrate(
        replace(spec, view=view, order=order), net.pooling, folds.task, selection.scored
    )
    return Fit(net, spec, used, selection, folds, size)
