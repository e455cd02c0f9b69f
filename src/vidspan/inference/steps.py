"""Steps: runs that follow one another, so that every moment has exactly one class."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from vidspan.inference.runs import Chunk, Run, RunFinder
from vidspan.labels.labelled import Stretch


class StepFinder:
    """Stands for a `RunFinder`. A class that leads for `min_seconds` is a step from when it began.

    A shorter lead goes to the step before it, or at the start of the `stretch` to the first step.
    A step's score is its class's mean over the time in which it led.
    """

    def __init__(self, classes: int, min_seconds: float, stretch: Stretch) -> None:
        self._leads = RunFinder(np.zeros(classes), exclusive=True)
        # Times are given to the millisecond, so a shorter step would have no length.
        self._min_seconds, self._stretch = max(min_seconds, 0.001), stretch
        self._step: Run | None = None
        self._parts: dict[float, tuple[float, float]] = {}
        """The length and score of each of the step's leads, by its start."""
        self._longest: Run | None = None

    @property
    def seconds(self) -> float:
        """The time up to which the steps are known."""
        return self._step.end_seconds if self._step else 0.0

    def push(self, chunk: Chunk) -> list[Run]:
        """The steps that are now known to have ended."""
        return self._take([*self._leads.push(chunk), *self._leads.going()])

    def going(self) -> list[Run]:
        return [self._step] if self._step else []

    def finish(self, end_seconds: float | None) -> list[Run]:
        """If no class has led for long enough, the one that came nearest has all the time."""
        last = self._leads.finish(end_seconds)
        ended = self._take(last)
        if not (step := self._step or self._longest):
            return []
        start = step.start_seconds if self._step else 0.0
        return [*ended, step._replace(start_seconds=start, end_seconds=last[0].end_seconds)]

    def _take(self, leads: Iterable[Run]) -> list[Run]:
        ended = []
        for lead in leads:
            step, length = self._step, self._length(lead)
            self._longest = max(self._longest or lead, lead, key=self._length)
            if step is None or step.column != lead.column:
                if length < self._min_seconds:
                    continue
                ended += [step._replace(end_seconds=lead.start_seconds)] if step else []
                step, self._parts = lead if step else lead._replace(start_seconds=0.0), {}
            self._parts[lead.start_seconds] = length, lead.score
            lengths, scores = zip(*self._parts.values(), strict=True)
            score = float(np.average(scores, weights=lengths))
            self._step = step._replace(end_seconds=lead.end_seconds, score=score)
        return ended

    def _length(self, run: Run) -> float:
        start, end = np.clip([run.start_seconds, run.end_seconds], *self._stretch).round(3)
        return round(float(end - start), 3)
