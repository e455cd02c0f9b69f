"""From a timeline to segments."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

import numpy as np

from vidspan.inference.runs import find_runs, smooth
from vidspan.inference.timeline import Timeline
from vidspan.store.spec import SegmentRules


@dataclass(frozen=True, slots=True)
class FoundSegment:
    """A stretch of a video in which a class is on. Times are to the millisecond."""

    start_seconds: float
    end_seconds: float
    label: str
    score: float
    """The class's mean score in it, from 0 to 1."""


def find_segments(
    timeline: Timeline | Iterable[Timeline], rules: SegmentRules, seconds: float | None = None
) -> list[FoundSegment]:
    """The segments of a timeline, or of its chunks, of which only one is held at a time.

    `seconds` is the video's length. Without it, the video ends half a step after its last window.
    """
    parts = [timeline] if isinstance(timeline, Timeline) else timeline
    remaining = (part for part in parts if len(part.seconds))
    first = next(remaining, None)
    if first is None:
        return []
    classes = first.classes
    thresholds = np.array(rules.thresholds or [0.5] * len(classes))
    chunks = ((part.seconds, part.scores) for part in chain([first], remaining))
    found = []
    for run in find_runs(
        smooth(chunks, rules.smoothing_seconds), thresholds, rules.exclusive, seconds
    ):
        start = round(run.start_seconds, 3)
        end = round(run.end_seconds if seconds is None else min(run.end_seconds, seconds), 3)
        if end > start and round(end - start, 3) >= rules.min_seconds:
            found.append(FoundSegment(start, end, classes[run.column], run.score))
    return sorted(found, key=lambda one: (one.start_seconds, one.end_seconds, one.label))
