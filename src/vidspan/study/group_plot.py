"""The plot by group: a panel for each class, with every subject and each group's mean."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from vidspan.labels.model import OBSERVATION, RATER, SUBJECT
from vidspan.plots import Plot, short_names
from vidspan.plots.ethogram import commonest, time_unit
from vidspan.study.table import FIGURES, MEASURES, Budgets
from vidspan.study.trials import PLACES, Trial

_MAX_PANELS, _PANELS_A_ROW, _MAX_GROUPS, _MAX_NAMED, _MAX_MARKED = 12, 4, 30, 16, 40

_Curves = Mapping[str, Mapping[object, np.ndarray]]
"""By group and subject, (bins, 2): the middle of each bin, and the value, which may be NaN."""


def group_columns(budgets: Budgets) -> list[str]:
    """The `by` columns that subjects share, or else those that tell the subjects apart."""
    by = [column for column in budgets.by if column not in ("video", SUBJECT, OBSERVATION)]
    if "video" in budgets.by or SUBJECT in budgets.by:
        by = [column for column in by if len(budgets.groups([column])) > 1]
    shared = [
        column
        for column in by
        if any(len({*map(_subject, members)}) > 1 for members in budgets.groups([column]).values())
    ]
    if len(shared) > 1 and "video" in budgets.by:
        shared = [column for column in shared if column not in PLACES]
    columns = shared or by or [SUBJECT if SUBJECT in budgets.by else "video"]
    return columns + [RATER] * (RATER in by and RATER not in columns)


def group_plot(budgets: Budgets, measure: str | None) -> Plot:
    columns = group_columns(budgets)
    groups = list(budgets.groups(columns).items())
    classes = commonest(budgets.classes, [each.segments for each in budgets.trials], _MAX_PANELS)
    rows: defaultdict[str, dict[str, dict[object, list[dict[str, Any]]]]] = defaultdict(dict)
    names = short_names([", ".join(v or "(none)" for v in key) for key, _ in groups[:_MAX_GROUPS]])
    for name, (_, trials) in zip(names, groups, strict=False):
        subjects = defaultdict(list)
        for trial in trials:
            subjects[_subject(trial)].append(trial)
        for subject, members in subjects.items():
            for figures in budgets.figures(members):
                row = dict(zip(FIGURES, figures, strict=True))
                rows[row["label"]].setdefault(name, {}).setdefault(subject, []).append(row)

    across = max(min(len(classes), _PANELS_A_ROW), 1)
    down = max(math.ceil(len(classes) / across), 1)
    width = 4.2 if budgets.bin_seconds else 1.6 + 0.9 * min(len(groups), _MAX_GROUPS) ** 0.75
    longest = max(map(len, names), default=0)
    is_upright = not budgets.bin_seconds and 0.09 * max(longest, 5) * len(groups) > width - 0.8
    height = 3.2 + is_upright * 0.08 * (longest + 4)
    figure = Plot(
        figsize=(width * across + 0.6, height * down + 0.5), dpi=110, layout="constrained"
    )
    by = ", ".join(short_names([budgets.headers[column] for column in columns]))
    for number, (label, title) in enumerate(zip(classes, short_names(classes), strict=True), 1):
        axes = figure.add_subplot(down, across, number)
        chosen = measure or _usual_measure(budgets, label)
        curves = {
            group: {subject: _curve(bins, chosen, budgets) for subject, bins in subjects.items()}
            for group, subjects in rows[label].items()
        }
        if budgets.bin_seconds:
            _draw_curves(axes, curves, by if number == 1 else None)
        else:
            _draw_dots(axes, curves, by, is_upright)
        axes.set_title(title, parse_math=False)
        axes.set_ylabel(MEASURES[chosen])
        axes.set_ylim(bottom=-0.03 * axes.get_ylim()[1])
        axes.spines[["top", "right"]].set_visible(False)
    each = SUBJECT if SUBJECT in budgets.headers else "recording"
    notes = [
        f"A {'thin line' if budgets.bin_seconds else 'dot'} for each {each}, with mean ± s.e.m."
    ]
    if len(classes) < len(budgets.classes):
        notes.append(f"The commonest {len(classes)} of {len(budgets.classes)} classes.")
    if len(groups) > _MAX_GROUPS:
        notes.append(f"The first {_MAX_GROUPS} of {len(groups):,} groups.")
    figure.supxlabel(" ".join(notes), fontsize=9, color="0.35")
    return figure


def _subject(trial: Trial) -> object:
    """A subject's name, or what stands for a trial without one."""
    return trial.values.get(SUBJECT) or (trial.path, trial.place)


