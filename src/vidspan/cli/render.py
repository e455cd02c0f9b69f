"""`vidspan render`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

import vidspan
from vidspan.cli import common
from vidspan.cli.common import option, show, switch
from vidspan.wording import counted


@common.reads_labels()
def command(
    labels: Annotated[
        list[Path],
        typer.Argument(
            metavar="LABELS...",
            help="Segments from predict, or from a labelling tool. With --tracks, videos will do.",
        ),
    ],
    out: Annotated[Path, option("DIR", "The folder to write the videos in.")],
    tracks: Annotated[Path | None, option("DIR", "Draw these tracks too.")] = None,
    bouts: Annotated[
        bool, switch("--bouts", "Write a reel of each class's bouts, in place of whole videos.")
    ] = False,
    *,
    read: common.Reading,
    overwrite: common.OverwriteFlag = False,
    as_json: common.JsonFlag = False,
) -> None:
    """Write each video with its labels, tracks and a timeline, as an MP4."""
    result = vidspan.render(**common.keywords(locals()))
    if as_json:
        common.print_json(result.as_dict())
    else:
        show(f"Wrote {counted(len(result.rows), 'reel' if bouts else 'video')} in {out}.")
    if result.failed:
        raise typer.Exit(1)
