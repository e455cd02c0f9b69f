"""The videos that are worth watching: the worst mistakes, and those that a new order causes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from vidspan.auditing.audited import Answer
from vidspan.auditing.excerpts import Excerpt, decode
from vidspan.auditing.probe_scores import ProbeScores, edited
from vidspan.auditing.probes import Probe

_WORST, _REORDERED = 6, 2


@dataclass(frozen=True, eq=False)
class Case:
    excerpt: Excerpt
    order: np.ndarray
    answer: Answer
    """With scores from 0 to 1."""
    said: np.ndarray
    """(classes,) the labels given to the whole clip."""


def worst_mistakes(scored: ProbeScores, original: Probe) -> tuple[list[Case], int]:
    """Also the number of excerpts with a mistake."""
    errors = _errors(scored, original.name)
    return [_replay(scored, n, original)[0] for n in _pick(scored, errors, _WORST)], len(errors)


def caused_by(scored: ProbeScores, original: Probe, probe: Probe) -> list[list[Case]]:
    """Pairs of a video as recorded, and as changed."""
    before, after = _errors(scored, original.name), _errors(scored, probe.name)
    if scored.metric == "top1":
        added = {number: error for number, error in after.items() if number not in before}
    else:
        added = {n: error - before.get(n, 0) for n, error in after.items()}
    added = {number: error for number, error in added.items() if error > 0}
    return [_replay(scored, n, original, probe) for n in _pick(scored, added, _REORDERED)]


def _errors(scored: ProbeScores, name: str) -> dict[int, float]:
    """How far off the scores are, for each excerpt with a wrong or missing label."""
    return {
        number: float(np.abs(scored.shares(scores) - truth).sum(1).mean())
        for number, scores in scored.scores[name].items()
        if (scored.said(scores) != (truth := scored.truth[number])).any()
        or (scored.metric == "top1" and not truth.any())
    }


def _pick(scored: ProbeScores, errors: Mapping[int, float], count: int) -> list[int]:
    """The worst, with each set of true labels taken once before any is taken again."""
    seen: Counter[tuple[str, ...]] = Counter()
    turns = {}
    for number in sorted(errors, key=lambda number: -errors[number]):
        labels = scored.excerpts[number].video.labels
        turns[number] = seen[labels]
        seen[labels] += 1
    return sorted(sorted(turns, key=turns.__getitem__)[:count], key=lambda n: -errors[n])


def _replay(scored: ProbeScores, number: int, *probes: Probe) -> list[Case]:
    excerpt, cases = scored.excerpts[number], []
    play = scored.audited.open(decode(excerpt, halves=False, size=scored.audited.size))
    for probe in probes:
        (order,) = edited(probe, scored.audited.layout(excerpt), excerpt)
        answer = play(order, timeline=True)
        timeline = answer.timeline
        if timeline is not None:
            timeline = replace(timeline, scores=scored.shares(timeline.scores))
        shown = Answer(scored.shares(answer.scores), timeline)
        cases.append(Case(excerpt, order, shown, scored.said(answer.scores[None])[0]))
    return cases
