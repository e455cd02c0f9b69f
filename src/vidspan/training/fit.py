"""The one fit: features, labels and folds in; a model and its held-out scores out.

It has no clock and touches no file. A network that learns from pixels takes part through the
scores of its rounds on the same folds.
"""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from vidspan.geometry import Span
from vidspan.models.base import VideoNet
from vidspan.models.small import SmallNet
from vidspan.models.table import part_class
from vidspan.models.zoo import create_model
from vidspan.store.spec import ModelSpec
from vidspan.training.calibration import calibrate
from vidspan.training.data.folds import Folds
from vidspan.training.hardware import single_threaded
from vidspan.training.job import Job
from vidspan.training.loop.rounds import Round
from vidspan.training.paths.frozen import Frozen
from vidspan.training.paths.heads import Heads
from vidspan.training.paths.linear import Linear
from vidspan.training.paths.weighting import PathScores, PathTrial
from vidspan.training.scores import Scored
from vidspan.training.selection import Selection, select
from vidspan.training.start import SMALL_NAMES, longest_in_clips
from vidspan.training.zooming import settle


@dataclass(frozen=True)
class Fit:
    net: VideoNet
    """It is the whole model once `complete` has been called."""
    spec: ModelSpec
    """Calibrated, and with its rules for segments."""
    heads: Heads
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
    def complete(self) -> None:
        """Gives `net` the heads. The linear ones have then learnt from every fold."""
        net, weights, temporal = self.net.cpu().eval(), self.selection.weights, self.heads.temporal
        if not self.used:
            return
        assert isinstance(net, SmallNet)
        reads = [e.name for e in temporal.reads] if temporal and temporal.name in weights.of else []
        classifiers = {
            name: (share, Linear(net.fc.weight, net.fc.bias))
            for name, share in weights.of.items()
            if not self.selection.paths.parts[name].reads
        }
        added = {}
        for each in self.used:
            added[each.name] = copy.copy(each.extracted.extractors[net.span])
            linear = each.classifier(net.span)
            if each.regard == "picture" and each.name not in reads:
                linear = replace(linear, weight=added[each.name].drop_subject(linear.weight))
            classifiers[each.name] = weights.of[each.name], linear
        net.add_paths(added, self.network_size)
        net.fc.weight.copy_(torch.cat([w * each.weight for w, each in classifiers.values()], 1))
        net.fc.bias.copy_(
            sum((w * e.bias for w, e in classifiers.values()), torch.tensor(weights.bias))
        )
        if temporal and reads:
            net.add_temporal(temporal.head(self.selection.span), reads, weights.of[temporal.name])


def network_trial(net: VideoNet, scored: Sequence[Scored]) -> dict[str, PathTrial]:
    """A model's networks count as one path."""
    names = net.options.get("paths") or ()
    title = " and ".join(part_class(name).title for name in names) or net.name
    return {"+".join(names) or net.name: PathTrial(scored, title)}


@single_threaded()
def fit(heads: Heads, job: Job, rounds: Sequence[Round] = (), *, shortest: bool = False) -> Fit:
    """Chooses the span, weighs the paths and calibrates, all on held-out scores."""
    folds, start, spec = job.folds, job.start, job.spec
    nets = rounds[-1].nets if rounds else {}
    if heads.temporal and folds.task.from_segments and not rounds:
        # A network could read no longer clips than it has learnt from.
        spec = replace(spec, clip_seconds=heads.temporal.pass_seconds)
    bases = heads.bases([*nets] or [s for s in start.spans if s in heads.spans])
    if start.every_span and not (folds.task.from_segments or shortest):
        most = longest_in_clips(spec.sampler)
        bases = {span: base for span, base in bases.items() if span == "video" or span <= most}

    def options(trained: Sequence[Mapping[Span, list[Scored]]]) -> dict[Span, PathScores]:
        found = {}
        for span, base in bases.items():
            scored = [scored for each in trained for scored in each[base]]
            paths = network_trial(nets[base], scored) if nets else {}
            paths |= heads.trials(span, base, spec)
            found[span] = PathScores(paths, folds, heads.pooling)
        return found

    kept = last = options([each.scored for each in rounds])
    if any(each.unselected[s] is not each.scored[s] for each in rounds for s in nets):
        last = options([each.unselected for each in rounds])
    selection = select(kept, last, folds, shortest=shortest)
    weights, base = selection.weights, bases[selection.span]
    headless: dict[str, Any] = start.options | {"paths": []}
    net = nets.get(base) or create_model(SMALL_NAMES[base], len(spec.classes), **headless)
    used = [each for each in heads.linear if each.name in weights.of]
    used.sort(key=lambda each: each.extractor.pretrained)
    size = spec.view.height, spec.view.width
    views = {each.name: each.extracted.spec.view for each in used}
    whole = (each for each in views.values() if not each.follows)
    view = max(whole, key=lambda each: each.width * each.height, default=spec.view)
    views |= {name: spec.view_of(name) for name in net.parts}
    spec = settle(replace(spec, view=view).with_views(views), views)
    spec = calibrate(spec, net.pooling, folds.task, selection.scored)
    return Fit(net, spec, heads, used, selection, folds, size)
