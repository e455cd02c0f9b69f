"""A picture of one video's timeline: a lane for each class, with its scores and segments."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from matplotlib.ticker import FuncFormatter, MaxNLocator, MultipleLocator

from vidspan.labels.labelled import Stretch
from vidspan.labels.stretches import subtract
from vidspan.plots import UNSCORED, Plot, class_colours, short_names

Chunks = Iterable[tuple[np.ndarray, np.ndarray]]
"""(windows,) seconds and their (windows, classes) smoothed scores."""

_COLUMNS = 1200
_MIN_LANES, _MAX_LANES = 8, 20
_LANE_INCHES = 0.55
# As shares of a lane: the score from 0 to 1, and the bar of segments beneath it.
_SCORE_HEIGHT, _BAR_HEIGHT = 0.68, 0.16
_CLOCK_STEPS = (15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 43200)


def timeline_figure(
    chunks: Chunks,
    classes: Sequence[str],
    scored: Sequence[Stretch],
    segments: Mapping[str, Sequence[Stretch]],
    thresholds: Sequence[float] | None,
    title: str = "",
) -> Plot:
    start, end = scored[0][0], scored[-1][1]
    seconds, low, high = _envelope(chunks, len(classes), (start, end))
    ranked = sorted(
        range(len(classes)), key=lambda c: (classes[c] not in segments, -high[:, c].max())
    )
    wanted = len(classes) if len(classes) <= _MAX_LANES else max(len(segments), _MIN_LANES)
    lanes = sorted(ranked[: min(wanted, _MAX_LANES)])

    figure = Plot(figsize=(11, _LANE_INCHES * max(len(lanes), 2)), dpi=110)
    axes = figure.add_axes((0, 0, 1, 1))
    colours = class_colours(classes)
    for lane, column in enumerate(lanes):
        base, colour = -lane, colours[classes[column]]
        bottom, top = (base + _SCORE_HEIGHT * edge[:, column] for edge in (low, high))
        axes.fill_between(seconds, base, top, color=colour, alpha=0.2, linewidth=0)
        axes.fill_between(seconds, bottom, top, color=colour, linewidth=1)
        threshold = thresholds[column] if thresholds else 0.5
        axes.axhline(base + _SCORE_HEIGHT * threshold, color="0.4", linewidth=0.6, linestyle=":")
        axes.axhline(base, color="0.75", linewidth=0.6, zorder=0)
        bars = [(first, last - first) for first, last in segments.get(classes[column], ())]
        # The outline keeps a segment that is narrower than a pixel in sight.
        place = (base - _BAR_HEIGHT - 0.03, _BAR_HEIGHT)
        axes.broken_barh(bars, place, color=colour, linewidth=0.5)

    middles = [_SCORE_HEIGHT / 2 - lane for lane in range(len(lanes))]
    axes.set_yticks(middles, short_names([classes[c] for c in lanes]), parse_math=False)
    axes.tick_params(axis="y", length=0)
    axes.set(xlim=(start, end), ylim=(0.72 - len(lanes), 0.8))
    axes.spines[["top", "right", "left"]].set_visible(False)
    if end - start <= 120:
        axes.xaxis.set_major_locator(MaxNLocator(12, steps=[1, 2, 5, 10]))
        axes.set_xlabel("Seconds")
    else:
        step = next((s for s in _CLOCK_STEPS if end - start <= 12 * s), (end - start) // 12)
        axes.xaxis.set_major_locator(MultipleLocator(step))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: _clock(value)))
        axes.set_xlabel("Time (h:mm:ss)")
    key = "Curve: score from 0 to 1.   Dots: threshold.   Bars: segments."
    if len(lanes) < len(classes):
        key += f"   The strongest {len(lanes)} of {len(classes)} classes."
    for gap in subtract([(start, end)], scored):
        axes.axvspan(*gap, **UNSCORED, zorder=3)
    key += "   Hatched: not scored." * (len(scored) > 1)
    axes.set_title(
        f"{short_names([title], 130)[0]}\n{key}".lstrip(), loc="left", fontsize=10, parse_math=False
    )
    return figure


def _envelope(chunks: Chunks, classes: int, shown: Stretch) -> tuple[np.ndarray, ...]:
    """Times, and each class's lowest and highest score in each column of the picture."""
    low = np.full((_COLUMNS, classes), np.inf, np.float32)
    high = -low
    sums, counts = np.zeros((2, _COLUMNS))
    start, end = shown
    for seconds, scores in chunks:
        columns = ((seconds - start) / (end - start) * _COLUMNS).astype(int).clip(0, _COLUMNS - 1)
        np.minimum.at(low, columns, scores)
        np.maximum.at(high, columns, scores)
        np.add.at(sums, columns, seconds)
        np.add.at(counts, columns, 1)
    used = np.flatnonzero(counts)
    # The first and last windows hold to the ends of the video, as they do in segments.
    rows = np.concatenate([used[:1], used, used[-1:]])
    return np.concatenate([[start], sums[used] / counts[used], [end]]), low[rows], high[rows]


def _clock(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}"
