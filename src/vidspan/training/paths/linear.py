"""The linear classifier of a frozen path: discriminant analysis with a shrunken covariance."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

from vidspan.training.data.task import Task

_MOST_ROWS = 5000
_SHRINKAGE = 0.5


@dataclass(frozen=True)
class Linear:
    weight: Tensor
    """(classes, features)."""
    bias: Tensor

    def __call__(self, features: Tensor) -> Tensor:
        """(..., features) to logits, (..., classes)."""
        return features @ self.weight.T + self.bias


def fit_linear(features: Tensor, targets: Tensor, videos: Tensor, task: Task) -> Linear:
    """From (rows, features), (rows, classes), and the number of each row's video."""
    features, targets = features.float(), targets.float()
    if task.competing:
        targets = torch.cat([targets, (1 - targets.sum(1, True)).clamp(min=0)], 1)
    mean = features.mean(0)
    features = features - mean
    counts = targets.sum(0)
    independent = task.multi_label and not task.competing
    centres = targets.T @ features / (counts[:, None] + 1e-6)
    step = -(-len(features) // _MOST_ROWS)
    within = features[::step] if independent else features[::step] - targets[::step] @ centres
    covariance = within.T @ within / len(within)
    covariance = (1 - _SHRINKAGE) * covariance + (_SHRINKAGE * covariance.diag() + 1e-6).diag()
    weight = torch.cholesky_solve(centres.T, torch.linalg.cholesky(covariance)).T
    bias = -(weight * centres).sum(1) / 2
    if task.competing:
        weight, bias = weight[:-1] - weight[-1], bias[:-1] - bias[-1]
    scale = 2 / ((features[::step] @ weight.T).std(correction=0) + 1e-6)
    return Linear(weight * scale, (bias - weight @ mean) * scale)
