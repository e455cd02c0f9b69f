"""Learning curves: on the terminal while they grow, and as a table and a picture at the end."""

from __future__ import annotations

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from rich.progress import Progress

from vidspan.files import write_csv
from vidspan.geometry import Span
from vidspan.progress import console, say, shows_bars
from vidspan.store.records import TrainingRecord
from vidspan.store.sweep_record import SweepRecord

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from vidspan.plots import Plot

_LINE_SECONDS = 10.0


class Point(NamedTuple):
    step: int
    epoch: float
    seconds: float
    learning_rate: float
    training_loss: float
    validation_loss: float | None
    validation_score: float | None


@dataclass
class History:
    """How one network is doing."""

    points: list[Point] = field(default_factory=list)
    best_step: int | None = None
    best_score: float = -1.0
    loss_sum: float = 0.0
    loss_steps: int = 0


class Reporter:
    """A bar on a terminal, and everywhere a line for a validation now and then."""

    def __init__(self, metric: str) -> None:
        self._metric = metric
        self._bar = Progress(console=console, transient=True, disable=not shows_bars())
        self._task = self._bar.add_task("Training", total=1.0)
        self._progress, self._said_at = 0.0, -math.inf

    def __enter__(self) -> Reporter:
        if shows_bars():
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if shows_bars():
            self._bar.stop()

    def advance(self, progress: float) -> None:
        self._progress = progress
        self._bar.update(self._task, completed=progress)

    def add(self, points: Mapping[Span, Point]) -> None:
        if time.monotonic() - self._said_at < _LINE_SECONDS and self._progress < 1:
            return
        self._said_at = time.monotonic()
        lead = min(points.values(), key=lambda point: point.training_loss)
        line = f"{self._progress:4.0%}  epoch {lead.epoch:5.1f}  loss {lead.training_loss:.3f}"
        if lead.validation_score is None:
            say(line)
        elif len(points) == 1:
            say(f"{line}  validation {self._metric} {lead.validation_score:.3f}")
        else:
            scores = (f"{span}: {point.validation_score:.3f}" for span, point in points.items())
            say(f"{line}  validation by span  {'  '.join(scores)}")


def _validated(points: Sequence[Point]) -> list[Point]:
    return [point for point in points if point.validation_score is not None]


def write_curves(path: Path, points: Sequence[Point]) -> None:
    """A row for each validation, or for every point where there is none."""
    points = _validated(points) or points
    rows = [
        [x if x is None or isinstance(x, int) else float(f"{x:.6g}") for x in p] for p in points
    ]
    write_csv(path, Point._fields, rows)


def draw_spans(axes: Axes, sweep: SweepRecord) -> None:
    rows, places = sweep.spans, range(len(sweep.spans))
    reach = [[row.score - row.low for row in rows], [row.high - row.score for row in rows]]
    axes.errorbar(places, [r.score for r in rows], reach, fmt="o-", capsize=4, label="95% interval")
    place = [row.span for row in rows].index(sweep.recommended)
    axes.plot(place, rows[place].score, "o", ms=15, mfc="none", mew=2, c="C1", label="chosen")
    axes.axhline(sweep.chance, color="grey", linestyle="--", label="chance")
    fps, spans = sweep.fps, (row.span for row in rows)
    names = [f"{float(f'{s / fps:.2g}'):g}" if fps and s != "video" else str(s) for s in spans]
    axes.set_xticks(places, names)
    axes.set(xlabel=f"span in {'seconds' if fps else 'frames'}", ylim=(0, 1.04))
    axes.set(ylabel=f"held-out {sweep.metric}", title="Score by span")
    axes.grid(axis="y", alpha=0.3)
    axes.legend(loc="best")


def curves_figure(points: Sequence[Point], metric: str, facts: TrainingRecord) -> Plot:
    from vidspan.plots import Plot

    epochs = [point.epoch for point in points]
    validated, by_data = _validated(points), facts.learning_curve
    count = max(sum(map(bool, (points, validated, facts.sweep, by_data))), 1)
    figure = Plot(figsize=(width := 1 + 4 * count, 3.4), dpi=110)
    # Finding the margins would take longer than fitting the frozen paths again.
    figure.subplots_adjust(0.75 / width, 0.15, 1 - 0.25 / width, 0.9, wspace=0.22)
    panels = list(figure.subplots(1, count, squeeze=False)[0])
    if by_data:
        panel = panels.pop()
        panel.plot([100 * p.share for p in by_data], [p.score for p in by_data], "o-", color="C2")
        panel.set(xlabel="% of the labelled data", xlim=(0, 104), ylabel=f"held-out {metric}")
        panel.set(ylim=(0, 1.04), title="The linear heads: would more labels help?")
        panel.grid(alpha=0.3)
    if facts.sweep:
        draw_spans(panels.pop(), facts.sweep)
    if not points:
        return figure
    panels[0].set_title("The trained network")
    panels[0].plot(epochs, [point.training_loss for point in points], ".-", label="training")
    if validated:
        epochs = [point.epoch for point in validated]
        panels[0].plot(epochs, [p.validation_loss for p in validated], ".-", label="validation")
        panels[1].plot(epochs, [p.validation_score for p in validated], ".-", color="C1")
        for point in validated:
            if point.step == facts.kept_step:
                label = f"weights kept: {point.validation_score:.3f}"
                panels[1].plot(point.epoch, point.validation_score, "k*", ms=11, label=label)
        panels[1].set(ylabel=f"validation {metric}", ylim=(0, 1.04))
    panels[0].set(ylabel="loss", ylim=(0, None))
    for panel in panels:
        panel.set(xlabel="epoch", xlim=(0, None))
        panel.grid(alpha=0.3)
        panel.legend(loc="upper right" if panel is panels[0] else "lower right")
    return figure
