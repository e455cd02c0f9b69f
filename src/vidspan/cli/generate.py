"""`vidspan generate`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

import vidspan
from vidspan.cli import common
from vidspan.cli.common import option, show


def command(
    name: Annotated[
        str,
        typer.Argument(
            help="moving-digits, snitch or shell-game (stand-ins for CATER), or study (two arenas)."
        ),
    ],
    out: Annotated[Path, option("DIR", "A new or empty folder.")],
    train: Annotated[int | None, option("N", "Training videos. Default: 1200.")] = None,
    test: Annotated[int | None, option("N", "Videos in each test set. Default: 300.")] = None,
    size: Annotated[
        int | None, option("N", "The side in pixels. Default: 96, and 64 for digits.")
    ] = None,
    duration: Annotated[
        int | None,
        option(
            "N", "moving-digits: the frames of a sub-action, 16 (default), 32 or 64 in the paper."
        ),
    ] = None,
    frames: Annotated[
        int | None, option("N", "The frames of a video. Default: 64, and 1500 for study.")
    ] = None,
    mnist: Annotated[
        Path | None,
        option(
            "DIR", "moving-digits: MNIST's IDX files. Default: drawn digits.", "--mnist", "--data"
        ),
    ] = None,
    seed: Annotated[int, option("N", "Default: 0.")] = 0,
    overwrite: common.OverwriteFlag = False,
    as_json: common.JsonFlag = False,
) -> None:
    """Write a generated data set: video files and label tables."""
    result = vidspan.generate(**common.keywords(locals()))
    if as_json:
        common.print_json(result.as_dict())
        return
    show("Videos: " + ", ".join(f"{count} {split}" for split, count in result.splits.items()))
    show(f"Labels: {result.labels}")
    if result.segments:
        show(f"Segments: {result.segments}")
