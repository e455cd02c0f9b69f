"""The tables, each with the rows of all finished videos."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TextIO

import numpy as np

from vidspan.files import csv_row
from vidspan.inference.answer import Prediction
from vidspan.inference.results.store import Finished
from vidspan.inference.results.summary import summarise
from vidspan.inference.timeline import with_classes
from vidspan.labels.labelled import LabelledVideo
from vidspan.labels.readers.entries import FAILED, SCORED
from vidspan.store.spec import SegmentRules

Named = Iterable[tuple[str, Finished]]
Rows = Iterator[list[object]]
"""The header, then the rest."""

_SUMMARY = ("bin_start", "bin_end", "label", "total_seconds", "count", "first_seconds")
FIXED_COLUMNS = frozenset(
    {*_SUMMARY, "scored_seconds", "video", "arena", "crop", "start", "end", "seconds", "score"}
    | {"scores", "labels", "unsure", "unfamiliar", "event", "track"}
)
"""The names that any output uses, and so the user's own columns cannot keep."""


@dataclass(frozen=True)
class TableLayout:
    """All that the files depend on besides the scores."""

    classes: tuple[str, ...]
    rules: SegmentRules
    bin_seconds: float | None = None
    arenas: bool = False
    crops: bool = False
    columns: tuple[str, ...] = ()
    """The user's own."""
    tracks: bool = False

    @classmethod
    def of(
        cls,
        rows: Sequence[LabelledVideo],
        classes: tuple[str, ...],
        rules: SegmentRules,
        bin_seconds: float | None,
        tracks: bool,
    ) -> TableLayout:
        columns = tuple(dict.fromkeys(name for row in rows for name, _ in row.columns))
        arenas, crops = any(row.arena for row in rows), any(row.crop for row in rows)
        tracks = tracks or any(row.track for row in rows)
        return cls(classes, rules, bin_seconds, arenas, crops, columns, tracks)

    def repeated(
        self, answer: Prediction | None = None, *, crop: bool = False
    ) -> dict[str, object]:
        """What each row of this answer repeats after its video. Without one, only the names."""
        arena, place = (answer.arena, answer.crop) if answer else (None, None)
        values = answer.columns if answer else {}
        return {
            **({"arena": arena} if self.arenas else {}),
            **({"track": answer and answer.track} if self.tracks else {}),
            **({"crop": place and str(place)} if self.crops and crop else {}),
            **{name: values.get(name) or None for name in self.columns},
        }


def prediction_rows(videos: Named, layout: TableLayout) -> Rows:
    """`label` has every class that is present. `unfamiliar` is None where the model cannot tell."""
    yield with_classes(
        ["video", *layout.repeated(), "label", "unsure"], layout.classes, ["unfamiliar"]
    )
    for name, done in videos:
        answer = done.prediction
        scores = (float(f"{score:.6g}") for score in answer.scores.values())
        repeated, label = layout.repeated(answer).values(), ", ".join(answer.labels) or None
        yield [name, *repeated, label, answer.unsure, *scores, answer.unfamiliar]


def segment_rows(videos: Named, layout: TableLayout) -> Rows:
    """A label table. A video of which nothing else is said has a row with only its name."""
    yield ["video", *layout.repeated(crop=True), "start", "end", "label", "score", "unfamiliar"]
    for name, done in videos:
        repeated = layout.repeated(done.prediction, crop=True).values()
        rows: list[Sequence[object]] = [(*stretch, SCORED, None) for stretch in done.scored or ()]
        rows += [
            (s.start_seconds, s.end_seconds, s.label, round(s.score, 4)) for s in done.segments
        ]
        for row in rows or [[None] * 4]:
            yield [name, *repeated, *row, done.prediction.unfamiliar]


def summary_rows(videos: Named, layout: TableLayout) -> Rows:
    yield ["video", *layout.repeated(), *_SUMMARY, "scored_seconds", "unfamiliar"]
    for name, done in videos:
        repeated, unfamiliar = layout.repeated(done.prediction).values(), done.prediction.unfamiliar
        for row in summarise(
            done.segments, layout.classes, done.seconds, layout.bin_seconds, done.scored
        ):
            yield [name, *repeated, *row[: len(_SUMMARY)], row.scored_seconds, unfamiliar]


_ROWS = {"csv": prediction_rows, "segments": segment_rows, "summary": summary_rows}


def table_rows(option: str, videos: Named, layout: TableLayout) -> Rows:
    """A recording that failed has one row, with the label `[failed]` and no number."""
    header = next(_ROWS[option]((), layout))
    yield header
    for name, done in videos:
        if done.has_failed:
            cells = {"video": name, **layout.repeated(done.prediction, crop=True), "label": FAILED}
            yield [cells.get(str(column)) for column in header]
        else:
            yield from islice(_ROWS[option]([(name, done)], layout), 1, None)


def write(option: str, path: Path, videos: Named, layout: TableLayout) -> None:
    """The table that this option asks for."""
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        if option == "timeline":
            write_timeline(file, videos, layout)
        else:
            write_rows(file, table_rows(option, videos, layout))


def write_rows(file: TextIO, rows: Iterable[Sequence[object]]) -> None:
    csv.writer(file).writerows(map(csv_row, rows))


def write_timeline(file: TextIO, videos: Named, layout: TableLayout) -> None:
    write_rows(file, [with_classes(["video", *layout.repeated(), "seconds"], layout.classes)])
    numbers = ",%.3f" + ",%.6g" * len(layout.classes) + "\r\n"
    for name, done in videos:
        line = io.StringIO()
        write_rows(line, [[name, *layout.repeated(done.prediction).values()]])
        cells = line.getvalue().removesuffix("\r\n")
        for chunk in () if done.has_failed else done.chunks():
            rows = np.column_stack([chunk.seconds, chunk.scores]).tolist()
            file.writelines(cells + numbers % tuple(row) for row in rows)
