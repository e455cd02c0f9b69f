"""Scoring held-out sections with the scorer that `evaluate` and `predict` use."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np
import torch

from vidspan.engines.engine import Engine
from vidspan.engines.pytorch import torch_engine
from vidspan.inference.pooling import DivergedError
from vidspan.inference.scan import Scan
from vidspan.inference.scorer import Scorer
from vidspan.inference.source import Pictures, Source
from vidspan.labels.stretches import union
from vidspan.models.base import VideoNet
from vidspan.store.spec import ModelSpec
from vidspan.training.data.frames import Frames
from vidspan.training.data.sections import Section
from vidspan.training.data.task import Task
from vidspan.training.hardware import Hardware
from vidspan.training.scores import Scored, targets_of
from vidspan.video.cache import BLOCK_FRAMES
from vidspan.video.view import View

_LEAST_SECTIONS = 12
_TRIED_SECTIONS = 3

_Found = tuple[np.ndarray, np.ndarray, np.ndarray]
"""A video's windows' times and logits, and its pooled logits."""


class Validator:
    def __init__(self, spec: ModelSpec, task: Task, frames: Frames, hardware: Hardware) -> None:
        # Losses are of the network's own logits, before classes are set against each other.
        self._spec = replace(spec, competing=False)
        self._task, self._frames, self._hardware = task, frames, hardware

    def score(self, net: VideoNet | Engine, sections: Sequence[Section]) -> list[Scored]:
        """Those that can be decoded. Each process scores some videos, and gets all."""
        scorer = self._scorer(net)
        videos: dict[object, list[Section]] = {}
        for section in sections:
            videos.setdefault(section.video.key, []).append(section)
        found = self._hardware.processes.share(
            [*videos.values()], lambda share: [self._scan(scorer, parts) for parts in share]
        )
        scored = []
        for parts, result in zip(videos.values(), found, strict=True):
            if result is None:
                continue
            seconds, windows, pooled = result
            for section in parts:
                rows = slice(*seconds.searchsorted(section.stretch))
                if len(times := seconds[rows]):
                    targets = targets_of(section, self._task, times, scorer.outline.geometry.step)
                    logits = torch.from_numpy(windows[rows]), torch.from_numpy(pooled)[None]
                    scored.append(Scored(section, times, *logits, targets))
        return scored

    def affordable(
        self, net: VideoNet, sections: Sequence[Section], seconds: float
    ) -> tuple[int, float]:
        """How many sections from the front `net` scores in `seconds`, and how long those take."""
        least = max(_LEAST_SECTIONS, len(self._task.classes))
        if len(sections) <= least:
            return len(sections), 0.0
        scorer, paces = self._scorer(net), []
        for section in sections[:_TRIED_SECTIONS]:
            began = time.monotonic()
            self._scan(scorer, [section])
            paces.append((time.monotonic() - began) / section.frames)
        ends = np.cumsum([section.frames for section in sections]) * min(paces)
        count = max(int(ends.searchsorted(seconds)), least)
        return self._hardware.processes.agree((count, float(ends[count - 1])))

    def _scorer(self, net: VideoNet | Engine) -> Scorer:
        if isinstance(net, VideoNet):
            # As in use, a cheap network runs in float32.
            bf16 = self._hardware.bf16 and net.costly_path is not None
            net = torch_engine(net.eval(), self._spec, bf16)
        return Scorer(net, self._spec)

    def _scan(self, scorer: Scorer, sections: Sequence[Section]) -> _Found | None:
        def scan() -> _Found:
            source = _Cached(sections[0].video, self._spec, self._frames.cache)
            with Scan(scorer, source, union(s.stretch for s in sections), timeline=True) as scan:
                timeline = scan.timeline()
                return timeline.seconds, timeline.logits, scan.logits()

        try:
            return self._frames.guarded(scan)
        except DivergedError:
            lost = np.full((1, len(self._task.classes)), np.nan, np.float32)
            return sections[0].seconds(np.zeros(1)), lost, lost[0]


class _Cached(Source):
    """Validation reads the same frames again and again, so all of them are worth keeping."""

    is_file = False

    def pictures(self, view: View, numbers: Iterable[int]) -> Pictures:
        assert self._cache
        for _, block in groupby(numbers, lambda number: number // BLOCK_FRAMES):
            yield from self._cache.read(self.path, view, self.fps, np.array([*block]))
