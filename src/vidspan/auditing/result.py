"""The result of an audit."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vidspan.auditing.transitions import Orders
from vidspan.datasets.leaks import Leak
from vidspan.evaluation.report import METRIC_NAMES, Failure, Metric
from vidspan.notebook import Row, Tabular, chosen_table

if TYPE_CHECKING:
    from pandas import DataFrame

    from vidspan.plots import Plot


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
class Audit(Tabular):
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
    """The report's sentences. The first two say how good the model is, and what it relies on."""
    problems: list[Failure]
    notes: list[str]
    report: Path | None

    def as_dict(self) -> dict[str, Any]:
        return asdict(self) | {"report": self.report and str(self.report)}

    def to_pandas(self, table: str = "probes") -> DataFrame:
        """A row for each of the `probes`, or for each probe and each of the `classes`."""
        return chosen_table(table, {"probes": self._rows, "classes": self._class_rows})

    def plot(self) -> Plot:
        """The score under each probe, with its 95% interval."""
        from vidspan.plots.dots import dot_figure

        return dot_figure(
            {name: each.score for name, each in self.probes.items()},
            {"as recorded": self.probes["original"].score, "chance": self.chance},
            title="The score on changed videos",
            metric=METRIC_NAMES[self.metric],
            rows_are="probe",
            intervals=[(each.low, each.high) for each in self.probes.values()],
        )

    def _rows(self) -> Sequence[Row]:
        return [
            {
                "probe": name,
                **{key: value for key, value in vars(each).items() if key != "per_class"},
            }
            for name, each in self.probes.items()
        ]

    def _class_rows(self) -> Iterator[Row]:
        for probe, result in self.probes.items():
            for name, each in result.per_class.items():
                yield {"probe": probe, "class": name, **asdict(each)}

    def _sentences(self) -> Sequence[str]:
        return [*self.findings, *(f"Left out: {each}" for each in self.problems)]
