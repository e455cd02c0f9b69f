"""The extractor that sees no pixels: a track's speed, place and shape, and its keypoints."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor

from vidspan.geometry import Span, convolution
from vidspan.models.extractors.base import Extractor
from vidspan.models.heads.base import Head


class Course(Head):
    """Each number's mean over the window, its spread, and its change from first to last."""

    def forward(self, vectors: Tensor, counts: Tensor | None = None) -> Tensor:
        mean, square = (F.avg_pool1d(each, self.runs, 1) for each in (vectors, vectors.square()))
        spread = (F.relu(square - mean.square()) + 1e-5).sqrt()
        change = vectors[:, :, self.runs - 1 :] - vectors[:, :, : 1 - self.runs]
        return torch.cat([mean, spread, change / 2], 1)


class TrackExtractor(Extractor):
    title = "track"
    sees_scene = False
    reads_track = traces_quickly = True
    least_span = 9
    runs = convolution(5, 2, padded=False)
    head_class = Course

    def __init__(self, span: Span | None = None, width: float = 1.0, channels: int = 1) -> None:
        """`channels` is how many numbers a track has for each frame."""
        self.channels = channels
        super().__init__(span, width)
        self.options = {"channels": channels}

    def look(self, clip: Tensor) -> Tensor:
        """Of the numbers, (batch, channels, frames)."""
        return F.avg_pool1d(clip, self.runs.span, self.runs.step)
