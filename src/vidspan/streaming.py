"""Running a network on frames that arrive in chunks, with the result of one whole pass.

Each stage keeps only the input that its next window needs, so overlapping windows share their work
across chunks as they do within one. Time is axis 2. The arrays may be NumPy's or PyTorch's: `join`
is `numpy.concatenate` or `torch.cat`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from operator import mul
from typing import Any, NamedTuple, Protocol

from vidspan.geometry import Geometry

Array = Any
Join = Callable[..., Array]


class Stage(NamedTuple):
    """A function along time, and the inputs that each of its outputs depends on."""

    run: Callable[[Array], Array]
    geometry: Geometry


class Stream(Protocol):
    def push(self, chunk: Array | None, *, last: bool = False) -> Array | None:
        """Take the next frames, and return the outputs that they complete, if any."""


def repeat_edges(clip: Array, before: int, after: int, join: Join) -> Array:
    """Repeat the first and last entries along time."""
    if before <= 0 and after <= 0:
        return clip
    return join([*[clip[:, :, :1]] * before, clip, *[clip[:, :, -1:]] * after], 2)


def mix_keys(vectors: Array, count: int, join: Join) -> Array:
    """The trend and the mean of the `count` vectors around each, joined along the channels."""
    if count == 1:
        return vectors
    padded, length = repeat_edges(vectors, (count - 1) // 2, count // 2, join), vectors.shape[2]
    shifted = [padded[:, :, first : first + length] for first in range(count)]
    ramp = [2 * number - count + 1 for number in range(count)]
    trend = [2 * each / sum(map(abs, ramp)) for each in ramp]
    return join([sum(map(mul, shifted, taps)) for taps in (trend, [1 / count] * count)], 1)


def follow(earlier: Array | None, later: Array | None, join: Join) -> Array | None:
    if earlier is None or later is None:
        return later if earlier is None else earlier
    return join([earlier, later], 2)


class StageStream:
    def __init__(self, stage: Stage, join: Join) -> None:
        (self._run, self._geometry), self._join = stage, join
        self._kept: Array | None = None
        self._received = 0
        self._emitted = 0

    def _start(self) -> int:
        """The latest whole step from which a run still gives the next output correctly."""
        step, padding = self._geometry.step, self._geometry.padding
        return max(self._emitted * step - padding, 0) // step * step

    def push(self, chunk: Array | None, *, last: bool = False) -> Array | None:
        geometry = self._geometry
        kept = follow(self._kept, chunk, self._join)
        if kept is None:
            return None
        self._received += 0 if chunk is None else chunk.shape[2]
        offset = self._received - kept.shape[2]
        if last:
            ready, stop = geometry.count(self._received), self._received
        else:
            ready = geometry.complete(self._received)
            stop = geometry.end(ready - 1)
        output = None
        if ready > self._emitted:
            start = self._start()
            skipped = start // geometry.step
            output = self._run(kept[:, :, start - offset : stop - offset])
            output = output[:, :, self._emitted - skipped : ready - skipped]
            self._emitted = ready
        self._kept = kept[:, :, self._start() - offset :]
        return output


class EdgeStream:
    """Repeats the first and last frame of a video as far as the windows of `geometry` reach."""

    def __init__(self, geometry: Geometry, join: Join) -> None:
        self._geometry, self._join = geometry, join
        self._newest: Array | None = None
        self._received = 0

    def push(self, chunk: Array | None, *, last: bool = False) -> Array | None:
        if chunk is not None:
            before = 0 if self._received else self._geometry.padding
            self._received += chunk.shape[2]
            self._newest = chunk[:, :, -1:]
            chunk = repeat_edges(chunk, before, 0, self._join)
        if last and self._newest is not None:
            missing = self._geometry.end(self._geometry.count(self._received) - 1) - self._received
            if missing > 0:
                chunk = follow(chunk, self._join([self._newest] * missing, 2), self._join)
        return chunk


class Chain:
    def __init__(self, streams: Sequence[Stream]) -> None:
        self._streams = streams

    def push(self, chunk: Array | None, *, last: bool = False) -> Array | None:
        for stream in self._streams:
            chunk = stream.push(chunk, last=last)
        return chunk
