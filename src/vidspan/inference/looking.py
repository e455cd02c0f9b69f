"""The vectors that scans need: from the feature store, and the rest from one decoding."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from vidspan.features.reader import Reader, Request
from vidspan.features.store import FeatureStore
from vidspan.geometry import Look, Looker, Run
from vidspan.inference.prefetch import Prefetch
from vidspan.video.cache import FrameCache
from vidspan.video.info import VideoError
from vidspan.video.view import View

_BATCH_BYTES, _BATCH_PICTURES, _BATCHES_AHEAD = 4_000_000, 32, 6
_ASKED_RUNS = 1024
Sight = Callable[[np.ndarray], np.ndarray]
"""One part's vectors of one video: from the frames' numbers, (runs, frames), to (runs, ...)."""
_Batch = list[tuple[list["Tap"], int, np.ndarray]]
"""Pictures, each after the taps of its view and its frame's number."""


class Source(Protocol):
    """What a tap needs of `source.Source`."""

    path: Path
    fps: float | None
    count: int

    def view_of(self, part: str) -> View: ...
    def feature_cache(self) -> FrameCache | None: ...
    def read_views(
        self, wanted: Sequence[tuple[View, Iterable[int]]]
    ) -> Generator[tuple[int, np.ndarray], None, None]: ...


class InOrder:
    """A `Sight` for passes that come in order of time. It finds no vector twice."""

    def __init__(self, find: Callable[[Sequence[Run]], Iterable[np.ndarray]]) -> None:
        self._find = find
        self._held: dict[Run, np.ndarray] = {}

    def __call__(self, places: np.ndarray) -> np.ndarray:
        runs, first = _as_runs(places), places.min()
        self._held = {run: each for run, each in self._held.items() if max(run) >= first}
        if new := [run for run in dict.fromkeys(runs) if run not in self._held]:
            self._held.update(zip(new, self._find(new), strict=True))
        return np.stack([self._held[run] for run in runs])


class Tap:
    """All the runs that one part will want of one row. It looks at each once its pictures come."""

    def __init__(
        self,
        source: Source,
        looker: Looker,
        open_look: Callable[[], Look],
        runs: np.ndarray,
        decoding: Decoding,
    ) -> None:
        self.source, self.view = source, source.view_of(looker.name)
        self.decoding, self.is_open = decoding, True
        decoding.taps.append(self)
        self._looker, self._open = looker, open_look
        self._reader = Reader(looker.key or "", self.view, source.fps, looker.batch_runs, open_look)
        runs = np.unique(runs, axis=0)
        self._due = runs[np.argsort(runs.max(1), kind="stable")]
        self._pictures: dict[int, np.ndarray] = {}
        self._found: dict[Run, np.ndarray] = {}
        self.wanted = np.zeros(source.count, bool)
        """The frames whose pictures it needs, once it has been planned."""

    def plan(self) -> None:
        """Leaves out the runs that the store has."""
        lacking = np.ones(len(self._due), bool)
        with suppress(VideoError):  # A file that has gone is reported when its vectors are wanted.
            for first in range(0, len(lacking), _ASKED_RUNS):
                if store := self._store():
                    runs = _as_runs(self._due[first : first + _ASKED_RUNS])
                    missing = {run for r in store.missing([self._request(runs)]) for run in r.runs}
                    lacking[first : first + _ASKED_RUNS] = [run in missing for run in runs]
        self._due = self._due[lacking]
        self.wanted[self._due] = True
        self._firsts = np.minimum.accumulate(np.append(len(self.wanted), self._due.min(1)[::-1]))
        """By the number of runs that are left, the first frame that they need."""

    def see(self, number: int, picture: np.ndarray) -> None:
        self._pictures[number], size = picture, self._looker.batch_runs
        while len(batch := self._due[:size]) and batch[-1].max() <= number:
            runs, self._due = _as_runs(batch), self._due[size:]
            self._found.update(zip(runs, self._look(runs), strict=True))
            needed = self._firsts[len(self._due)]
            self._pictures = {n: each for n, each in self._pictures.items() if n >= needed}

    def find(self, runs: Sequence[Run]) -> Iterable[np.ndarray]:
        """Raises `VideoError`."""
        self.decoding.start()
        # Another row, or another process, may have stored what was found for this one.
        first = min(map(min, runs))
        self._found = {run: each for run, each in self._found.items() if max(run) >= first}
        store = self._store()
        return store.through(self._request(runs), self._looked) if store else self._looked(runs)

    def close(self) -> None:
        self.is_open, self._pictures, self._found = False, {}, {}
        if not any(tap.is_open for tap in self.decoding.taps):
            self.decoding.close()

    def _look(self, runs: list[Run]) -> Any:
        """The tracks of an arena all want the same of its whole picture, at the same moment."""
        latest, place = self.decoding.latest, (self._looker, self.view)
        if place not in latest or latest[place][0] != runs:
            latest[place] = runs, self._open()(self._pictures, runs)
        return latest[place][1]

    def _looked(self, runs: Sequence[Run]) -> Any:
        for run in runs:
            while run not in self._found and self._is_due(run) and self.decoding.advance():
                pass
        # The store may have lost a run since the plan, and damage to the file that ended the
        # shared decoding may lie outside this row's time.
        if lost := [run for run in runs if run not in self._found]:
            unkept = replace(self._looker, key=None)
            alone = Tap(self.source, unkept, self._open, np.array(lost), Decoding())
            alone.decoding.read_all()
            self._found |= alone._found
        return [self._found.pop(run) for run in runs]

    def _is_due(self, run: Run) -> bool:
        is_ahead = len(self._due) and max(run) >= self._due[0].max()
        return bool(is_ahead and self.wanted[[*run]].all())

    def _store(self) -> FeatureStore | None:
        cache = self._looker.key and self.source.feature_cache()
        return FeatureStore(cache) if cache else None

    def _request(self, runs: Sequence[Run]) -> Request:
        return Request(self._reader, self.source.path, self.view, runs)


