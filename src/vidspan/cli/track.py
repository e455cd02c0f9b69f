"""`vidspan track`."""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import vidspan
from vidspan.cli import common
from vidspan.cli.common import option
from vidspan.wording import some_names


@common.reads_labels("videos", "columns", "video_fps")
def command(
    videos: common.VideosArgument,
    out: Annotated[Path, option("DIR", "The folder for each video's tracks and picture.")],
    subjects: Annotated[
        int | None, option("N", "How many are in each video or arena. Default: an estimate.")
    ] = None,
    crop: Annotated[
        list[str] | None, option("X,Y,W,H", "Look only at this part. Repeat it for arenas.")
    ] = None,
    *,
    read: common.Reading,
    overwrite: common.OverwriteFlag = False,
    as_json: common.JsonFlag = False,
) -> None:
    """Find and follow the subjects under a fixed camera, and draw their paths."""
    result = vidspan.track(**common.keywords(locals()))
    if as_json:
        failed = [{"video": path, "problem": problem} for path, problem in result.failed.items()]
        common.print_json({"files": [*map(asdict, result.files)], "failed": failed})
    elif result.files:
        rows = ([*row.values()][:4] for row in result._rows())
        common.show_table(["video", "track", "seen", "possible swaps"], rows)
        for each in (each for each in result.files if each.swaps):
            moments = [f"{s['seconds']:.1f} s ({s['first']}, {s['second']})" for s in each.swaps]
            common.show(f"{each.video}: identities may have swapped at {some_names(moments)}.")
        first = result.files[0]
        common.show(f"The tracks are in {out}. Look at their paths, as in {first.picture}.")
    if result.failed:
        common.say(f"{len(result.failed)} of the videos or their arenas failed, as named above.")
        raise typer.Exit(1)
