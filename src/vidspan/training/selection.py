"""Choosing the span and the paths' weights, and scoring that choice on other data."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import torch

from vidspan.geometry import Span
from vidspan.models.base import VideoNet
from vidspan.training.data.folds import Folds
from vidspan.training.data.sections import Section
from vidspan.training.loop.rounds import Round
from vidspan.training.order import Orders
from vidspan.training.paths.frozen import Frozen
from vidspan.training.paths.weighting import PathScores, PathTrial, Weights
from vidspan.training.scores import Scored, examples, learnable, units
from vidspan.training.settings import USUAL_SPAN
from vidspan.training.spans.comparison import Comparison, Trial
from vidspan.training.spans.verdict import best_span, shortest_sufficient

_INNER_FOLDS = 4


@dataclass(frozen=True)
class Selection:
    span: Span
    weights: Weights
    paths: PathScores
    scored: list[Scored]
    """The held-out scores of this choice, which flatter it."""
    unselected: list[Scored]
    """Each group's scores from the span, weights and checkpoint that the others would choose."""
    comparison: Comparison | None

    @property
    def unordered(self) -> list[Scored]:
        """`scored`, as the network itself gives them."""
        sections = {each.section for each in self.scored}
        return self.paths.scored(replace(self.weights, order=None), sections)


def select(
    nets: Mapping[Span, VideoNet],
    rounds: Sequence[Round],
    frozen: Sequence[Frozen],
    folds: Folds,
    *,
    shortest: bool,
) -> Selection:
    """`shortest` takes the shortest span that is as good as the best."""
    running = [s for s, net in nets.items() if not rounds or net.name in rounds[-1].state.running]

    def choose(
        options: Mapping[Span, PathScores], sections: Collection[Section]
    ) -> tuple[Span, Weights, Comparison | None]:
        weights = {span: option.choose(sections) for span, option in options.items()}
        if len(options) == 1 or not sections:
            span = USUAL_SPAN if USUAL_SPAN in running else running[0]
            return span, weights[span], None
        trials = {
            s: trial(option.scored(weights[s], sections), folds) for s, option in options.items()
        }
        comparison = Comparison(trials, folds.task)
        ordered = any(chosen.order for chosen in weights.values())
        best = best_span(comparison, running, ordered)
        span = shortest_sufficient(comparison) if shortest else best
        return span, weights[span], comparison

    kept, last = [each.scored for each in rounds], [each.unselected for each in rounds]
    options = {span: _paths(net, kept, frozen, folds) for span, net in nets.items()}
    common = set.intersection(*(set(option.sections) for option in options.values()))
    span, weights, comparison = choose(options, common)
    paths, unselected = options[span], []
    sections = [each for each in paths.sections if each in common]
    if any(each.unselected[s] is not each.scored[s] for each in rounds for s in nets):
        options = {span: _paths(net, last, frozen, folds) for span, net in nets.items()}
    inner = [group % _INNER_FOLDS for group in folds.groups(sections)]
    for number in set(inner):
        inside = {each for each, part in zip(sections, inner, strict=True) if part == number}
        other_span, other_weights, _ = choose(options, common - inside)
        unselected += options[other_span].scored(other_weights, inside)
    return Selection(span, weights, paths, paths.scored(weights, common), unselected, comparison)


def trial(scored: Sequence[Scored], folds: Folds) -> Trial:
    scored = learnable(scored)
    used = units(scored, folds.task)
    groups = torch.tensor(folds.groups([each.section for each in used]))
    counts = torch.tensor([len(each.targets) for each in used])
    return Trial(*examples(scored, folds.task), groups.repeat_interleave(counts))


def _paths(
    net: VideoNet,
    trained: Sequence[Mapping[Span, list[Scored]]],
    frozen: Sequence[Frozen],
    folds: Folds,
) -> PathScores:
    """Both kinds of learner at one span. `trained` has the network's scores in each round."""
    span, paths = net.span, {}
    if trained:
        name = "+".join(net.options.get("paths") or [net.name])
        paths[name] = PathTrial([scored for each in trained for scored in each[span]])
    paths |= {f.name: PathTrial.of(f, f.held_out(span)) for f in frozen if span in f.spans}
    orders = Orders(folds, net) if Orders.suit(folds, net) else None
    return PathScores(paths, folds, net.pooling, orders)
