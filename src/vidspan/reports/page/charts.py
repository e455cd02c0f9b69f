"""The numbers behind the report's charts and tables. The template draws them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from vidspan.evaluation.confusion import OTHERS, Confusion
from vidspan.reports.page.weak_classes import RankedClass, main_rival
from vidspan.store.sweep_record import SweepRecord
from vidspan.wording import duration

# Beyond this many classes, the weakest few and their rivals are all that fits a printed page.
_WHOLE_MATRIX, _WEAKEST_ROWS = 22, 12
_REST = "(other classes)"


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
    rows: list[str]
    columns: list[str]
    """The first are those of the rows, so that right answers lie on the diagonal."""
    amounts: list[list[float]]
    left_out: int
    """How many stronger classes have no row."""


def span_curve(sweep: SweepRecord) -> list[Point]:
    points = []
    for each in sweep.spans:
        label, detail = "whole", "video"
        if each.span != "video":
            label, detail = str(each.span), duration(each.span / sweep.fps) if sweep.fps else ""
        chosen, stopped = each.span == sweep.recommended, each.stopped_at is not None
        points.append(Point(label, detail, each.score, each.low, each.high, chosen, stopped))
    return points


def matrix(confusion: Confusion, ranked: Sequence[RankedClass]) -> Matrix:
    """The weakest classes first. A label that the model does not know is weaker than any."""
    known, given = dict.fromkeys(each.name for each in ranked), confusion.by_truth()
    names = [*(key for key in given if key not in known and key not in OTHERS), *known]
    shown = names if len(names) <= _WHOLE_MATRIX else names[:_WEAKEST_ROWS]
    rows = [*shown, *(key for key in OTHERS if key in given)]
    columns = list(dict.fromkeys([*rows, *(column for row in rows for column in given[row])]))
    if len(columns) > _WHOLE_MATRIX + len(OTHERS):
        kept = {*rows, *OTHERS, *(main_rival(row, given[row]) for row in shown)}
        columns = [*(key for key in columns if key in kept), _REST]
        for row in rows:
            given[row][_REST] = sum(n for key, n in given[row].items() if key not in kept)
    amounts = [[given[row].get(column, 0.0) for column in columns] for row in rows]
    return Matrix(rows, columns, amounts, len(names) - len(shown))
