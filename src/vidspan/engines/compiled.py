"""Running compiled graphs. Nothing here imports PyTorch."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from vidspan.engines.engine import Mix, Runner
from vidspan.engines.runtime import Options, Program
from vidspan.geometry import Geometry, Runs
from vidspan.streaming import Stage, StageStream, Stream

# A larger group's activations leave the cache. A smaller one reads the weights for too little.
GROUP_PIXELS = 60_000
MIX = ""
"""The name of the graph that mixes a small model's vectors, among those of its parts."""


@dataclass(frozen=True)
class Feed:
    """How a path's graph is given a clip.

    Every graph takes uint8 (parts, frames, height, width, 3) and gives (parts, features, windows).
    The parts' windows, end to end, are the clip's.
    """

    geometry: Geometry
    parts: Geometry | None = None
    """Where a clip is cut into parts. Otherwise it is one, of any length."""
    independent: bool = False
    """Whether each part can be computed without the others."""
    pads_itself: bool = False
    """Otherwise the first and last frame are repeated for it."""
    frames: int | None = None
    """The only length that it takes."""

    def places(self, frames: int) -> np.ndarray:
        """(parts, frames): the numbers of the frames to give it."""
        if parts := self.parts:
            return Runs(parts.span, parts.step, parts.padding).places(
                frames, 0, parts.count(frames)
            )
        return np.array([range(frames) if self.pads_itself else self.geometry.frames(frames)])


@dataclass(frozen=True)
class Recipe:
    """All that is needed to find a compiled graph in the cache, and to run it."""

    key: str
    feed: Feed
    options: Options
    least_chunk: int = 0
    """The shortest chunk with which its stream wastes little."""


class GraphRunner:
    """Its streams compute again what neighbouring chunks share, so they want long chunks.

    `in_torch` gives the same path in PyTorch, for short chunks and for a clip of another length
    than the graph's: each length has its own TFC kernels, and compiling takes longer than a clip.
    """

    def __init__(self, recipe: Recipe, program: Program, in_torch: Callable[[], Runner]) -> None:
        self.recipe, self._program, self._in_torch = recipe, program, in_torch
        self.least_chunk = recipe.least_chunk

    def __call__(self, clips: np.ndarray) -> np.ndarray:
        feed, count = self.recipe.feed, clips.shape[2]
        if feed.frames not in (None, count):
            return self._in_torch()(clips)
        frames, places = np.moveaxis(clips, 1, -1), feed.places(count)
        if np.array_equal(places.ravel(), range(count)):
            parts = frames.reshape(len(frames), *places.shape, *frames.shape[2:])
        else:
            parts = frames.take(places, 1)
        if feed.independent:
            found = self.look(parts.reshape(-1, *parts.shape[2:]))
        else:
            found = np.concatenate(self._program([[part] for part in parts]))
        found = np.moveaxis(found.reshape(len(frames), -1, *found.shape[1:]), 1, 2)
        return found.reshape(*found.shape[:2], -1)[:, :, : feed.geometry.count(count)]

    def look(self, parts: np.ndarray) -> np.ndarray:
        """Of independent parts, in groups of like size, as many for each stream."""
        streams = self.recipe.options.streams
        group = max(GROUP_PIXELS // math.prod(parts.shape[2:4]), 1)
        groups = min(math.ceil(len(parts) / group / streams) * streams, len(parts))
        return np.concatenate(self._program([[each] for each in np.array_split(parts, groups)]))

    def open_stream(self, chunk_frames: int) -> Stream:
        if chunk_frames < self.least_chunk:
            return self._in_torch().open_stream(chunk_frames)
        return StageStream(Stage(self, self.recipe.feed.geometry), _join_frames)


def mixing(program: Program) -> Mix:
    return lambda inputs: program([inputs])[0]


def _join_frames(chunks: list[np.ndarray], axis: int) -> np.ndarray:
    """Along time, with the colours staying last in memory."""
    return np.moveaxis(np.concatenate([np.moveaxis(each, 1, -1) for each in chunks], 1), -1, 1)
