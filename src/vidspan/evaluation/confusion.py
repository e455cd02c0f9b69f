"""What is mistaken for what, counted and drawn."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from enum import Enum
from typing import TYPE_CHECKING

import numpy as np

from vidspan.files import PathLike, write_csv
from vidspan.labels.names import natural

if TYPE_CHECKING:
    from vidspan.plots import Plot

_MAX_DRAWN = 60


class Other(Enum):
    NONE = "(none)"
    UNREADABLE = "(unreadable)"


Key = str | Other


class Confusion:
    """Each row adds up to the amount of its true class.

    With several labels, one that is missed is shared among those given wrongly, or goes to
    `(none)` if there are none. With one label each, that is the usual matrix.
    """

    def __init__(self, classes: Sequence[str], unit: str) -> None:
        self._classes, self._unit = classes, unit
        self.cells: dict[tuple[Key, Key], float] = defaultdict(float)

    @classmethod
    def of(
        cls, classes: Sequence[str], unit: str, rows: Iterable[tuple[str, str, float]]
    ) -> Confusion:
        """The inverse of `rows`."""
        confusion, others = cls(classes, unit), {each.value: each for each in Other}
        for true, said, amount in rows:
            confusion.cells[others.get(true, true), others.get(said, said)] += amount
        return confusion

    def add(self, truth: Iterable[str], given: Iterable[Key], amount: float = 1) -> None:
        true: set[Key] = set(truth)
        said = set(given)
        for name in true & said:
            self.cells[name, name] += amount
        if true == said and true:
            return
        wrong = said - true or {Other.NONE}
        for missed in true - said or {Other.NONE}:
            for name in wrong:
                self.cells[missed, name] += amount / len(wrong)

    def rows(self) -> list[tuple[str, str, float]]:
        order = {key: number for number, key in enumerate(self._keys())}
        cells = sorted(self.cells.items(), key=lambda cell: [order[key] for key in cell[0]])
        return [(_name(true), _name(said), _number(amount)) for (true, said), amount in cells]

    def write_table(self, path: PathLike) -> None:
        write_csv(path, ["truth", "predicted", self._unit], self.rows())

    def figure(self, title: str) -> Plot:
        from vidspan.plots.grids import confusion_figure

        totals: dict[Key, float] = defaultdict(float)
        errors: dict[Key, float] = defaultdict(float)
        for (true, said), amount in self.cells.items():
            totals[true] += amount
            for key in true, said:
                errors[key] += amount * (true != said)
        keys = [key for key in self._keys() if key in errors]
        keys.sort(key=lambda key: (isinstance(key, Other), natural(_name(key))))
        if len(keys) > _MAX_DRAWN:
            worst = set(sorted(keys, key=lambda key: -errors[key])[:_MAX_DRAWN])
            keys = [key for key in keys if key in worst]
            title += f"\nThe {_MAX_DRAWN} classes with the most errors"
        # Rows and columns are the same, so that only right answers lie on the diagonal.
        amounts = np.array([[self.cells.get((r, c), 0) for c in keys] for r in keys], float)
        shares = amounts / np.array([totals.get(key) or 1 for key in keys])[:, None]
        title += f"\nNumbers are {self._unit}"
        return confusion_figure([*map(_name, keys)], amounts, shares, title)

    def _keys(self) -> list[Key]:
        seen = {key for keys in self.cells for key in keys if isinstance(key, str)}
        return [*self._classes, *sorted(seen.difference(self._classes)), *Other]


def _name(key: Key) -> str:
    return key.value if isinstance(key, Other) else key


def _number(amount: float) -> float:
    amount = round(amount, 3)
    return int(amount) if amount == int(amount) else amount
