"""The head of the flow: the course of the subject's motion within a window."""

from __future__ import annotations

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from vidspan.models.extractors.optical_flow import constant
from vidspan.models.extractors.subject import Description
from vidspan.models.heads.base import Head

_NEARBY_RUNS = 24
# The rhythms that are measured, as periods in runs.
_PERIODS = (2.3, 3.0, 4.0, 5.3, 7.5, 12.0, 22.0)


class Rhythms(Head):
    def forward(self, vectors: Tensor, counts: Tensor | None = None) -> Tensor:
        """A feature's scale says how far it is trusted, as `fit_linear` shrinks small ones most.

        The subject's direction and rhythm count most. As shares of the window's own speed, they
        are the same from any distance and in any light. The rest depends more on the scene.
        """
        with torch.autocast(vectors.device.type, enabled=False):
            run, length = Description.of(vectors.float()), self.runs
            speed = _mean(run.motion.sum((1, 2))[:, None].square(), length).sqrt() + 0.03
            velocity = (run.motion[:, :2] - run.motion[:, 2:]).flatten(1, 2)
            boundaries, whole = _shares(run.boundaries, 0.02), _shares(run.whole, 0.002)
            overall = torch.cat([run.shape * 1.5, run.amount], 1)[:, :, 0]
            slow = torch.cat([overall * 0.024, whole * 0.09], 1)
            parts = [
                _mean(velocity, length) / speed,
                _rhythms(velocity, length) / speed,
                _spread((run.motion.flatten(1, 2) + 1e-6).sqrt(), length) / speed.sqrt(),
                _spread(boundaries, length) * 0.3,
                _mean(torch.cat([boundaries, _shares(run.outline, 0.02)], 1), length) * 0.15,
                _spread(overall, length) * 0.024,
                _mean(slow, length),
                _trend(slow, length),
            ]
            if self.whole_video:
                brief = [_shares(part.sum(2, True), 0.02) for part in (run.motion, run.boundaries)]
                summary = torch.cat([slow, *(each * 0.15 for each in brief)], 1)
                parts += _context(summary[:, :, length // 2 : -(length // 2)], counts)
            return torch.cat(parts, 1)


def _shares(histogram: Tensor, floor: float) -> Tensor:
    """The roots of each bin's share in its run, which fade where the sum is below `floor`."""
    bins = histogram.flatten(1, 2)
    return (bins / (bins.sum(1, True) + floor) + 1e-6).sqrt()


def _filtered(x: Tensor, kernels: np.ndarray) -> Tensor:
    """(batch, channels, runs) and (kernels, length) to (batch, channels * kernels, windows)."""
    channels = int(x.shape[1])
    return F.conv1d(x, constant(np.tile(kernels, (channels, 1))[:, None], x), groups=channels)


def _mean(x: Tensor, length: int) -> Tensor:
    return F.avg_pool1d(x, length, 1)


def _spread(x: Tensor, length: int) -> Tensor:
    return (F.relu(_mean(x * x, length) - _mean(x, length).square()) + 1e-5).sqrt()


def _trend(x: Tensor, length: int) -> Tensor:
    ramp = np.linspace(-1, 1, length)[None]
    return _filtered(x, ramp / np.abs(ramp).sum())


def _rhythms(x: Tensor, length: int) -> Tensor:
    """The amplitude of each period that about fits in the window, whatever its phase."""
    periods = np.array([period for period in _PERIODS if period <= 1.5 * length])
    taper = np.cos(np.linspace(-1.3, 1.3, length))
    waves = np.exp(2j * np.pi * np.arange(length) / periods[:, None]) * 2 * taper / taper.sum()
    waves -= waves.mean(1, keepdims=True)
    return (_filtered(x, waves.real).square() + _filtered(x, waves.imag).square() + 1e-8).sqrt()


def _context(x: Tensor, counts: Tensor | None) -> list[Tensor]:
    """For each window: the means just before and after it, and the video's mean and trend."""
    numbers = torch.arange(x.shape[2], device=x.device)
    counts = numbers[-1:] + 1 if counts is None else counts[:, None, None]
    x, ramp = x * (numbers < counts), (4 * numbers + 2) / counts - 2
    near = _mean(F.pad(x, (_NEARBY_RUNS, _NEARBY_RUNS)), _NEARBY_RUNS)
    far = (each.sum(2, True) / counts for each in (x, x * ramp))
    before, after = near[:, :, : -_NEARBY_RUNS - 1], near[:, :, _NEARBY_RUNS + 1 :]
    return [before, after, *(each.expand_as(x) for each in far)]
