"""The CSV files, each with the rows of all finished videos."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from typing import TextIO

import numpy as np

from vidspan.files import csv_row
from vidspan.inference.results.store import Finished
from vidspan.inference.results.summary import summarise
from vidspan.video.view import Crop

Named = Iterable[tuple[str, Finished]]

_MARKS = {True: "true", False: "false", None: None}


def write_predictions(file: TextIO, videos: Named, classes: Sequence[str]) -> None:
    """`unfamiliar` is empty where the model cannot tell."""
    _write(file, [_header(["video", "label", "unsure"], classes, ["unfamiliar"])])
    for name, done in videos:
        answer = done.prediction
        scores = (float(f"{score:.6g}") for score in answer.scores.values())
        unsure, unfamiliar = _MARKS[answer.unsure], _MARKS[answer.unfamiliar]
        _write(file, [[name, answer.label, unsure, *scores, unfamiliar]])


def write_timeline(file: TextIO, videos: Named, classes: Sequence[str]) -> None:
    _write(file, [_header(["video", "seconds"], classes)])
    numbers = ",%.3f" + ",%.6g" * len(classes) + "\r\n"
    for name, done in videos:
        line = io.StringIO()
        _write(line, [[name]])
        cell = line.getvalue().removesuffix("\r\n")
        for chunk in done.chunks():
            rows = np.column_stack([chunk.seconds, chunk.scores]).tolist()
            file.writelines(cell + numbers % tuple(row) for row in rows)


def write_segments(file: TextIO, videos: Named, crop: Crop | None) -> None:
    """A label table. A video without segments has a row with only its name."""

    def rows() -> Iterator[list[object]]:
        for name, done in videos:
            if not done.segments:
                yield [name, None, None, None, None]
            for one in done.segments:
                yield [name, one.start_seconds, one.end_seconds, one.label, round(one.score, 4)]

    _write(file, [["video", "start", "end", "label", "score", *(["crop"] if crop else [])]])
    _write(file, ([*row, str(crop)] if crop else row for row in rows()))


def write_summary(
    file: TextIO, videos: Named, classes: Sequence[str], bin_seconds: float | None
) -> None:
    header = ["video", "bin_start", "bin_end", "label", "total_seconds", "count", "first_seconds"]
    _write(file, [header])
    for name, done in videos:
        rows = summarise(done.segments, classes, done.seconds, bin_seconds)
        _write(file, ([name, *row] for row in rows))


def _header(first: Sequence[str], classes: Sequence[str], last: Sequence[str] = ()) -> list[str]:
    header, fixed = [*first], {*first, *last}
    taken = {*fixed, *classes}
    for name in classes:
        if name in fixed:
            while name in taken:
                name += " (class)"
        header.append(name)
    return [*header, *last]


def _write(file: TextIO, rows: Iterable[Sequence[object]]) -> None:
    csv.writer(file).writerows(map(csv_row, rows))
