"""The plot of score by group, and what it shares with the confusion matrix."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from vidspan.progress import printable

if TYPE_CHECKING:
    from vidspan.plots import Plot

_MAX_NAMED_GROUPS = 60


def groups_figure(
    scores: Mapping[str, float | None],
    overall: float | None,
    low: float | None,
    high: float | None,
    chance: float | None,
    title: str,
    by: str,
    metric: str,
) -> Plot:
    """A dot for each group, the weakest at the top, over the score of all and its interval."""
    from vidspan.plots import Plot, short_names

    known = sorted((score, name) for name, score in scores.items() if score is not None)
    named = len(known) <= _MAX_NAMED_GROUPS
    figure = Plot(figsize=(6, max(0.25 * len(known), 1.5) if named else 4), dpi=110)
    axes = figure.add_axes((0, 0, 1, 1))
    if low is not None and high is not None:
        axes.axvspan(low, high, color="#dbe9f6", label="95% interval")
    if overall is not None and chance is not None:
        axes.axvline(overall, color="#2171b5", label="all videos")
        axes.axvline(chance, color="grey", linestyle="--", label="chance")
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    rows = range(len(known))
    axes.plot([score for score, _ in known], rows, "o" if named else ".", color="#08306b")
    names = short_names(name for _, name in known) if named else []
    axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.set_ylabel(
        short_names([by])[0] + ("" if named else f" ({len(known):,})"), parse_math=False
    )
    axes.set(xlabel=metric, xlim=(-0.02, 1.02), ylim=(max(len(known), 1) - 0.5, -0.5))
    axes.grid(axis="y", alpha=0.3)
    if empty := len(scores) - len(known):
        title += f"\n{empty:,} of {len(scores):,} have no labels, and so no score"
    axes.set_title(printable(title), parse_math=False, fontsize=11)
    return figure
