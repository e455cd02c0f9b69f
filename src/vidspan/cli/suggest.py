"""`vidspan suggest`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from vidspan.cli.common import (
    ColumnsFlag,
    DeviceFlag,
    JsonFlag,
    LabelFpsFlag,
    ModifiersFlag,
    OneArenaFlag,
    OverwriteFlag,
    PointSecondsFlag,
    PrecisionFlag,
    RaterFlag,
    TierFlag,
    VideoFpsFlag,
    VideosFlag,
    print_json,
    read_options,
    show,
    show_table,
)

_SHOWN = 10


def command(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model folder.")],
    videos: Annotated[
        list[Path],
        typer.Argument(
            metavar="VIDEO...",
            help="Videos or folders of them, or one recordings table.",
            readable=False,
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="FILE.csv", help="The table to write.")],
    labels: Annotated[
        Path | None,
        typer.Option(
            "--labels", metavar="LABELS", help="What is labelled already, and is skipped."
        ),
    ] = None,
    seconds: Annotated[
        float, typer.Option(metavar="N", help="How long the stretches are in all.")
    ] = 120.0,
    folder: VideosFlag = None,
    tier: TierFlag = None,
    label_fps: LabelFpsFlag = None,
    point_seconds: PointSecondsFlag = None,
    modifiers: ModifiersFlag = False,
    columns: ColumnsFlag = None,
    video_fps: VideoFpsFlag = None,
    rater: RaterFlag = None,
    one_arena: OneArenaFlag = False,
    overwrite: OverwriteFlag = False,
    device: DeviceFlag = None,
    precision: PrecisionFlag = None,
    as_json: JsonFlag = False,
) -> None:
    """List the stretches that are most worth labelling next.

    Each has its reason: the model is unsure, a rare class is likely, or it is unlike anything
    labelled so far.
    """
    from vidspan.progress import say
    from vidspan.review.suggest import suggest

    read = read_options(
        folder, tier, label_fps, point_seconds, modifiers, columns, video_fps, rater
    )
    result = suggest(
        model,
        videos,
        out,
        labels=labels,
        seconds=seconds,
        overwrite=overwrite,
        device=device,
        precision=precision,
        read=read,
        one_arena=one_arena,
    )
    found = result.suggestions
    if as_json:
        print_json(result._rows())
    elif found:
        rows = ([s.video.name, f"{s.start:.1f}", f"{s.end:.1f}", s.reason] for s in found[:_SHOWN])
        show_table(["video", "start", "end", "reason"], rows)
        amount = f"{len(found)} stretch{'es' * (len(found) > 1)}, {result.seconds:g} s in all"
        show(f"\n{out} lists {amount}.")
    if not found:
        say("All of the video is labelled already, so there is nothing to suggest.")
    if result.failed:
        say(f"{len(result.failed)} of the videos or their rows failed, as named above.")
        raise typer.Exit(1)
