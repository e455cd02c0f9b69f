"""Joining a small model's two paths, with weights fitted on the validation split."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from vidspan.models.base import VideoNet
from vidspan.models.pooling import pool
from vidspan.models.small.dinov2 import DinoV2Small
from vidspan.models.small.network import SmallNet
from vidspan.training.job import Job
from vidspan.training.loop.validation import Scored, examples
from vidspan.training.paths.probe import Probe, Stills, fit_probe

# The weights of motion and appearance where validation says nothing.
_USUAL = np.array([0.6, 1.0])
# Motion always counts, or the span would not be the one asked for.
_LEAST, _MOST = 0.1, 20.0
# The encoder makes a model many times slower, so it must remove this share of the loss.
_LEAST_GAIN = 0.1
_MOST_PIECES = 400


@dataclass(frozen=True)
class Fused:
    scored: list[Scored]
    """The validation pieces, as scored before the probe was fitted to them too."""
    weights: tuple[float, float]
    """Of motion and of appearance."""


Pairs = Sequence[tuple[Scored, Tensor]]


def weigh(
    job: Job, net: VideoNet, scored: Sequence[Scored], stills: Stills, probe: Probe
) -> Fused | None:
    """How the paths join, or None if motion alone does as well."""
    numbers = {piece: len(job.training) + row for row, piece in enumerate(job.validation)}
    alone, pairs = [], []
    for each in scored:
        own = stills[stills.pieces == numbers[each.piece]]
        if len(own.places) and numbers[each.piece] < len(job.training) + _MOST_PIECES:
            alone.append((each, torch.zeros(1)))
            pairs.append(_pair(job, net, each, own, probe))

    weights = _USUAL
    if pairs:
        weights, loss = _fit(job, net, pairs, (0.0, _MOST))
        if loss > (1 - _LEAST_GAIN) * _fit(job, net, alone, (0.0, 0.0))[1]:
            return None
    return Fused(_combined(net, pairs, weights), (float(weights[0]), float(weights[1])))


def combine(
    job: Job, net: VideoNet, motion: Scored, own: Stills, probe: Probe, weights: tuple[float, float]
) -> Scored:
    """One piece's scores from both paths."""
    return _combined(net, [_pair(job, net, motion, own, probe)], np.array(weights))[0]


def _pair(
    job: Job, net: VideoNet, motion: Scored, own: Stills, probe: Probe
) -> tuple[Scored, Tensor]:
    """A piece's motion scores, and its appearance scores for the same windows."""
    distances = np.abs(motion.centres[:, None] + 0.25 - own.places.numpy())
    if net.span == 1 and not job.task.from_segments:
        # With its encoder, this model will read only frames that far apart.
        rows = distances.argmin(0)
        motion = replace(motion, centres=motion.centres[rows], windows=motion.windows[rows])
        distances = distances[rows]
    # A window takes the key frame of its run, so a tie goes to the later one.
    return motion, probe(own.features)[distances.argmin(1)]


def _combined(net: VideoNet, pairs: Pairs, weights: np.ndarray) -> list[Scored]:
    combined = []
    for each, appearance in pairs:
        windows = float(weights[0]) * each.windows + float(weights[1]) * appearance
        pooled = pool(windows.T[None], net.pooling)[0]
        combined.append(replace(each, windows=windows, pooled=pooled))
    return combined


def _fit(
    job: Job, net: VideoNet, pairs: Pairs, appearance: tuple[float, float]
) -> tuple[np.ndarray, float]:
    """The weights and their loss. A prior worth a few examples settles a perfect validation."""
    bounds = [(_LEAST, _MOST), appearance]

    def loss(weights: np.ndarray) -> float:
        logits, targets = examples(_combined(net, pairs, weights), net, job.task)
        return job.task.losses(logits, targets).mean().item()

    def objective(weights: np.ndarray) -> float:
        return loss(weights) + float(np.square(weights - _USUAL).sum()) / len(pairs)

    start = np.clip(_USUAL, *np.transpose(bounds))
    options = {"eps": 1e-2, "maxfun": 30, "ftol": 1e-3}
    weights = minimize(objective, start, method="L-BFGS-B", bounds=bounds, options=options).x
    return weights, loss(weights)


def add_appearance(
    job: Job, net: VideoNet, stills: Stills, encoder: DinoV2Small, weights: tuple[float, float]
) -> None:
    """Give `net` its encoder, with a probe fitted to the validation stills too."""
    assert isinstance(net, SmallNet)
    probe, own, (motion, appearance) = fit_probe(stills, job.task), net.fc.cpu(), weights
    net.add_encoder(encoder, [job.plan.view.height, job.plan.view.width])
    with torch.no_grad():
        net.fc.weight.copy_(torch.cat([motion * own.weight, appearance * probe.weight], dim=1))
        net.fc.bias.copy_(motion * own.bias + appearance * probe.bias)
