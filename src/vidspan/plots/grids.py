"""Grids of shaded numbers: videos' scores, and the confusion matrix."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from vidspan.plots import Plot, short_names

_MAX_ROWS, _MAX_CLASSES = 50, 16


def score_figure(answers: Sequence[tuple[str, Mapping[str, float]]]) -> Plot:
    """A row for each of the first videos, with its name, and a column for each strong class."""
    shown, classes = answers[:_MAX_ROWS], list(answers[0][1])
    scores = np.array([list(by_class.values()) for _, by_class in shown])
    kept = np.sort(np.argsort(-scores.max(0), kind="stable")[:_MAX_CLASSES])
    figure = Plot(figsize=(0.6 * len(kept), 0.3 * len(shown)), dpi=110)
    rows, columns = (
        short_names([name for name, _ in shown], 40),
        short_names(classes[n] for n in kept),
    )
    _shade(figure, scores[:, kept], scores[:, kept], "{:.2f}".format, rows, columns, points=9)
    title = "Each class's probability"
    if (len(shown), len(kept)) != (len(answers), len(classes)):
        title += f": {len(shown)} of {len(answers)} videos, {len(kept)} of {len(classes)} classes"
    figure.axes[0].set_title(title, loc="left", fontsize=10)
    return figure


def confusion_figure(
    names: Sequence[str], amounts: np.ndarray, shares: np.ndarray, title: str
) -> Plot:
    """`amounts` and their `shares` of the true class are (true classes, predicted classes)."""

    def text(amount: float) -> str:
        if amount < 0.05:
            return ""
        return f"{amount:.0f}" if amount >= 9.95 else f"{round(amount, 1):g}"

    side, names = len(names), short_names(names)
    inches = side * max(3.6 / side, 0.24 if side > 20 else 0.42)
    figure = Plot(figsize=(inches, inches), dpi=110)
    _shade(figure, shares, amounts, text, names, names, points=7 if side > 20 else 10)
    (axes,) = figure.axes
    axes.set(xlabel="Predicted", ylabel="Truth")
    axes.set_title(title, parse_math=False, fontsize=11)
    bar = figure.add_axes((1 + 0.15 / inches, 0, 0.15 / inches, 1))
    figure.colorbar(axes.images[0], bar, label="Share of the true class")
    return figure


def _shade(
    figure: Plot,
    shares: np.ndarray,
    numbers: np.ndarray,
    text: Callable[[float], str],
    rows: Sequence[str],
    columns: Sequence[str],
    points: int,
) -> None:
    axes = figure.add_axes((0, 0, 1, 1))
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    plain: dict[str, Any] = {"parse_math": False, "fontsize": points}
    axes.set_xticks(
        range(len(columns)), columns, rotation=45, ha="right", rotation_mode="anchor", **plain
    )
    axes.set_yticks(range(len(rows)), rows, **plain)
    for (row, column), number in np.ndenumerate(numbers):
        if label := text(float(number)):
            colour = "white" if shares[row, column] > 0.55 else "black"
            size = points if len(label) < 5 else points - 2
            axes.text(column, row, label, ha="center", va="center", color=colour, fontsize=size)
