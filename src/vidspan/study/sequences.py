"""The order of each recording's bouts, how it departs from a procedure, and what follows what."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from vidspan.labels.stretches import subtract
from vidspan.study.table import Budgets, Table
from vidspan.study.trials import Trial

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

DEPARTURES = ("skipped", "repeated", "out_of_order", "unexpected")
TRANSITIONS = ("from", "to", "count", "probability")
_MAX_CLASSES = 30


@dataclass(frozen=True)
class Sequences(Table):
    """A row for each recording. Its `sequence` and `DEPARTURES` are lists of classes."""

    transition_columns: list[str]
    transitions: list[dict[str, Any]]
    """For each group, the pairs of classes that occur in turn."""
    _classes: Sequence[str] = field(repr=False)

    def to_pandas(self, table: str = "sequences") -> DataFrame:
        """The `sequences` or the `transitions`."""
        from vidspan.notebook import chosen_table

        tables = {"sequences": lambda: self.rows, "transitions": lambda: self.transitions}
        return chosen_table(table, tables)

    def plot(self) -> Figure:
        """The transitions of all groups together, as a matrix of counts."""
        from vidspan.plots import Plot, short_names

        counts, totals = Counter[tuple[str, str]](), Counter[str]()
        for row in self.transitions:
            counts[row["from"], row["to"]] += row["count"]
            totals.update(dict.fromkeys([row["from"], row["to"]], row["count"]))
        shown = sorted(self._classes, key=lambda name: -totals[name])[:_MAX_CLASSES]
        shown = [name for name in self._classes if name in shown] or [""]
        matrix = np.array([[counts[one, other] for other in shown] for one in shown])
        shares = matrix / matrix.sum(axis=1, keepdims=True).clip(1)
        side = 2.5 + 0.35 * len(shown)
        figure = Plot(figsize=(side + 1, side), dpi=110, layout="constrained")
        axes = figure.add_subplot(xlabel="To", ylabel="From")
        image = axes.imshow(shares, "Blues", vmin=0, vmax=1)
        figure.colorbar(image, label="Share of the row", shrink=0.7)
        for y, x in np.argwhere(matrix):
            colour = "w" if shares[y, x] > 0.55 else "k"
            axes.text(x, y, str(matrix[y, x]), ha="center", va="center", color=colour, size=8)
        axes.set_xticks(range(len(shown)), short_names(shown), rotation=90, parse_math=False)
        axes.set_yticks(range(len(shown)), short_names(shown), parse_math=False)
        if len(shown) < len(self._classes):
            axes.set_title(f"The commonest {len(shown)} of {len(self._classes)} classes.", size=9)
        return figure


def sequences_of(budgets: Budgets, expected: Sequence[str]) -> Sequences:
    def header(columns: Sequence[str], taken: Sequence[str]) -> list[str]:
        return [*("own_" * (c in taken) + budgets.headers[c] for c in columns), *taken]

    columns = header([*budgets.headers], ["sequence", *DEPARTURES * bool(expected)])
    pair_columns, rows, transitions = header(budgets.by, TRANSITIONS), [], []
    places = {name: number for number, name in enumerate(budgets.classes)}
    for key, trials in budgets.groups(budgets.by).items():
        counts = Counter[tuple[str, str]]()
        for trial in budgets.without_further_cameras(trials):
            if looked_for := [name for name in budgets.classes if trial.scored_for(name)]:
                runs = _runs(trial, looked_for)
                counts.update(pair for run in runs for pair in pairwise(run))
                sequence = runs[0]
                for run in runs[1:]:
                    # A bout that goes on after unscored time is no repetition.
                    sequence += run[run[:1] == sequence[-1:] :]
                steps = [name for name in expected if trial.scored_for(name)]
                cells = [trial.values.get(column, "") for column in budgets.headers]
                found = departures(sequence, steps) if expected else ()
                rows.append(dict(zip(columns, (*cells, sequence, *found), strict=True)))
        leaving = Counter(one for one, _ in counts.elements())
        for pair in sorted(counts, key=lambda pair: [*map(places.get, pair)]):
            figures = counts[pair], round(counts[pair] / leaving[pair[0]], 6)
            transitions.append(dict(zip(pair_columns, (*key, *pair, *figures), strict=True)))
    return Sequences(columns, rows, pair_columns, transitions, budgets.classes)


def _runs(trial: Trial, classes: Sequence[str]) -> list[list[str]]:
    """The bouts' classes in order of onset, for each stretch of scored time."""
    bouts = sorted((times, name) for name in classes for times in trial.segments.get(name, ()))
    blind = (trial.unknown.get(name, ()) for name in classes)
    watched = subtract(trial.scored, (times for each in blind for times in each))
    starts = np.array([start for start, _ in watched[1:]])
    runs: list[list[str]] = [[] for _ in range(len(starts) + 1)]
    for (start, _), name in bouts:
        runs[starts.searchsorted(start, "right")].append(name)
    return runs


def departures(sequence: Sequence[str], expected: Sequence[str]) -> list[list[str]]:
    """The `DEPARTURES`. The steps that are in order are the longest common subsequence."""
    done = [name for name in sequence if name in expected]
    longest = np.zeros((len(expected) + 1, len(done) + 1), int)
    for step, name in enumerate(expected):
        matched = longest[step, :-1] + [each == name for each in done]
        longest[step + 1, 1:] = np.maximum.accumulate(np.maximum(matched, longest[step, 1:]))
    missed, place = list[str](), len(done)
    for step in reversed(range(len(expected))):
        if longest[step + 1, place] == longest[step, place]:
            missed.insert(0, expected[step])
        else:
            place = int(longest[step + 1].searchsorted(longest[step + 1, place])) - 1
    skipped, repeated = Counter(expected) - Counter(done), Counter(done) - Counter(expected)
    found = skipped, repeated, Counter(missed) - skipped
    others = dict.fromkeys(name for name in sequence if name not in expected)
    return [*([*each.elements()] for each in found), [*others]]
