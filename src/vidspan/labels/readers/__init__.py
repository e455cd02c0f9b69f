"""Reading labels, in whatever format they come, as one plain list of labelled videos."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain

from vidspan import progress
from vidspan.errors import InputError
from vidspan.labels.labelled import LabelledVideo
from vidspan.labels.readers.assembly import assemble, refuse_reversed
from vidspan.labels.readers.clashes import Sources
from vidspan.labels.readers.options import ReadOptions
from vidspan.labels.readers.sources import Labels, find_sources, listed, name_of, read_sources
from vidspan.video.rate import assuming

__all__ = ["Labels", "ReadOptions", "name_of", "read_labels", "read_labels_as_written"]

_DEFAULTS = ReadOptions()


def read_labels(
    data: Labels,
    options: ReadOptions = _DEFAULTS,
    *,
    by_name: bool = False,
    apart: Sequence[str] = (),
    warnings: list[str] | None = None,
) -> list[LabelledVideo]:
    """The videos of class folders, a label file, a folder of those or a DataFrame, or of several.

    They come in order of path, with one for each arena. Paths are absolute. A video that is
    missing, and rows with a `fault`, are listed all the same, for the checks to name.

    For work that looks at no pictures, `by_name` tells arenas apart even without crops, and the
    columns `apart` divide a video too. Clashes are added to `warnings`, or else said.
    """
    videos = read_labels_as_written(data, options, by_name=by_name, apart=apart, warnings=warnings)
    refuse_reversed(videos)
    return videos


def read_labels_as_written(
    data: Labels,
    options: ReadOptions = _DEFAULTS,
    *,
    by_name: bool = False,
    apart: Sequence[str] = (),
    warnings: list[str] | None = None,
) -> list[LabelledVideo]:
    """`read_labels` with reversed segments kept, so that a check lists them with all else."""
    given = listed(data)
    if given and all(isinstance(each, LabelledVideo) for each in given):
        return given
    found = [] if warnings is None else warnings
    try:
        with assuming(options.video_fps):
            sources = find_sources(data)
            each = read_sources(sources, options)
            if len(sources) == 1:
                videos = assemble(chain.from_iterable(each), found, by_name, apart)
            else:
                joined = Sources([*sources], [*map(list, each)], found)
                videos = assemble(joined.entries, found, by_name, apart, joined.reconcile)
    except OSError as error:
        name = error.filename or name_of(data)
        raise InputError(f"{name} cannot be read: {error.strerror}.") from None
    for warning in found if warnings is None else ():
        progress.say(warning)
    return videos
