"""What `predict` returns."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from vidspan.errors import InputError, unknown
from vidspan.inference.answer import Prediction
from vidspan.inference.results import tables
from vidspan.inference.results.store import Finished
from vidspan.inference.segments import FoundSegment, by_class
from vidspan.notebook import Row, Tabular, data_frame
from vidspan.store.spec import SegmentRules
from vidspan.video.info import VideoError

if TYPE_CHECKING:
    from pandas import DataFrame

    from vidspan.plots import Plot

_NO_LAYOUT = tables.TableLayout((), SegmentRules())


@dataclass(frozen=True)
class PredictResult(Tabular):
    predictions: list[Prediction] = field(default_factory=list)
    """One for each readable video, or each of its arenas and tracks, in the order given."""
    segments: dict[Path, list[FoundSegment]] = field(default_factory=dict)
    """By video, arena after arena. Empty unless the model was trained on segments or an option
    concerns time."""
    failed: dict[Path, str] = field(default_factory=dict)
    """What is wrong with each of the others, with a line for each row of a table."""
    _done: Sequence[Finished] = field(default=(), repr=False, compare=False)
    _unread: Sequence[Finished] = field(default=(), repr=False, compare=False)
    _layout: tables.TableLayout = field(default=_NO_LAYOUT, repr=False, compare=False)

    @classmethod
    def of(
        cls, every: Sequence[Finished], errors: Sequence[VideoError], layout: tables.TableLayout
    ) -> PredictResult:
        segments: dict[Path, list[FoundSegment]] = defaultdict(list)
        failed, done = defaultdict(list), [one for one in every if not one.has_failed]
        for one in done:
            if one.windows:
                segments[one.prediction.video] += one.segments
        for error in errors:
            failed[error.path].append(error.problem)
        problems = {path: "\n".join(lines) for path, lines in failed.items()}
        answers, unread = [one.prediction for one in done], [o for o in every if o.has_failed]
        return cls(answers, dict(segments), problems, done, unread, layout)

    def to_pandas(self, table: str | None = None) -> DataFrame:
        """The `segments`, the `summary` or the `videos`, as in the files of `predict`.

        By default the segments, where they were looked for.
        """
        header, rows = self._table(table or ("segments" if self.segments else "videos"))
        return data_frame(rows, header)

    def _as_labels(self) -> DataFrame:
        """With a `[scored]` row for each video, since an array has no file to give its length."""
        done = [replace(one, scored=one.stretches) for one in self._done]
        return replace(self, _done=done).to_pandas()

    def plot(self) -> Plot:
        """Each video's segments along time or, where none were looked for, its scores."""
        from vidspan.plots.ethogram import EthogramRow, ethogram
        from vidspan.plots.grids import score_figure

        if not self._done:
            raise InputError("No video could be read, so there is nothing to draw.")
        if not self.segments:
            return score_figure([(answer.name, answer.scores) for answer in self.predictions])
        rows = [
            EthogramRow("", done.prediction.name, done.stretches, by_class(done.segments), {})
            for done in self._done
        ]
        return ethogram(rows, self._layout.classes)

    def _rows(self) -> Sequence[Row]:
        rows = self._table("videos")[1][: len(self._done)]
        if not self.segments:
            return rows
        return [
            {**row, "segments found": len(done.segments)}
            for row, done in zip(rows, self._done, strict=True)
        ]

    def _sentences(self) -> Sequence[str]:
        return [
            f"Failed: {path}: {line}"
            for path, lines in self.failed.items()
            for line in lines.splitlines()
        ]

    def _table(self, name: str) -> tuple[list[str], list[Row]]:
        options = {"videos": "csv"}
        if self.segments:
            options |= {"segments": "segments", "summary": "summary"}
        if name not in options:
            raise unknown("table", name, options)
        named = [(one.prediction.video.as_posix(), one) for one in (*self._done, *self._unread)]
        names, *rows = tables.table_rows(options[name], named, self._layout)
        header = list(map(str, names))
        return header, [dict(zip(header, row, strict=True)) for row in rows]
