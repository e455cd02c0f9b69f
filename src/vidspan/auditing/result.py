"""The result of an audit."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from vidspan.auditing.transitions import Orders
from vidspan.data.leaks import Leak
from vidspan.evaluation.report import Failure, Metric


@dataclass(frozen=True)
class Estimate:
    """A score, and its change from the same videos as recorded, each with its 95% interval."""

    score: float
    low: float
    high: float
    change: float
    change_low: float
    change_high: float


@dataclass(frozen=True)
class ProbeResult(Estimate):
    videos: int
    per_class: dict[str, Estimate]
    """Accuracy or average precision, of the classes that occur in these videos."""


@dataclass(frozen=True)
class Audit:
    """Scores are from 0 to 1."""

    split: str
    videos: int
    """Those that could be read."""
    groups: int | None
    """How many groups were resampled for the intervals; None if videos were."""
    metric: Metric
    chance: float
    """The score of a model that gives every video and frame the best constant answer."""
    probes: dict[str, ProbeResult]
    single_action_share: float | None
    """Needs segment labels and a vidspan model."""
    orders: Orders | None
    """Needs segment labels, and training videos beside those audited."""
    leaks: list[Leak]
    """The audited videos that match a training or validation video, the surest first."""
    findings: list[str]
    """The sentences that open the report."""
    problems: list[Failure]
    notes: list[str]
    report: Path | None

    def as_dict(self) -> dict[str, Any]:
        return asdict(self) | {"report": self.report and str(self.report)}
