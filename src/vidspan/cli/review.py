"""`vidspan review`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from vidspan.cli import common
from vidspan.cli.common import option, switch


@common.reads_labels(rater="Who is scoring. New labels get this name.")
def command(
    recordings: Annotated[
        list[Path],
        typer.Argument(metavar="VIDEO...", help="Videos, folders of them, or a recordings table."),
    ],
    labels: Annotated[
        Path | None,
        option(
            "FILE.csv",
            "The label table, which need not exist yet. Another tool's file is imported. "
            "Default: labels.csv in the videos' folder.",
        ),
    ] = None,
    tracks: Annotated[Path | None, option("DIR", "Tracks that you have already.")] = None,
    model: Annotated[
        Path | None, option("MODEL", "Show this model's predictions at first.", "--model")
    ] = None,
    port: Annotated[
        int | None, option("N", "Listen on this port. Default: 8417, or the next free one.")
    ] = None,
    no_browser: Annotated[bool, switch("--no-browser", "Only print the page's address.")] = False,
    no_pretrained: Annotated[
        bool, switch("--no-pretrained", "Download nothing, and learn from motion alone.")
    ] = False,
    *,
    read: common.Reading,
) -> None:
    """Label videos, train a model and finish a study, on a page in your browser."""
    from vidspan.review.serve import review

    review(
        recordings,
        labels,
        tracks=tracks,
        model=model,
        port=port,
        browser=not no_browser,
        pretrained=not no_pretrained,
        read=read,
    )
