"""The passes that cover a video of any length, and the windows of each that count."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from vidspan.geometry import Geometry
from vidspan.labels.stretches import union
from vidspan.store.spec import ModelSpec
from vidspan.video.sampling import Sampler

LONG_FACTOR = 4
"""A video is slid over once it is this many times as long as the model's usual clip."""

Part = tuple[float, float]
"""The windows whose centres lie from one position, in frames, up to another."""


@dataclass(frozen=True, eq=False)
class Pass:
    """One run of the network."""

    frames: np.ndarray
    """(n,) frame numbers."""
    windows: np.ndarray
    """The windows that count, in order of time."""
    positions: np.ndarray
    """Their centres, in frames of the video."""


def one_pass(geometry: Geometry, frames: np.ndarray) -> Pass:
    centres = [window.centre for window in geometry.windows(len(frames))]
    positions = np.interp(centres, np.arange(len(frames)), frames)
    order = np.argsort(positions, kind="stable")
    return Pass(frames, order, positions[order])


def streamed(geometry: Geometry, period: int, piece: range, parts: Sequence[Part]) -> list[Pass]:
    """For a short-span model, with at least one window for each part of a piece of a video.

    They are the windows of one pass over the whole piece, and only their frames are read.
    """
    total, passes = geometry.count(len(piece)), []

    def numbers(part: Part) -> tuple[int, int]:
        first, end = (math.ceil((edge - geometry.centre(0)) / geometry.step) for edge in part)
        first = min(max(first, 0), total - 1)
        return first, total if part[1] >= len(piece) else min(max(end, first + 1), total)

    for windows in (np.arange(*each, dtype=int) for each in union(map(numbers, parts))):
        first = max(geometry.end(windows[0]) - geometry.span, 0) // period * period
        frames = piece[first : geometry.end(windows[-1])]
        centres = np.minimum(piece.start + geometry.centre(0) + windows * geometry.step, piece[-1])
        frame_numbers = np.arange(frames.start, frames.stop)
        passes.append(Pass(frame_numbers, windows - first // geometry.step, centres))
    return passes


def within(passes: Sequence[Pass], piece: range, parts: Sequence[Part]) -> list[Pass]:
    """A piece's passes cut down to the windows of `parts`, with at least one for each part."""
    positions = np.concatenate([each.positions for each in passes])
    wanted = np.zeros(len(positions), bool)
    for part in parts:
        first, end = positions.searchsorted(part)
        first = min(first, len(positions) - 1)
        wanted[first : max(end, first + 1)] = True
    masks = np.split(wanted, np.cumsum([len(each.positions) for each in passes[:-1]], dtype=int))
    return [
        Pass(piece.start + each.frames, each.windows[mask], piece.start + each.positions[mask])
        for each, mask in zip(passes, masks, strict=True)
        if mask.any()
    ]


def usual_frames(spec: ModelSpec, rate: float) -> int | None:
    """How many frames at `rate` one pass covered in training, if that is known."""
    sampler = spec.sampler
    if sampler.kind == "clip":
        return _reach(sampler)
    if spec.clip_seconds is not None:
        return max(round(spec.clip_seconds * rate), 1)
    return sampler.frames if sampler.kind == "consecutive" else None


def is_long(spec: ModelSpec, rate: float, count: int) -> bool:
    """Whether the sampler's way of testing would be far from what the model was trained on."""
    sampler = spec.sampler
    if sampler.kind == "consecutive":
        return count > LONG_FACTOR * (usual_frames(spec, rate) or count)
    if spec.clip_seconds is None:
        return False
    seen = sampler.test_clips * _reach(sampler) if sampler.kind == "clip" else 0
    return count > max(LONG_FACTOR * spec.clip_seconds * rate, seen)


class Slide:
    """Passes over `length` frames that overlap by half. Each keeps the windows of its middle."""

    def __init__(self, geometry: Geometry, sampler: Sampler, length: int) -> None:
        self.length = length
        self.start = 0
        """The first frame of the next pass."""
        self._geometry = geometry
        self._sampler = replace(sampler, test_clips=1) if sampler.kind == "clip" else sampler
        self._shape = one_pass(geometry, self._sampler.test_indices(length)[0])
        step = geometry.step * (sampler.stride if sampler.kind == "clip" else 1)
        self.hop = min(max(length // 2 // step, 1) * step, length)
        self._kept_until = self._newest = -math.inf

    def over(self, count: int) -> Iterator[Pass]:
        while self.start + self.length < count:
            yield self.next()
        yield self.last(count)

    def next(self) -> Pass:
        start = self.start
        self.start += self.hop
        return self._place(self._shape, start, start + (self.length + self.hop - 1) / 2)

    def last(self, count: int) -> Pass:
        """The pass that ends with a video of `count` frames."""
        if count < self.length:
            return one_pass(self._geometry, self._sampler.test_indices(count)[0])
        return self._place(self._shape, count - self.length, math.inf)

    def _place(self, shape: Pass, start: int, until: float) -> Pass:
        positions = shape.positions + start
        first, end = positions.searchsorted([self._kept_until, until], "right")
        nearest = max(end - 1, 0)
        if first == end and positions[nearest] > self._newest:
            # A model with very few windows may have none in the middle of a pass.
            first, end = nearest, nearest + 1
        if first < end:
            self._newest = positions[end - 1]
        self._kept_until = max(until, self._newest)
        return Pass(shape.frames + start, shape.windows[first:end], positions[first:end])


def _reach(sampler: Sampler) -> int:
    return (sampler.frames - 1) * sampler.stride + 1
