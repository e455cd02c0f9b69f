"""Reading features of as many sections as the time allows, and of the same ones the next time."""

from __future__ import annotations

import json
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeVar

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
from vidspan.training.hardware import single_threaded
from vidspan.training.loop.budget import Budget

_PASSES_AT_A_TIME = 8
# Of all features together, which stay in memory.
_MOST_BYTES = 600_000_000

T = TypeVar("T")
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
    ) -> list[dict[tuple[int, int], Features]]:
        """By the numbers of the source and of the pass's section. A video that fails gives none."""
        frames, subjects = self.frames, self.frames.subjects

        def requests(sections: _Pass) -> list[Request]:
            """Making a view may track its video."""
            subjects.prepare([section.video for section, _ in sections])
            return [
                Request(reader, s.video.path, subjects.view(reader.view, s.video), wanted(s, n)[1])
                for s, n in sections
                for reader, wanted in sources
                if reader
            ]

        def read(sections: _Pass) -> dict[tuple[int, int], Features]:
            stored, found = iter(frames.features.read(requests(sections))), {}
            for place, (section, amount) in enumerate(sections):
                for number, (reader, wanted) in enumerate(sources):
                    places, runs = wanted(section, amount)
                    vectors = next(stored) if reader else frames.numbers(section, runs)
                    found[number, place] = Features(places, torch.from_numpy(vectors).T)
            return found

        def side_by_side(work: Callable[[_Pass], T]) -> list[T | None]:
            return [*ahead(lambda each: frames.guarded(partial(work, each)), passes, DECODERS)]

        with single_threaded():
            # Making a graph disturbs other threads, so that comes first.
            for lacking in side_by_side(lambda each: frames.features.missing(requests(each))):
                for request in lacking or ():
                    request.reader.open()
            return [each or {} for each in side_by_side(read)]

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
