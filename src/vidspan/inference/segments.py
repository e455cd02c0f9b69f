"""From a timeline to segments, as it comes."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Protocol

import numpy as np

from vidspan.errors import InputError
from vidspan.inference.best_path import LONGEST_DOUBT_SECONDS, BestPath
from vidspan.inference.runs import Chunk, Run, RunFinder, Smoother
from vidspan.inference.steps import StepFinder
from vidspan.labels.labelled import Stretch
from vidspan.labels.stretches import WHOLE
from vidspan.store.spec import SegmentRules

# A window centred on a stretch's start is inside it, however its time was rounded.
SLACK_SECONDS = 1e-8


class Scores(Protocol):
    """What segments need of a `Timeline`."""

    @property
    def classes(self) -> tuple[str, ...]: ...

    @property
    def seconds(self) -> np.ndarray: ...

    @property
    def scores(self) -> np.ndarray: ...


@dataclass(frozen=True, slots=True)
class FoundSegment:
    """A stretch of a video in which a class is on. Times are to the millisecond."""

    start_seconds: float
    end_seconds: float
    label: str
    score: float
    """The class's mean score in it, from 0 to 1."""
    arena: str | None = None
    track: str | None = None


@dataclass(frozen=True, slots=True)
class Event:
    """A segment's start or end. Every start is followed by its end, and none is taken back."""

    kind: Literal["start", "end"]
    label: str
    start_seconds: float
    end_seconds: float | None
    """None at a start."""
    score: float
    """The class's mean score in the segment so far."""
    arena: str | None = None
    columns: dict[str, str] = field(default_factory=dict, hash=False)
    """The user's own columns of a recordings table."""
    unfamiliar: bool | None = None
    """As `Prediction.unfamiliar`, of the video so far."""
    video: Path | None = None
    """The file that is followed, on whose clock the times are."""
    track: str | None = None

    @property
    def seconds(self) -> float:
        """When it happened in the video."""
        return self.start_seconds if self.end_seconds is None else self.end_seconds


class SegmentFinder:
    """Takes a timeline in chunks, of which it holds only what smoothing needs.

    Each `scored` stretch is taken as a video of its own, so that no segment leaves it.
    """

    def __init__(
        self,
        classes: Sequence[str],
        rules: SegmentRules,
        scored: Sequence[Stretch] | None = None,
        arena: str | None = None,
        track: str | None = None,
    ) -> None:
        self._classes, self._rules, self._arena, self._track = classes, rules, arena, track
        self._left = deque(WHOLE if scored is None else scored)
        self._newest: Chunk | None = None
        self._begin()

    def push(self, chunk: Scores) -> list[Event]:
        """What is certain now, in order of time."""
        seconds, events = chunk.seconds, []
        while self._left and len(seconds):
            self._newest = seconds[-1:], chunk.scores[-1:]
            first, stop = seconds.searchsorted(np.subtract(self._left[0], SLACK_SECONDS))
            is_over = stop < len(seconds)
            if is_over and self._is_empty:
                stop = max(stop, first + 1)  # A stretch between two windows takes the next.
            if first < stop:
                events += self._take((seconds[first:stop], chunk.scores[first:stop]))
            if not is_over:
                break
            events += self._close(math.inf)
        return sorted(events, key=_in_time)

    def finish(self, seconds: float | None) -> list[Event]:
        """`seconds` is the video's length, by default to half a step after its last window."""
        events = []
        while self._left and self._newest:
            events += self._take(self._newest) if self._is_empty else []
            events += self._close(seconds)
        return sorted(events, key=_in_time)

    def so_far(self) -> tuple[float, list[FoundSegment]]:
        """The time up to which every segment is known, and those that are still going."""
        if not self._left:
            return math.inf, []
        earliest, going = self._left[0][0], []
        known = max(self._runs.seconds, earliest)
        for run in self._runs.going():
            start, label = round(max(run.start_seconds, earliest), 3), self._classes[run.column]
            if run.column in self._started:
                end = round(run.end_seconds, 3)
                going.append(FoundSegment(start, end, label, run.score, self._arena, self._track))
            else:
                known = min(known, start)
        return round(known, 3), going

    def _begin(self) -> None:
        rules, count = self._rules, len(self._classes)
        seconds = rules.smoothing_seconds
        self._smoother = BestPath(count, seconds) if rules.steps and seconds else Smoother(seconds)
        self._runs = (
            StepFinder(count, rules.min_seconds, self._left[0])
            if rules.steps and self._left
            else RunFinder(np.array(rules.thresholds or [0.5] * count), rules.exclusive)
        )
        self._started: set[int] = set()
        self._is_empty = True

    def _take(self, chunk: Chunk) -> list[Event]:
        self._is_empty = False
        ended = [run for part in self._smoother.push(chunk) for run in self._runs.push(part)]
        return [*self._events(ended, True), *self._events(self._runs.going(), False)]

    def _close(self, seconds: float | None) -> list[Event]:
        ended = [run for part in self._smoother.finish() for run in self._runs.push(part)]
        events = self._events([*ended, *self._runs.finish(seconds)], True, seconds or math.inf)
        self._left.popleft()
        self._begin()
        return events

    def _events(self, runs: Iterable[Run], ended: bool, until: float = math.inf) -> list[Event]:
        """A run starts a segment once it has lasted long enough to be kept."""
        (earliest, latest), events = self._left[0], []
        least = 0 if self._rules.steps else self._rules.min_seconds
        for run in runs:
            start = round(max(run.start_seconds, earliest), 3)
            end, label = round(min(run.end_seconds, latest, until), 3), self._classes[run.column]
            is_kept = end > start and round(end - start, 3) >= least
            event = Event("end", label, start, end, run.score, self._arena, track=self._track)
            if is_kept and run.column not in self._started:
                self._started.add(run.column)
                events.append(replace(event, kind="start", end_seconds=None))
            if ended and run.column in self._started:
                self._started.remove(run.column)
                events.append(event)
        return events


