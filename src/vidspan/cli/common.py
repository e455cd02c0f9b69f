"""Flags that several commands share, and printing results on standard output."""

from __future__ import annotations

import functools
import inspect
import json
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import starmap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from vidspan.labels.readers.options import ReadOptions

    Reading = ReadOptions
else:
    Reading = object  # Importing the readers would slow `--help`.


def option(metavar: str, help: str, *names: str) -> Any:
    """By default, the flag has its parameter's name."""
    return typer.Option(*names, metavar=metavar, help=help)


def switch(name: str, help: str) -> Any:
    """It has no opposite. Give it the default False."""
    return typer.Option(name, help=help)


ModelArgument = Annotated[Path, typer.Argument(metavar="MODEL", help="A model folder.")]
DataArgument = Annotated[
    Path, typer.Argument(metavar="DATA", help="A folder of class folders, or a label file.")
]
VideosArgument = Annotated[
    list[Path],
    typer.Argument(
        metavar="VIDEO...",
        help="Videos or folders of them, or one recordings table.",
        readable=False,
    ),
]
JsonFlag = Annotated[bool, switch("--json", "Print the result as one JSON document.")]
OverwriteFlag = Annotated[
    bool,
    switch("--overwrite", "Replace files that are edited or not vidspan's, and keep a backup."),
]
OneArenaFlag = Annotated[
    bool, switch("--one-arena", "Each picture shows just one arena, so it needs no crop.")
]
DeviceFlag = Annotated[str | None, option("D", "cpu, cuda, cuda:1 or mps. Default: the fastest.")]
PrecisionFlag = Annotated[
    str | None, option("P", "auto (the fastest), float32, bf16 or, for a trained model, int8.")
]

# Each field of `ReadOptions`: its type, and its flag's metavar and help.
_READING: dict[str, tuple[type, str, str]] = {
    "videos": (Path, "DIR", "Where the videos are, if not where the label file says."),
    "tier": (
        list[str],
        "NAME",
        "The ELAN tier, BORIS subject, VIA attribute, Label Studio control or workbook sheet "
        "to read. May be repeated.",
    ),
    "label_fps": (
        float,
        "N",
        "The rate at which labels count frames. Default: each video's own timestamps.",
    ),
    "point_seconds": (float, "N", "The length of the segment around a point event."),
    "modifiers": (bool, "", "Make a class of each behaviour with each modifier."),
    "columns": (
        str,
        "ROLE=NAME,...",
        "Which column holds what, as in video=File,start=In,end=Out,label=Behavior.",
    ),
    "video_fps": (
        float,
        "N",
        "The rate at which the videos were shot, whatever they state. A model remembers it.",
    ),
    "rater": (str, "NAME", "Of several raters, use only this one's labels."),
}
Command = Callable[..., None]
_NUMBER = re.compile(r"[-+−]?[\d,.]+ ?[%sMG]?|-?")


def reads_labels(*fields: str, **helps: str) -> Callable[[Command], Command]:
    """Puts the flags of these `fields`, by default all, in place of a command's parameter `read`.

    `helps` has the texts that differ for this command.
    """
    flags = {f"read_{name}": name for name in fields or _READING}

    def parameter(key: str, name: str) -> inspect.Parameter:
        kind, metavar, text = _READING[name]
        flag = option(metavar, helps.get(name, text), f"--{name.replace('_', '-')}")
        annotation = Annotated[kind | None, flag]  # type: ignore[valid-type]
        return inspect.Parameter(
            key, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
        )

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_options(**given: Any) -> None:
            from vidspan.labels.readers.options import ReadOptions

            chosen = {name: v for key, name in flags.items() if (v := given.pop(key)) is not None}
            chosen["tier"] = tuple(chosen.get("tier", ()))
            command(**given, read=ReadOptions(**chosen))

        listed: list[inspect.Parameter] = []
        for each in inspect.signature(command, eval_str=True).parameters.values():
            listed += starmap(parameter, flags.items()) if each.name == "read" else [each]
        vars(with_options)["__signature__"] = inspect.Signature(listed)
        with_options.__annotations__ = {each.name: each.annotation for each in listed}
        return with_options

    return decorate


def keywords(flags: Mapping[str, Any]) -> dict[str, Any]:
    """From a command's `locals()`: the flags that were given, for the function of its name."""
    return {name: value for name, value in flags.items() if value is not None and name != "as_json"}


def print_json(document: Any) -> None:
    """Paths become strings. The output is ASCII, so it survives any terminal or pipe."""
    print(json.dumps(document, indent=2, allow_nan=False, default=os.fspath))


def show(text: object = "") -> None:
    """Print text as it is, but for control characters, which are spelt out."""
    from vidspan.progress import printable

    print(printable(text))


def say(text: str) -> None:
    """On standard error. Rich loads on use, which keeps `--help` quick."""
    from vidspan import progress

    progress.say(text)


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
