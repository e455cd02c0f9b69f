"""The numbers behind the report's charts and tables. The template draws them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vidspan.auditing.findings import counted
from vidspan.auditing.probes import Probe
from vidspan.auditing.result import Audit
from vidspan.auditing.sweep_record import SweepRecord
from vidspan.evaluation.confusion import Confusion, Key, Other

_MATRIX_CLASSES = 24
_STRIP_CELLS = 16


@dataclass(frozen=True)
class Point:
    label: str
    detail: str
    score: float
    low: float
    high: float
    chosen: bool = False
    stopped: bool = False


@dataclass(frozen=True)
class Matrix:
    names: list[str]
    amounts: list[list[float]]
    shares: list[list[float]]
    """Of the row's true class."""
    left_out: int


def duration(seconds: float) -> str:
    return f"{seconds:.2g} s" if seconds < 10 else f"{seconds:,.0f} s"


def span_curve(sweep: SweepRecord) -> list[Point]:
    return [
        Point(
            "whole" if each.span == "video" else counted(each.span, "frame"),
            "video"
            if each.span == "video"
            else duration(each.span / sweep.fps)
            if sweep.fps
            else "",
            each.score,
            each.low,
            each.high,
            each.span == sweep.recommended,
            each.stopped_at is not None,
        )
        for each in sweep.spans
    ]


def window_curve(audit: Audit, probes: Sequence[Probe], rate: float) -> list[Point]:
    labels = {p.name: (str(p.frames), duration(p.frames / rate)) for p in probes if p.frames}
    labels["original"] = ("whole", "video")
    results = ((label, audit.probes[name]) for name, label in labels.items())
    return [Point(*label, each.score, each.low, each.high) for label, each in results]


def strip(order: np.ndarray, count: int) -> list[float]:
    """An edit in a few cells: how far through the original video each one is, from 0 to 1."""
    cells = max(round(_STRIP_CELLS * len(order) / count), 1)
    shown = order[((np.arange(cells) + 0.5) * len(order) / cells).astype(int)]
    return (shown[:_STRIP_CELLS] / max(count - 1, 1)).clip(0, 1).round(2).tolist()


def matrix(confusion: Confusion, classes: Sequence[str]) -> Matrix:
    totals: dict[Key, float] = defaultdict(float)
    errors: dict[Key, float] = defaultdict(float)
    for (true, said), amount in confusion.cells.items():
        totals[true] += amount
        for key in true, said:
            errors[key] += amount * (true != said)
    strangers = sorted({key for key in errors if isinstance(key, str)}.difference(classes))
    keys: list[Key] = [key for key in (*classes, *strangers, *Other) if key in errors]
    worst = set(sorted(keys, key=lambda key: -errors[key])[:_MATRIX_CLASSES])
    shown = [key for key in keys if key in worst]
    amounts = [[confusion.cells.get((row, column), 0.0) for column in shown] for row in shown]
    return Matrix(
        [key.value if isinstance(key, Other) else key for key in shown],
        amounts,
        [[n / (totals[key] or 1) for n in row] for key, row in zip(shown, amounts, strict=True)],
        len(keys) - len(shown),
    )
