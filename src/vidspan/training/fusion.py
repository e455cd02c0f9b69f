"""Joining a small model's two paths, with weights fitted on the validation split."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor

from vidspan.models.base import VideoNet
from vidspan.models.dinov2 import DinoV2Small
from vidspan.models.pooling import pool
from vidspan.models.small import SmallNet
from vidspan.models.zoo import create_model
from vidspan.training.job import Job
from vidspan.training.probe import Stills, fit_probe
from vidspan.training.validation import Scored, examples

# The weights of motion and appearance where validation says nothing.
_USUAL = np.array([0.6, 1.0])
# Motion always counts, or the span would not be the one asked for.
_LEAST = 0.1
# The encoder makes a model many times slower, so it must remove this share of the loss.
_LEAST_GAIN = 0.1
_MOST_PIECES = 400


@dataclass(frozen=True)
class Fused:
    net: VideoNet
    scored: list[Scored]
    """The validation pieces, as scored before the probe was fitted to them too."""
    weights: tuple[float, float]


def fuse(job: Job, scored: Sequence[Scored], stills: Stills, encoder: DinoV2Small) -> Fused | None:
    """The whole small model, or None if motion alone does as well."""
    probe = fit_probe(stills[stills.pieces < len(job.training)], job.task)
    numbers = {piece: len(job.training) + row for row, piece in enumerate(job.validation)}
    pairs = []
    for each in scored:
        own = stills[stills.pieces == numbers[each.piece]]
        if len(own.places) and len(pairs) < _MOST_PIECES:
            # A window takes the key frame of its run, so a tie goes to the later one.
            nearest = np.abs(each.centres[:, None] + 0.25 - own.places.numpy()).argmin(1)
            pairs.append((each, probe(own.features)[nearest]))

    weights = _USUAL
    if pairs:
        weights, loss = _fit(job, pairs, [(_LEAST, 20.0), (0.0, 20.0)])
        _, alone = _fit(job, pairs, [(_LEAST, 20.0), (0.0, 0.0)])
        if loss > (1 - _LEAST_GAIN) * alone:
            return None
    motion, appearance = map(float, weights)
    net = _assemble(job, stills, encoder, motion, appearance)
    return Fused(net, _combined(job, pairs, weights), (motion, appearance))


def _combined(
    job: Job, pairs: Sequence[tuple[Scored, Tensor]], weights: np.ndarray
) -> list[Scored]:
    combined = []
    for each, appearance in pairs:
        windows = float(weights[0]) * each.windows + float(weights[1]) * appearance
        pooled = pool(windows.T[None], job.net.pooling)[0]
        combined.append(replace(each, windows=windows, pooled=pooled))
    return combined


def _fit(
    job: Job, pairs: Sequence[tuple[Scored, Tensor]], bounds: list[tuple[float, float]]
) -> tuple[np.ndarray, float]:
    """The weights and their loss. A prior worth a few examples settles a perfect validation."""

    def loss(weights: np.ndarray) -> float:
        logits, targets = examples(_combined(job, pairs, weights), job.net, job.task)
        return job.task.losses(logits, targets).mean().item()

    def objective(weights: np.ndarray) -> float:
        return loss(weights) + float(np.square(weights - _USUAL).sum()) / len(pairs)

    start = np.clip(_USUAL, *np.transpose(bounds))
    options = {"eps": 1e-2, "maxfun": 30, "ftol": 1e-3}
    weights = minimize(objective, start, method="L-BFGS-B", bounds=bounds, options=options).x
    return weights, loss(weights)


@torch.no_grad()
def _assemble(
    job: Job, stills: Stills, encoder: DinoV2Small, motion: float, appearance: float
) -> VideoNet:
    with torch.enable_grad():
        probe = fit_probe(stills, job.task)
    size = [job.plan.view.height, job.plan.view.width]
    net = create_model(job.net.name, len(job.task.classes), **job.net.options)
    assert isinstance(net, SmallNet) and isinstance(job.net, SmallNet)
    net.motion.load_state_dict(job.net.motion.state_dict())
    net.add_encoder(encoder, size)
    own = job.net.fc
    net.fc.weight.copy_(torch.cat([motion * own.weight.cpu(), appearance * probe.weight], dim=1))
    net.fc.bias.copy_(motion * own.bias.cpu() + appearance * probe.bias)
    return net.eval()
