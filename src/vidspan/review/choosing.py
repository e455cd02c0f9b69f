"""Which stretches are most worth labelling.

A moment is worth more if the model is unsure of it or sees a rare class in it. That counts only as
far as it differs from what is labelled or chosen already: in its looks, its time and its recording.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np

from vidspan.labels.labelled import LabelledVideo
from vidspan.labels.stretches import WHOLE, clip, total_seconds
from vidspan.review.moments import Moments, labelled_time, spread
from vidspan.review.results import Suggestion
from vidspan.review.survey import Survey

STRETCH_SECONDS = 3.0
# What any moment is worth, and a rare class, where doubt is worth 1.
_BASE, _RARE = 0.2, 2.0
# How fast two moments stop standing for each other: with the angle between them, and with time.
_LIKE, _NEAR_SECONDS = 0.3, 10.0
_CROWDING = 0.3
# These keep the time linear: labelled moments to compare with, and choices that change the next.
_MOST_LABELLED, _MOST_ROUNDS = 2000, 500
_CHUNK = 4096
# A class is rare below this much of an even share, and a reason is named from this strength on.
_RARE_SHARE, _CLEAR, _FAINT = 0.75, 0.5, 0.2


def choose(
    surveys: Sequence[Survey],
    labels: Sequence[LabelledVideo],
    classes: Sequence[str],
    *,
    seconds: float = math.inf,
    count: int | None = None,
) -> list[Suggestion]:
    """The most useful first, until they are `seconds` long in all or there are `count`."""
    if not surveys:
        return []
    moments, found = Moments(surveys, labelled_time(labels)), list[Suggestion]()
    worth = _Worth(moments, labels, classes)
    for moment in worth.in_order():
        reason = worth.reason(moment)
        # The last stretch takes what is left, so that none is too short to make sense of.
        length = seconds if seconds < 1.5 * STRETCH_SECONDS else STRETCH_SECONDS
        video, (start, end), rows = moments.take(moment, length)
        if moments.recording_of(moment).whole:
            if found and end - start > seconds + 1e-3:
                break
        elif seconds - (end - start) < STRETCH_SECONDS / 2:
            end = min(end, start + length)
        found.append(Suggestion(video, start, end, *reason))
        seconds -= end - start
        if seconds < 1e-3 or len(found) == count:
            break
        worth.add(rows)
    return found


class _Worth:
    """Of each moment. It falls as others are chosen."""

    def __init__(
        self, moments: Moments, labels: Sequence[LabelledVideo], classes: Sequence[str]
    ) -> None:
        self._moments, self._classes, self._rounds = moments, classes, 0
        # The last column is the background.
        scores = moments.scores
        self._scores = np.column_stack([scores, (1 - scores.sum(1)).clip(min=0)])
        doubts = np.minimum(scores, 1 - scores)
        self._doubt = np.maximum(2 * doubts.max(1, initial=0), doubts.sum(1)).clip(max=1)
        self._amounts = _amounts(labels, classes)
        if not self._amounts.any():
            self._amounts = self._scores.mean(0) * 10 * len(classes)
        usual = self._amounts[self._amounts > 0]
        self._is_rare = self._amounts[:-1] < _RARE_SHARE * usual.sum() / max(len(usual), 1)
        self._likeness = np.full(len(scores), -1, np.float32)
        self._gap = np.full(len(scores), np.inf)
        self._chosen = np.zeros(len(moments.recordings))
        labelled = np.flatnonzero(moments.labelled)
        self._knows_labels = len(labelled) > 0 or not classes
        self._compare(labelled[spread(len(labelled), _MOST_LABELLED)])
        for recording in moments.recordings:
            rows = recording.moments
            self._keep_apart(rows, moments.seconds[rows][moments.labelled[rows]])

    def in_order(self) -> Iterator[int]:
        free = self._moments.free
        while self._rounds < _MOST_ROUNDS and free.any():
            yield int(np.where(free, self._values(), -1).argmax())
        yield from (each for each in np.argsort(-self._values(), kind="stable") if free[each])

    def add(self, rows: slice) -> None:
        """As if these had been labelled, and the model were right about them."""
        self._rounds += 1
        if self._rounds <= _MOST_ROUNDS and rows.stop > rows.start:
            moments = self._moments
            self._compare(np.arange(rows.start, rows.stop))
            self._keep_apart(moments.recording_of(rows.start).moments, moments.seconds[rows])
            self._amounts = self._amounts + self._scores[rows].sum(0)
            self._chosen[moments.owners[rows.start]] += 1

    def reason(self, moment: int) -> tuple[str, str | None, float]:
        """With the class that the model proposes, and the reason's strength."""
        scores, names = self._scores[moment], [*self._classes, "nothing"]
        first, *others = np.argsort(-scores, kind="stable")
        label = names[first] if first < len(self._classes) else None
        reasons = {}
        if self._is_rare.any():
            rare = int(np.where(self._is_rare, scores[:-1], -1).argmax())
            if scores[rare] >= _CLEAR:
                return f"a rare class is likely: {names[rare]}", names[rare], float(scores[rare])
        if others:
            doubt = float(self._doubt[moment])
            one, other = sorted([first, others[0]], key=lambda each: each == len(self._classes))
            reasons[f"the model is unsure: {names[one]} or {names[other]}"] = doubt
        unlike = "anything labelled" if self._knows_labels else "the other suggestions"
        reasons[f"unlike {unlike}"] = float(1 - self._likeness[moment].clip(0, 1))
        clear = (text for text, strength in reasons.items() if strength >= _CLEAR)
        text = next(clear, max(reasons, key=reasons.__getitem__))
        return text if reasons[text] >= _FAINT else "not labelled yet", label, reasons[text]

    def _values(self) -> np.ndarray:
        rarity = self._scores @ (1 / (self._amounts + STRETCH_SECONDS))
        useful = _BASE + self._doubt + _RARE * rarity / rarity.max()
        new = -np.expm1((self._likeness.clip(max=0.999) - 1) / _LIKE)
        apart = -np.expm1(-self._gap / _NEAR_SECONDS)
        return useful * new * apart / (1 + _CROWDING * self._chosen[self._moments.owners])

    def _compare(self, known: np.ndarray) -> None:
        points = self._moments.points
        for first in range(0, len(points), _CHUNK):
            rows = slice(first, first + _CHUNK)
            nearest = (points[known] @ points[rows].T).max(0, initial=-1)
            self._likeness[rows] = np.maximum(self._likeness[rows], nearest)

    def _keep_apart(self, rows: slice, known: np.ndarray) -> None:
        """Of one recording, from ascending times in it."""
        seconds, edges = self._moments.seconds[rows], np.r_[-np.inf, known, np.inf]
        after = edges.searchsorted(seconds)
        gap = np.minimum(seconds - edges[after - 1], edges[after] - seconds)
        self._gap[rows] = np.minimum(self._gap[rows], gap)


def _amounts(labels: Sequence[LabelledVideo], classes: Sequence[str]) -> np.ndarray:
    """How many moments of each class are labelled, and then of the background."""
    amounts, looked_at = dict.fromkeys(classes, 0.0), 0.0
    for video in labels:
        if video.segments is None:
            found = [(label, 1.0) for label in video.labels]
            looked_at += 1
        else:
            scored = WHOLE if video.scored is None else video.scored
            parts = ((s.label, (s.start_seconds, s.end_seconds)) for s in video.segments)
            found = [(label, total_seconds(clip(scored, [part]))) for label, part in parts]
            # Without the video's length, an open end is taken to be that of the last bout.
            last = max((each.end_seconds for each in video.segments), default=0.0)
            looked_at += sum((max(a, last) if b == math.inf else b) - a for a, b in scored)
        for label, amount in found:
            if label in amounts:
                amounts[label] += amount
    return np.array([*amounts.values(), max(looked_at - sum(amounts.values()), 0)])
