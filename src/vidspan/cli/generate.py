"""`vidspan generate`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from vidspan.cli.common import JsonFlag, OverwriteFlag, print_json, show


def command(
    name: Annotated[
        str,
        typer.Argument(
            help="moving-digits, snitch or shell-game (stand-ins for CATER), or study (two arenas)."
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
    train: Annotated[
        int | None, typer.Option(metavar="N", help="Training videos. Default: 1200.")
    ] = None,
    test: Annotated[
        int | None, typer.Option(metavar="N", help="Videos in each test set. Default: 300.")
    ] = None,
    size: Annotated[
        int | None,
        typer.Option(metavar="N", help="The side in pixels. Default: 96, and 64 for digits."),
    ] = None,
    duration: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="moving-digits: the frames of a sub-action, 16 (default), 32 or 64 in the paper.",
        ),
    ] = None,
    frames: Annotated[
        int | None,
        typer.Option(metavar="N", help="The frames of a video. Default: 64, and 1500 for study."),
    ] = None,
    mnist: Annotated[
        Path | None,
        typer.Option(
            "--mnist",
            "--data",
            metavar="DIR",
            help="moving-digits: MNIST's IDX files. Default: drawn digits.",
        ),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Default: 0.")] = 0,
    overwrite: OverwriteFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Write a generated data set: video files and label tables."""
    from vidspan.experiments.generate import generate

    result = generate(
        name,
        out,
        train=train,
        test=test,
        size=size,
        duration=duration,
        frames=frames,
        mnist=mnist,
        seed=seed,
        overwrite=overwrite,
    )
    if as_json:
        print_json(result.as_dict())
        return
    show("Videos: " + ", ".join(f"{count} {split}" for split, count in result.splits.items()))
    show(f"Labels: {result.labels}")
    if result.segments:
        show(f"Segments: {result.segments}")
