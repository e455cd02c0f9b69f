"""Training on one division of the data, up to every candidate's validation scores."""

from __future__ import annotations

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from vidspan.geometry import Span
from vidspan.models.base import VideoNet
from vidspan.models.small.dinov2 import DinoV2Small
from vidspan.training.data.batches import Batches
from vidspan.training.job import Job
from vidspan.training.loop.trainer import Loop, State
from vidspan.training.loop.validation import Scored, by_video, examples
from vidspan.training.paths.probe import Probe, Stills, fit_probe, gather_stills
from vidspan.training.paths.weighting import weigh
from vidspan.training.spans.comparison import Trial

_LEAST_RECORDINGS = 10


@dataclass(frozen=True)
class Outcome:
    net: VideoNet
    """Still without an encoder."""
    scored: list[Scored]
    weights: tuple[float, float] | None
    """Of motion and appearance in `scored`, where the encoder earns its place."""
    alone: list[Scored]
    """The scores of `net` without an encoder."""


@dataclass(frozen=True)
class Fold:
    job: Job
    state: State
    outcomes: dict[Span, Outcome]
    """Shortest first. Empty if the loss diverged before the first validation."""
    stills: Stills | None
    probe: Probe | None
    """Fitted to the training stills."""

    def divergence(self, kept: str) -> str:
        return (
            f"The loss diverged at step {self.state.step + 1}, {kept}. "
            f"Train again with an --lr below {self.job.plan.settings.lr:g}."
        )

    def trials(self, families: Mapping[Path, int]) -> dict[Span, Trial]:
        """Each span's examples, from the pieces that all were scored on."""
        task = self.job.task
        shared = set.intersection(*({e.piece for e in o.scored} for o in self.outcomes.values()))
        # Of a few long recordings, separate stretches of time are the best that there is.
        few = len({families[piece.video.path] for piece in shared}) < _LEAST_RECORDINGS
        trials = {}
        for span, outcome in self.outcomes.items() if shared else ():
            scored = [each for each in outcome.scored if each.piece in shared]
            if task.from_segments:
                units = [(e.piece, e.piece.start * few, len(e.windows)) for e in scored]
            else:
                units = [(own[0].piece, 0, 1) for own in by_video(scored)]
            groups = [
                torch.full((count,), zlib.crc32(f"{families[piece.video.path]} {at}".encode()))
                for piece, at, count in units
            ]
            trials[span] = Trial(*examples(scored, outcome.net, task), torch.cat(groups))
        return trials


def train_fold(job: Job, encoder: DinoV2Small | None) -> Fold:
    stills = gather_stills(job, encoder) if encoder else None
    if job.plan.small and not stills:
        job = replace(job, tries_int8=False)
    geometry = job.candidates.lead.geometry
    loop = Loop(job, Batches(job.training, job.plan, job.task, geometry, job.frames))
    nets = loop.run()
    probe = fit_probe(stills[stills.pieces < len(job.training)], job.task) if stills else None
    outcomes = {}
    for name, net in nets.items():
        alone = loop.scored[name] if name in loop.scored else job.validate(net)
        fused = weigh(job, net, alone, stills, probe) if stills and probe else None
        scored, weights = (fused.scored, fused.weights) if fused else (alone, None)
        outcomes[net.span] = Outcome(net, scored, weights, alone)
    return Fold(job, loop.state, outcomes, stills, probe)
