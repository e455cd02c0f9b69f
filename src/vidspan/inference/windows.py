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
Pieces = Sequence[tuple[range, Sequence[Part]]]
"""The frames between a recording's gaps, each with its parts, counted from its own first frame.

Each is read as a video of its own, so that no window sees the picture that a gap freezes.
"""


class Windows(NamedTuple):
    positions: np.ndarray
    """(windows,) centres, in frames."""
    features: np.ndarray
    """(crops, features, windows)."""


class Streamed:
    """Of a short-span model. They are the windows of one pass over the whole video."""

    def __init__(
        self, scorer: Scorer, source: Source, pieces: Pieces, impression: Impression
    ) -> None:
        self._scorer, self._geometry = scorer, scorer.outline.geometry
        self._runs = [
            (piece, range(int(first), int(end)))
            for piece, parts in pieces
            for first, end in union(self._numbers(part, len(piece)) for part in parts)
        ]
        runs = [self._frames(*run) for run in self._runs]
        chunks = _read_runs(source, runs, scorer.chunk_frames)
        self.chunks = source.ahead(impression.watch(chunks, sum(map(len, runs))), runs)

    def _numbers(self, part: Part, frames: int) -> tuple[int, int]:
        """The first and one past the last window of a part; at least one."""
        geometry = self._geometry
        total = geometry.count(frames)
        first, end = (math.ceil((edge - geometry.centre(0)) / geometry.step) for edge in part)
        first = min(max(first, 0), total - 1)
        return first, total if part[1] >= frames else min(max(end, first + 1), total)

    def _frames(self, piece: range, windows: range) -> range:
        geometry, period = self._geometry, self._scorer.outline.period
        first = max(geometry.end(windows[0]) - geometry.span, 0) // period * period
        return piece[first : geometry.end(windows[-1])]

    def __iter__(self) -> Iterator[Windows]:
        geometry = self._geometry
        for piece, wanted in self._runs:
            frames = self._frames(piece, wanted)
            done = (frames.start - piece.start) // geometry.step
            for features in self._features(len(frames)):
                numbers = np.arange(done, done + features.shape[2])
                done += len(numbers)
                keep = slice(*numbers.searchsorted([wanted.start, wanted.stop]))
                centres = piece.start + geometry.centre(0) + numbers[keep] * geometry.step
                if len(centres):
                    yield Windows(np.minimum(centres, piece[-1]), features[:, :, keep])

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


def _read_runs(
    source: Source, runs: Sequence[range], size: int
) -> Generator[np.ndarray, None, None]:
    for frames in runs:
        yield from source.chunks(frames, size)
