"""`vidspan convert`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

import vidspan
from vidspan.cli import common
from vidspan.wording import counted


@common.reads_labels("videos", "tier", "label_fps", "modifiers", "columns", "video_fps", "rater")
def command(
    labels: Annotated[
        list[Path], typer.Argument(metavar="LABELS...", help="Labels or predicted segments.")
    ],
    out: Annotated[Path, common.option("FILE", "A name that ends in .csv, .boris or .eaf.")],
    *,
    read: common.Reading,
    overwrite: common.OverwriteFlag = False,
    as_json: common.JsonFlag = False,
) -> None:
    """Write labels or predictions as a table, a BORIS project or ELAN files."""
    result = vidspan.convert(**common.keywords(locals()))
    if as_json:
        common.print_json({"files": result.files, "failed": result.failed})
    else:
        common.show(f"Wrote {out}" + f", with {counted(len(result.files), 'file')}" * out.is_dir())
    if result.failed:
        raise typer.Exit(1)
