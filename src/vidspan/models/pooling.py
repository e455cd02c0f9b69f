"""From window scores to a video's scores."""

from __future__ import annotations

import math
from typing import Literal, get_args

import torch
from torch import Tensor

Pooling = Literal["mean", "max", "logsumexp", "feature_max"]
POOLINGS: tuple[str, ...] = get_args(Pooling)


def pool(values: Tensor, pooling: Pooling, valid: Tensor | None = None) -> Tensor:
    """Pool (batch, channels, windows) over the windows that `valid` (batch, windows) marks.

    `logsumexp` takes the mean of the exponentials, so that it does not grow with a video's length.
    """
    if valid is None:
        valid = torch.ones_like(values[:, 0], dtype=torch.bool)
    valid = valid[:, None]
    if pooling == "mean":
        return values.masked_fill(~valid, 0).sum(2) / valid.sum(2)
    values = values.masked_fill(~valid, -math.inf)
    if pooling == "logsumexp":
        return values.logsumexp(2) - valid.sum(2).log()
    return values.amax(2)


class RunningPool:
    """`pool` over windows that arrive in chunks, in constant memory."""

    def __init__(self, pooling: Pooling) -> None:
        self._pooling = pooling
        self._pooled: Tensor | None = None
        self._windows = 0

    def add(self, values: Tensor) -> None:
        new, count = pool(values.double(), self._pooling), values.shape[2]
        share = count / (self._windows + count)
        if self._pooled is None:
            self._pooled = new
        elif self._pooling == "mean":
            self._pooled = torch.lerp(self._pooled, new, share)
        elif self._pooling == "logsumexp":
            self._pooled = torch.logaddexp(self._pooled + math.log1p(-share), new + math.log(share))
        else:
            self._pooled = torch.maximum(self._pooled, new)
        self._windows += count

    def result(self) -> Tensor:
        if self._pooled is None:
            raise ValueError("No window has been added.")
        return self._pooled.float()
