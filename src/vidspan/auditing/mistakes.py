"""The worst mistakes of an audit, and those that a new order causes."""

from __future__ import annotations

from dataclasses import replace

from vidspan.auditing.plan import Plan
from vidspan.auditing.probe_scores import ProbeScores
from vidspan.auditing.probes import Probe
from vidspan.evaluation.excerpts import Answer
from vidspan.reports.page.mistakes import Case, distance, pick

_REORDERED = 2


def worst_mistakes(plan: Plan, scored: ProbeScores) -> tuple[list[Case], int]:
    """Also the number of excerpts with a mistake."""
    errors = _errors(scored, "original")
    return [_replay(plan, scored, n)[0] for n in pick(errors, scored.excerpts)], len(errors)


def caused_by(plan: Plan, scored: ProbeScores, probe: Probe) -> list[list[Case]]:
    """Pairs of a video as recorded, and as changed."""
    before, after = _errors(scored, "original"), _errors(scored, probe.name)
    if scored.metric == "top1":
        added = {number: error for number, error in after.items() if number not in before}
    else:
        added = {n: error - before.get(n, 0) for n, error in after.items()}
    added = {number: error for number, error in added.items() if error > 0}
    return [_replay(plan, scored, n, probe) for n in pick(added, scored.excerpts, _REORDERED)]


def _errors(scored: ProbeScores, name: str) -> dict[int, float]:
    """How far off the scores are, for each excerpt with a wrong or missing label."""
    return {
        number: distance(scored.shares(scores), truth)
        for number, scores in scored.scores[name].items()
        if (scored.said(scores) != (truth := scored.truth[number])).any()
        or (scored.metric == "top1" and not truth.any())
    }


def _replay(plan: Plan, scored: ProbeScores, number: int, *changes: Probe) -> list[Case]:
    """As recorded, and then with each change."""
    excerpt, audited, cases = scored.excerpts[number], scored.audited, []
    play, spec = audited.open(plan.decode(excerpt), True), audited.spec
    for probe in plan.probes[0], *changes:
        (order,) = probe.orders(audited.layout(excerpt), excerpt)
        answer = play(order)
        timeline = answer.timeline
        if timeline is not None:
            timeline = replace(timeline, scores=scored.shares(timeline.scores))
        shown, said = (
            Answer(scored.shares(answer.scores), timeline),
            scored.said(answer.scores[None]),
        )
        cases.append(Case(excerpt, order, shown, said[0], spec.classes, spec.segment_rules))
    return cases
