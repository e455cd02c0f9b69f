"""`vidspan review`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from vidspan.cli import common


def command(
    recordings: Annotated[
        list[Path],
        typer.Argument(metavar="VIDEO...", help="Videos, folders of them, or a recordings table."),
    ],
    labels: Annotated[
        Path,
        typer.Option(
            metavar="FILE.csv",
            help="The label table, which need not exist yet. Another tool's file is imported.",
        ),
    ],
    model: Annotated[
        Path | None,
        typer.Option("--model", metavar="MODEL", help="Show this model's predictions at first."),
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(metavar="N", help="Listen on this port. Default: 8417, or the next free one."),
    ] = None,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Only print the page's address.")
    ] = False,
    no_pretrained: Annotated[
        bool, typer.Option("--no-pretrained", help="Download nothing, and learn from motion alone.")
    ] = False,
    rater: Annotated[
        str | None, typer.Option(metavar="NAME", help="Who is scoring. New labels get this name.")
    ] = None,
    videos: common.VideosFlag = None,
    tier: common.TierFlag = None,
    label_fps: common.LabelFpsFlag = None,
    point_seconds: common.PointSecondsFlag = None,
    modifiers: common.ModifiersFlag = False,
    columns: common.ColumnsFlag = None,
    video_fps: common.VideoFpsFlag = None,
) -> None:
    """Label videos, retrain and correct the predictions, on a page in your browser."""
    from vidspan.review.serve import review

    review(
        recordings,
        labels,
        model=model,
        port=port,
        browser=not no_browser,
        pretrained=not no_pretrained,
        read=common.read_options(
            videos, tier, label_fps, point_seconds, modifiers, columns, video_fps, rater
        ),
    )
