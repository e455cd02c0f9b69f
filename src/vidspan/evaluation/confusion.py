"""What is mistaken for what, counted and drawn."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from vidspan.files import PathLike, write_csv
from vidspan.labels.names import natural

if TYPE_CHECKING:
    from vidspan.plots import Plot

_MAX_DRAWN = 60
NONE, UNREADABLE = OTHERS = ("(none)", "(unreadable)")
"""The rows and columns that are no class."""


class Confusion:
    """Each row adds up to the amount of its true class.

    With several labels, one that is missed is shared among those given wrongly, or goes to
    `(none)` if there are none. With one label each, that is the usual matrix.
    """

    def __init__(self, classes: Sequence[str], unit: str) -> None:
        self._classes, self._unit = classes, unit
        self.cells: dict[tuple[str, str], float] = defaultdict(float)

    @classmethod
    def of(
        cls, classes: Sequence[str], unit: str, rows: Iterable[tuple[str, str, float]]
    ) -> Confusion:
        """The inverse of `rows`."""
        confusion = cls(classes, unit)
        confusion.cells.update({(true, said): amount for true, said, amount in rows})
        return confusion

    def add(self, truth: Iterable[str], given: Iterable[str], amount: float = 1) -> None:
        true, said = set(truth), set(given)
        for name in true & said:
            self.cells[name, name] += amount
        if true == said and true:
            return
        wrong = said - true or {NONE}
        for missed in true - said or {NONE}:
            for name in wrong:
                self.cells[missed, name] += amount / len(wrong)

    def rows(self) -> list[tuple[str, str, float]]:
        strangers = {key for pair in self.cells for key in pair} - {*self._classes, *OTHERS}
        order = {key: n for n, key in enumerate([*self._classes, *sorted(strangers), *OTHERS])}
        cells = sorted(self.cells.items(), key=lambda cell: [order[key] for key in cell[0]])
        return [(*pair, _number(amount)) for pair, amount in cells]

    def by_truth(self) -> dict[str, dict[str, float]]:
        """Each row's amounts, by the class that was given."""
        rows: dict[str, dict[str, float]] = defaultdict(dict)
        for (true, said), amount in self.cells.items():
            rows[true][said] = amount
        return rows

    def write_table(self, path: PathLike) -> None:
        write_csv(path, ["truth", "predicted", self._unit], self.rows())

    def figure(self, title: str) -> Plot:
        from vidspan.plots.grids import confusion_figure

        totals: dict[str, float] = defaultdict(float)
        errors: dict[str, float] = defaultdict(float)
        for (true, said), amount in self.cells.items():
            totals[true] += amount
            for key in true, said:
                errors[key] += amount * (true != said)
        keys = sorted(errors, key=lambda key: (key in OTHERS, natural(key)))
        if len(keys) > _MAX_DRAWN:
            worst = set(sorted(keys, key=lambda key: -errors[key])[:_MAX_DRAWN])
            keys = [key for key in keys if key in worst]
            title += f"\nThe {_MAX_DRAWN} classes with the most errors"
        # Rows and columns are the same, so that only right answers lie on the diagonal.
        amounts = np.array([[self.cells.get((r, c), 0) for c in keys] for r in keys], float)
        shares = amounts / np.array([totals.get(key) or 1 for key in keys])[:, None]
        title += f"\nNumbers are {self._unit}"
        return confusion_figure(keys, amounts, shares, title)


def _number(amount: float) -> float:
    amount = round(amount, 3)
    return int(amount) if amount == int(amount) else amount
