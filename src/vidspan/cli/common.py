"""Flags that several commands share, and printing results on standard output."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from vidspan.labels.readers.options import ReadOptions

JsonFlag = Annotated[bool, typer.Option("--json", help="Print the result as one JSON document.")]
"""Give it the default False."""
OverwriteFlag = Annotated[
    bool,
    typer.Option(
        "--overwrite", help="Replace files that are edited or not vidspan's, and keep a backup."
    ),
]
DeviceFlag = Annotated[
    str | None,
    typer.Option("--device", metavar="D", help="cpu, cuda, cuda:1 or mps. Default: the fastest."),
]
PrecisionFlag = Annotated[
    str | None,
    typer.Option(
        "--precision",
        metavar="P",
        help="auto (the fastest), float32, bf16 or, for a trained model, int8.",
    ),
]

# The flags that `read_options` takes. Give them the default None, or False for `ModifiersFlag`.
VideosFlag = Annotated[
    Path | None,
    typer.Option(
        "--videos",
        metavar="DIR",
        help="Where the videos are, if not where the label file says.",
    ),
]
TierFlag = Annotated[
    list[str] | None,
    typer.Option(
        "--tier",
        metavar="NAME",
        help="The ELAN tier, BORIS subject, VIA attribute, Label Studio control or workbook sheet "
        "to read. May be repeated.",
    ),
]
LabelFpsFlag = Annotated[
    float | None,
    typer.Option(
        "--label-fps",
        metavar="N",
        help="The rate at which labels count frames. Default: each video's own timestamps.",
    ),
]
PointSecondsFlag = Annotated[
    float | None,
    typer.Option(
        "--point-seconds", metavar="N", help="The length of the segment around a point event."
    ),
]
ModifiersFlag = Annotated[
    bool,
    typer.Option("--modifiers", help="Make a class of each behaviour with each modifier."),
]
ColumnsFlag = Annotated[
    str | None,
    typer.Option(
        "--columns",
        metavar="ROLE=NAME,...",
        help="Which column holds what, as in video=File,start=In,end=Out,label=Behavior.",
    ),
]
VideoFpsFlag = Annotated[
    float | None,
    typer.Option(
        "--video-fps",
        metavar="N",
        help="The rate at which the videos were shot, whatever they state. A model remembers it.",
    ),
]
OneArenaFlag = Annotated[
    bool,
    typer.Option("--one-arena", help="Each picture shows just one arena, so it needs no crop."),
]
RaterFlag = Annotated[
    str | None,
    typer.Option("--rater", metavar="NAME", help="Of several raters, use only this one's labels."),
]

_NUMBER = re.compile(r"[-+−]?[\d,.]+ ?[%sMG]?|-?")


def read_options(
    videos: Path | None = None,
    tier: Sequence[str] | None = None,
    label_fps: float | None = None,
    point_seconds: float | None = None,
    modifiers: bool = False,
    columns: str | None = None,
    video_fps: float | None = None,
    rater: str | None = None,
) -> ReadOptions:
    from vidspan.labels.readers.options import ReadOptions

    seconds = ReadOptions.point_seconds if point_seconds is None else point_seconds
    return ReadOptions(
        videos, tuple(tier or ()), label_fps, seconds, modifiers, columns, video_fps, rater
    )


def print_json(document: Any) -> None:
    """Paths become strings. The output is ASCII, so it survives any terminal or pipe."""
    print(json.dumps(document, indent=2, allow_nan=False, default=os.fspath))


def show(text: object = "") -> None:
    """Print text as it is, but for control characters, which are spelt out."""
    from vidspan.progress import printable

    print(printable(text))


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns, never wrapped or cut. Floats get three decimals, and None a dash."""
    from rich.cells import cell_len

    from vidspan.progress import printable

    table = [
        [printable(_cell(value)).replace("\n", "\\n") for value in row] for row in (header, *rows)
    ]
    columns = []
    for number, cells in enumerate(zip(*table, strict=True)):
        width = max(map(cell_len, cells))
        right = number > 0 and all(_NUMBER.fullmatch(cell) for cell in cells[1:])
        gaps = ((cell, " " * (width - cell_len(cell))) for cell in cells)
        columns.append([gap + cell if right else cell + gap for cell, gap in gaps])
    for row in zip(*columns, strict=True):
        print("  ".join(row).rstrip())


def _cell(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.3f}"
    return "-" if value is None else value
