"""A pandas DataFrame as text cells, so that it is read by the same rules as a file."""

from __future__ import annotations

import datetime
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from vidspan.errors import InputError
from vidspan.labels.readers import limits
from vidspan.labels.readers.sheets import HEAD_ROWS, Grid, clean

if TYPE_CHECKING:
    from pandas import DataFrame


def frame_grid(frame: DataFrame, name: str = "DataFrame") -> Grid:
    """Its videos are relative to the working folder, and its rows go by their index."""
    limits.check_limit(name, len(frame), limits.MAX_ROWS, "rows of labels")
    limits.check_limit(name, len(frame.columns), limits.MAX_COLUMNS, "columns")
    named = [level for level in frame.index.names if level is not None]
    is_plain = frame.index.is_unique and frame.index.nlevels == 1 and not named
    places = [f"index {each}" for each in frame.index] if is_plain else []
    places = places or [f"position {number}" for number in range(len(frame))]
    if levels := [level for level in named if level not in frame.columns]:
        frame = frame.reset_index(levels)
    rows = [clean(map(str, frame.columns))]
    values = frame.astype(object).itertuples(index=False, name=None)
    for place, cells, gaps in zip(places, values, frame.isna().to_numpy(), strict=True):
        where = f"{name}, {place}"
        rows.append(
            clean("" if gap else _text(c, where) for c, gap in zip(cells, gaps, strict=True))
        )
    return Grid(Path(name).absolute(), rows[:HEAD_ROWS], rows.__iter__, places=["header", *places])


def _text(value: Any, where: str) -> str:
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        hours, minutes = divmod(minutes, 60)
        return f"{hours:.0f}:{minutes:02.0f}:{seconds:09.6f}"
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, float | np.floating):
        # One empty cell turns a column of whole numbers into floats.
        return np.format_float_positional(value, trim="-")
    if isinstance(value, np.ndarray) and value.ndim > 1:
        raise InputError(f"{where}: {FRAMES_ADVICE}")
    if isinstance(value, list | tuple | set | np.ndarray):
        if len(value) != 4 or not all(isinstance(each, Integral) for each in value):
            raise InputError(
                f"{where}: a cell holds a list, and only a crop may, as four whole numbers. Give"
                " each label a row of its own, as `DataFrame.explode` does."
            )
        return ",".join(map(str, value))
    return str(value)


FRAMES_ADVICE = (
    "arrays of frames cannot stand for labelled videos, which are read many times and at several"
    " sizes. Save each with vidspan.video.encode.write_video(path, frames, fps), and give a"
    " DataFrame with the columns video and label."
)
