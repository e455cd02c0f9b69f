"""`vidspan demo`."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from vidspan.cli import common
from vidspan.cli.common import show, show_table


def command(
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="The folder for the videos and models.")
    ] = Path("demo"),
    as_json: common.JsonFlag = False,
) -> None:
    """Write a few labelled videos, then train, evaluate and predict. Downloads nothing."""
    from vidspan.workflows.demo import demo

    result = demo(out)
    if as_json:
        common.print_json(asdict(result))
        return
    chance = 1 / len(result.predictions)
    show(f"\nNo single frame shows how the shape moves. Guessing scores {chance:.2f}.")
    show_table(
        ("a window sees", "top-1 on the test videos"),
        [("1 frame", result.single_frame_top1), (f"{result.span} frames", result.top1)],
    )
    show()
    show_table(
        ("new video", "label", "score"),
        ((answer.video, answer.label, answer.score) for answer in result.predictions),
    )
    show(f"\nThe model is in {result.model}, and {result.picture} shows one of its timelines.")
    show(f"Done in {result.seconds:.0f} s. For your own videos: vidspan train FOLDER --out MODEL")