def _usual_measure(budgets: Budgets, label: str) -> str:
    """Point events take no time, and a video of unknown length allows no share."""
    segments = [each for trial in budgets.trials for each in trial.segments.get(label, ())]
    if segments and all(start == end for start, end in segments):
        return "count"
    return "total_seconds" if any(trial.is_open for trial in budgets.trials) else "share"


def _curve(rows: Sequence[Mapping[str, Any]], measure: str, budgets: Budgets) -> np.ndarray:
    width = budgets.bin_seconds or 0.0
    points: list[tuple[float, Any]] = []
    for row in rows:
        middle = row["bin_start"] + width / 2
        if points and middle - points[-1][0] > 1.5 * width:
            # The line breaks where nothing was scored.
            points.append((middle - width, None))
        points.append((middle, row[measure]))
    return np.array(points, float) * (1, 100 if measure == "share" else 1)


def _mean(values: Sequence[float]) -> tuple[float, float]:
    """With its standard error."""
    known = [value for value in values if not math.isnan(value)]
    error = np.std(known, ddof=1) / math.sqrt(len(known)) if len(known) > 1 else 0.0
    return (float(np.mean(known)) if known else math.nan), error


def _draw_dots(axes: Axes, curves: _Curves, by: str, is_upright: bool) -> None:
    places, names = defaultdict(list), []
    for number, (group, subjects) in enumerate(curves.items()):
        values = [curve[0, 1] for curve in subjects.values()]
        mean, error = _mean(values)
        xs = number + np.linspace(-0.36, 0.36, len(values) + 2)[1:-1]
        axes.bar(number, mean, 0.72, yerr=error, color=f"C{number}", alpha=0.25, ecolor="0.3")
        axes.plot(xs, values, "o", color=f"C{number}", markersize=5 if len(xs) < 30 else 2)
        for subject, x, value in zip(subjects, xs, values, strict=True):
            if isinstance(subject, str) and subject != group and not math.isnan(value):
                places[subject].append((x, value))
        names.append(f"{group}\nn = {np.isfinite(values).sum()}")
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
    axes.set_xlabel(by, parse_math=False)
    axes.margins(y=0.08)


def _draw_curves(axes: Axes, curves: _Curves, legend_title: str | None) -> None:
    ends = (curve[-1, 0] for subjects in curves.values() for curve in subjects.values())
    last = max(ends, default=0.0)
    unit, seconds = time_unit(last)
    lines = []
    for number, subjects in enumerate(curves.values()):
        bins, colour = defaultdict(list), f"C{number}"
        alpha = min(0.45, max(6 / len(subjects), 0.03))
        for curve in subjects.values():
            line = ".-" if len(curve) < _MAX_MARKED else "-"
            axes.plot(
                curve[:, 0] / seconds, curve[:, 1], line, color=colour, alpha=alpha, lw=0.7, ms=3
            )
            for middle, value in curve.tolist():
                bins[round(middle, 2)].append(value)
        middles = np.array(sorted(bins))
        means, errors = np.array([_mean(bins[middle]) for middle in middles]).T
        marker = "o" if len(middles) < _MAX_MARKED else ""
        lines += axes.plot(middles / seconds, means, colour, linewidth=2, marker=marker, zorder=3)
        axes.fill_between(middles / seconds, means - errors, means + errors, fc=colour, alpha=0.18)
    axes.set_xlim(left=0)
    axes.set_xlabel(f"Time ({unit})")
    if legend_title is not None:
        names = [f"{group} (n = {len(subjects)})" for group, subjects in curves.items()]
        legend = axes.figure.legend(
            lines, names, title=legend_title, loc="outside upper center", ncols=4, frameon=False
        )
        for text in (*legend.get_texts(), legend.get_title()):
            text.set_parse_math(False)
