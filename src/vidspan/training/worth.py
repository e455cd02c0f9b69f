"""Whether the motion network earns its time beside the heads."""

from __future__ import annotations

import json
from collections.abc import Sequence

from vidspan.features.decisions import Decisions
from vidspan.models.base import VideoNet
from vidspan.training.fit import Fit, network_trial
from vidspan.training.job import Job
from vidspan.training.loop.budget import Budget
from vidspan.training.paths.weighting import PathScores
from vidspan.training.scores import Scored

# Of the held-out loss, and in nats over all the videos or stretches, so that luck cannot do it.
# Being surer of the same answers is not worth minutes, so the score must rise too.
_LEAST_GAIN, _LEAST_EVIDENCE, _LEAST_SCORE_GAIN = 0.03, 3.0, 0.01
# Below this skill there is so much left to learn that a network may be slow to start.
_WEAK_HEADS = 0.5
# Labels with which the heads' skill differs by more are another task.
_SAME_TASK = 0.1
_ADVICE = "--paths motion,flow keeps it in any case."


class Worth:
    """Its verdicts are a sentence against the network, or None. `skill` is the heads'."""

    def __init__(self, job: Job, budget: Budget, skill: float) -> None:
        self._job, self._seconds, self._skill = job, budget.total, skill
        self.needs_trial = skill >= _WEAK_HEADS
        self._question = "network", job.folds.task, job.start.spans, job.start.head_span

    def known_against(self) -> str | None:
        """Training again after a few labels have changed does not ask again."""
        seconds, skill = json.loads(self._decisions().recall(self._question) or "[0, 0]")
        if seconds >= self._seconds and abs(skill - self._skill) < _SAME_TASK:
            return f"The motion network did not help on these videos before, so it rests. {_ADVICE}"
        return None

    def against(self, heads: Fit, net: VideoNet, scored: Sequence[Scored]) -> str | None:
        """From the held-out scores of a short trial."""
        paths = {**network_trial(net, scored), **heads.selection.paths.parts}
        return self._verdict(PathScores(paths, heads.folds, net.pooling), "In a trial")

    def in_the_end(self, fitted: Fit) -> str | None:
        return self._verdict(fitted.selection.paths, "In the end")

    def _verdict(self, paths: PathScores, when: str) -> str | None:
        if len(paths.names) == 1 or not paths.sections:
            return None
        share, nats = paths.gain(paths.names[0], paths.names)
        rise = paths.score() - paths.score(paths.names[1:])
        is_shown = share >= _LEAST_GAIN and nats * len(paths.sections) >= _LEAST_EVIDENCE
        if rise >= _LEAST_SCORE_GAIN and (is_shown or not self.needs_trial):
            return None
        self._decisions().keep(self._question, json.dumps([self._seconds, self._skill]).encode())
        return f"{when}, the motion network added too little, so it is left out. {_ADVICE}"

    def _decisions(self) -> Decisions:
        return Decisions(self._job.frames.cache, self._job.folds.corpus.everything)
