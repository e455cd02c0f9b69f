"""A mistake that is worth watching, and what went wrong in it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from vidspan.datasets.scored import unknown_at
from vidspan.evaluation.excerpts import Answer, Excerpt
from vidspan.evaluation.matching import covered
from vidspan.inference.segments import find_segments
from vidspan.store.spec import SegmentRules
from vidspan.video.clock import middle_seconds

_WORST = 6


class Fault(NamedTuple):
    """A run of frames, with the columns of its true class and of the one that the model gave."""

    first: int
    end: int
    true: int | None
    said: int | None


@dataclass(frozen=True, eq=False)
class Case:
    excerpt: Excerpt
    order: np.ndarray
    answer: Answer
    """With scores from 0 to 1."""
    said: np.ndarray
    """(classes,) the labels given to the whole clip."""
    classes: Sequence[str]
    rules: SegmentRules

    @cached_property
    def truth(self) -> np.ndarray:
        """(frames, classes), in the order shown. A video's own labels hold for all its frames."""
        truth = np.zeros((self.excerpt.count, len(self.classes)), bool)
        if self.excerpt.video.segments is None:
            truth[:] = np.isin(self.classes, self.excerpt.video.labels)
        for segment, first, end in self.excerpt.segments:
            truth[first:end] |= np.equal(self.classes, segment.label)
        return truth[self.order]

    @cached_property
    def scores(self) -> np.ndarray | None:
        """(frames, classes), if there is a timeline. They are 0 where nobody looked."""
        timeline = self.answer.timeline
        return None if timeline is None else timeline.at(self._seconds) * self._known

    @property
    def error(self) -> float:
        if self.scores is None or self.excerpt.video.segments is None:
            return distance(self.answer.scores[None], self.truth.max(0))
        return distance(self.scores, self.truth)

    def faults(self, part: slice = slice(None)) -> list[Fault]:
        """The runs of frames with one and the same error, the longest first.

        Frames are counted from the start of `part`.
        """
        if self.answer.timeline is None or self.excerpt.video.segments is None:
            return []
        found = np.zeros_like(self.truth)
        for each in find_segments(self.answer.timeline, self.rules, len(found) / self.excerpt.rate):
            stretch = each.start_seconds, each.end_seconds
            found[covered(self._seconds, [stretch]), self.classes.index(each.label)] = True
        truth, found = self.truth[part], (found & self._known)[part]
        errors, faults = np.stack([truth & ~found, found & ~truth], axis=1), []
        changes = np.flatnonzero(np.diff(errors, axis=0).any((1, 2))) + 1
        for first, end in pairwise([0, *changes.tolist(), len(errors)]):
            if errors[first].any():
                true, said = (int(on.argmax()) if on.any() else None for on in errors[first])
                faults.append(Fault(first, end, true, said))
        return sorted(faults, key=lambda fault: fault.first - fault.end)

    @cached_property
    def _known(self) -> np.ndarray:
        return ~unknown_at(self.excerpt.video, self.classes, self.excerpt.seconds)[self.order]

    @property
    def _seconds(self) -> np.ndarray:
        return middle_seconds(np.arange(len(self.order)), self.excerpt.rate)


def distance(scores: np.ndarray, truth: np.ndarray) -> float:
    return float(np.nansum(np.abs(scores - truth), 1).mean())


def pick(
    errors: Mapping[int, float], excerpts: Sequence[Excerpt], count: int = _WORST
) -> list[int]:
    """The worst, with each set of true labels taken once before any is taken again."""
    seen: Counter[tuple[str, ...]] = Counter()
    turns = {}
    for number in sorted(errors, key=lambda number: -errors[number]):
        labels = excerpts[number].video.labels
        turns[number] = seen[labels]
        seen[labels] += 1
    return sorted(sorted(turns, key=turns.__getitem__)[:count], key=lambda n: -errors[n])
