"""What `summarize` returns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from vidspan.notebook import Row, Tabular
from vidspan.study.agreement import Agreement
from vidspan.study.table import Budgets, check_measure

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Summary(Tabular):
    columns: list[str]
    rows: list[dict[str, Any]]
    """One for each group, bin and class. A figure that does not exist is None."""
    agreement: Agreement | None
    """With the sources in `compare`."""
    warnings: list[str]
    failed: list[str]
    """What is wrong with the rows that were left out."""
    _budgets: Budgets = field(repr=False)

    def plot(self, measure: str | None = None) -> Figure:
        """A panel for each class, with each subject and the mean of each group.

        `measure` is `share` (the default), `total_seconds`, `count`, `mean_seconds` or
        `latency_seconds`.
        """
        from vidspan.study.group_plot import group_plot

        check_measure(measure)
        return group_plot(self._budgets, measure)

    def ethogram(self) -> Figure:
        """The bouts of each recording along time, by group."""
        from vidspan.plots.ethogram import EthogramRow, ethogram
        from vidspan.study.group_plot import group_columns

        columns = [
            name
            for name in group_columns(self._budgets)
            if name not in ("video", "subject", "track")
        ]
        groups = self._budgets.groups(columns).items()
        rows = [(", ".join(key), trial.name, trial) for key, members in groups for trial in members]
        if len({trial.path.name for *_, trial in rows}) < len({trial.path for *_, trial in rows}):
            rows = [
                (group, f"{trial.path.parent.name}/{name}", trial) for group, name, trial in rows
            ]
        drawn = [EthogramRow(a, b, each.scored, each.segments, each.unknown) for a, b, each in rows]
        return ethogram(drawn, self._budgets.classes, self._budgets.known)

    def as_dict(self) -> dict[str, Any]:
        return {
            "rows": self.rows,
            "agreement": self.agreement and self.agreement.rows,
            "warnings": self.warnings,
            "failed": self.failed,
        }

    def _rows(self) -> Sequence[Row]:
        return self.rows

    def _columns(self) -> Sequence[str]:
        return self.columns

    def _sentences(self) -> Sequence[str]:
        return [*self.failed, *self.warnings]
