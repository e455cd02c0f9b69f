"""What the scorer needs of a network, on NumPy arrays, whichever way it is run.

A small model runs in two stages. Each part *looks* at short runs of frames and gives a vector of
each, which is nearly all of the cost. One function then *mixes* all the vectors into the features
of the windows. A paper's model has only the second stage, and its vectors are the pictures.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from vidspan.geometry import Geometry, Look, Looker, Pooling, Run, Span
from vidspan.streaming import Stream, follow

Mix = Callable[[Sequence[np.ndarray]], np.ndarray]
"""`SmallNet.mix` of one clip: from the parts' vectors, and then the windows' numbers."""

# A CPU is fastest while the activations stay in its cache, and a GPU when it has much to do.
CPU_PIXELS, MOST_CHUNK_PIXELS = 2**20, 2**23
_CHUNK_FRAMES = range(8, 257)
# Vectors are small, and each chunk of them is mixed together with a span of its neighbours.
_MIXED_FRAMES = 512


@dataclass(frozen=True)
class Outline:
    """All about a network that decides which frames to give it, and what its scores mean."""

    geometry: Geometry
    whole_video: bool
    pooling: Pooling
    period: int
    """A stream that starts on a multiple of this many frames has the whole video's windows."""
    columns: dict[str, tuple[int, int]]
    """Where each part's features start and end."""

    @property
    def span(self) -> Span:
        return "video" if self.whole_video else self.geometry.span


class Runner(Protocol):
    """Runs a paper's model, or a part's `look`."""

    least_chunk: int
    """The shortest chunk with which its stream wastes little."""

    def __call__(self, clips: np.ndarray) -> np.ndarray:
        """uint8 (batch, 3, frames, height, width) to float32 (batch, features, windows)."""

    def look(self, parts: np.ndarray) -> np.ndarray:
        """uint8 (parts, frames, height, width, 3) to float32 (parts, channels, runs)."""

    def open_stream(self, chunk_frames: int) -> Stream: ...


@dataclass(frozen=True, eq=False)
class Engine:
    """Nothing is compiled or loaded until it is needed, since vectors may all be in the store."""

    outline: Outline
    lookers: Sequence[Looker]
    weight: np.ndarray
    bias: np.ndarray
    """The classifier's, which is float32 whatever the precision."""
    runner: Callable[[str], Runner]
    """By the part's name."""
    mixer: Callable[[], Mix] | None
    """None for a paper's model."""
    on_gpu: bool = False
    streams: int = 0
    """How many parts of a chunk a compiled graph computes side by side."""

    def look(self, looker: Looker) -> Look:
        if self.mixer is None:
            return lambda pictures, runs: [pictures[number] for (number,) in runs]
        if looker.reads_track:
            return lambda numbers, runs: _gathered(numbers, runs).mean(1)
        return looking(self.runner(looker.name), looker.runs.step, looker.keyed)

    def open_pass(self, chunk_frames: int) -> Mixing | Stepping:
        if self.mixer is None:
            return Stepping(self.runner(self.lookers[0].name), chunk_frames)
        return Mixing(self, self.mixer)

    def classify(self, features: np.ndarray) -> np.ndarray:
        """(batch, classes, windows)."""
        return self.weight @ features + self.bias[:, None]

    def chunk_frames(self, pixels: int) -> int:
        """How many frames of this many pixels are best given at a time."""
        if self.mixer:
            return _MIXED_FRAMES
        fitting = (MOST_CHUNK_PIXELS if self.on_gpu else CPU_PIXELS) // pixels
        fitting = min(max(fitting, _CHUNK_FRAMES[0]), _CHUNK_FRAMES[-1])
        least = max(fitting, self.runner(self.lookers[0].name).least_chunk)
        if not self.streams or least * pixels > MOST_CHUNK_PIXELS:
            return fitting
        # Enough for every core to have a window, and as many each.
        each = self.outline.period * self.streams
        return min(math.ceil(least / each) * each, MOST_CHUNK_PIXELS // pixels)


def looking(runner: Runner, step: int, keyed: bool) -> Look:
    """Unless a part is `keyed`, one clip holds all the runs, so those that overlap share work."""

    def look(pictures: Mapping[int, np.ndarray], runs: Sequence[Run]) -> np.ndarray:
        if keyed:
            return runner.look(_gathered(pictures, runs))[:, :, 0]
        span, numbers, places = len(runs[0]), list[int](), []
        for run in runs:
            if span > step and tuple(numbers[step - span :]) == run[:-step]:
                numbers += run[-step:]
            else:
                numbers += run[:1] * (-len(numbers) % step) + run
            places.append((len(numbers) - span) // step)
        return runner.look(_gathered(pictures, [numbers]))[0].T[places]

    return look


def _gathered(pictures: Mapping[int, np.ndarray], runs: Sequence[Sequence[int]]) -> np.ndarray:
    return np.array([[pictures[number] for number in run] for run in runs])


class Mixing:
    """The second stage over one clip, which may come in chunks. It keeps a span of vectors."""

    def __init__(self, engine: Engine, mixer: Callable[[], Mix]) -> None:
        self._outline, self._mixer = engine.outline, mixer
        self._runs = [looker.runs for looker in engine.lookers]
        self._kept: list[Any] = [None] * len(self._runs)
        self._start = self._emitted = 0

    def push(self, vectors: Sequence[Any], frames: int, last: bool) -> np.ndarray | None:
        """Takes each part's next (crops, channels, runs) or None, now that `frames` have come.

        Gives the features of the windows that they complete, if any.
        """
        geometry, period, start = self._outline.geometry, self._outline.period, self._start
        self._kept = [
            follow(*pair, np.concatenate) for pair in zip(self._kept, vectors, strict=True)
        ]
        ready = geometry.count(frames) if last else geometry.complete(frames)
        if ready <= self._emitted:
            return None
        length = frames - start
        # Vectors that are yet to come reach only windows that are not ready.
        inputs = [
            kept.take(range(runs.count(length)), 2, mode="clip")
            for runs, kept in zip(self._runs, self._kept, strict=True)
        ]
        windows, mix = np.arange(geometry.count(length)), self._mixer()
        crops = [
            mix([*(each[None] for each in crop), windows]) for crop in zip(*inputs, strict=True)
        ]
        wanted = np.s_[self._emitted - start // geometry.step : ready - start // geometry.step]
        self._emitted = ready
        self._start = max(geometry.end(ready) - geometry.span, 0) // period * period
        self._kept = [
            kept[:, :, (self._start - start) // runs.step :]
            for runs, kept in zip(self._runs, self._kept, strict=True)
        ]
        return np.concatenate(crops)[:, :, wanted]


class Stepping:
    """As `Mixing`, for a paper's model. Its vectors are uint8 (crops, 3, frames, height, width)."""

    def __init__(self, runner: Runner, chunk_frames: int) -> None:
        self._runner, self._chunk_frames = runner, chunk_frames
        self._stream: Stream | None = None

    def push(self, vectors: Sequence[Any], frames: int, last: bool) -> np.ndarray | None:
        if last and self._stream is None:
            return self._runner(vectors[0])
        self._stream = self._stream or self._runner.open_stream(self._chunk_frames)
        return self._stream.push(vectors[0], last=last)
