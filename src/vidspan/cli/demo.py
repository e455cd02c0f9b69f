"""`vidspan demo`."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import vidspan
from vidspan.cli import common
from vidspan.cli.common import option, show, show_table


def command(
    out: Annotated[Path, option("DIR", "The folder for the videos and models.")] = Path("demo"),
    overwrite: common.OverwriteFlag = False,
    as_json: common.JsonFlag = False,
) -> None:
    """Write labelled videos, then train, evaluate, audit and predict. Downloads nothing."""
    result = vidspan.demo(**common.keywords(locals()))
    if as_json:
        common.print_json(asdict(result))
        return
    short, whole = result.models
    names = f"{short.span} frames", "the whole video"
    show("\nEach class is two movements, which training showed in only one order.")
    show(f"Top-1 on the test videos, where guessing scores {1 / len(short.predictions):.2f}:\n")
    show_table(
        ("a window sees", "in training order", "swapped", "report"),
        (
            (name, each.top1, each.swapped_top1, each.report)
            for name, each in zip(names, result.models, strict=True)
        ),
    )
    show()
    show_table(
        ("new video, swapped", f"{names[0]} say", f"{names[1]} says"),
        (
            (one.video, one.label, other.label)
            for one, other in zip(short.predictions, whole.predictions, strict=True)
        ),
    )
    show(f"\nOpen {whole.report} to see why. {result.picture} is a timeline from {short.model}.")
    show(f"Done in {result.seconds:.0f} s. For your own videos: vidspan train FOLDER --out MODEL")