def find_segments(
    timeline: Scores | Iterable[Scores],
    rules: SegmentRules,
    seconds: float | None = None,
    scored: Sequence[Stretch] | None = None,
    arena: str | None = None,
    track: str | None = None,
) -> list[FoundSegment]:
    """The segments of a timeline, or of its chunks, of which only one is held at a time.

    `seconds` is the video's length. Without it, the video ends half a step after its last window.
    """
    finder, found = None, []
    for chunk in timeline if isinstance(timeline, Iterable) else [timeline]:
        finder = finder or SegmentFinder(chunk.classes, rules, scored, arena, track)
        found += ended_in(finder.push(chunk))
    return in_order([*found, *ended_in(finder.finish(seconds))]) if finder else []


def end_delay_seconds(rules: SegmentRules, step_seconds: float) -> float:
    """From a segment's end to the window that shows it, if windows are `step_seconds` apart.

    An edge shows in the window after it, whose mean needs a window beyond its reach. A step ends
    only when the next has lasted.
    """
    reach = LONGEST_DOUBT_SECONDS + step_seconds if rules.steps else rules.smoothing_seconds / 2
    smoothing = rules.smoothing_seconds and reach + step_seconds
    return step_seconds + smoothing + rules.min_seconds * rules.steps


def start_delay_seconds(rules: SegmentRules, step_seconds: float) -> float:
    return end_delay_seconds(rules, step_seconds) + rules.min_seconds * (not rules.steps)


def with_options(
    rules: SegmentRules,
    min_seconds: float | None,
    exclusive: bool | None,
    smooth: float | None = None,
    thresholds: Sequence[float] = (),
) -> SegmentRules:
    """A model's rules, with what the user gave in their place.

    Thresholds leave time to no class, and overlaps give it to several, so neither has steps.
    """
    for flag, seconds in ("--min-seconds", min_seconds), ("--smooth", smooth):
        if seconds is not None and not 0 <= seconds < math.inf:
            raise InputError(f"{flag} must be a number from 0 up; got {seconds}.")
    if not all(0 <= threshold <= 1 for threshold in thresholds):
        raise InputError(f"--threshold must be a score from 0 to 1; got {thresholds[0]}.")
    return SegmentRules(
        thresholds=tuple(thresholds) or rules.thresholds,
        smoothing_seconds=rules.smoothing_seconds if smooth is None else smooth,
        min_seconds=rules.min_seconds if min_seconds is None else min_seconds,
        exclusive=rules.exclusive if exclusive is None else exclusive,
        steps=rules.steps and not thresholds and exclusive is not False,
    )


def ended_in(events: Iterable[Event]) -> list[FoundSegment]:
    return [
        FoundSegment(one.start_seconds, one.end_seconds, one.label, one.score, one.arena, one.track)
        for one in events
        if one.end_seconds is not None
    ]


def in_order(segments: Iterable[FoundSegment]) -> list[FoundSegment]:
    return sorted(segments, key=lambda one: (one.start_seconds, one.end_seconds, one.label))


def by_class(segments: Iterable[FoundSegment]) -> dict[str, list[Stretch]]:
    stretches: dict[str, list[Stretch]] = {}
    for one in segments:
        stretches.setdefault(one.label, []).append((one.start_seconds, one.end_seconds))
    return stretches


def _in_time(event: Event) -> tuple[float, bool]:
    return event.seconds, event.kind == "start"
