"""Choosing the span and the paths' weights, and scoring that choice on other data."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import torch

from vidspan.geometry import Span
from vidspan.training.data.folds import Folds
from vidspan.training.data.sections import Section
from vidspan.training.paths.weighting import PathScores, Weights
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


def select(
    options: Mapping[Span, PathScores],
    last: Mapping[Span, PathScores],
    folds: Folds,
    *,
    shortest: bool,
) -> Selection:
    """`last` has the scores of a network's last weights, where `options` has its best.

    `shortest` takes the shortest span that is as good as the best.
    """
    common = set.intersection(*(set(option.sections) for option in options.values()))
    scored = {span: option.scored(option.fit(common), common) for span, option in options.items()}

    def choose(sections: Collection[Section]) -> tuple[Span, Comparison | None]:
        if len(options) == 1 or not sections:
            return USUAL_SPAN if USUAL_SPAN in options else next(iter(options)), None
        among = {s: [e for e in each if e.section in sections] for s, each in scored.items()}
        comparison = Comparison({s: trial(each, folds) for s, each in among.items()}, folds.task)
        return (shortest_sufficient if shortest else best_span)(comparison), comparison

    span, comparison = choose(common)
    paths, chosen, unselected = options[span], options[span].choose(common), []
    sections = [each for each in paths.sections if each in common]
    inner = [group % _INNER_FOLDS for group in folds.groups(sections)]
    for number in set(inner):
        inside = {each for each, part in zip(sections, inner, strict=True) if part == number}
        other = last[choose(common - inside)[0]]
        unselected += other.scored(other.choose(common - inside), inside)
    return Selection(span, chosen, paths, paths.scored(chosen, common), unselected, comparison)


def trial(scored: Sequence[Scored], folds: Folds) -> Trial:
    scored = learnable(scored)
    used = units(scored, folds.task)
    groups = torch.tensor(folds.groups([each.section for each in used]))
    counts = torch.tensor([len(each.targets) for each in used])
    return Trial(*examples(scored, folds.task), groups.repeat_interleave(counts))
