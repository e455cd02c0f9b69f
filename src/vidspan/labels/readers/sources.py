"""What a user may give as labels: a path, a DataFrame, or several of those."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from vidspan.errors import InputError
from vidspan.files import PathLike
from vidspan.labels.labelled import LabelledVideo
from vidspan.labels.readers import limits
from vidspan.labels.readers.clocks import join_clocks
from vidspan.labels.readers.data_frames import FRAMES_ADVICE, frame_grid
from vidspan.labels.readers.datasets import read_files
from vidspan.labels.readers.entries import FileLabels
from vidspan.labels.readers.locate import absolute
from vidspan.labels.readers.options import ReadOptions
from vidspan.labels.readers.reading import Reading
from vidspan.labels.readers.sheets import Grid
from vidspan.notebook import is_data_frame
from vidspan.progress import say

if TYPE_CHECKING:
    from pandas import DataFrame
else:
    # So that the annotations of public functions can be resolved without pandas.
    DataFrame = Any

Labels: TypeAlias = PathLike | DataFrame | Sequence[PathLike | DataFrame | LabelledVideo]

_ADVICE = "Give a folder of class folders or a label file."


def listed(data: Labels) -> list[Any]:
    return list(data) if isinstance(data, Sequence) and not isinstance(data, str) else [data]


def name_of(data: Labels) -> str:
    """For messages."""
    names = (os.fspath(each) if _is_path(each) else "the given labels" for each in listed(data))
    return ", ".join(dict.fromkeys(names))


def short_name_of(data: Labels) -> str | None:
    """Without the folders above, since a report is passed around."""
    return ", ".join(Path(each).resolve().name for each in listed(data) if _is_path(each)) or None


def find_sources(data: Labels) -> dict[str, Path | Grid]:
    """Each once, by its name."""
    if not (given := listed(data)):
        raise InputError(f"The list of labels is empty. {_ADVICE}")
    sources: dict[str, Path | Grid] = {}
    for number, each in enumerate(given, 1):
        if is_data_frame(each):
            name = f"DataFrame {number}" if len(given) > 1 else "DataFrame"
            sources[name] = frame_grid(each, name)
        elif isinstance(each, np.ndarray | tuple) or hasattr(each, "__dlpack__"):
            raise InputError(f"Labels are needed here, and {FRAMES_ADVICE}")
        elif not _is_path(each):
            raise InputError(
                f"Labels cannot be read from a {type(each).__name__}. Give a path, a DataFrame with"
                " the columns video,label or video,start,end,label, or a list of those."
            )
        elif not (path := absolute(Path(each))).exists():
            raise InputError(f"{each} does not exist. {_ADVICE}")
        elif path not in sources.values():
            sources[os.fspath(each)] = path
    return sources


def read_sources(data: Labels, options: ReadOptions) -> list[FileLabels]:
    sources = find_sources(data)
    reading = Reading(options, several=len(sources) > 1)
    files, rows, empty = list[FileLabels](), 0, []
    names = Counter(each.name for each in sources.values() if isinstance(each, Path))
    for number, (name, source) in enumerate(sources.items()):
        before, first = rows, len(files)
        for file in read_files(source, reading):
            if isinstance(source, Path) and names[source.name] > 1 and source.is_file():
                file.name, folder = name, name.removesuffix(source.name)
                file.entries = [replace(e, origin=folder + e.origin) for e in file.entries]
            file.source = number
            files.append(file)
            rows += len(file.entries) + len(file.faults)
            limits.check_limit(name, rows, limits.MAX_ROWS, "rows of labels")
        join_clocks(files[first:])
        reading.end_source(name)
        # A shard of `predict` that had no videos leaves a table without rows.
        if (
            rows == before
            and isinstance(source, Path)
            and source.is_file()
            and sources.keys() - {name}
        ):
            say(f"{name} lists no videos.")
        elif rows == before:
            empty.append(name)
    reading.finish(", ".join(sources))
    if empty or not rows:
        raise InputError(f"{[*empty, *sources][0]} lists no videos. {_ADVICE}")
    return files


def _is_path(given: object) -> bool:
    return isinstance(given, str | os.PathLike)
