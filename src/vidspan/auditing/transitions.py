"""The orders in which sub-actions come in training, against those in the audited videos."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from vidspan.labels.labelled import LabelledVideo

_LISTED = 8


@dataclass(frozen=True)
class Transition:
    """One sub-action directly followed by another, and how often that happens."""

    first: str
    then: str
    training: int
    training_reversed: int
    audited: int


@dataclass(frozen=True)
class Orders:
    one_way: float
    """The share of training's transitions that training never has the other way round."""
    seen: float
    """The share of the audited videos' transitions that also occur in training."""
    only_reversed: float
    """The share of them that training has only the other way round."""
    whole_seen: float
    """The share of audited videos whose whole sequence occurs in training."""
    transitions: list[Transition]
    """The commonest in the audited videos, then the commonest that training lacks."""


def compare_orders(
    training: Sequence[LabelledVideo], audited: Sequence[LabelledVideo]
) -> Orders | None:
    """None unless both have a transition."""
    known, asked = ([_sequence(video) for video in videos] for videos in (training, audited))
    before, now = (Counter(p for each in side for p in pairwise(each)) for side in (known, asked))
    if not before or not now:
        return None
    ranked = [pair for pair, _ in now.most_common()]
    new = [pair for pair in ranked if pair not in before]
    listed = dict.fromkeys(ranked[:_LISTED] + new[: _LISTED // 2])
    whole, asked = set(known), [each for each in asked if len(each) > 1]
    return Orders(
        one_way=sum(n for pair, n in before.items() if pair[::-1] not in before) / before.total(),
        seen=1 - sum(now[pair] for pair in new) / now.total(),
        only_reversed=sum(now[pair] for pair in new if pair[::-1] in before) / now.total(),
        whole_seen=sum(each in whole for each in asked) / len(asked),
        transitions=[Transition(a, b, before[a, b], before[b, a], now[a, b]) for a, b in listed],
    )


def _sequence(video: LabelledVideo) -> tuple[str, ...]:
    segments = sorted(video.segments or (), key=lambda each: (each.start_seconds, each.label))
    return tuple(label for label, _ in groupby(each.label for each in segments))
