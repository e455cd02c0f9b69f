"""The extractor that sees how things move and not what they look like."""

from __future__ import annotations

from types import MappingProxyType

import numpy as np
import torch
from torch import Tensor

from vidspan.geometry import Span, convolution
from vidspan.models.extractors import optical_flow as flows
from vidspan.models.extractors.base import Extractor
from vidspan.models.extractors.subject import (
    CHANNELS,
    GRID_CHANNELS,
    describe,
    on_fixed_grid,
    turned_order,
)
from vidspan.models.heads.rhythms import Rhythms
from vidspan.models.part import is_traced, size_of
from vidspan.normalisation import IMAGENET_MEAN, IMAGENET_STD

_RUN_FRAMES, _STEP_FRAMES = 5, 2
# From normalised colour to grey levels.
_LUMA = (0.299, 0.587, 0.114)
_GREY = [255 * luma * std for luma, std in zip(_LUMA, IMAGENET_STD, strict=True)]
_BLACK = -255 * sum(luma * mean for luma, mean in zip(_LUMA, IMAGENET_MEAN, strict=True))
# More runs at a time leave the processor's cache.
_CHUNK_RUNS = 24


class FlowExtractor(Extractor):
    """It describes the subject's motion in each run, and its head the course of that."""

    title = "flow"
    sees_scene = False
    traces_quickly = True
    least_span = 9
    picture_pixels = flows.PICTURE_PIXELS
    runs = convolution(_RUN_FRAMES, _STEP_FRAMES, padded=False)
    head_class, usual_options = Rhythms, MappingProxyType({"grid": True})

    def __init__(self, span: Span | None = None, width: float = 1.0, grid: bool = False) -> None:
        """With `grid`, a vector also says where in the picture things move, for a temporal head."""
        self.channels = CHANNELS + GRID_CHANNELS * bool(grid)
        super().__init__(span, width)
        self.options = {"grid": True} if grid else {}

    def shrink(self, clip: Tensor) -> Tensor:
        """To one channel of grey levels, at the size that suits the flow. `look` takes either."""
        if clip.shape[1] == 1:
            return clip
        rows, columns = flows.shrinking(size_of(clip))
        # One product makes each line both grey and shorter.
        greying = np.kron(columns, np.array(_GREY)[:, None])
        with torch.autocast(clip.device.type, enabled=False):
            lines = clip.float().permute(0, 2, 3, 4, 1).flatten(3)
            grey = flows.constant(rows, lines) @ lines @ flows.constant(greying, lines)
        return (grey - _BLACK).clamp(min=0)[:, None]

    def look(self, clip: Tensor) -> Tensor:
        grey = self.shrink(clip)[:, 0]
        with torch.autocast(clip.device.type, enabled=False):
            if is_traced():
                return self._look(grey)
            runs = self.runs.count(grey.shape[1])
            chunk = _CHUNK_RUNS if grey.is_cpu else 8 * _CHUNK_RUNS
            stretches = [
                slice(first * _STEP_FRAMES, self.runs.end(min(first + chunk, runs) - 1))
                for first in range(0, runs, chunk)
            ]
            parts = ([self._look(each[None, stretch]) for stretch in stretches] for each in grey)
            return torch.cat([torch.cat(each, 2) for each in parts])

    def turned(self, vectors: Tensor, mirrored: bool, quarter_turns: int) -> Tensor:
        return vectors[:, turned_order(mirrored, quarter_turns)[: self.channels].to(vectors.device)]

    def _look(self, grey: Tensor) -> Tensor:
        """(batch, an odd number of frames, height, width) to (batch, channels, runs)."""
        batch, whole = grey.shape[0], flows.optical_flow(grey)

        def of_runs(values: Tensor, which: slice) -> Tensor:
            return values.reshape(batch, -1, *values.shape[1:])[:, which].flatten(0, 1)

        flow, pair = flows.without_camera(whole), (slice(-1), slice(1, None))
        first, second = (flows.Flow(*(of_runs(each, which) for each in flow)) for which in pair)
        vectors = describe(first, second).vectors()
        if self.options:
            vectors = torch.cat([vectors, on_fixed_grid(of_runs(whole.velocity, pair[1]))], 1)
        return vectors.reshape(batch, -1, self.channels).transpose(1, 2)
