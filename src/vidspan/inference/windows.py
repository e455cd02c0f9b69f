"""A video's windows, chunk by chunk, with decoding under way from the start."""

from __future__ import annotations

import math
from collections.abc import Generator, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from vidspan.inference.familiarity import Impression
from vidspan.inference.scorer import Scorer
from vidspan.inference.sliding import Pass
from vidspan.inference.source import Source
from vidspan.labels.stretches import union

Part = tuple[float, float]
"""The windows whose centres lie from one position, in frames, up to another."""


class Windows(NamedTuple):
    positions: np.ndarray
    """(windows,) centres, in frames."""
    features: np.ndarray
    """(crops, features, windows)."""


class Streamed:
    """Of a short-span model. They are the windows of one pass over the whole video."""

    def __init__(
        self, scorer: Scorer, source: Source, parts: Sequence[Part], impression: Impression
    ) -> None:
        self._scorer, self._source = scorer, source
        self._geometry = scorer.outline.geometry
        wanted = [range(int(a), int(b)) for a, b in union(map(self._numbers, parts))]
        self._runs = [(windows, self._frames(windows)) for windows in wanted]
        runs = [frames for _, frames in self._runs]
        chunks = _read_runs(source, runs, scorer.chunk_frames)
        self.chunks = source.ahead(impression.watch(chunks, sum(map(len, runs))), runs)

    def _numbers(self, part: Part) -> tuple[int, int]:
        """The first and one past the last window of a part; at least one."""
        geometry, frames = self._geometry, self._source.count
        total = geometry.count(frames)
        first, end = (math.ceil((edge - geometry.centre(0)) / geometry.step) for edge in part)
        first = min(max(first, 0), total - 1)
        return first, total if part[1] >= frames else min(max(end, first + 1), total)

    def _frames(self, windows: range) -> range:
        geometry, period = self._geometry, self._scorer.outline.period
        first = max(geometry.end(windows[0]) - geometry.span, 0) // period * period
        return range(first, min(geometry.end(windows[-1]), self._source.count))

    def __iter__(self) -> Iterator[Windows]:
        geometry = self._geometry
        for wanted, frames in self._runs:
            done = frames.start // geometry.step
            for features in self._features(len(frames)):
                numbers = np.arange(done, done + features.shape[2])
                done += len(numbers)
                keep = slice(*numbers.searchsorted([wanted.start, wanted.stop]))
                centres = geometry.centre(0) + numbers[keep] * geometry.step
                if len(centres):
                    yield Windows(np.minimum(centres, self._source.count - 1), features[:, :, keep])

    def _features(self, frames: int) -> Iterator[np.ndarray]:
        if frames <= self._scorer.chunk_frames:
            yield self._scorer.features(next(self.chunks))
            return
        stream = self._scorer.engine.open_stream(self._scorer.chunk_frames)
        while frames:
            chunk = next(self.chunks)
            frames -= len(chunk)
            if (features := self._scorer.push(stream, chunk, last=not frames)) is not None:
                yield features


class Passes:
    """Of a model that reads one clip at a time."""

    def __init__(
        self, scorer: Scorer, source: Source, passes: Sequence[Pass], impression: Impression
    ) -> None:
        self._scorer, self._passes = scorer, passes
        clips = [each.frames for each in passes]
        chunks = impression.watch(source.clips(clips), sum(map(len, clips)))
        self.chunks = source.ahead(chunks, [np.unique(np.concatenate(clips))])

    def __iter__(self) -> Iterator[Windows]:
        for each, frames in zip(self._passes, self.chunks, strict=True):
            yield Windows(each.positions, self._scorer.features(frames)[:, :, each.windows])


def within(passes: Sequence[Pass], parts: Sequence[Part]) -> list[Pass]:
    """The passes cut down to the windows of `parts`, with at least one for each part."""
    positions = np.concatenate([each.positions for each in passes])
    wanted = np.zeros(len(positions), bool)
    for part in parts:
        first, end = positions.searchsorted(part)
        first = min(first, len(positions) - 1)
        wanted[first : max(end, first + 1)] = True
    masks = np.split(wanted, np.cumsum([len(each.positions) for each in passes[:-1]], dtype=int))
    return [
        Pass(each.frames, each.windows[mask], each.positions[mask])
        for each, mask in zip(passes, masks, strict=True)
        if mask.any()
    ]


def _read_runs(
    source: Source, runs: Sequence[range], size: int
) -> Generator[np.ndarray, None, None]:
    for frames in runs:
        yield from source.chunks(frames, size)
