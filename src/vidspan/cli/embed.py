"""`vidspan embed`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

import vidspan
from vidspan.cli import common
from vidspan.cli.common import option


@common.reads_labels("videos", "columns", "video_fps")
def command(
    videos: common.VideosArgument,
    out: Annotated[Path, option("DIR", "The folder for the .npz files.")],
    model: Annotated[
        Path | None,
        option("MODEL", "Write this model's features. Default: flow and the encoder.", "--model"),
    ] = None,
    crop: Annotated[str | None, option("X,Y,W,H", "Read only this part of the picture.")] = None,
    pretrained: Annotated[bool, typer.Option(help="Without a model, use the encoder too.")] = True,
    weights: Annotated[Path | None, option("FILE", "The encoder's weights, if offline.")] = None,
    zoom: Annotated[
        str | None, option("WHEN", "`on` follows each subject. Default: only with --tracks.")
    ] = None,
    tracks: Annotated[
        Path | None, option("DIR", "Tracks from `vidspan track`, SLEAP or DeepLabCut.")
    ] = None,
    *,
    read: common.Reading,
    one_arena: common.OneArenaFlag = False,
    overwrite: common.OverwriteFlag = False,
    device: common.DeviceFlag = None,
    precision: common.PrecisionFlag = None,
    as_json: common.JsonFlag = False,
) -> None:
    """Write each video's features and their times, to cluster or to fit your own model."""
    result = vidspan.embed(**common.keywords(locals()))
    if as_json:
        common.print_json(result._rows())
    else:
        rows = ([each.file, each.windows, each.features] for each in result.files)
        common.show_table(["file", "windows", "features"], rows)
    if result.failed:
        common.say(f"{len(result.failed)} of the videos or their rows failed, as named above.")
        raise typer.Exit(1)
