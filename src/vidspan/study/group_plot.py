"""The plot by group: a panel for each class, with every subject and each group's mean."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from vidspan.errors import InputError
from vidspan.labels.model import OBSERVATION, RATER, SUBJECT
from vidspan.plots import Plot, short_names
from vidspan.plots.ethogram import commonest, time_unit
from vidspan.study.animals import Group, Measured, by_animal
from vidspan.study.table import MEASURES, MOVEMENT, MOVEMENT_FIGURES, Budgets, Table, check_measure
from vidspan.study.trials import PLACES

_MAX_PANELS, _PANELS_A_ROW, _MAX_GROUPS, _MAX_NAMED, _MAX_MARKED = 12, 4, 30, 16, 40


def group_columns(budgets: Budgets) -> list[str]:
    """The `by` columns that subjects share, or else those that tell the subjects apart."""
    by = [column for column in budgets.by if column not in ("video", SUBJECT, OBSERVATION)]
    if "video" in budgets.by or SUBJECT in budgets.by:
        by = [column for column in by if len(budgets.groups([column])) > 1]
    shared = [
        column
        for column in by
        if any(
            len({*map(budgets.animal_of, members)}) > 1
            for members in budgets.groups([column]).values()
        )
    ]
    if len(shared) > 1 and "video" in budgets.by:
        shared = [column for column in shared if column not in PLACES]
    columns = shared or by or [SUBJECT if SUBJECT in budgets.by else "video"]
    return columns + [RATER] * (RATER in by and RATER not in columns)


def bars(budgets: Budgets, columns: Sequence[str]) -> dict[Group, str]:
    """The groups that are drawn, each with its name."""
    groups = [*budgets.groups(columns)][:_MAX_GROUPS]
    names = short_names([", ".join(value or "(none)" for value in key) for key in groups])
    return dict(zip(groups, names, strict=True))


def group_plot(
    budgets: Budgets, measure: str | None, tests: Table | None = None, factors: Sequence[str] = ()
) -> Plot:
    """In an SVG, the bar of the I-th class and the J-th of `bars` has the id `bar-I-J`."""
    check_measure(measure)
    columns = factors if tests else group_columns(budgets)
    groups, measured = bars(budgets, columns), by_animal(budgets, columns)
    classes = commonest(budgets.classes, [each.segments for each in budgets.trials], _MAX_PANELS)
    panels = [(label, measure or _usual_measure(budgets, label)) for label in classes]
    if measure in MOVEMENT_FIGURES or (not classes and any(t.moved for t in budgets.trials)):
        panels = [key for key in measured if key[0] == MOVEMENT and measure in (None, key[1])]
        if not panels:
            raise InputError(f"--measure {measure} needs --tracks.")

    across = max(min(len(panels), _PANELS_A_ROW), 1)
    down = max(math.ceil(len(panels) / across), 1)
    width = 4.2 if budgets.bin_seconds else 1.6 + 0.9 * len(groups) ** 0.75
    longest = max(map(len, groups.values()), default=0)
    is_upright = not budgets.bin_seconds and 0.09 * max(longest, 5) * len(groups) > width - 0.8
    height = 3.2 + is_upright * 0.08 * (longest + 4)
    figure = Plot(
        figsize=(width * across + 0.6, height * down + 0.5), dpi=110, layout="constrained"
    )
    by = ", ".join(short_names([budgets.headers[column] for column in columns]))
    titles = short_names(label for label, _ in panels)
    shown = [measured.get(panel, {}) for panel in panels]
    for number, ((label, chosen), bins) in enumerate(zip(panels, shown, strict=True)):
        axes = figure.add_subplot(down, across, number + 1)
        factor = 100 if chosen == "share" else 1
        if budgets.bin_seconds:
            _draw_curves(axes, bins, groups, factor, budgets.bin_seconds, None if number else by)
        elif bins:
            gid = f"bar-{[*budgets.classes, MOVEMENT].index(label)}"
            _draw_dots(axes, bins[0.0], groups, factor, gid, is_upright)
            axes.set_xlabel(by, parse_math=False)
        if tests:
            rows = [r for r in tests.rows if (r["label"], r["measure"]) == (label, chosen)]
            _mark(axes, rows, 0 if budgets.bin_seconds else len(groups))
        axes.set_title(titles[number] * (label != MOVEMENT), parse_math=False)
        per = " per recording" * any(each.per_recording for each in bins.values())
        axes.set_ylabel(MEASURES[chosen].format(unit=budgets.unit) + per)
        axes.set_ylim(bottom=-0.03 * axes.get_ylim()[1])
        axes.spines[["top", "right"]].set_visible(False)
    mark = "thin line" if budgets.bin_seconds else "dot"
    notes = [f"A {mark} for each {short_names([budgets.animal_name])[0]}, with mean ± s.e.m."]
    if any(each.never for bins in shown for each in bins.values()):
        notes.append("Latencies are capped, and an open dot had no bout.")
    if tests:
        notes.append(f"p is adjusted{', and for the whole time' * bool(budgets.bin_seconds)}.")
    if len(classes) < len(budgets.classes):
        notes.append(f"The commonest {len(classes)} of {len(budgets.classes)} classes.")
    if (count := len(budgets.groups(columns))) > len(groups):
        notes.append(f"The first {len(groups)} of {count:,} groups.")
    caption = (" " if across > 2 else "\n").join(notes)
    figure.supxlabel(caption, fontsize=9, color="0.35", parse_math=False)
    return figure


def _usual_measure(budgets: Budgets, label: str) -> str:
    """Point events take no time, and a video of unknown length allows no share."""
    segments = [each for trial in budgets.trials for each in trial.segments.get(label, ())]
    if segments and all(start == end for start, end in segments):
        return "count"
    return "total_seconds" if any(trial.is_open for trial in budgets.trials) else "share"


def _mean(values: Sequence[float]) -> tuple[float, float]:
    """With its standard error."""
    known = [value for value in values if not math.isnan(value)]
    error = np.std(known, ddof=1) / math.sqrt(len(known)) if len(known) > 1 else 0.0
    return (float(np.mean(known)) if known else math.nan), error


def _mark(axes: Axes, rows: Sequence[Mapping[str, Any]], bars: int) -> None:
    """Each term's adjusted p, above the data. One factor gets a bracket over its bars."""
    lines = []
    for row, term in zip(rows, short_names(row["term"] for row in rows), strict=True):
        p = row["p_adjusted"]
        said = "not tested" if p is None else "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
        lines.append(f"{term}: {said}" if rows[1:] else said)
    top = axes.get_ylim()[1]
    if bars and len(rows) == 1 and rows[0]["p"] is not None:
        axes.plot([0, 0, bars - 1, bars - 1], top * np.array([1, 1.03, 1.03, 1]), "0.2", lw=0.9)
    style: dict[str, Any] = {"ha": "center", "va": "bottom", "fontsize": 8, "parse_math": False}
    axes.text(0.5, 1.04 * top, "\n".join(lines), transform=axes.get_yaxis_transform(), **style)
    axes.set_ylim(top=top * (1.06 + 0.08 * len(lines)))


