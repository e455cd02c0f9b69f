"""`vidspan evaluate`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

import vidspan
from vidspan.cli import common
from vidspan.cli.common import option, show, show_table
from vidspan.labels.names import natural
from vidspan.wording import counted

if TYPE_CHECKING:
    from vidspan.evaluation.report import Evaluation

T = TypeVar("T")

_ROWS_SHOWN = 40


@common.reads_labels()
def command(
    model: common.ModelArgument,
    data: common.DataArgument,
    split: Annotated[
        str | None, option("NAME", "The split to score, or all. Default: test, else val.")
    ] = None,
    out: Annotated[
        Path | None,
        option(
            "DIR", "Where the predictions and the confusion matrix go. Default: MODEL/evaluation."
        ),
    ] = None,
    by: Annotated[
        str | None,
        option("COLUMN", "Also score each value of this column of the labels, such as subject."),
    ] = None,
    one_arena: common.OneArenaFlag = False,
    tracks: Annotated[Path | None, option("DIR", "The tracks that the labels name.")] = None,
    *,
    read: common.Reading,
    device: common.DeviceFlag = None,
    precision: common.PrecisionFlag = None,
    overwrite: common.OverwriteFlag = False,
    as_json: common.JsonFlag = False,
) -> None:
    """Measure a model on labelled videos."""
    if out is None and model.is_dir() and os.access(model, os.W_OK):
        out = model / "evaluation"
    result = vidspan.evaluate(**common.keywords(locals()))
    if as_json:
        common.print_json(result.as_dict())
    else:
        show_evaluation(result)
    for failure in result.problems:
        common.say(
            f"{'Left out' if failure.left_out else 'Unreadable, and counted as wrong'}: {failure}"
        )
    if out is None:
        common.say("Give --out DIR for every prediction and the confusion matrix.")
    else:
        plot = f", {out / 'groups.png'}" if by else ""
        plot += f", {out / 'steps.png'}" if result.steps else ""
        common.say(f"Wrote {out / 'predictions.csv'}{plot} and {out / 'confusion.png'}")
    if result.problems:
        raise typer.Exit(1)


def show_evaluation(result: Evaluation) -> None:
    show_scores(result)
    _show_figures(result)


def show_scores(result: Evaluation) -> None:
    """By class and by group."""
    _show_classes(result)
    _show_groups(result)


def _show_classes(result: Evaluation) -> None:
    def strength(name: str) -> tuple[bool, float]:
        each = result.per_class[name]
        alarms = each.segments.false_alarms if each.segments else 0
        return not each.videos, each.score(result.metric) or -alarms

    names = _weakest(sorted(result.per_class, key=natural), strength, "classes")
    classes = {name: result.per_class[name] for name in names}
    timed = {name: each.segments for name, each in classes.items() if each.segments}
    if not timed:
        _table(
            ["class", "videos", "precision", "recall", "F1", "AP"],
            ([n, c.videos, c.precision, c.recall, c.f1, c.ap] for n, c in classes.items()),
        )
        return
    by_frame: list[list[object]] = []
    by_segment: list[list[object]] = []
    for name, c in timed.items():
        seconds = f"{c.labelled_seconds:.1f}", f"{c.found_seconds:.1f}"
        counts, rate = (c.labelled_segments, c.found_segments), _rate(c.false_alarms_per_hour)
        by_frame.append([name, *seconds, c.frame_precision, c.frame_recall, c.frame_f1, c.frame_ap])
        by_segment.append([name, *counts, c.bout_precision, c.bout_recall, c.bout_f1, rate])
    show("By frame")
    _table(["class", "labelled s", "found s", "precision", "recall", "F1", "AP"], by_frame)
    show("By bout: a hit overlaps its label by half (IoU 0.5), and a false alarm not at all")
    _table(
        ["class", "labelled", "found", "precision", "recall", "F1", "false alarms/h"], by_segment
    )


def _show_groups(result: Evaluation) -> None:
    from vidspan.evaluation.report import METRIC_NAMES

    # The score of one clip is only right or wrong.
    if result.per_group and (result.scored_seconds or len(result.per_group) < result.videos):
        groups = _weakest(result.per_group, lambda g: (g.score is None, g.score or 0), "groups")
        header = [result.by or "", "videos", METRIC_NAMES[result.metric]]
        _table(header, ([each.group, each.videos, each.score] for each in groups))


def _show_figures(result: Evaluation) -> None:
    from vidspan.evaluation.metrics import METRICS

    facts = [counted(result.videos, "video")]
    if result.scored_seconds is not None:
        facts.append(f"{result.scored_seconds:,.0f} s scored")
    elif result.unsure:
        facts.append(f"{result.unsure:,} unsure")
    if unreadable := sum(not each.left_out for each in result.problems):
        facts.append(f"{unreadable:,} unreadable")
    if learnt := len(result.trained_on) - len(result.copies):
        facts.append(f"{learnt:,} used in training")
    if result.copies:
        facts.append(f"without {len(result.copies):,} seen in training")
    show(f"{result.split}: {', '.join(facts)}")

    main, others, steps = METRICS[result.metric], dict(result.metrics), result.steps
    figures = {
        main.title: others.pop(result.metric, None),
        "chance": result.chance,
        "training's estimate" + " for these classes" * main.by_class: result.estimate,
        "edit score": steps.edit if steps else None,
        **{f"F1 at {iou}": value for iou, value in (steps.f1 if steps else {}).items()},
        "frame F1": result.frame_f1,
        "bout F1": result.bout_f1,
        **{f"segment mAP at {iou}": value for iou, value in (result.segment_map or {}).items()},
        "total time agreement": result.time_agreement,
    }
    whole = "whole-video " * main.per_frame
    for name, value in others.items():
        figures[whole * (not METRICS[name].per_frame) + METRICS[name].title] = value
    lines = {name: f"{value:.3f}" for name, value in figures.items() if value is not None}
    if result.interval:
        lines[main.title] += f"  ({result.interval})"
    if rate := _rate(result.false_alarms_per_hour):
        lines["false alarms an hour"] = rate
    for name, text in lines.items():
        show(f"{name:<{max(map(len, lines))}}  {text}")


def _weakest(rows: list[T], key: Callable[[T], tuple[bool, float]], unit: str) -> list[T]:
    """All of them in their own order, unless there are too many to read."""
    if len(rows) <= _ROWS_SHOWN:
        return rows
    show(f"The {_ROWS_SHOWN} weakest of {len(rows):,} {unit}; --json has all.")
    return sorted(rows, key=key)[:_ROWS_SHOWN]


def _table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    show_table(header, rows)
    show()


def _rate(per_hour: float | None) -> str | None:
    return None if per_hour is None else f"{per_hour:.1f}"
