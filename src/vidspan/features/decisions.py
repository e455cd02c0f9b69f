"""What was decided from a set of videos, so that the next run asks the store for the same."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from vidspan.labels.labelled import LabelledVideo
from vidspan.video.cache import FrameCache, entry_key
from vidspan.video.info import VideoError

# A set is filed under the first of its videos' keys. Of a set twice its size, that is nearly
# always among this many.
_LIKELY_FIRST = 12
_STEADY_FACTOR = 1.5
_home = ContextVar[Path | None]("home", default=None)


@contextmanager
def at_home(folder: Path) -> Iterator[None]:
    """What is decided meanwhile holds for this folder from then on, whatever the videos."""
    token = _home.set(folder)
    try:
        yield
    finally:
        _home.reset(token)


class Decisions:
    """They go by the videos' content, whatever their names, order and labels.

    They still hold once videos have been added, until there are twice as many. They do not hold
    once one has been taken away, since it may now be held out, except `at_home`.
    """

    def __init__(self, cache: FrameCache, videos: Iterable[LabelledVideo]) -> None:
        self._cache, self._store = cache, cache.store
        distinct = {(video.path, video.crop): video for video in videos}
        self._members = sorted({*map(self.member, distinct.values())} - {""})
        self._places = [str(home.resolve())] if (home := _home.get()) else []
        self._places.append(entry_key(self._members))

    def member(self, video: LabelledVideo) -> str:
        """A name for a video, or for one of its arenas. Empty if it cannot be read."""
        try:
            return entry_key(self._cache.identity(video.path), str(video.crop))[:16]
        except VideoError:
            return ""

    def recall(self, what: object) -> bytes | None:
        """`what` is anything whose `repr` tells the question."""
        kept = (self._store.recall(entry_key(what, place)) for place in self._places)
        if (found := next((each for each in kept if each is not None), None)) is None:
            found = self._inherited(what)
        if found is not None:
            self._file(what, found)
        return found

    def keep(self, what: object, answer: bytes) -> None:
        self._file(what, answer)
        listing = json.dumps(self._members).encode()
        self._store.keep(entry_key(what, self._members[:1]), listing)

    def settle(self, what: object, decide: Callable[[], bytes]) -> bytes:
        if (answer := self.recall(what)) is None:
            self.keep(what, answer := decide())
        return answer

    def steady(self, what: object, value: float) -> float:
        """The earlier value of a statistic, as long as the present one is near it."""
        earlier = float(self.recall(what) or "nan")
        if value / _STEADY_FACTOR <= earlier <= value * _STEADY_FACTOR:
            return earlier
        self.keep(what, str(value).encode())
        return value

    def _file(self, what: object, answer: bytes) -> None:
        for place in self._places:
            self._store.keep(entry_key(what, place), answer)

    def _inherited(self, what: object) -> bytes | None:
        for first in self._members[:_LIKELY_FIRST]:
            earlier = json.loads(self._store.recall(entry_key(what, [first])) or "[]")
            if len(self._members) <= 2 * len(earlier) and set(earlier) <= set(self._members):
                return self._store.recall(entry_key(what, entry_key(earlier)))
        return None
