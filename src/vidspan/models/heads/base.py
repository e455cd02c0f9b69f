"""What every head is, and the plainest one."""

from __future__ import annotations

import torch.nn.functional as F
from torch import Tensor, nn


class Head(nn.Module):
    """Joins the vectors of `runs` runs into the features of one window, so its span is exact.

    The model's classifier turns those into logits. In a `whole_video` model, a head may also tell
    each window about all the others.
    """

    def __init__(self, runs: int, whole_video: bool = False) -> None:
        super().__init__()
        self.runs, self.whole_video = runs, whole_video

    def forward(self, vectors: Tensor, counts: Tensor | None = None) -> Tensor:
        """(batch, channels, runs) to (batch, features, windows), of which `counts` are real."""
        raise NotImplementedError


class Mean(Head):
    def forward(self, vectors: Tensor, counts: Tensor | None = None) -> Tensor:
        return F.avg_pool1d(vectors, self.runs, 1)
