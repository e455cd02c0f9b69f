"""What `sweep` returns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vidspan.geometry import Span
from vidspan.notebook import Row, Tabular
from vidspan.training.spans.span_curve import spans_figure

if TYPE_CHECKING:
    from vidspan.plots import Plot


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
        """The picture of spans.png."""
        return spans_figure(self)

    def _rows(self) -> Sequence[Row]:
        return [asdict(row) | {"recommended": row.span == self.recommended} for row in self.spans]

    def _sentences(self) -> Sequence[str]:
        failed = (f"Not used: {name}: {problem}" for name, problem in self.failed.items())
        return [*self.sentences, *self.caveats, *failed]
