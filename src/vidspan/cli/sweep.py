"""`vidspan sweep`."""

from __future__ import annotations

from dataclasses import asdict, astuple
from pathlib import Path
from time import monotonic
from typing import Annotated

import typer

from vidspan.cli import common, train
from vidspan.cli.common import option

_SHOWN_CLASSES = 10


@common.reads_labels()
def command(
    data: train.DataArgument,
    out: Annotated[Path, option("DIR", "The folder for the results and the recommended model.")],
    time: Annotated[
        str | None, option("T", "Wall-clock time for the whole command. Default: 20m.")
    ] = None,
    epochs: train.EpochsFlag = None,
    folds: Annotated[int | None, option("N", "Parts held out in turn. Default: auto.")] = None,
    validation: Annotated[float | None, option("SHARE", "Hold out this share once.")] = None,
    order: train.OrderFlag = None,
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
    """Find how much time one decision needs to see."""
    started = monotonic()
    settings = train.from_flags(locals())
    from vidspan.training.spans.sweep import sweep_as
    from vidspan.training.train import Call

    result = sweep_as(Call(started, data, out, read, resume, overwrite), settings)
    if json:
        common.print_json(asdict(result))
    else:
        common.show_table(
            ["span", "seconds", result.metric, "low", "high"], map(astuple, result.spans)
        )
        classes = result.static_bias["classes"]
        rows = sorted(
            ((name, each["score"], each["chance"]) for name, each in classes.items()),
            key=lambda row: row[2] - row[1],
        )
        common.show()
        common.show_table(["class", "AP from one frame", "chance"], rows[:_SHOWN_CLASSES])
        if len(rows) > _SHOWN_CLASSES:
            common.show(f"The other {len(rows) - _SHOWN_CLASSES} classes are in sweep.json.")
        for line in "", *result.sentences, *result.caveats:
            common.show(line)
        common.show(f"Saved {result.model} and {out / 'spans.png'} after {result.seconds:.0f} s.")
        for path, problem in result.failed.items():
            common.show(f"Not used: {path}: {problem}")
    if result.failed:
        raise typer.Exit(1)
