"""Each class's score over time."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from vidspan.errors import InputError
from vidspan.inference.runs import smooth
from vidspan.inference.segments import SLACK_SECONDS, FoundSegment, by_class, find_segments
from vidspan.labels.labelled import Stretch
from vidspan.labels.stretches import subtract
from vidspan.notebook import Row, Tabular
from vidspan.store.spec import SegmentRules

if TYPE_CHECKING:
    from pandas import DataFrame

    from vidspan.plots import Plot


@dataclass(frozen=True, eq=False)
class Timeline(Tabular):
    """Consecutive windows of one video: all of them, or one chunk."""

    classes: tuple[str, ...]
    seconds: np.ndarray
    """(windows,) ascending: the centre of the frames that each saw, in the file's own time."""
    logits: np.ndarray
    """(windows, classes): what is pooled into the video's scores."""
    scores: np.ndarray
    """(windows, classes), from 0 to 1."""
    rules: SegmentRules = field(default_factory=SegmentRules, repr=False)
    """The model's, by which `plot` draws segments."""
    gaps: tuple[Stretch, ...] = ()
    """The time in which nothing was recorded, which has no windows. Chunks leave it empty."""

    def at(self, seconds: np.ndarray) -> np.ndarray:
        """(n, classes): the scores at any times, interpolated between windows."""
        return np.stack([np.interp(seconds, self.seconds, row) for row in self.scores.T], axis=1)

    def within(self, stretches: Sequence[Stretch]) -> Timeline:
        """The windows that are centred in these sorted stretches."""
        kept = are_within(self.seconds, stretches)
        seconds, logits, scores = self.seconds[kept], self.logits[kept], self.scores[kept]
        return replace(self, seconds=seconds, logits=logits, scores=scores)

    def to_pandas(self) -> DataFrame:
        """A row for each window: its `seconds`, and each class's score."""
        import pandas

        values = np.column_stack([self.seconds, self.scores])
        return pandas.DataFrame(values, columns=with_classes(["seconds"], self.classes))

    def plot(self) -> Plot:
        """A lane for each class, with its smoothed scores, threshold and segments."""
        if not len(self.seconds):
            raise InputError("This timeline has no windows, so there is nothing to draw.")
        half = np.diff(self.seconds[:2]).sum() / 2 or self.seconds[0]
        shown = subtract([(max(self.seconds[0] - half, 0.0), self.seconds[-1] + half)], self.gaps)
        found = find_segments(self, self.rules, scored=shown)
        return plot_timeline([self], self.classes, shown, found, self.rules)

    def _sentences(self) -> Sequence[str]:
        reach = f" from {self.seconds[0]:.2f} to {self.seconds[-1]:.2f} s" if self._rows() else ""
        return [f"A timeline of {len(self.seconds):,} windows{reach}."]

    def _rows(self) -> Sequence[Row]:
        """For display, a row for each class."""
        return [
            {"class": name, "mean score": float(scores.mean()), "highest": float(scores.max())}
            | {"at second": float(self.seconds[scores.argmax()])}
            for name, scores in zip(self.classes, self.scores.T, strict=True)
            if len(scores)
        ]


def plot_timeline(
    chunks: Iterable[Timeline],
    classes: Sequence[str],
    scored: Sequence[Stretch],
    segments: Iterable[FoundSegment],
    rules: SegmentRules,
    title: str = "",
) -> Plot:
    from vidspan.plots.timeline import timeline_figure

    seconds = 0 if rules.steps else rules.smoothing_seconds  # Of steps, it is a change's cost.
    smoothed = smooth(((each.seconds, each.scores) for each in chunks), seconds)
    return timeline_figure(smoothed, classes, scored, by_class(segments), rules.thresholds, title)


def are_within(seconds: np.ndarray, stretches: Sequence[Stretch]) -> np.ndarray:
    return np.ravel(stretches).searchsorted(seconds + SLACK_SECONDS, "right") % 2 == 1


def with_classes(first: Sequence[str], classes: Sequence[str], last: Sequence[str] = ()) -> list:
    """A table's header, in which a class that has another column's name is told apart."""
    header, fixed = [*first], {*first, *last}
    taken = {*fixed, *classes}
    for name in classes:
        if name in fixed:
            while name in taken:
                name += " (class)"
        header.append(name)
    return [*header, *last]
