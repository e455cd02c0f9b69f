"""Reading labels, in whatever format they come, as one plain list of labelled videos."""

from __future__ import annotations

from pathlib import Path

from vidspan.data.labelled import LabelledVideo
from vidspan.data.readers.datasets import read_entries
from vidspan.data.readers.entries import assemble, refuse_reversed
from vidspan.data.readers.locate import absolute
from vidspan.data.readers.options import ReadOptions
from vidspan.errors import InputError
from vidspan.files import PathLike
from vidspan.video.rate import assuming

__all__ = ["ReadOptions", "read_labels", "read_labels_as_written"]

_DEFAULTS = ReadOptions()


def read_labels(data: PathLike, options: ReadOptions = _DEFAULTS) -> list[LabelledVideo]:
    """The videos of class folders, a label file or a folder of label files, in order of path.

    Paths are absolute. A video that is missing is listed all the same, for the checks to name.
    """
    videos = read_labels_as_written(data, options)
    refuse_reversed(videos)
    return videos


def read_labels_as_written(data: PathLike, options: ReadOptions = _DEFAULTS) -> list[LabelledVideo]:
    """`read_labels` with reversed segments kept, so that a check lists them with all else."""
    try:
        path = absolute(Path(data))
        if not path.exists():
            raise InputError(
                f"{data} does not exist. Give a folder of class folders or a label file."
            )
        with assuming(options.video_fps):
            videos = assemble(read_entries(path, options))
    except OSError as error:
        raise InputError(f"{error.filename or data} cannot be read: {error.strerror}.") from None
    if not videos:
        raise InputError(f"{data} lists no videos. Give a folder of class folders or a label file.")
    return videos
