"""The extractor that sees no pixels: a track's speed, place and shape, and its keypoints."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor

from vidspan.geometry import Span, convolution
from vidspan.models.extractors.base import Extractor
from vidspan.models.heads.base import Head

# Among the columns of `tracking.MOVEMENT`: those that lie along x, and their partners along y.
_X, _TALLNESS, _DIRECTED = 1, 5, [9, 12]
_ALONG_X, _ALONG_Y = [1, 3, 6, 9, 12], [2, 4, 7, 10, 13]


class Course(Head):
    """Each number's mean over the window, its spread, and its change from first to last."""

    def forward(self, vectors: Tensor, counts: Tensor | None = None) -> Tensor:
        mean, square = (F.avg_pool1d(each, self.runs, 1) for each in (vectors, vectors.square()))
        spread = (F.relu(square - mean.square()) + 1e-5).sqrt()
        change = vectors[:, :, self.runs - 1 :] - vectors[:, :, : 1 - self.runs]
        return torch.cat([mean, spread, change / 2], 1)


class TrackExtractor(Extractor):
    title = "track"
    reads_track = traces_quickly = True
    least_span = 9
    runs = convolution(5, 2, padded=False)
    head_class = Course

    def __init__(self, span: Span | None = None, width: float = 1.0, channels: int = 1) -> None:
        """`channels` is how many numbers a track has for each frame."""
        self.channels = channels
        super().__init__(span, width)
        self.options = {"channels": channels}

    def turned(self, vectors: Tensor, mirrored: bool, quarter_turns: int) -> Tensor:
        vectors = vectors.clone()
        for swap in [False] * mirrored + [False, True] * (quarter_turns % 4):
            if swap:
                vectors[:, _ALONG_X + _ALONG_Y] = vectors[:, _ALONG_Y + _ALONG_X]
                vectors[:, _TALLNESS] *= -1
            else:
                vectors[:, _X] = 1 - vectors[:, _X]
                vectors[:, _DIRECTED] *= -1
        return vectors

    def look(self, clip: Tensor) -> Tensor:
        """Of the numbers, (batch, channels, frames)."""
        return F.avg_pool1d(clip, self.runs.span, self.runs.step)
