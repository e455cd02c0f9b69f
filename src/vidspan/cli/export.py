"""`vidspan export`."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import vidspan
from vidspan.cli import common
from vidspan.cli.common import option


def command(
    model: common.ModelArgument,
    out: Annotated[Path, option("FILE.onnx", "The file to write.")],
    overwrite: common.OverwriteFlag = False,
    as_json: common.JsonFlag = False,
) -> None:
    """Write a model as one ONNX file, which runs without PyTorch."""
    result = vidspan.export(**common.keywords(locals()))
    if as_json:
        common.print_json(asdict(result))
        return
    rate = f"{result.fps:g} a second" if result.fps else "as the video stores them"
    common.show(
        f"Wrote {result.file}. Give it {result.frames or 'any number of'} RGB frames, {rate}. "
        "For the scores of `predict`, scale them as in the manual's example."
    )
