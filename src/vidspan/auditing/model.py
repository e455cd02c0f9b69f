"""A vidspan model under audit. Changed videos go through the same `Scan` as files do."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from dataclasses import replace

import numpy as np
import torch

from vidspan.auditing.audited import Player, plain_layout
from vidspan.auditing.feature_cache import EncoderCache, PathCache
from vidspan.auditing.probes import Probe
from vidspan.auditing.single_action_share import single_action_share
from vidspan.auditing.time_edits import FrameLayout
from vidspan.engines.folding import with_norms_folded
from vidspan.engines.model import Model
from vidspan.engines.pytorch import torch_engine
from vidspan.evaluation.excerpts import Answer, Excerpt, Footage
from vidspan.features.parts import reader_of
from vidspan.geometry import Span
from vidspan.inference.answer import probabilities
from vidspan.inference.numbered import NumberedScorer
from vidspan.inference.scan import Scan
from vidspan.inference.scorer import Scorer
from vidspan.inference.source import Source
from vidspan.labels.labelled import LabelledVideo
from vidspan.labels.stretches import WHOLE
from vidspan.models.part import Part
from vidspan.streaming import side_by_side
from vidspan.video.cache import FrameCache
from vidspan.video.info import VideoInfo

_MOST_WORKERS = 4


class AuditedModel:
    """With `thorough`, edits take no notice of an encoder's key frames."""

    def __init__(self, model: Model, thorough: bool, cache: FrameCache | None = None) -> None:
        net, spec, backend = model.net, model.spec, model.backend
        self.spec, self._net, self._device = spec, net, backend.device
        self.span: Span | None = net.span
        self._paths: list[Part] = []
        """Those whose work is cached: all of a small model's, and none of a paper's model."""
        if spec.sampler.test_crops == 1 and all(path.has_runs for path in net.paths):
            self._paths = [with_norms_folded(path) for path in net.paths]
        # The caches need only an engine's classifier, so none is compiled for them.
        self._scorer = Scorer(torch_engine(net, spec, False) if self._paths else model.engine, spec)
        self._encoders = {
            path: reader_of(path, spec, backend, net.int8_ranges)
            for path in self._paths
            if path.keyed
        }
        for reader in self._encoders.values():
            reader.open()  # Compiling would disturb the workers.
        self._cache = cache or FrameCache()
        self._sparing = bool(self._encoders) and not thorough
        self.key_step = 1
        if self._sparing and spec.sampler.kind == "consecutive":
            self.key_step = max(path.runs.step for path in self._encoders)
        # A small model's layers are too small to keep several cores busy on one video.
        spread = self._paths and backend.device.type == "cpu"
        self.workers = min(torch.get_num_threads(), _MOST_WORKERS) if spread else 1

    def is_costly(self, probe: Probe) -> bool:
        if not self._sparing or probe.name == "original":
            return False
        # An encoder of several frames sees nearly every edit as new.
        several = any(path.runs.span > 1 for path in self._encoders)
        return several or probe.repaint is not None or probe.name == "slower"

    def source(self, video: LabelledVideo) -> Source:
        return Source(video, self.spec, None)

    def layout(self, excerpt: Excerpt) -> FrameLayout:
        layout = plain_layout(excerpt)
        if self.span == 1:
            clips = self.spec.sampler.test_indices(excerpt.count)
            read = np.unique(clips[:, [w.first for w in self._net.windows(clips.shape[1])]])
            return replace(layout, read=read if len(read) < excerpt.count else None)
        # Holding a frame would be much of a short video, which is cheap to encode again anyway.
        if self.key_step == 1 or excerpt.count < 2 * self.key_step:
            return layout
        first = any(path.half_step_late for path in self._encoders)
        return replace(layout, key_step=self.key_step, keys_first=first)

    def open(self, footage: Footage) -> Player:
        caches = [
            EncoderCache(path, footage, self.spec, self._device, self._encoders[path], self._cache)
            if path in self._encoders
            else PathCache(path, footage, self.spec, self._device)
            for path in self._paths
        ]

        def features(rows: np.ndarray) -> np.ndarray:
            parts = [cache.features(rows) for cache in caches]
            return side_by_side(parts, self._net.steps, np.concatenate)

        scorer = NumberedScorer(self._scorer, features) if caches else self._scorer
        frames = np.arange(len(footage.pictures)) if caches else footage.pictures

        def play(orders: Sequence[np.ndarray], *, timeline: bool) -> list[Answer]:
            edits = [footage.rows(order) for order in orders]
            for cache in caches if scorer.streams else ():
                cache.prepare(edits)
            sources = (_Edited(footage.excerpt.source, frames, rows) for rows in edits)
            return [_answer(scorer, source, timeline) for source in sources]

        return play

    def single_action_share(self, excerpts: Sequence[Excerpt]) -> float:
        """Over the windows of all the excerpts."""
        net, within, windows = self._net, 0.0, 0
        for excerpt in excerpts:
            for clip in self.spec.sampler.test_indices(excerpt.count):
                bounds = np.sort(clip).searchsorted(plain_layout(excerpt).segments)
                bounds = bounds[bounds[:, 1] > bounds[:, 0]]
                count = net.geometry.count(len(clip))
                windows += count
                if len(bounds):
                    within += count * single_action_share(net, bounds.tolist(), len(clip))
        return within / windows


def _answer(scorer: Scorer, source: Source, timeline: bool) -> Answer:
    with Scan(scorer, source, WHOLE, timeline=timeline) as scan:
        windows = scan.timeline() if timeline else None
        return Answer(probabilities(scan.logits(), scorer.spec), windows, scan.notes)


class _Edited(Source):
    """Pictures in memory, as a video at the model's rate."""

    def __init__(self, file: Source, pictures: np.ndarray, rows: np.ndarray) -> None:
        self.path, self.view, self.rate, self.scored = file.path, file.view, file.rate, None
        self.count, self._fps = len(rows), file.rate
        self.info = VideoInfo(len(rows), file.view.width, file.view.height, len(rows) / file.rate)
        self._pictures, self._rows = pictures, rows

    def chunks(self, frames: range, size: int) -> Generator[np.ndarray, None, None]:
        for first in frames[::size]:
            yield self._pictures[self._rows[first : min(first + size, frames.stop)]]

    def clips(self, clips: Sequence[np.ndarray]) -> Generator[np.ndarray, None, None]:
        for clip in clips:
            yield self._pictures[self._rows[clip]]
