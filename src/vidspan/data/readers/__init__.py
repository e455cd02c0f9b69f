"""Reading labels, in whatever format they come, as one plain list of labelled videos."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from vidspan.data.labelled import LabelledVideo
from vidspan.data.readers.assembly import assemble, refuse_reversed
from vidspan.data.readers.data_frames import FRAMES_ADVICE, frame_grid
from vidspan.data.readers.datasets import read_entries
from vidspan.data.readers.entries import Entry
from vidspan.data.readers.locate import absolute
from vidspan.data.readers.options import ReadOptions
from vidspan.data.readers.reading import Reading
from vidspan.data.readers.sheets import Grid
from vidspan.errors import InputError
from vidspan.files import PathLike
from vidspan.notebook import is_data_frame
from vidspan.video.rate import assuming

if TYPE_CHECKING:
    from pandas import DataFrame

__all__ = ["Labels", "ReadOptions", "name_of", "read_labels", "read_labels_as_written"]

Source: TypeAlias = "PathLike | DataFrame"
Labels: TypeAlias = "Source | Sequence[Source] | Sequence[LabelledVideo]"

_DEFAULTS = ReadOptions()
_ADVICE = "Give a folder of class folders or a label file."


def read_labels(
    data: Labels, options: ReadOptions = _DEFAULTS, *, by_name: bool = False
) -> list[LabelledVideo]:
    """The videos of class folders, a label file, a folder of those or a DataFrame, or of several.

    They come in order of path, with one for each arena. Paths are absolute. A video that is
    missing, and rows with a `fault`, are listed all the same, for the checks to name. `by_name`
    tells arenas apart even without crops, for work that looks at no pictures.
    """
    videos = read_labels_as_written(data, options, by_name=by_name)
    refuse_reversed(videos)
    return videos


def read_labels_as_written(
    data: Labels, options: ReadOptions = _DEFAULTS, *, by_name: bool = False
) -> list[LabelledVideo]:
    """`read_labels` with reversed segments kept, so that a check lists them with all else."""
    given = _listed(data)
    if given and all(isinstance(each, LabelledVideo) for each in given):
        return given
    if not given:
        raise InputError(f"The list of labels is empty. {_ADVICE}")
    try:
        sources = [_source(each, n if len(given) > 1 else 0) for n, each in enumerate(given, 1)]
        with assuming(options.video_fps):
            return assemble(_entries(sources, options, name_of(data)), by_name=by_name)
    except OSError as error:
        name = error.filename or name_of(data)
        raise InputError(f"{name} cannot be read: {error.strerror}.") from None


def name_of(data: Labels) -> str:
    """For messages and reports."""
    names = (
        os.fspath(each) if isinstance(each, str | os.PathLike) else "the given labels"
        for each in _listed(data)
    )
    return ", ".join(dict.fromkeys(names))


def _listed(data: Labels) -> list:
    return list(data) if isinstance(data, Sequence) and not isinstance(data, str) else [data]


def _source(given: object, number: int) -> Path | Grid:
    if is_data_frame(given):
        return frame_grid(given, f"DataFrame {number}" if number else "DataFrame")
    if not isinstance(given, str | os.PathLike):
        if isinstance(given, np.ndarray | tuple) or hasattr(given, "__dlpack__"):
            raise InputError(f"Labels are needed here, and {FRAMES_ADVICE}")
        raise InputError(
            f"Labels cannot be read from a {type(given).__name__}. Give a path, a DataFrame with"
            " the columns video,label or video,start,end,label, or a list of those."
        )
    if not (path := absolute(Path(given))).exists():
        raise InputError(f"{given} does not exist. {_ADVICE}")
    return path


def _entries(sources: Sequence[Path | Grid], options: ReadOptions, name: str) -> Iterator[Entry]:
    reading, empty = Reading(options), []
    for source in sources:
        entries = read_entries(source, reading)
        if first := next(entries, None):
            yield first
            yield from entries
        else:
            empty.append(source.path.name if isinstance(source, Grid) else source)
    reading.finish(name)
    if empty:
        raise InputError(f"{empty[0]} lists no videos. {_ADVICE}")
