"""What `train` returns."""

from __future__ import annotations

import csv
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter

from vidspan.errors import InputError, VidspanError
from vidspan.evaluation.report import METRIC_NAMES, Evaluation
from vidspan.geometry import Span
from vidspan.notebook import Row, Tabular, chosen_table
from vidspan.store.records import CurvePoint, Estimate, PathScore, TrainingRecord
from vidspan.store.sweep_record import SweepRecord
from vidspan.training.loop.curves import Point, curves_figure

if TYPE_CHECKING:
    from pandas import DataFrame

    from vidspan.plots import Plot

_HELD_OUT = {
    "given": "the val split",
    "groups": "groups that it had not seen",
    "scenes": "scenes that it had not seen",
    "stretches": "other stretches of the same recordings",
    "videos": "other videos of the same scenes",
}


@dataclass(frozen=True)
class TrainResult(Tabular):
    model: Path
    span: Span
    seconds: float = 0.0
    """Wall-clock, over every start of the run."""
    metric: str | None = None
    score: float | None = None
    """On held-out videos; None without any."""
    failed: dict[str, str] = field(default_factory=dict)
    """The videos that could not be used, and why."""
    warnings: list[str] = field(default_factory=list)
    """What to keep in mind about this model, in sentences."""
    estimate: Estimate | None = None
    """`score` with its interval, and what was held out."""
    paths: list[PathScore] = field(default_factory=list)
    learning_curve: list[CurvePoint] = field(default_factory=list)
    kept_step: int | None = None
    """The step whose weights the model has."""
    reordered: dict[str, float] | None = None
    """With segments, the heads' held-out `score` as recorded and with the steps `reordered`."""
    sweep: SweepRecord | None = None
    """The held-out score at each span, if the span was left open."""
    held_out: Evaluation | None = field(default=None, repr=False, compare=False)
    """The held-out predictions as `evaluate` scores them. None if the run had finished before."""
    curves: list[Point] = field(default_factory=list, repr=False, compare=False)
    """The rows of curves.csv."""

    @classmethod
    def of(
        cls, out: Path, span: Span, facts: TrainingRecord, held_out: Evaluation | None = None
    ) -> TrainResult:
        if facts.diverged:
            raise VidspanError(facts.diverged)
        shared = {f.name: getattr(facts, f.name, None) for f in fields(cls)}
        known = {name: value for name, value in shared.items() if value is not None}
        return cls(out, span, **known, held_out=held_out, curves=_read_curves(out / "curves.csv"))

    def as_dict(self) -> dict[str, Any]:
        found = self.held_out.as_dict() if self.held_out else {}
        every = asdict(replace(self, held_out=None)) | {
            "sweep": self.sweep and self.sweep.model_dump(),
            **{name: found.get(name) for name in ("steps", "per_class", "per_group")},
        }
        return {name: value for name, value in every.items() if name not in ("curves", "held_out")}

    def to_pandas(self, table: str = "curves") -> DataFrame:
        """The `curves` of training, or the held-out scores of the model's `paths`."""
        curves = [point._asdict() for point in self.curves]
        return chosen_table(table, {"curves": lambda: curves, "paths": self._rows})

    def plot(self) -> Plot:
        """The picture of curves.png."""
        if not (self.curves or self.learning_curve or self.sweep):
            raise InputError(f"{self.model} has no curves.csv, so there is nothing to draw.")
        facts = TrainingRecord(
            kept_step=self.kept_step, learning_curve=self.learning_curve, sweep=self.sweep
        )
        return curves_figure(self.curves, self.metric or "score", facts)

    def _rows(self) -> Sequence[Row]:
        return [asdict(path) for path in self.paths]

    def _sentences(self) -> Sequence[str]:
        lines = [f"Saved {self.model} after {self.seconds:.0f} s."]
        if found := self.estimate:
            interval = f"95% interval {found.low:.2f} to {found.high:.2f}"
            interval = self.held_out.interval if self.held_out else interval
            lines.append(
                f"Held-out {METRIC_NAMES[self.metric or '']}: {found.score:.3f}"
                f"{f' ({interval})' if interval else ''}, on {_HELD_OUT[found.held_out]}."
            )
        elif self.metric:
            lines.append(f"Validation {self.metric}: {self.score:.3f}.")
        if self.held_out and self.held_out.steps:
            lines.append(f"Held-out edit score: {self.held_out.steps.edit:.3f}.")
        if pair := self.reordered:
            who = "the model scores" if pair["score"] == self.score else "the heads alone score"
            lines.append(
                f"With the held-out steps reordered, {who} {pair['reordered']:.3f}, against "
                f"{pair['score']:.3f} as recorded."
            )
        lines += [f"Warning: {warning}" for warning in self.warnings]
        return lines + [f"Not used: {name}: {problem}" for name, problem in self.failed.items()]


def _read_curves(path: Path) -> list[Point]:
    """None from a folder that was passed on without them, or where they were edited."""
    try:
        _, *rows = csv.reader(path.read_text(encoding="utf-8").splitlines())
        return TypeAdapter(list[Point]).validate_python([[c or None for c in row] for row in rows])
    except (OSError, ValueError):
        return []
