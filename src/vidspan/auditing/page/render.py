"""Filling in the template. All that a user or a model's file supplies is escaped."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from pathlib import Path

import jinja2
import numpy as np
from markupsafe import Markup

from vidspan.auditing import findings, mistakes
from vidspan.auditing.excerpts import Excerpt
from vidspan.auditing.page import charts, media
from vidspan.auditing.page.players import player
from vidspan.auditing.probe_scores import ProbeScores, edited
from vidspan.auditing.probes import Probe
from vidspan.auditing.result import Audit
from vidspan.auditing.sweep_record import SweepRecord
from vidspan.data.leaks import WORDING
from vidspan.evaluation.report import METRIC_NAMES
from vidspan.files import write_text
from vidspan.progress import printable

_MOST_CLASSES = 200
_MOST_LEAKS = 9


@dataclass(frozen=True)
class Page:
    model: str | None
    data: str | None
    audit: Audit
    findings: Sequence[findings.Finding]
    probes: Sequence[Probe]
    usual: Excerpt
    scored: ProbeScores
    sweep: SweepRecord | None


def write_page(path: Path, page: Page) -> None:
    audit, scored, usual = page.audit, page.scored, page.usual
    classes, layout = scored.audited.spec.classes, scored.audited.layout(usual)
    probes = {probe.name: probe for probe in page.probes if probe.name in audit.probes}
    edits = [probe for probe in probes.values() if probe.frames is None]
    original, reorder = probes["original"], probes[findings.telling_reorder(audit)]

    worst, wrong = mistakes.worst_mistakes(scored, original)
    pairs = []
    if findings.verdict(audit.probes[reorder.name], audit.chance) in ("much", "little"):
        pairs = mistakes.caused_by(scored, original, reorder)
    per_class = audit.probes["original"].per_class
    weakest = set(sorted(per_class, key=lambda name: per_class[name].score)[:_MOST_CLASSES])
    style, script = _asset("report.css"), _asset("report.js")
    groups, unit = scored.groups()
    html = (
        _environment()
        .get_template("report.html")
        .render(
            **vars(page),
            span=scored.audited.span,
            metric=METRIC_NAMES[audit.metric],
            resampled=findings.counted(len(set(groups)), unit[:-1]),
            edits=edits,
            strips={
                probe.name: charts.strip(np.concatenate(edited(probe, layout, usual)), usual.count)
                for probe in edits
            },
            key_step=layout.key_step,
            span_curve=page.sweep and charts.span_curve(page.sweep),
            window_curve=charts.window_curve(audit, page.probes, usual.rate),
            classes=[name for name in per_class if name in weakest],
            matrix=charts.matrix(scored.confusion(), classes),
            wrong=wrong,
            worst=[player(case, classes) for case in worst],
            reorder=reorder,
            pairs=[[player(case, classes) for case in pair] for pair in pairs],
            leaks=[
                (leak, [media.middle_address(path) for path in (leak.video, leak.other)])
                for leak in audit.leaks[:_MOST_LEAKS]
            ],
            leak_wording=WORDING,
            style=Markup(style),
            script=Markup(script),
            script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
    )
    write_text(path, html)


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters |= {
        "percent": findings.percent,
        "points": findings.points,
        "counted": findings.counted,
        "verdict": findings.verdict,
        "duration": charts.duration,
        "file_name": lambda path: Path(path).name,
        "along": lambda share: f"{100 * share:.2f}%",
    }
    return environment
