"""int8: calibrated on training videos, and made the default if the validation score holds."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from vidspan.engines.backend import Backend
from vidspan.engines.devices import to_clip
from vidspan.engines.int8 import measure_ranges
from vidspan.models.papers.resnet import VideoResNet
from vidspan.models.small.dinov2 import DinoV2Small
from vidspan.progress import say
from vidspan.training.fold import Fold, Outcome
from vidspan.training.job import Job
from vidspan.training.loop.validation import Scored, examples, score_pieces
from vidspan.training.paths.probe import encode_stills
from vidspan.training.paths.weighting import combine

_INT8 = Backend(torch.device("cpu"), "int8", compiled=True)
_CALIBRATION_PIECES = 16
_CALIBRATION_FRAMES = 32
_GRACE_SECONDS = 5.0
_LEAST_PIECES, _MOST_PIECES, _GROUP = 16, 400, 8
# The score of a few videos moves in large steps, so the loss must hold too.
_MOST_SCORE_LOST, _MOST_LOSS_GAINED = 0.005, 0.03


def try_int8(fold: Fold, outcome: Outcome, encoder: DinoV2Small | None) -> dict[str, Any] | None:
    """Gives the network its ranges, and returns what the trial found. None if there was none."""
    job, net = fold.job, outcome.net
    scored = {each.piece: each for each in outcome.scored}
    exact = [scored[piece] for piece in job.validation[:_MOST_PIECES] if piece in scored]
    if not job.tries_int8 or not exact:
        return None
    if isinstance(net, VideoResNet):
        net.int8_ranges = measure_ranges(net, _clips(job))
        rounded = _by_network(job, net.cpu(), exact)
    elif encoder and outcome.weights:
        net.int8_ranges = measure_ranges(encoder, _stills(job))
        rounded = _by_encoder(fold, outcome, encoder.cpu(), exact)
    else:
        return None
    found: list[Scored] = []
    for group in rounded if net.int8_ranges else ():
        found += group
        if job.budget.left < 0 and (
            len(found) >= _LEAST_PIECES or job.budget.left < -_GRACE_SECONDS
        ):
            break
    if not found:
        return None
    tried = {each.piece for each in found}
    sides = [
        examples(own, net, job.task) for own in ([e for e in exact if e.piece in tried], found)
    ]
    scores = [job.task.score(*side) for side in sides]
    losses = [job.task.losses(*side).mean().item() for side in sides]
    held = (
        len(found) >= _LEAST_PIECES
        and scores[1] >= scores[0] - _MOST_SCORE_LOST
        and losses[1] <= losses[0] + _MOST_LOSS_GAINED * max(losses[0], 0.3)
    )
    verdict = "so it is the default on a CPU" if held else "which does not make it the default"
    say(
        f"On {len(found)} validation clips, int8 scores {scores[1]:.3f} against {scores[0]:.3f}, "
        f"with a loss of {losses[1]:.3f} against {losses[0]:.3f}, {verdict}."
    )
    return {"held": held, "clips": len(found), "scores": scores, "losses": losses}


def _clips(job: Job) -> Iterator[Tensor]:
    """Classes take turns among the first pieces. Most of the time is kept for the trial."""
    end = job.budget.until(0.4)
    for number, piece in enumerate(job.training[:_CALIBRATION_PIECES]):
        if number >= 4 and job.budget.spent > end:
            return
        places = job.spec.sampler.test_indices(piece.frames)[0]
        if job.spec.sampler.kind == "consecutive" or not job.candidates.lead.whole_video:
            places = places[max(len(places) - _CALIBRATION_FRAMES, 0) // 2 :][:_CALIBRATION_FRAMES]
        if (frames := job.frames.read(piece, job.spec.view, places)) is not None:
            yield to_clip(frames[None], job.spec).to(job.device)


def _stills(job: Job) -> Iterator[Tensor]:
    view = job.plan.encoder_view
    assert view is not None
    for piece in job.training[:_CALIBRATION_PIECES]:
        if (frames := job.frames.stills(piece, view, np.array([piece.frames // 2]))) is not None:
            yield to_clip(frames[None], job.spec)[:, :, 0].to(job.device)


def _groups(scored: Sequence[Scored]) -> Iterator[Sequence[Scored]]:
    return (scored[first : first + _GROUP] for first in range(0, len(scored), _GROUP))


def _by_network(job: Job, net: VideoResNet, exact: Sequence[Scored]) -> Iterator[list[Scored]]:
    tuned = _INT8.tune(net)
    for group in _groups(exact):
        yield score_pieces(tuned, job.spec, [each.piece for each in group], job.frames, False)


def _by_encoder(
    fold: Fold, outcome: Outcome, encoder: DinoV2Small, exact: Sequence[Scored]
) -> Iterator[list[Scored]]:
    """The motion path stays as it is, so only the stills are encoded again."""
    job, stills, net = fold.job, fold.stills, outcome.net
    assert stills and fold.probe and outcome.weights
    job = replace(job, device=_INT8.device, bf16=False)
    rounding, motion = _INT8.encoder(encoder, net.int8_ranges), {e.piece: e for e in outcome.alone}
    for group in _groups(exact):
        numbers = [len(job.training) + job.validation.index(each.piece) for each in group]
        own = [stills[stills.pieces == number] for number in numbers]
        wanted = [(each.piece, part.places.numpy()) for each, part in zip(group, own, strict=True)]
        yield [
            combine(
                job, net, motion[piece], replace(part, features=new), fold.probe, outcome.weights
            )
            for (piece, _), part, new in zip(
                wanted, own, encode_stills(job, rounding, wanted), strict=True
            )
            if new is not None
        ]
