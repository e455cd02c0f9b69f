"""The parts of the page that only an audit has: its probes, and what they changed."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from vidspan.auditing import mistakes
from vidspan.auditing.excerpts import decode
from vidspan.auditing.findings import telling_reorder, verdict
from vidspan.auditing.page import Page, charts, media, write_page
from vidspan.auditing.page.players import player
from vidspan.auditing.plan import Plan
from vidspan.auditing.probe_scores import ProbeScores
from vidspan.auditing.probes import Probe
from vidspan.auditing.result import Audit
from vidspan.datasets.leaks import WORDING
from vidspan.labels.labelled import LabelledVideo

_MOST_LEAKS = 9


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
        span=scored.audited.span,
        edits=edits,
        strips={
            probe.name: charts.strip(np.concatenate(probe.orders(layout, usual)), usual.count)
            for probe in edits
        },
        previews=_previews([probe for probe in edits if probe.repaint], scored),
        key_step=layout.key_step,
        window_curve=charts.window_curve(audit, plan.probes, usual.rate),
        reorder=reorder,
        pairs=[[player(case) for case in pair] for pair in pairs],
        leaks=[
            (leak, [(by_key[key].name, media.middle_address(by_key[key])) for key in leak.keys])
            for leak in audit.leaks[:_MOST_LEAKS]
        ],
        leak_wording=WORDING,
    )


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
