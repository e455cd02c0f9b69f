"""What `sweep` returns, and its picture."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vidspan.geometry import Span
from vidspan.notebook import Row, Tabular
from vidspan.store.sweep_record import SweepRecord
from vidspan.training.loop.curves import draw_spans

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from vidspan.plots import Plot

_MOST_CLASSES = 16


@dataclass(frozen=True)
class SpanScore:
    span: Span
    seconds: float | None
    """How long its window lasts. None for the whole video."""
    score: float
    low: float
    high: float
    """With `low`, a 95% interval."""


@dataclass(frozen=True)
class SweepResult(Tabular):
    spans: list[SpanScore]
    recommended: Span
    model: Path
    metric: str
    chance: float
    static_bias: dict[str, Any]
    """One frame's `score`, `low`, `high` and `chance`, and in `classes` those of each class."""
    sentences: list[str]
    caveats: list[str]
    """Why the recommendation may not hold."""
    seconds: float
    failed: dict[str, str]

    def plot(self) -> Plot:
        """The score at each span, and what one frame tells of each class, as in spans.png."""
        from vidspan.plots import Plot

        figure = Plot(figsize=(10.5, 4.2), dpi=110, layout="constrained")
        curve, classes = figure.subplots(1, 2, width_ratios=[3, 2])
        draw_spans(curve, self._record())
        _classes(classes, self.static_bias["classes"])
        return figure

    def _record(self) -> SweepRecord:
        first = self.spans[0]
        fps = int(first.span) / first.seconds if first.seconds else None
        return SweepRecord.model_validate(asdict(self) | {"fps": fps})

    def _rows(self) -> Sequence[Row]:
        return [asdict(row) | {"recommended": row.span == self.recommended} for row in self.spans]

    def _sentences(self) -> Sequence[str]:
        failed = (f"Not used: {name}: {problem}" for name, problem in self.failed.items())
        return [*self.sentences, *self.caveats, *failed]


def _classes(axes: Axes, classes: dict[str, dict[str, Any]]) -> None:
    from vidspan.plots import short_names

    names = sorted(classes, key=lambda name: classes[name]["chance"] - classes[name]["score"])
    shown, places = names[:_MOST_CLASSES], range(min(len(names), _MOST_CLASSES))
    axes.barh(places, [classes[name]["score"] for name in shown], height=0.6)
    axes.plot([classes[name]["chance"] for name in shown], places, "k|", ms=12, mew=2)
    axes.set_yticks(places, short_names(shown), parse_math=False)
    part = f" (top {len(shown)} of {len(names)})" if len(shown) < len(names) else ""
    axes.set(xlim=(0, 1), xlabel="average precision; the mark is chance")
    axes.set_title(f"From one frame{part}")
    axes.invert_yaxis()
