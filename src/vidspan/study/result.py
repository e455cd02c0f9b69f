"""What `summarize` returns."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any

from vidspan.study.agreement import Agreement
from vidspan.study.group_tests import GroupTests
from vidspan.study.movement import Movement
from vidspan.study.sequences import Sequences, sequences_of
from vidspan.study.table import Budgets, Table
from vidspan.study.trials import Trial, ethogram_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Summary(Table):
    """A row for each group, bin and class."""

    agreement: Agreement | None
    """With the sources in `compare`."""
    warnings: list[str]
    failed: list[str]
    """What is wrong with the rows that were left out."""
    _budgets: Budgets = field(repr=False)
    tests: GroupTests | None = None
    movement: Movement | None = None
    """With `tracks`."""
    _expected: Sequence[str] = field(default=(), repr=False)

    @cached_property
    def sequences(self) -> Sequences:
        """Each recording's classes in order, and the transitions between them."""
        return sequences_of(self._budgets, self._expected)

    def plot(self, measure: str | None = None) -> Figure:
        """A panel for each class, with each subject and the mean of each group.

        `measure` is `share` (the default), `total_seconds`, `count`, `mean_seconds`,
        `latency_seconds` or, with tracks, `distance`, `mean_speed` or `still_seconds`.
        """
        from vidspan.study.group_plot import group_plot

        return self.tests.plot(measure) if self.tests else group_plot(self._budgets, measure)

    def bars(self) -> dict[str, tuple[str, str]]:
        """The class and group of each bar of `plot`, by its id in an SVG."""
        return {
            f"bar-{row}-{column}": (label, group)
            for column, (group, _) in enumerate(self._groups())
            for row, label in enumerate(self._budgets.classes)
        }

    def bouts(self) -> Iterator[dict[str, Any]]:
        """Those behind the `bars`, each in its video's own time."""
        for group, trial in ((group, t) for group, trials in self._groups() for t in trials):
            who = {column: trial.values.get(column) for column in ("arena", "track", "subject")}
            for label, (path, since, until) in product(self._budgets.classes, trial.videos):
                for start, end in trial.segments.get(label, ()):
                    if start < until and (end > since or start >= since):
                        times = {"start": max(start - since, 0), "end": min(end, until) - since}
                        yield {"group": group, "label": label, "video": path, **who, **times}

    def _groups(self) -> list[tuple[str, list[Trial]]]:
        from vidspan.study.group_plot import bars, group_columns

        budgets = self.tests.budgets if self.tests else self._budgets
        columns = self.tests.factors if self.tests else group_columns(budgets)
        groups = budgets.groups(columns)
        return [(name, groups[key]) for key, name in bars(budgets, columns).items()]

    def ethogram(self) -> Figure:
        """The bouts of each recording along time, by group."""
        from vidspan.study.group_plot import group_columns

        budgets = self._budgets
        columns = [c for c in group_columns(budgets) if c not in ("video", "subject", "track")]
        paths = {trial.path for trial in budgets.trials}
        with_folders = len({path.name for path in paths}) < len(paths)
        rows = [
            (", ".join(key), f"{trial.path.parent.name}/" * with_folders + trial.name, trial)
            for key, trials in budgets.groups(columns).items()
            for trial in trials
        ]
        return ethogram_of(rows, budgets.classes, budgets.known)

    def as_dict(self) -> dict[str, Any]:
        return {
            "rows": self.rows,
            "agreement": self.agreement and self.agreement.rows,
            "tests": self.tests and self.tests.rows,
            "method": self.tests and self.tests.method,
            "movement": self.movement and self.movement.rows,
            "sequences": self.sequences.rows,
            "transitions": self.sequences.transitions,
            "warnings": self.warnings,
            "failed": self.failed,
        }

    def _sentences(self) -> Sequence[str]:
        return [*self.failed, *self.warnings]