def _draw_dots(
    axes: Axes,
    measured: Measured,
    groups: Mapping[Group, str],
    factor: float,
    gid: str,
    is_upright: bool,
) -> None:
    places, names = defaultdict(list), []
    for number, (key, group) in enumerate(groups.items()):
        animals = [each for each in measured.values if each[0] == key]
        values = factor * np.array([measured.values[each] for each in animals])
        (mean, error), colour = _mean(values.tolist()), f"C{number}"
        xs = number + np.linspace(-0.36, 0.36, len(values) + 2)[1:-1]
        bar = axes.bar(number, mean, 0.72, yerr=error, color=colour, alpha=0.25, ecolor="0.3")
        bar[0].set_gid(f"{gid}-{number}")
        axes.plot(xs, values, "o", color=colour, markersize=5 if len(xs) < 30 else 2)
        if any(never := [each in measured.never for each in animals]):
            axes.plot(xs[never], values[never], "w.", markersize=5 if len(xs) < 30 else 1)
        for (_, subject), x, value in zip(animals, xs, values, strict=True):
            if isinstance(subject, str) and subject != group:
                places[subject].append((x, value))
        names.append(f"{group}\nn = {len(values)}")
    for subject, dots in zip(short_names([*places]), places.values(), strict=True):
        if len(dots) > 1:
            axes.plot(*zip(*dots, strict=True), color="0.7", linewidth=0.6, zorder=1)
        if len(places) <= _MAX_NAMED:
            style: dict[str, Any] = {"textcoords": "offset points", "fontsize": 7, "ha": "center"}
            axes.annotate(subject, dots[-1], (0, 4), parse_math=False, **style)
    if is_upright:
        names = [name.replace("\nn", ", n") for name in names]
        axes.tick_params(axis="x", labelrotation=90)
    axes.set_xticks(range(len(names)), names, parse_math=False)
    axes.margins(y=0.08)


def _draw_curves(
    axes: Axes,
    bins: Mapping[float, Measured],
    groups: Mapping[Group, str],
    factor: float,
    width: float,
    legend_title: str | None,
) -> None:
    # The lines break where nothing was scored.
    starts = sorted({*bins, *(round(start + width, 3) for start in sorted(bins)[:-1])})
    unit, seconds = time_unit(max(starts, default=0.0) + width / 2)
    middles = (np.array(starts) + width / 2) / seconds
    values = [bins[start].values if start in bins else {} for start in starts]
    everyone = dict.fromkeys(animal for each in values for animal in each)
    marker, lines, names = "o" if len(starts) < _MAX_MARKED else "", [], []
    for number, (key, group) in enumerate(groups.items()):
        if not (animals := [each for each in everyone if each[0] == key]):
            continue
        curves = factor * np.array([[each.get(a, math.nan) for a in animals] for each in values])
        colour, alpha = f"C{number}", min(0.45, max(6 / len(animals), 0.03))
        axes.plot(middles, curves, colour, marker=marker, alpha=alpha, lw=0.7, ms=1.5)
        means, errors = np.array([*map(_mean, curves)]).T
        lines += axes.plot(middles, means, colour, linewidth=2, marker=marker, zorder=3)
        axes.fill_between(middles, means - errors, means + errors, fc=colour, alpha=0.18)
        names.append(f"{group} (n = {len(animals)})")
    axes.set_xlim(left=0)
    axes.set_xlabel(f"Time ({unit})")
    if legend_title is not None:
        legend = axes.figure.legend(
            lines, names, title=legend_title, loc="outside upper center", ncols=4, frameon=False
        )
        for text in (*legend.get_texts(), legend.get_title()):
            text.set_parse_math(False)
