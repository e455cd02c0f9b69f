"""The parts of the page that only an audit has: its probes, and what they changed."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from vidspan.auditing import mistakes
from vidspan.auditing.findings import telling_reorder, verdict
from vidspan.auditing.plan import Plan
from vidspan.auditing.probe_scores import ProbeScores
from vidspan.auditing.probes import Probe
from vidspan.auditing.result import Audit
from vidspan.datasets.leaks import WORDING
from vidspan.evaluation.excerpts import decode
from vidspan.labels.labelled import LabelledVideo
from vidspan.reports.page import Page, media, write_page
from vidspan.reports.page.charts import Point
from vidspan.reports.page.players import player
from vidspan.wording import duration

_MOST_LEAKS = 9
_STRIP_CELLS = 16


def write_audit_report(
    path: Path,
    page: Page,
    model: str | None,
    audit: Audit,
    plan: Plan,
    scored: ProbeScores,
    videos: Sequence[LabelledVideo],
) -> None:
    by_key = {video.key: video for video in videos}
    usual, layout = plan.usual, scored.audited.layout(plan.usual)
    probes = {probe.name: probe for probe in plan.probes if probe.name in audit.probes}
    edits = [probe for probe in probes.values() if probe.frames is None]
    reorder, pairs = probes[telling_reorder(audit)], []
    if verdict(audit.probes[reorder.name], audit.chance) in ("much", "little"):
        pairs = mistakes.caused_by(plan, scored, reorder)
    write_page(
        path,
        "audit.html",
        page,
        model=model,
        audit=audit,
        verdict=verdict,
        span=scored.audited.span,
        edits=edits,
        strips={
            probe.name: _strip(np.concatenate(probe.orders(layout, usual)), usual.count)
            for probe in edits
        },
        previews=_previews([probe for probe in edits if probe.repaint], scored),
        key_step=layout.key_step,
        window_curve=_window_curve(audit, plan.probes, usual.rate),
        reorder=reorder,
        pairs=[[player(case) for case in pair] for pair in pairs],
        leaks=[
            (leak, [(by_key[key].name, media.middle_address(by_key[key])) for key in leak.keys])
            for leak in audit.leaks[:_MOST_LEAKS]
        ],
        leak_wording=WORDING,
    )


def _window_curve(audit: Audit, probes: Sequence[Probe], rate: float) -> list[Point]:
    labels = {p.name: (str(p.frames), duration(p.frames / rate)) for p in probes if p.frames}
    labels["original"] = ("whole", "video")
    results = ((label, audit.probes[name]) for name, label in labels.items())
    return [Point(*label, each.score, each.low, each.high) for label, each in results]


def _strip(order: np.ndarray, count: int) -> list[float]:
    """An edit in a few cells: how far through the original video each one is, from 0 to 1."""
    cells = max(round(_STRIP_CELLS * len(order) / count), 1)
    shown = order[((np.arange(cells) + 0.5) * len(order) / cells).astype(int)]
    return (shown[:_STRIP_CELLS] / max(count - 1, 1)).clip(0, 1).round(2).tolist()


def _previews(probes: list[Probe], scored: ProbeScores) -> dict[str, str]:
    """The middle frame of one video, as each of these probes showed it to the model."""
    if not probes:
        return {}
    # A video that the choosiest probe could change has been through all the others too.
    fewest = min((list(scored.scores[probe.name]) for probe in probes), key=len)
    footage = decode(scored.excerpts[fewest[0]], halves=False)
    previews = {}
    for probe in probes:
        if changed := probe.footage(footage):
            previews[probe.name] = media.thumbnail_address(
                changed.pictures[len(changed.pictures) // 2]
            )
    return previews
