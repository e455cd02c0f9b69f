"""From window scores to a video's scores."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from vidspan.geometry import Pooling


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
