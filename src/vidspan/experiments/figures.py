"""The experiments' figures."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure

from vidspan.experiments.report import Row

Named = Mapping[str, Row]

_COLOURS = {
    "bagnet1": "#999999",
    "bagnet9": "#0072B2",
    "bagnet17": "#56B4E9",
    "bagnet33": "#E69F00",
    "r3d50": "#D55E00",
}
_MARKERS = {16: "o", 32: "s", 64: "^"}
_CHANCE = 1 / 3


def new_figure(width: float = 6.4, height: float = 3.6) -> Figure:
    """Sizes are in inches. The figure needs no display, and leaves pyplot's state alone."""
    return Figure((width, height), layout="constrained")


def bars(
    rows: Named, series: Mapping[str, str], xlabel: str, chance: float | None = None
) -> Figure:
    """`series` gives the column of scores behind each name in the legend."""
    figure = new_figure(height=1.4 + 0.25 * len(rows) * len(series))
    axes, height = figure.subplots(), 0.8 / len(series)
    for number, (label, column) in enumerate(series.items()):
        places = np.arange(len(rows)) + (number + 0.5) * height - 0.4
        lengths = np.array([row[column] for row in rows.values()], float)
        drawn = axes.barh(places, lengths, height, label=label)
        axes.bar_label(drawn, fmt="%.3f", padding=2, fontsize="small")
    if chance is not None:
        axes.axvline(chance, color="grey", linestyle=":", label="chance")
    axes.set_yticks(range(len(rows)), list(rows))
    axes.set(xlim=(0, 1.1), xlabel=xlabel)
    axes.invert_yaxis()
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure


def figure3(rows: Sequence[Row]) -> Figure:
    """Video BagNet's: accuracy on both test sets, by model and duration."""
    figure = new_figure(7.6, 3.2)
    models, durations = _models(rows), sorted({row["duration"] for row in rows})
    panels = {"same_order": "(a) Without permutations", "permuted": "(b) With permutations"}
    step = 0.8 / len(models)
    for axes, column in zip(figure.subplots(1, 2, sharey=True), panels, strict=True):
        for number, model in enumerate(models):
            of_model = [row for row in rows if row["model"] == model]
            spread = [row.get(f"{column}_sd") for row in of_model]
            axes.bar(
                [
                    durations.index(row["duration"]) + (number + 0.5) * step - 0.4
                    for row in of_model
                ],
                [row[column] for row in of_model],
                step,
                yerr=None if None in spread else spread,
                color=_COLOURS[model],
                label=model,
            )
        axes.axhline(_CHANCE, color="black", linestyle=":", linewidth=1, label="chance")
        axes.set_xticks(range(len(durations)), [str(duration) for duration in durations])
        axes.set(title=panels[column], xlabel="Frames of a sub-action", ylim=(0, 1.02))
    figure.axes[0].set_ylabel("Accuracy")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", frameon=False)
    return figure


def figure4(rows: Sequence[Row]) -> Figure:
    """Video BagNet's: permuted accuracy against the share of windows that see one sub-action."""
    figure = new_figure(6.4, 3.4)
    axes = figure.subplots()
    for row in rows:
        axes.scatter(
            row["single_action_share"],
            row["permuted"],
            color=_COLOURS[row["model"]],
            marker=_MARKERS[row["duration"]],
            edgecolors="white",
            s=64,
        )
    for model in _models(rows):
        axes.plot([], [], color=_COLOURS[model], linewidth=6, label=model)
    for duration in sorted({row["duration"] for row in rows}):
        axes.plot([], [], _MARKERS[duration], color="black", label=f"{duration} frames")
    axes.set(
        xlabel="Share of windows within one sub-action",
        ylabel="Accuracy with permutations",
        xlim=(-0.04, 1.04),
        ylim=(min(0.5, *(row["permuted"] for row in rows)) - 0.04, 1.03),
    )
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center", frameon=False)
    return figure


def hidden_for_figure(models: Named, shortcuts: Named, columns: Mapping[str, int]) -> Figure:
    """`columns` gives the turns that each stands for."""
    figure = new_figure(7.6, 3.6)
    axes = figure.subplots()
    turns = [*map(str, columns.values())]
    for name, row in {**models, **shortcuts}.items():
        values = [row[column] for column in columns]
        axes.plot(turns, values, "o-" if name in models else ".--", label=name)
    axes.set(xlabel="Turns for which the snitch has been hidden", ylabel="Top-1")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center", frameon=False, fontsize="small")
    return figure


def endings_figure(models: Named, shortcuts: Named) -> Figure:
    named = [*models.items(), *((f"shortcut: {name}", row) for name, row in shortcuts.items())]
    named.sort(key=lambda pair: pair[1]["top1"])
    figure = new_figure(7.6, 1.3 + 0.22 * len(named))
    axes = figure.subplots()
    for column, label, colour, marker in (
        ("top1_hidden", "hidden endings", "#D55E00", "s"),
        ("top1", "all", "black", "|"),
        ("top1_visible", "visible endings", "#0072B2", "o"),
    ):
        values = [row[column] for _, row in named]
        axes.plot(values, [name for name, _ in named], marker, color=colour, label=label)
    axes.set(xlabel="Top-1 on the stand-in for CATER", xlim=(0, 1.03))
    axes.grid(alpha=0.3)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure


def span_curve(rows: Sequence[Row]) -> Figure:
    figure = new_figure(7.6, 3.2)
    axes = figure.subplots()
    for order, colour in ("usual", "#D55E00"), ("any", "#0072B2"):
        of_order = [row for row in rows if row["order"] == order]
        for column, label, style in (
            ("accuracy", "as recorded", "o-"),
            ("reordered", "reordered", "s--"),
        ):
            points = [[row[name] for row in of_order] for name in ("span", column)]
            axes.plot(*points, style, color=colour, label=f"--order {order}, {label}")
    axes.set(xlabel="Span", ylabel="Held-out frame accuracy")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center", frameon=False)
    return figure


def _models(rows: Sequence[Row]) -> list[str]:
    return [model for model in _COLOURS if any(row["model"] == model for row in rows)]
