"""`vidspan crossval`."""

from __future__ import annotations

from pathlib import Path
from time import monotonic
from typing import Annotated

import typer

from vidspan.cli import common, train
from vidspan.cli.common import option
from vidspan.cli.evaluate import show_evaluation


@common.reads_labels()
def command(
    data: train.DataArgument,
    out: Annotated[Path, option("DIR", "The folder for the results and the final model.")],
    by: Annotated[
        str | None, option("COLUMN", "Hold out each of its values. Default: the groups or scenes.")
    ] = None,
    folds: Annotated[int | None, option("N", "Default: one for each group, up to 20.")] = None,
    all: Annotated[bool, common.switch("--all", "Include the test split.")] = False,
    time: Annotated[
        str | None, option("T", "Wall-clock time for the whole command. Default: 20m.")
    ] = None,
    epochs: train.EpochsFlag = None,
    span: train.SpanFlag = None,
    order: train.OrderFlag = None,
    model: train.ModelFlag = None,
    zoom: train.ZoomFlag = None,
    tracks: train.TracksFlag = None,
    fps: train.FpsFlag = None,
    size: train.SizeFlag = None,
    crop: train.CropFlag = None,
    config: train.ConfigFlag = None,
    seed: train.SeedFlag = None,
    resume: train.ResumeFlag = False,
    overwrite: train.OverwriteFlag = False,
    pretrained: train.PretrainedFlag = None,
    encoder: train.EncoderFlag = None,
    weights: train.WeightsFlag = None,
    paths: train.PathsFlag = None,
    device: common.DeviceFlag = None,
    precision: common.PrecisionFlag = None,
    *,
    read: common.Reading,
    json: common.JsonFlag = False,
) -> None:
    """Score each group with a model that never saw it."""
    started = monotonic()
    settings = train.from_flags(locals())
    from vidspan.training.crossval import crossval_as
    from vidspan.training.train import Call

    call = Call(started, data, out, read, resume, overwrite)
    result = crossval_as(call, settings, by, all)
    if json:
        common.print_json(result.as_dict())
    else:
        show_evaluation(result)
        for line in "", *(f"Note: {note}" for note in result.notes), result.methods, "":
            common.show(line)
        common.show(f"Saved {result.model} and {result.report} after {result.seconds:.0f} s.")
        for path, problem in result.failed.items():
            common.show(f"Not used: {path}: {problem}")
    if result.failed:
        raise typer.Exit(1)
