"""`vidspan suggest`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

import vidspan
from vidspan.cli import common
from vidspan.cli.common import option, show, show_table
from vidspan.wording import counted

_SHOWN = 10


@common.reads_labels()
def command(
    model: common.ModelArgument,
    videos: common.VideosArgument,
    out: Annotated[Path, option("FILE.csv", "The table to write.")],
    labels: Annotated[
        Path | None, option("LABELS", "What is labelled already, and is skipped.", "--labels")
    ] = None,
    seconds: Annotated[float, option("N", "How long the stretches are in all.")] = 120.0,
    tracks: Annotated[Path | None, option("DIR", "Tracks, for a model that follows them.")] = None,
    subjects: Annotated[int | None, option("N", "Or track so many. Default: the model's.")] = None,
    *,
    read: common.Reading,
    one_arena: common.OneArenaFlag = False,
    overwrite: common.OverwriteFlag = False,
    device: common.DeviceFlag = None,
    precision: common.PrecisionFlag = None,
    as_json: common.JsonFlag = False,
) -> None:
    """List the stretches that are most worth labelling next.

    Each has its reason: the model is unsure, a rare class is likely, or it is unlike anything
    labelled so far.
    """
    result = vidspan.suggest(**common.keywords(locals()))
    found = result.suggestions
    if as_json:
        common.print_json(result._rows())
    elif found:
        rows = ([s.video.name, f"{s.start:.1f}", f"{s.end:.1f}", s.reason] for s in found[:_SHOWN])
        show_table(["video", "start", "end", "reason"], rows)
        amount = f"{counted(len(found), 'stretch')}, {result.seconds:g} s in all"
        show(f"\n{out} lists {amount}.")
    if not found:
        common.say("All of the video is labelled already, so there is nothing to suggest.")
    if result.failed:
        common.say(f"{len(result.failed)} of the videos or their rows failed, as named above.")
        raise typer.Exit(1)
