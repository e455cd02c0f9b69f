"""Pooling an encoder's patches where the subject is, whether or not it moves.

The subject is what comes and goes in the training videos. An encoder's patches of it lie in one
direction from the rest, and that direction also finds it in new scenes, from a single frame.
"""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from vidspan.models.extractors.optical_flow import constant

_RIDGE = 0.1
# A patch counts by half this many deviations along the direction from its picture's mean.
_THRESHOLD, _SHARPNESS = 1.5, 2.0
# A picture with no subject gives a short vector, and not that of its likeliest patch.
_LEAST_PATCHES = 4
_BELL = 0.4


def subject_direction(patches: Tensor) -> Tensor:
    """From (videos, 3, patches, width): three frames of each video, some seconds apart."""
    apart = (patches.roll(1, 1) - patches.roll(-1, 1)).norm(dim=3)
    # A frame holds the subject where it differs from the other two, and those agree.
    odd = apart.sum(1, True) - 2 * apart
    rows = (patches - patches.mean(2, True)).flatten(0, 2)
    covariance = rows.T @ rows / len(rows)
    covariance += (_RIDGE * covariance.diag().mean() + 1e-9) * torch.eye(len(covariance))
    direction = torch.linalg.solve(covariance, rows.T @ odd.flatten() / len(rows))
    return direction / ((rows @ direction).std() + 1e-9)


def attend_sharply(patches: Tensor, direction: Tensor) -> Tensor:
    """As `attend`, with less of the scene in it, and as long for a small subject as for a large.

    That suits clips, in which the subject is always there and the scene is always another.
    """
    scores = (patches @ direction[:, None]).transpose(1, 2)
    shares = (3 * _SHARPNESS * (scores - scores.mean(2, True) - _THRESHOLD)).sigmoid()
    subject, scene = (each @ patches / (each.sum(2, True) + 2) for each in (shares, 1 - shares))
    vector = subject - scene / 4
    return vector * (vector.square().mean(2, True) + 1e-6).rsqrt()


def around_the_middle(patches: Tensor, rows: int, columns: int) -> list[Tensor]:
    """Where a view has its subject: the mean, the spread, and the lower half less the upper."""
    y, x = np.meshgrid(np.linspace(-1, 1, rows), np.linspace(-1, 1, columns), indexing="ij")
    bell = np.exp(-(x * x + y * y) / _BELL).reshape(1, -1)
    near, below = (
        constant(each / (abs(each).sum() + 1e-9), patches) for each in (bell, bell * y.ravel())
    )
    mean = near @ patches
    return [mean, (near @ (patches - mean).square() + 1e-6).sqrt(), below @ patches]


def attend(patches: Tensor, direction: Tensor) -> Tensor:
    """(batch, patches, width) to the subject's vector, (batch, 1, width)."""
    scores = (patches @ direction[:, None]).transpose(1, 2)
    shares = (_SHARPNESS * (scores - scores.mean(2, True) - _THRESHOLD)).sigmoid()
    return shares @ patches / (shares.sum(2, True) + _LEAST_PATCHES)
