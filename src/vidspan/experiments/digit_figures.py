"""Video BagNet's Figures 3 and 4."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from vidspan.experiments.report import Row, new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COLOURS = {
    "bagnet1": "#999999",
    "bagnet9": "#0072B2",
    "bagnet17": "#56B4E9",
    "bagnet33": "#E69F00",
    "r3d50": "#D55E00",
}
_MARKERS = {16: "o", 32: "s", 64: "^"}
_CHANCE = 1 / 3


def figure3(rows: Sequence[Row]) -> Figure:
    """Accuracy on both test sets, by model and duration."""
    figure = new_figure(7.6, 3.2)
    models, durations = _models(rows), sorted({row["duration"] for row in rows})
    panels = {"same_order": "(a) Without permutations", "permuted": "(b) With permutations"}
    step = 0.8 / len(models)
    for axes, column in zip(figure.subplots(1, 2, sharey=True), panels, strict=True):
        for number, model in enumerate(models):
            own = [row for row in rows if row["model"] == model]
            spread = [row.get(f"{column}_sd") for row in own]
            axes.bar(
                [durations.index(row["duration"]) + (number + 0.5) * step - 0.4 for row in own],
                [row[column] for row in own],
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
    """Permuted accuracy against the share of windows that see one sub-action."""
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


def _models(rows: Sequence[Row]) -> list[str]:
    return [model for model in _COLOURS if any(row["model"] == model for row in rows)]
