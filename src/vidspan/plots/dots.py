"""Named scores as dots, beside the score that they are compared with and beside chance."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from vidspan.plots import Plot, short_names
from vidspan.progress import printable

_MAX_NAMED = 60


def dot_figure(
    scores: Mapping[str, float],
    lines: Mapping[str, float | None],
    *,
    title: str,
    metric: str,
    rows_are: str,
    band: tuple[float | None, float | None] = (None, None),
    intervals: Sequence[tuple[float, float]] = (),
) -> Plot:
    """`lines` has the score to compare with, then chance, by their names in the legend.

    `band` is the 95% interval of the former, and `intervals` has that of each dot.
    """
    named, rows = len(scores) <= _MAX_NAMED, range(len(scores))
    figure = Plot(figsize=(6, max(0.25 * len(rows), 1.5) if named else 4), dpi=110)
    axes = figure.add_axes((0, 0, 1, 1))
    if band[0] is not None and band[1] is not None:
        axes.axvspan(band[0], band[1], color="#dbe9f6", label="95% interval")
    if intervals:
        axes.hlines(rows, *zip(*intervals, strict=True), color="#08306b", label="95% interval")
    for (name, score), colour, style in zip(
        lines.items(), ("#2171b5", "grey"), ("-", "--"), strict=True
    ):
        if score is not None:
            axes.axvline(score, color=colour, linestyle=style, label=name)
            axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    axes.plot([*scores.values()], rows, "o" if named else ".", color="#08306b")
    names = short_names(scores) if named else []
    axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.set_ylabel(
        short_names([rows_are])[0] + f" ({len(rows):,})" * (not named), parse_math=False
    )
    axes.set(xlabel=metric, xlim=(-0.02, 1.02), ylim=(max(len(rows), 1) - 0.5, -0.5))
    axes.grid(axis="y", alpha=0.3)
    axes.set_title(printable(title), parse_math=False, fontsize=11)
    return figure
