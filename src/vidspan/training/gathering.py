"""Reading features of as many sections as the time allows, and of the same ones the next time."""

from __future__ import annotations

import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from vidspan.distributed import ALONE, Processes
from vidspan.features.decisions import Decisions
from vidspan.features.reader import Reader, Request
from vidspan.geometry import Run
from vidspan.models.extractors.base import Features
from vidspan.progress import track
from vidspan.threads import DECODERS, ahead
from vidspan.training.data.frames import Frames
from vidspan.training.data.sections import Section
from vidspan.training.loop.budget import Budget
from vidspan.video.info import VideoError

_PASSES_AT_A_TIME = 8
# Of all features together, which stay in memory.
_MOST_BYTES = 600_000_000

Wanted = tuple[np.ndarray, Sequence[Run]]
"""The frames at which some places lie, and the runs that they need."""
_Pass = Sequence[tuple[Section, int]]
"""Sections that one decoding serves, each with its amount."""


class Source(NamedTuple):
    reader: Reader | None
    """None for the numbers of the section's track."""
    wanted: Callable[[Section, int], Wanted]
    """For an amount from 1."""


@dataclass(frozen=True)
class Gathering:
    """How much of each section an earlier run read is remembered, since a clock decided that.

    A run that has no more time than that one reads just the same, whatever its labels.
    """

    sections: Sequence[Section]
    frames: Frames
    budget: Budget
    processes: Processes = ALONE

    def gather(
        self,
        sources: Sequence[Source],
        title: str,
        share: float,
        *,
        most: int = 1,
        sections: tuple[int, float] = (1, math.inf),
    ) -> list[dict[Section, Features]]:
        """From the front of the sections, in this share of the time that is left.

        Each gets the amount, up to `most`, that leaves time for all. `sections` are the fewest
        that are read however long they take, and the most.
        """
        together = defaultdict(list)
        for section in self.sections:
            together[section.video.path, section.start].append(section)
        passes, size = [*together.values()], _PASSES_AT_A_TIME * self.processes.size
        what = title, [(r.key, r.view, r.fps) for r, _ in sources if r]
        decisions = Decisions(self.frames.cache, (each.video for each in self.sections))
        earlier = self.processes.lead(lambda: self._earlier(decisions, what))
        amounts = dict.fromkeys(self.sections, 0)
        found: list[dict[Section, Features]] = [{} for _ in sources]
        began = self.budget.sync()
        seconds = self.budget.after(began, share) - began if self.budget.limited else math.inf
        # Before each turn: the share of the time or memory that was spent, and the amounts read.
        progress, held, done, total = list[tuple[float, int]](), 0, 0, 0
        firsts = range(0, len(passes), size)
        for first in track(firsts, title, len(firsts)):
            spent = max((self.budget.sync() - began) / max(seconds, 1e-9), held / _MOST_BYTES)
            if spent > 1 and done >= sections[0]:
                break
            progress.append((spent, total))
            amount = _affordable(progress, max(len(amounts) - done, 1), most)
            turn = []
            for arenas in passes[first : first + size]:
                for section in arenas:
                    amounts[section] = earlier.get(section, amount if done < sections[1] else 0)
                if wanted := [
                    (section, amounts[section]) for section in arenas if amounts[section]
                ]:
                    turn.append(wanted)
                    done, total = done + len(wanted), total + sum(n for _, n in wanted)
            results = self.processes.share(turn, partial(self._read, sources))
            for wanted, read in zip(turn, results, strict=True):
                for (number, place), features in read.items():
                    found[number][wanted[place][0]] = features
                    held += features.vectors.nbytes
        self._remember(decisions, what, amounts)
        return [{s: each[s] for s in self.sections if s in each} for each in found]

    def _read(
        self, sources: Sequence[Source], passes: Sequence[_Pass]
    ) -> Iterator[dict[tuple[int, int], Features]]:
        """By the numbers of the source and of the section. A video that fails gives none."""
        frames = self.frames

        def requests(sections: _Pass) -> list[Request]:
            """Making a view may track its video."""
            found = []
            for section, amount in sections:
                path, row = section.video.path, section.video
                for reader, wanted in sources:
                    if reader:
                        view = frames.subjects.view(reader.view, row)
                        found.append(Request(reader, path, view, wanted(section, amount)[1]))
                    else:
                        frames.subjects.tracks(row)
            return found

        with _single_threaded():
            asked = [*ahead(lambda each: frames.guarded(partial(requests, each)), passes, DECODERS)]
            results = frames.features.read_many([each or [] for each in asked])
        for sections, was_asked, result in zip(passes, asked, results, strict=True):
            found = {}
            if isinstance(result, VideoError):
                frames.fail(result)
            elif was_asked is not None:
                stored = iter(result)
                for place, (section, amount) in enumerate(sections):
                    for number, (reader, wanted) in enumerate(sources):
                        places, runs = wanted(section, amount)
                        vectors = next(stored) if reader else frames.numbers(section, runs)
                        found[number, place] = Features(places, torch.from_numpy(vectors).T)
            yield found

    def _earlier(self, decisions: Decisions, what: object) -> dict[Section, int]:
        """The amount of each section whose middle an earlier run has met."""
        total, videos = json.loads(decisions.recall(what) or "[0, {}]")
        found = {}
        for section in self.sections if total >= self.budget.total else ():
            middle = (section.start + section.stop) // 2
            for start, stop, amount in videos.get(decisions.member(section.video), ()):
                if start <= middle < stop:
                    found[section] = amount
        return found

    def _remember(self, decisions: Decisions, what: object, amounts: dict[Section, int]) -> None:
        videos = defaultdict(list)
        for section, amount in amounts.items():
            videos[decisions.member(section.video)].append((section.start, section.stop, amount))
        decisions.keep(what, json.dumps([self.budget.total, videos]).encode())


def _affordable(progress: Sequence[tuple[float, int]], sections_left: int, most: int) -> int:
    """At the pace of the latest turns. The first also pays for warming up, so it is left out."""
    if len(latest := progress[1:][-6:]) < 2:
        return most
    (before, had), (spent, has) = latest[0], latest[-1]
    pace = max(spent - before, 1e-12) / max(has - had, 1)
    return int(np.clip((1 - spent) / pace / sections_left, 1, most))


@contextmanager
def _single_threaded() -> Iterator[None]:
    """Small operations gain more from one video on each core."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
