"""Decoding a video once for all of its arenas."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Protocol, TypeVar

import numpy as np

from vidspan.inference.prefetch import Prefetch
from vidspan.inference.scan import Scan
from vidspan.inference.source import CacheShare, Chunks, Numbers, Source
from vidspan.labels.labelled import LabelledVideo
from vidspan.store.spec import ModelSpec
from vidspan.video.decode import read_views
from vidspan.video.frames import Frames
from vidspan.video.info import VideoError
from vidspan.video.view import View

_BATCH_BYTES = 8_000_000

Arenas = tuple[Sequence[LabelledVideo], Frames | None]
"""The rows of one video, and any frames that stand in for its file."""


def open_in_turn(
    videos: Iterable[Arenas],
    spec: ModelSpec,
    share: CacheShare | None,
    scan: Callable[[Source], Scan],
) -> Generator[list[Scan | VideoError], None, None]:
    """Each video's scans, with the next video's open already. They are closed after their turn."""
    waiting: list[tuple[ExitStack, list[Scan | VideoError]]] = []
    try:
        for rows, frames in videos:
            opened, scans = ExitStack(), list[Scan | VideoError]()
            waiting.append((opened, scans))
            decoder = SharedDecoder(rows[0].path, spec.sampler.fps)
            opened.callback(decoder.close)
            for row in rows:
                try:
                    if row.fault:
                        raise VideoError(row.path, f"{row.origin}: {row.fault}")
                    alone = len(rows) == 1 or frames
                    source = (
                        Source(row, spec, share, frames) if alone else Arena(row, spec, decoder)
                    )
                    scans.append(opened.enter_context(scan(source)))
                except VideoError as error:
                    scans.append(error)
            if len(waiting) > 1:
                yield waiting[0][1]
                waiting.pop(0)[0].close()
        yield from (scans for _, scans in waiting)
    finally:
        for opened, _ in waiting:
            opened.close()


class _Turning(Protocol):
    @property
    def due(self) -> int: ...


S = TypeVar("S", bound=_Turning)
T = TypeVar("T")


def abreast(
    scans: list[S | VideoError], read: Callable[[int, S], Generator[T, None, None]]
) -> Generator[T, None, None]:
    """What `read(number, scan)` yields for each of one video's scans, in the order of decoding.

    A scan that fails is replaced by its error.
    """
    with ExitStack() as reading:
        going = {
            number: (scan, reading.enter_context(closing(read(number, scan))))
            for number, scan in enumerate(scans)
            if not isinstance(scan, VideoError)
        }
        while going:
            number = min(going, key=lambda each: going[each][0].due)
            try:
                yield next(going[number][1])
            except StopIteration:
                del going[number]
            except VideoError as error:
                scans[number] = error
                del going[number]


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
