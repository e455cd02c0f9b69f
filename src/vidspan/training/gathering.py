"""Reading features of as many sections as the time allows, and of the same ones the next time."""

from __future__ import annotations

import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch

from vidspan.distributed import ALONE, Processes
from vidspan.features.decisions import Decisions
from vidspan.features.reader import Reader, Request, Run
from vidspan.models.extractors.base import Features
from vidspan.progress import track
from vidspan.training.data.frames import Frames
from vidspan.training.data.sections import Section
from vidspan.video.info import VideoError

_PASSES_AT_A_TIME = 8
_MOST_VECTORS = 150_000

Wanted = tuple[np.ndarray, Sequence[Run]]
"""The frames at which some places lie, and the runs that they need."""


@dataclass(eq=False)
class Account:
    """One reader's share of the time, and what it has got for it. An amount counts places."""

    reader: Reader
    wanted: Callable[[Section, float], Wanted]
    seconds: float
    least: float
    usual: float
    """The amounts that are enough to judge a video by, and beyond which more does not help."""
    sections: tuple[int, float] = (1, math.inf)
    """The fewest that it reads however long they take, and the most."""
    found: dict[Section, Features] = field(default_factory=dict)
    spent: float = 0.0
    _places: int = 0
    _paces: list[float] = field(default_factory=list)

    def amount(self, sections_left: int) -> float:
        """For one more section: what leaves time for all the others, or 0 once that has run out."""
        if self.is_spent or len(self.found) >= self.sections[1]:
            return 0
        if self.least == self.usual:
            return self.least
        amount = min(self.usual, (_MOST_VECTORS - self._places) / sections_left)
        if self.seconds < math.inf:
            # The first pace also pays for warming up.
            paces = self._paces[1:][-5:] or self._paces
            left = (self.seconds - self.spent) / sections_left
            amount = min(amount, left * len(paces) / sum(paces) if paces else 2 * self.least)
        return max(int(amount), self.least)

    @property
    def is_spent(self) -> bool:
        is_over = self.spent > self.seconds or self._places > _MOST_VECTORS
        return is_over and len(self.found) >= self.sections[0]

    def add(self, found: dict[Section, Features], seconds: float) -> None:
        places = sum(len(each.frames) for each in found.values())
        self.found |= found
        self.spent, self._places = self.spent + seconds, self._places + places
        self._paces += [seconds / max(places, 1)] if seconds else []


class Gathering:
    """How much of each section an earlier run read is remembered, since a clock decided that.

    A run that has no more `total_seconds` than that one reads just the same, whatever its labels.
    """

    def __init__(
        self,
        sections: Sequence[Section],
        frames: Frames,
        total_seconds: float,
        processes: Processes = ALONE,
    ) -> None:
        self._sections, self._frames = sections, frames
        self._total, self._processes = total_seconds, processes
        videos = ((each.video.path, each.video.crop) for each in sections)
        self.decisions = Decisions(frames.cache, videos)

    def has_read(self, reader: Reader, purpose: str) -> bool:
        return self._processes.lead(lambda: bool(self._earlier(reader, purpose)))

    def gather(self, accounts: Sequence[Account], purpose: str, title: str) -> None:
        """From the front of the sections. Arenas and accounts share one decoding."""
        lead, left = self._processes.lead, len(self._sections)
        earlier = lead(lambda: [self._earlier(each.reader, purpose) for each in accounts])
        amounts = [dict.fromkeys(self._sections, 0.0) for _ in accounts]
        together: dict[tuple[Path, int], list[Section]] = defaultdict(list)
        for section in self._sections:
            together[section.video.path, section.start].append(section)
        passes, size = [*together.values()], _PASSES_AT_A_TIME * self._processes.size
        firsts = range(0, len(passes), size)
        for first in track(firsts, title, len(firsts)):
            turn = passes[first : first + size]
            for section in (each for arenas in turn for each in arenas):
                for account, known, chosen in zip(accounts, earlier, amounts, strict=True):
                    if not account.is_spent:
                        chosen[section] = known.get(section, account.amount(left))
            self._read(turn, accounts, amounts)
            left -= sum(map(len, turn))
        for account, chosen in zip(accounts, amounts, strict=True):
            account.found = {s: account.found[s] for s in self._sections if s in account.found}
            self._remember(account.reader, purpose, chosen)

    def _read(
        self,
        passes: Sequence[Sequence[Section]],
        accounts: Sequence[Account],
        amounts: Sequence[dict[Section, float]],
    ) -> None:
        store, shares = self._frames.features, [*zip(accounts, amounts, strict=True)]
        jobs = [
            [(account, s, chosen[s]) for s in arenas for account, chosen in shares if chosen[s]]
            for arenas in passes
        ]
        if not (jobs := [job for job in jobs if job]):
            return
        before = [store.seconds[each.reader] for each in accounts]
        results = [*self._processes.share(jobs, self._features)]
        after = self._processes.agree([store.seconds[each.reader] for each in accounts])
        found: dict[Account, dict[Section, Features]] = defaultdict(dict)
        for job, result in zip(jobs, results, strict=True):
            for (account, section, _), features in zip(job, result, strict=False):
                found[account][section] = features
        for account, began, now in zip(accounts, self._processes.agree(before), after, strict=True):
            account.add(found[account], now - began)

    def _features(
        self, jobs: Sequence[Sequence[tuple[Account, Section, float]]]
    ) -> Iterator[list[Features]]:
        """A video that cannot be decoded gives none."""
        places, passes = list[list[np.ndarray]](), list[list[Request]]()
        for job in jobs:
            places.append([])
            passes.append([])
            for account, section, amount in job:
                frames, runs = account.wanted(section, amount)
                video = section.video
                places[-1].append(frames)
                passes[-1].append(Request(account.reader, video.path, video.crop, runs))
        with _single_threaded():
            results = self._frames.features.read_many(passes)
        for frames_of_job, result in zip(places, results, strict=True):
            if isinstance(result, VideoError):
                self._frames.fail(result)
                yield []
            else:
                yield [*map(Features, frames_of_job, (torch.from_numpy(v).T for v in result))]

    def _earlier(self, reader: Reader, purpose: str) -> dict[Section, float]:
        """The amount of each section whose middle an earlier run has met."""
        total, videos = json.loads(self.decisions.recall(_what(reader, purpose)) or "[0, {}]")
        found = {}
        for section in self._sections if total >= self._total else ():
            middle = (section.start + section.stop) // 2
            for start, stop, amount in videos.get(self._member(section), ()):
                if start <= middle < stop:
                    found[section] = amount
        return found

    def _remember(self, reader: Reader, purpose: str, amounts: dict[Section, float]) -> None:
        videos = defaultdict(list)
        for section, amount in amounts.items():
            videos[self._member(section)].append((section.start, section.stop, amount))
        self.decisions.keep(_what(reader, purpose), json.dumps([self._total, videos]).encode())

    def _member(self, section: Section) -> str:
        try:
            return self.decisions.member(section.video.path, section.video.crop)
        except VideoError:
            return ""


def _what(reader: Reader, purpose: str) -> object:
    return purpose, reader.key, reader.view, reader.fps


@contextmanager
def _single_threaded() -> Iterator[None]:
    """Small operations gain more from one video on each core."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
