"""What the scorer needs of a network, on NumPy arrays, whichever way it is run."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from vidspan.geometry import Geometry, Pooling, Span
from vidspan.streaming import SideBySide, Stream, side_by_side

# A CPU is fastest while the activations stay in its cache, and a GPU when it has much to do.
_CPU_PIXELS, MOST_CHUNK_PIXELS = 2**20, 2**23
_CHUNK_FRAMES = range(8, 257)


@dataclass(frozen=True)
class Outline:
    """All about a network that decides which frames to give it, and what its scores mean."""

    geometry: Geometry
    whole_video: bool
    pooling: Pooling
    period: int
    """A stream that starts on a multiple of this many frames has the whole video's windows."""

    @property
    def span(self) -> Span:
        return "video" if self.whole_video else self.geometry.span


class Runner(Protocol):
    """Runs a network, or one of its paths. Clips are uint8 (batch, 3, frames, height, width)."""

    least_chunk: int
    """The shortest chunk with which its stream wastes little."""

    @property
    def geometry(self) -> Geometry: ...

    def __call__(self, clips: np.ndarray) -> np.ndarray:
        """float32 (batch, features, windows)."""

    def open_stream(self, chunk_frames: int) -> Stream: ...


@dataclass(frozen=True, eq=False)
class Engine:
    outline: Outline
    runners: Sequence[Runner]
    weight: np.ndarray
    bias: np.ndarray
    """The classifier's, which is float32 whatever the precision."""
    on_gpu: bool = False
    streams: int = 0
    """How many parts of a chunk a compiled graph computes side by side."""

    def features(self, frames: np.ndarray) -> np.ndarray:
        """uint8 (batch, frames, height, width, 3) to float32 (batch, features, windows)."""
        features = [run(np.moveaxis(frames, -1, 1)) for run in self.runners]
        return side_by_side(features, self._steps, np.concatenate)

    def open_stream(self, chunk_frames: int) -> Stream:
        """It takes chunks with their colours on axis 1."""
        streams = [runner.open_stream(chunk_frames) for runner in self.runners]
        return SideBySide(streams, self._steps, np.concatenate)

    def classify(self, features: np.ndarray) -> np.ndarray:
        """(batch, classes, windows)."""
        return self.weight @ features + self.bias[:, None]

    def chunk_frames(self, pixels: int) -> int:
        """How many frames of this many pixels are best given at a time."""
        fitting = (MOST_CHUNK_PIXELS if self.on_gpu else _CPU_PIXELS) // pixels
        fitting = min(max(fitting, _CHUNK_FRAMES[0]), _CHUNK_FRAMES[-1])
        if not self.streams:
            return fitting
        # Enough for every core to have a window or a key frame, and as many each.
        each = self.outline.period * self.streams
        least = max(fitting, *(runner.least_chunk for runner in self.runners))
        if least * pixels > MOST_CHUNK_PIXELS:
            return fitting
        return min(math.ceil(least / each) * each, MOST_CHUNK_PIXELS // pixels)

    @property
    def _steps(self) -> list[int]:
        return [runner.geometry.step for runner in self.runners]
