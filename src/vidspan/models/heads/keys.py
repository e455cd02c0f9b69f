"""The head of an encoder."""

from __future__ import annotations

import torch
from torch import Tensor

from vidspan.models.heads.base import Head
from vidspan.streaming import mix_keys


class TrendAndMean(Head):
    """Of the key frames in a window. Unlike other heads, it repeats the first and last vector."""

    def forward(self, vectors: Tensor, counts: Tensor | None = None) -> Tensor:
        return mix_keys(vectors, self.runs, torch.cat)
