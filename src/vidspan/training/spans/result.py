"""What `sweep` returns."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vidspan.geometry import Span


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
class SweepResult:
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
