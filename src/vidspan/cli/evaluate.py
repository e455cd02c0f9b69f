"""`vidspan evaluate`."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vidspan.cli import common
from vidspan.cli.common import show, show_table

if TYPE_CHECKING:
    from vidspan.evaluation.report import Evaluation

_CLASSES_SHOWN = 60


def command(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model folder.")],
    data: Annotated[
        Path, typer.Argument(metavar="DATA", help="A folder of class folders, or a label file.")
    ],
    split: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The split to score, or all. Default: test, else val."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Where the predictions and the confusion matrix go. Default: MODEL/evaluation.",
        ),
    ] = None,
    videos: common.VideosFlag = None,
    tier: common.TierFlag = None,
    label_fps: common.LabelFpsFlag = None,
    point_seconds: common.PointSecondsFlag = None,
    modifiers: common.ModifiersFlag = False,
    columns: common.ColumnsFlag = None,
    video_fps: common.VideoFpsFlag = None,
    device: common.DeviceFlag = None,
    precision: common.PrecisionFlag = None,
    overwrite: common.OverwriteFlag = False,
    as_json: common.JsonFlag = False,
) -> None:
    """Measure a model on labelled videos."""
    from vidspan.progress import say
    from vidspan.workflows.evaluate import evaluate

    read = common.read_options(
        videos, tier, label_fps, point_seconds, modifiers, columns, video_fps
    )
    if out is None and model.is_dir() and os.access(model, os.W_OK):
        out = model / "evaluation"
    result = evaluate(
        model,
        data,
        split=split,
        out=out,
        read=read,
        device=device,
        precision=precision,
        overwrite=overwrite,
    )
    if as_json:
        common.print_json(result.as_dict())
    else:
        _show_classes(result)
        _show_figures(result)
    for failure in result.problems:
        say(f"Unreadable, and counted as wrong: {failure.path}: {failure.problem}")
    if out is None:
        say("Give --out DIR for every prediction and the confusion matrix.")
    else:
        say(f"Wrote {out / 'predictions.csv'} and {out / 'confusion.png'}")
    if result.problems:
        raise typer.Exit(1)


def _show_classes(result: Evaluation) -> None:
    rows: list[list[object]] = []
    classes = list(result.per_class.items())
    if len(classes) > _CLASSES_SHOWN:
        classes = sorted(
            (each for each in classes if each[1].videos),
            key=lambda each: (each[1].segments.frame_ap if each[1].segments else each[1].ap) or 0,
        )[:_CLASSES_SHOWN]
        show(f"The {len(classes)} weakest of {len(result.per_class):,} classes; --json has all.")
    header = ["class", "videos", "precision", "recall", "F1", "AP"]
    for name, figures in classes:
        if each := figures.segments:
            header = ["class", "segments", "found", "seconds", "found s", "frame AP", "frame F1"]
            counts = [each.labelled_segments, each.found_segments]
            seconds = [f"{each.labelled_seconds:.1f}", f"{each.found_seconds:.1f}"]
            rows.append([name, *counts, *seconds, each.frame_ap, each.frame_f1])
        else:
            rows.append(
                [name, figures.videos, figures.precision, figures.recall, figures.f1, figures.ap]
            )
    show_table(header, rows)
    show()


def _show_figures(result: Evaluation) -> None:
    from vidspan.evaluation.report import METRIC_NAMES

    facts = [f"{result.videos:,} video{'s' * (result.videos != 1)}"]
    if result.problems:
        facts.append(f"{len(result.problems):,} unreadable")
    if result.unsure and result.frame_map is None:
        facts.append(f"{result.unsure:,} unsure")
    show(f"{result.split}: {', '.join(facts)}")
    figures = {
        METRIC_NAMES["frame_map"]: result.frame_map,
        "frame F1": result.frame_f1,
        **{f"segment mAP at {iou}": value for iou, value in (result.segment_map or {}).items()},
        "total time agreement": result.time_agreement,
        METRIC_NAMES["top1"]: result.top1,
        "top-5": result.top5,
        "mean class accuracy": result.mean_class_accuracy,
        METRIC_NAMES["map"] if result.frame_map is None else "whole-video mAP": result.map,
    }
    lines = {name: f"{value:.3f}" for name, value in figures.items() if value is not None}
    if result.low is not None:
        over = f", resampling {result.groups:,} groups" if result.groups else ""
        interval = f"  (95% interval {result.low:.3f} to {result.high:.3f}{over})"
        lines[METRIC_NAMES[result.metric]] += interval
    for name, text in lines.items():
        show(f"{name:<{max(map(len, lines))}}  {text}")
