"""Which frames of a video a model is given."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal, get_args

import numpy as np

from vidspan.errors import InputError, unknown
from vidspan.video.info import check_fps

SamplerKind = Literal["consecutive", "video", "clip", "hybrid"]


@dataclass(frozen=True)
class Sampler:
    """Indices count the frames of the video as read at `fps`, and never pass its last frame.

    - `consecutive`: a run of `frames` in training, every frame in testing.
    - `video` (TFCNet, section 3.1): one frame from each of `frames` equal parts.
    - `clip` (TFCNet, section 4.2): `frames` frames, `stride` apart; `test_clips` in testing.
    - `hybrid` (V4D): such a clip from each of `units` equal parts, joined. In testing,
      `test_clips` above 1 is the number of parts.

    Places are random in training and evenly spread in testing. `test_crops` is the number of
    spatial crops in testing, which the caller takes.
    """

    kind: SamplerKind = "consecutive"
    fps: float | None = None
    frames: int = 32
    stride: int = 1
    units: int = 4
    test_clips: int = 1
    test_crops: int = 1

    def __post_init__(self) -> None:
        if self.kind not in get_args(SamplerKind):
            raise unknown("sampler", str(self.kind), get_args(SamplerKind))
        if self.fps is not None:
            if not isinstance(self.fps, Real):
                raise InputError(f"The sampler's fps must be a number; got {self.fps!r}.")
            check_fps(self.fps)
        for name in ("frames", "stride", "units", "test_clips", "test_crops"):
            value = getattr(self, name)
            if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
                raise InputError(
                    f"The sampler's {name} must be a whole number, 1 or more; got {value!r}."
                )

    def train_indices(self, length: int, rng: np.random.Generator) -> np.ndarray:
        """(n,) indices into a video of `length` frames."""
        _check_length(length)
        if self.kind == "consecutive":
            frames = min(self.frames, length)
            return rng.integers(length - frames + 1) + np.arange(frames)
        if self.kind == "video":
            return rng.integers(*_parts(length, self.frames))
        first, end = _parts(length, self.units if self.kind == "hybrid" else 1)
        # A clip lies within its part or, where it is the longer, covers it.
        last = end - self._reach
        starts = rng.integers(np.minimum(first, last), np.maximum(first, last) + 1)
        return self._clips(starts, length).ravel()

    def test_indices(self, length: int) -> np.ndarray:
        """(clips, n) indices into a video of `length` frames."""
        _check_length(length)
        if self.kind == "consecutive":
            return np.arange(length)[None]
        if self.kind == "video":
            return ((2 * np.arange(self.frames) + 1) * length // (2 * self.frames))[None]
        if self.kind == "clip" and self.test_clips > 1:
            room = max(0, length - self._reach)
            return self._clips(np.arange(self.test_clips) * room // (self.test_clips - 1), length)
        units = self.test_clips if self.test_clips > 1 else self.units
        first, end = _parts(length, units if self.kind == "hybrid" else 1)
        return self._clips((first + end - self._reach) // 2, length).reshape(1, -1)

    @property
    def _reach(self) -> int:
        """Frames from the first of a clip to its last, both included."""
        return (self.frames - 1) * self.stride + 1

    def _clips(self, starts: np.ndarray, length: int) -> np.ndarray:
        """(starts, frames) indices, with each clip moved inside the video as far as it can be."""
        starts = starts.clip(0, max(0, length - self._reach))
        return np.minimum(starts[:, None] + np.arange(self.frames) * self.stride, length - 1)


def _parts(length: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The first frame and the end of each of `count` equal parts. None is empty."""
    edges = np.arange(count + 1) * length // count
    return edges[:-1], np.maximum(edges[1:], edges[:-1] + 1)


def _check_length(length: int) -> None:
    if length < 1:
        raise InputError(f"A video to sample needs at least one frame; got {length}.")
