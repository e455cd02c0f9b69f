"""Decoding a video once for all of its arenas."""

from __future__ import annotations

from collections import deque
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np

from vidspan.data.labelled import LabelledVideo
from vidspan.inference.prefetch import Prefetch
from vidspan.inference.source import Chunks, Numbers, Source
from vidspan.store.spec import ModelSpec
from vidspan.video.decode import read_views
from vidspan.video.info import VideoError
from vidspan.video.view import View

_BATCH_BYTES = 8_000_000


@dataclass
class _Tap:
    """One run of frames that an arena will read, and those that wait for it."""

    view: View
    numbers: Numbers
    taken: int = 0
    waiting: deque[np.ndarray] = field(default_factory=deque)


class SharedDecoder:
    """Starts when an arena first reads, by when all must have said which frames they want.

    Frames wait until their arena takes them, so advance the arena whose `due` is the lowest.
    """

    def __init__(self, path: Path, fps: float | None) -> None:
        self._path, self._fps = path, fps
        self.taps: list[_Tap] = []
        self.batches: Prefetch[list[tuple[int, np.ndarray]]] | None = None

    def read(self, tap: _Tap) -> Iterator[np.ndarray]:
        """The tap's frames, up to any damage in the file."""
        self.batches = self.batches or Prefetch(self._decode())
        while tap.taken < len(tap.numbers):
            if tap.waiting:
                tap.taken += 1
                yield tap.waiting.popleft()
            elif batch := next(self.batches, None):
                for number, picture in batch:
                    self.taps[number].waiting.append(picture)
            else:
                return

    def close(self) -> None:
        if self.batches:
            self.batches.close()

    def _decode(self) -> Generator[list[tuple[int, np.ndarray]], None, None]:
        wanted = [(tap.view, map(int, tap.numbers)) for tap in self.taps]
        size = _BATCH_BYTES // max(3 * view.width * view.height for view, _ in wanted) + 1
        with suppress(VideoError), closing(read_views(self._path, self._fps, wanted)) as pictures:
            while batch := list(islice(pictures, size)):
                yield batch


class Arena(Source):
    def __init__(self, video: LabelledVideo, spec: ModelSpec, decoder: SharedDecoder) -> None:
        super().__init__(video, spec, None)
        self._decoder = decoder
        self._taps: list[_Tap] = []
        self._begun = 0

    @property
    def due(self) -> int:
        left = (tap for tap in self._taps if tap.taken < len(tap.numbers))
        return next((int(tap.numbers[tap.taken]) for tap in left), 0)

    def ahead(self, chunks: Generator[np.ndarray, None, None], reads: Sequence[Numbers]) -> Chunks:
        if self._decoder.batches is None:
            self._taps = [_Tap(self.view, numbers) for numbers in reads]
            self._decoder.taps += self._taps
        return chunks

    def _read(self, numbers: Numbers) -> Generator[np.ndarray, None, None]:
        if self._begun < len(self._taps):
            tap, self._begun = self._taps[self._begun], self._begun + 1
            yield from self._decoder.read(tap)
            numbers, tap.taken = numbers[tap.taken :], len(numbers)
        # Damage in the file may lie outside this arena's time, so it then goes on by itself.
        if len(numbers):
            yield from super()._read(numbers)