class Decoding:
    """One decoding of a video, in a thread, for the parts of any number of its rows.

    Every picture is looked at as it comes, and only vectors wait for the scan that wants them.
    Once it has started, it takes no more taps.
    """

    def __init__(self) -> None:
        self.taps: list[Tap] = []
        self.has_started = False
        self._batches: Prefetch[_Batch] | None = None
        self._views: dict[View, list[Tap]] = {}
        self.latest: dict[tuple[Looker, View], tuple[list[Run], Any]] = {}
        """The last runs that each part looked at, and their vectors."""

    def start(self) -> None:
        if self.has_started:
            return
        self.has_started = True
        for tap in (tap for tap in self.taps if tap.is_open):
            tap.plan()
            if tap.wanted.any():
                self._views.setdefault(tap.view, []).append(tap)
        if self._views:
            self._batches = Prefetch(self._decode(), _BATCHES_AHEAD)

    def advance(self) -> bool:
        """Hands out the next pictures. False once there are none, or the file is damaged."""
        with suppress(VideoError):
            return self._hand_out()
        return False

    def read_all(self) -> None:
        """Raises `VideoError`."""
        self.start()
        with closing(self):
            while self._hand_out():
                pass

    def close(self) -> None:
        if self._batches:
            self._batches.close()

    def _hand_out(self) -> bool:
        batch = next(self._batches, []) if self._batches else []
        for taps, number, picture in batch:
            for tap in taps:
                if tap.is_open and tap.wanted[number]:
                    tap.see(number, picture)
        return bool(batch)

    def _decode(self) -> Generator[_Batch, None, None]:
        groups = [*self._views.values()]
        frames = [np.flatnonzero(np.any([tap.wanted for tap in taps], 0)) for taps in groups]
        wanted = [(view, map(int, each)) for view, each in zip(self._views, frames, strict=True)]
        numbers: list[Iterator[int]] = [map(int, each) for each in frames]
        size = _BATCH_BYTES // max(3 * view.width * view.height for view in self._views) + 1
        with closing(self.taps[0].source.read_views(wanted)) as pictures:
            while batch := [*islice(pictures, min(size, _BATCH_PICTURES))]:
                yield [(groups[turn], next(numbers[turn]), picture) for turn, picture in batch]


def _as_runs(places: np.ndarray) -> list[Run]:
    return [*map(tuple, places.tolist())]
