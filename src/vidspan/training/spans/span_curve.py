"""The picture of a sweep: the score at each span, and what one frame tells of each class."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from vidspan.plots import Plot
    from vidspan.training.spans.result import SweepResult

_MOST_CLASSES = 16
_LONGEST_NAME = 24


def spans_figure(result: SweepResult) -> Plot:
    from vidspan.plots import Plot

    figure = Plot(figsize=(10.5, 4.2), dpi=110, layout="constrained")
    curve, classes = figure.subplots(1, 2, width_ratios=[3, 2])
    _curve(curve, result)
    _classes(classes, result.static_bias["classes"])
    return figure


def _curve(axes: Axes, result: SweepResult) -> None:
    rows, places = result.spans, range(len(result.spans))
    reach = [[row.score - row.low for row in rows], [row.high - row.score for row in rows]]
    axes.errorbar(places, [r.score for r in rows], reach, fmt="o-", capsize=4, label="95% interval")
    place = [row.span for row in rows].index(result.recommended)
    axes.plot(place, rows[place].score, "o", ms=15, mfc="none", mew=2, c="C1", label="recommended")
    axes.axhline(result.chance, color="grey", linestyle="--", label="chance")
    names = [
        "whole\nvideo"
        if row.span == "video"
        else f"{row.span} frame{'s' * (row.span > 1)}"
        + f"\n{row.seconds or 0:.2g} s" * bool(row.seconds)
        for row in rows
    ]
    axes.set_xticks(places, names)
    axes.set(ylabel=f"held-out {result.metric}", ylim=(0, 1.05), title="Score by span")
    axes.grid(axis="y", alpha=0.3)
    axes.legend(loc="best")


def _classes(axes: Axes, classes: dict[str, dict[str, Any]]) -> None:
    names = sorted(classes, key=lambda name: classes[name]["chance"] - classes[name]["score"])
    shown, places = names[:_MOST_CLASSES], range(min(len(names), _MOST_CLASSES))
    axes.barh(places, [classes[name]["score"] for name in shown], height=0.6)
    axes.plot([classes[name]["chance"] for name in shown], places, "k|", ms=12, mew=2)
    short = [n if len(n) <= _LONGEST_NAME else f"{n[: _LONGEST_NAME - 1]}…" for n in shown]
    axes.set_yticks(places, short, parse_math=False)
    part = f" (top {len(shown)} of {len(names)})" if len(shown) < len(names) else ""
    axes.set(xlim=(0, 1), xlabel="average precision; the mark is chance")
    axes.set_title(f"From one frame{part}")
    axes.invert_yaxis()
