"""`vidspan import`."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import vidspan
from vidspan.cli import common
from vidspan.cli.common import option, show, switch


def command(
    checkpoint: Annotated[
        Path, typer.Argument(metavar="CHECKPOINT", help="A .pth, .pyth or .safetensors file.")
    ],
    model: Annotated[
        str,
        option(
            "NAME",
            "bagnet1, bagnet9, bagnet17 or bagnet33 (the Video BagNet release), "
            "r3d50 (Hara's 3D ResNet-50) or slow_r50 (PyTorchVideo).",
        ),
    ],
    out: Annotated[Path, option("MODEL", "The folder to write.")],
    classes: Annotated[
        Path | None, option("FILE", "Class names, one on each line or as JSON.")
    ] = None,
    size: Annotated[int | None, option("N", "The side of a frame. Default: the source's.")] = None,
    frames: Annotated[int | None, option("N", "Frames in a clip. Default: the source's.")] = None,
    stride: Annotated[
        int | None, option("N", "The step between those frames. Default: the source's.")
    ] = None,
    multi_label: Annotated[
        bool, switch("--multi-label", "It was trained with a sigmoid for each class.")
    ] = False,
    source_defaults: Annotated[
        bool,
        switch(
            "--source-defaults",
            "There is no opts.json, and it was trained with its source's defaults.",
        ),
    ] = False,
    overwrite: Annotated[
        bool, switch("--overwrite", "Replace a model that is already in --out.")
    ] = False,
    as_json: common.JsonFlag = False,
) -> None:
    """Turn another project's checkpoint into a model folder."""
    result = vidspan.import_checkpoint(**common.keywords(locals()))
    if as_json:
        common.print_json(asdict(result))
        return
    show(
        f"Wrote {result.model}: {result.architecture}, {len(result.classes)} classes, "
        f"span {result.span}."
    )
    show(
        f"Clips of {result.frames} frames at stride {result.stride}, {result.size}×{result.size} "
        f"pixels. Preprocessing follows {result.preprocessing}."
    )
    if classes is None:
        show("The classes are numbered from 0. Name them with --classes FILE.")
