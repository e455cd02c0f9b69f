"""A picture of videos' answers: a row for each video and a column for each class."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from vidspan.plots import Plot, short_names

_MAX_ROWS, _MAX_CLASSES = 50, 16


def score_figure(answers: Sequence[tuple[str, Mapping[str, float]]]) -> Plot:
    """Of the first videos, each with its name, and of the strongest classes."""
    shown, classes = answers[:_MAX_ROWS], list(answers[0][1])
    scores = np.array([list(own.values()) for _, own in shown])
    kept = np.sort(np.argsort(-scores.max(0), kind="stable")[:_MAX_CLASSES])
    figure = Plot(figsize=(0.6 * len(kept), 0.3 * len(shown)), dpi=110)
    axes = figure.add_axes((0, 0, 1, 1))
    axes.imshow(scores[:, kept], cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), score in np.ndenumerate(scores[:, kept]):
        colour = "white" if score > 0.6 else "black"
        axes.text(column, row, f"{score:.2f}", ha="center", va="center", color=colour, size=9)
    axes.set_yticks(
        range(len(shown)), short_names([name for name, _ in shown], 40), parse_math=False
    )
    names = short_names([classes[number] for number in kept])
    axes.set_xticks(range(len(kept)), names, parse_math=False, rotation=45, ha="right")
    title = "Each class's probability"
    if (len(shown), len(kept)) != (len(answers), len(classes)):
        title += f": {len(shown)} of {len(answers)} videos, {len(kept)} of {len(classes)} classes"
    axes.set_title(title, loc="left", fontsize=10)
    return figure
