"""The ethogram: a row for each recording, with its segments along time."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.patches import Patch

from vidspan.labels.labelled import Stretch
from vidspan.labels.stretches import intersect, subtract, union
from vidspan.plots import UNSCORED, Plot, class_colours, short_names

ByClass = Mapping[str, Sequence[Stretch]]

_MAX_ROWS, _MAX_CLASSES, _MAX_LANES = 100, 20, 8
# The shortest segment that is drawn, as a share of the time axis: about a pixel.
_THINNEST = 1 / 800


class EthogramRow(NamedTuple):
    group: str
    name: str
    scored: Sequence[Stretch]
    segments: ByClass
    unknown: ByClass
    """The scored time in which nobody looked for a class."""


def ethogram(
    rows: Sequence[EthogramRow],
    classes: Sequence[str],
    known: Sequence[str] = (),
    most_lanes: int = _MAX_LANES,
) -> Plot:
    """Each class has a lane in each row, unless there are too many."""
    shown = rows[:_MAX_ROWS]
    drawn = commonest(classes, [each.segments for each in shown], _MAX_CLASSES)
    lanes = max(len(drawn), 1) if len(drawn) <= most_lanes else 1
    last = max(each.scored[-1][1] for each in shown) or 1.0
    unit, seconds = time_unit(last)
    figure = Plot(figsize=(9, max(len(shown) * max(0.3, 0.11 * lanes), 1.2)), dpi=110)
    axes = figure.add_axes((0, 0, 1, 1))

    boxes: dict[str | None, list[list[tuple[float, float]]]] = defaultdict(list)

    def bars(label: str | None, stretches: Iterable[Stretch], top: float, height: float) -> None:
        for start, end in stretches:
            left, right, bottom = start / seconds, end / seconds, top + height
            boxes[label].append([(left, top), (right, top), (right, bottom), (left, bottom)])

    colours = class_colours([*{*classes, *known}])
    titles = zip(drawn, short_names(drawn), strict=True)
    keys = [Patch(label=title, facecolor=colours[label]) for label, title in titles]
    groups = short_names([group for group, *_ in shown], 40)
    for row, (group, _, scored, segments, unknown) in enumerate(shown):
        bars(None, subtract([(0.0, last)], scored), row - 0.5, 1)
        for number, label in enumerate(drawn):
            seen = union((a, max(b, a + _THINNEST * last)) for a, b in segments.get(label, ()))
            top = row - 0.4 + 0.8 * (number % lanes) / lanes
            bars(label, seen, top, 0.8 / lanes)
            if lanes > 1 and label in unknown:
                bars(None, intersect(unknown[label], scored), top, 0.8 / lanes)
        is_first = not row or group != shown[row - 1][0]
        axes.axhline(row - 0.5, color="0.2" if is_first else "0.85", linewidth=0.8)
        if is_first and group:
            place = axes.get_yaxis_transform()
            axes.text(1.01, row, groups[row], transform=place, va="center", parse_math=False)
    for name, corners in boxes.items():
        style = UNSCORED if name is None else {"facecolor": colours[name]}
        axes.add_collection(PolyCollection(corners, **style))
    axes.set_yticks(range(len(shown)), short_names([row[1] for row in shown]), parse_math=False)
    axes.tick_params(axis="y", length=0)
    axes.set(xlim=(0, last / seconds), ylim=(len(shown) - 0.5, -0.5), xlabel=f"Time ({unit})")
    keys += [Patch(label="not scored", **UNSCORED)] if None in boxes else []
    cuts = [f"The first {len(shown)} of {len(rows):,} rows."] if len(shown) < len(rows) else []
    if len(drawn) < len(classes):
        cuts.append(f"The commonest {len(drawn)} of {len(classes)} classes.")
    legend = axes.legend(
        handles=keys,
        title=" ".join(cuts),
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=7,
        frameon=False,
        alignment="left",
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    return figure


def ribbons(
    videos: Sequence[tuple[str, Sequence[Stretch], ByClass, ByClass]], classes: Sequence[str]
) -> Plot:
    """Each video is its name, its scored time, and its labelled and its found steps."""
    rows = []
    for name, scored, *sides in videos:
        ends = scored[0][0], scored[-1][1]

        def spread(times: Sequence[Stretch], ends: Stretch = ends) -> list[Stretch]:
            return [(a, b) for a, b in np.interp(times, ends, (0, 100)).tolist()]

        for side, steps in zip(("labelled", "found"), sides, strict=True):
            shown = {label: spread(times) for label, times in steps.items()}
            rows.append(EthogramRow(name, side, spread(scored), shown, {}))
    figure = ethogram(rows, classes, most_lanes=1)
    figure.axes[0].set_xlabel("Time (% of each video)")
    return figure


def commonest(classes: Sequence[str], recordings: Iterable[ByClass], most: int) -> list[str]:
    """Those with the most segments, in their own order."""
    counts: Counter[str] = Counter()
    for segments in recordings:
        counts.update({label: len(each) for label, each in segments.items()})
    kept = set(sorted(classes, key=lambda label: -counts[label])[:most])
    return [label for label in classes if label in kept]


def time_unit(seconds: float) -> tuple[str, int]:
    """For an axis this long: a name, and its length in seconds."""
    return ("s", 1) if seconds <= 300 else ("min", 60) if seconds <= 4 * 3600 else ("h", 3600)
