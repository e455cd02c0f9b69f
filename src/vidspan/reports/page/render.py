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
from markupsafe import Markup

from vidspan import wording
from vidspan.evaluation.confusion import Confusion
from vidspan.evaluation.metrics import METRICS
from vidspan.evaluation.report import METRIC_NAMES, Failure
from vidspan.files import write_text
from vidspan.labels.names import natural
from vidspan.plots import class_colours, short_names
from vidspan.progress import printable
from vidspan.reports.page import charts
from vidspan.reports.page.findings import Finding
from vidspan.reports.page.mistakes import Case
from vidspan.reports.page.players import player
from vidspan.reports.page.records import HELD_OUT
from vidspan.reports.page.weak_classes import RankedClass
from vidspan.store.records import TrainingRecord

_METRIC_MEANINGS = {
    "top1": "the share of videos for which the model's first choice is the right class",
    "frame_accuracy": "the share of frames for which the model gives the right step",
    "balanced_top1": "the share of each class's videos that the model gets right, averaged over "
    "the classes",
    "map": "how well the model ranks the videos that show a class above those that do not, "
    "averaged over the classes",
    "frame_map": "how well the model ranks the frames that show a class above those that do not, "
    "averaged over the classes",
}


@dataclass(frozen=True, kw_only=True)
class Page:
    """What the reports of an audit and of a cross-validation both show."""

    data: str | None
    names: Sequence[str]
    """All the model's classes."""
    metric: str
    chance: float
    findings: Sequence[Finding]
    """The first two are the top."""
    records: TrainingRecord
    classes: Sequence[RankedClass]
    confusion: Confusion
    worst: Sequence[Case]
    wrong: int
    """How many clips have a mistake."""
    notes: Sequence[str]
    problems: Sequence[Failure]


def write_page(path: Path, template: str, page: Page, **extra: object) -> None:
    """`template` extends `report.html`, and `extra` is what it shows besides."""
    style, script, sweep = _asset("report.css"), _asset("report.js"), page.records.sweep
    values, matrix = vars(page) | extra, charts.matrix(page.confusion, page.classes)
    names = [*page.names, *matrix.columns]
    values |= {
        "per_frame": METRICS[page.metric].per_frame,
        "ranks": METRICS[page.metric].by_class,
        "span_curve": sweep and charts.span_curve(sweep),
        "matrix": matrix,
        "colours": class_colours(page.names),
        "short": dict(zip(names, short_names(names), strict=True)),
        "players": [player(case) for case in page.worst],
        "style": Markup(style),
        "script": Markup(script),
        "script_digest": base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    }
    write_text(path, _environment().get_template(template).render(values))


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
        "percent": wording.percent,
        "points": wording.points,
        "counted": wording.counted,
        "duration": wording.duration,
        "metric_name": METRIC_NAMES.__getitem__,
        "metric_meaning": _METRIC_MEANINGS.__getitem__,
        "held_out": HELD_OUT.__getitem__,
        "in_order": lambda names: sorted(names, key=natural),
        "along": lambda share: f"{100 * share:.2f}%",
    }
    return environment
