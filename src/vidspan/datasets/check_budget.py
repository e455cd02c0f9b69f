"""The time that a check may take, and what it leaves out to keep to it."""

from __future__ import annotations

import math
import random
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Literal

from vidspan.labels.labelled import Key, LabelledVideo, is_learnt
from vidspan.threads import DECODERS

Step = Literal["open", "search"]

# However short the time, each class gets enough videos to hold one out.
_LEAST_VIDEOS = 8
# The search reads within this share of the time. The rest is for comparing, and for misjudging.
_READING_SHARE = 0.8
_PILOT_VIDEOS, _PILOT_SECONDS = 24, 0.5
_TRAINING_TURNS = 4


class Allowance:
    """Opening every video comes first, and the search for copies gets the time that this leaves.

    `foresee` is told once, after the first few videos, what allowance the whole check would need.
    """

    def __init__(
        self, seconds: float = math.inf, foresee: Callable[[float], None] | None = None
    ) -> None:
        self.seconds, self._foresee = seconds, foresee
        self.unopened: set[Key] = set()
        self.uncompared: set[Key] = set()
        """Those opened, but left out of the search for copies."""
        self._began = time.monotonic()
        self._wanted: Counter[Step] = Counter()
        self._done: Counter[Step] = Counter()
        self._taken: dict[Step, float] = {"open": 0.0, "search": 0.0}
        self._readable: Counter[tuple[bool, str]] = Counter()

    @property
    def is_over(self) -> bool:
        return self._spent > self.seconds

    def begin(self, videos: Sequence[LabelledVideo], searched: int) -> list[LabelledVideo]:
        """The order in which to open the videos, of which `searched` are to be compared."""
        self._wanted.update({"open": len(videos), "search": searched})
        return list(videos) if math.isinf(self.seconds) else _in_turns(videos)

    def may_open(self, video: LabelledVideo) -> bool:
        needed = is_learnt(video) and any(
            self._readable[kind] < _LEAST_VIDEOS for kind in _kinds(video)
        )
        if needed or not self.is_over:
            return True
        self.unopened.add(video.key)
        return False

    def may_search(self, video: LabelledVideo) -> bool:
        due = 0 if self._in_pilot else self._ahead("open")
        if not self._done["search"] or self._spent + due < _READING_SHARE * self.seconds:
            return True
        self.uncompared.add(video.key)
        return False

    @contextmanager
    def timing(self, step: Step) -> Iterator[None]:
        began = time.monotonic()
        try:
            yield
        finally:
            self._taken[step] += time.monotonic() - began
            self._done[step] += 1

    def opened(self, video: LabelledVideo, readable: bool) -> None:
        """Call it from the main thread."""
        if readable and is_learnt(video):
            self._readable.update(_kinds(video))
        if self._foresee and not self._in_pilot:
            foresee, self._foresee = self._foresee, None
            foresee(self.needed_seconds())

    def needed_seconds(self) -> float:
        """The allowance with which nothing would be left out, at the pace so far."""
        return (self._spent + self._ahead("open") + self._ahead("search")) / _READING_SHARE

    @property
    def _spent(self) -> float:
        return time.monotonic() - self._began

    @property
    def _in_pilot(self) -> bool:
        """The first videos also pay for starting up, so they alone say little of the pace."""
        done = self._done["open"]
        return self._spent < _PILOT_SECONDS or (done < _PILOT_VIDEOS and not self.is_over)

    def _ahead(self, step: Step) -> float:
        pace = self._taken[step] / max(self._done[step], 1) / DECODERS
        return (self._wanted[step] - self._done[step]) * pace


def _kinds(video: LabelledVideo) -> list[tuple[bool, str]]:
    return [(video.split == "val", label) for label in video.labels or ("",)]


def _in_turns(videos: Sequence[LabelledVideo]) -> list[LabelledVideo]:
    """Every beginning of this order is a sample of each class. Test videos come last."""
    shuffled = random.Random(0).sample(videos, len(videos))
    seen: Counter[tuple[bool, str]] = Counter()

    def turn(video: LabelledVideo) -> float:
        if not is_learnt(video):
            return math.inf
        seen.update(kinds := _kinds(video))
        return min(seen[kind] for kind in kinds) * (_TRAINING_TURNS if video.split == "val" else 1)

    return sorted(shuffled, key=turn)
