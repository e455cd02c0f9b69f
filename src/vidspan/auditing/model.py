"""A vidspan model under audit. Changed videos go through the same `Scan` as files do."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from vidspan.auditing.audited import Player, plain_layout
from vidspan.auditing.edited import Edited, Vectors
from vidspan.auditing.probes import Probe
from vidspan.auditing.single_action_share import single_action_share
from vidspan.auditing.time_edits import FrameLayout
from vidspan.engines.model import Model
from vidspan.evaluation.excerpts import Answer, Excerpt, Footage, cut
from vidspan.features.subjects import Subjects, followed
from vidspan.geometry import Span
from vidspan.inference.answer import probabilities
from vidspan.inference.scan import Scan
from vidspan.inference.scorer import Scorer
from vidspan.inference.source import Source, subjects_of
from vidspan.labels.labelled import LabelledVideo
from vidspan.labels.stretches import WHOLE
from vidspan.video.cache import FrameCache

_MOST_WORKERS = 4


class AuditedModel:
    """With `thorough`, edits take no notice of an encoder's key frames."""

    def __init__(
        self,
        model: Model,
        thorough: bool,
        cache: FrameCache | None = None,
        subjects: Subjects | None = None,
    ) -> None:
        net, spec, backend = model.net, model.spec, model.backend
        self.spec, self._net, self._subjects = spec, net, subjects or subjects_of(spec)
        self.span: Span | None = net.span
        # An edit is never unfamiliar.
        self._scorer = Scorer(model.engine, replace(spec, familiarity={}))
        for looker in self._scorer.lookers:
            self._scorer.look(looker)  # Compiling would disturb the workers.
        if mixer := model.engine.mixer:
            mixer()
        self._encoders = [path for path in net.paths if path.keyed]
        self._cache = cache or FrameCache()
        self._sparing = bool(self._encoders) and not thorough
        self.key_step = 1
        if self._sparing and spec.sampler.kind == "consecutive":
            self.key_step = max(path.runs.step for path in self._encoders)
        # A small model's layers are too small to keep several cores busy on one video.
        spread = mixer and backend.device.type == "cpu"
        self.workers = min(torch.get_num_threads(), _MOST_WORKERS) if spread else 1

    def is_costly(self, probe: Probe) -> bool:
        if not self._sparing or probe.name == "original":
            return False
        # An encoder of several frames sees nearly every edit as new.
        several = any(path.runs.span > 1 for path in self._encoders)
        return several or probe.repaint is not None or probe.name == "slower"

    def excerpts(self, video: LabelledVideo, per_frame: bool) -> list[Excerpt]:
        source = Source(video, self.spec, None, subjects=self._subjects)
        parts = (each.name for each in self._scorer.lookers if not each.reads_track)
        views = dict.fromkeys(map(source.view_of, parts))
        span = self.span if isinstance(self.span, int) else math.inf
        found = cut(video, source, per_frame, [*views], span)
        if not (self._subjects and self.spec.zoom):
            return found
        track = followed(self._subjects.tracks(video), video.track, video.path)
        arena = source.view.crop or source.info
        share = track.length / self.spec.zoom.side_in(arena.width, arena.height)
        return [replace(each, subject_share=share) for each in found]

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

    def open(self, footage: Footage, timeline: bool) -> Player:
        tracks = self._subjects.tracks(footage.excerpt.video) if self._subjects else None
        vectors, file = Vectors(self._scorer, footage, self._cache, tracks), footage.excerpt.source

        def play(order: np.ndarray) -> Answer:
            edit = Edited(file, vectors, footage.rows(order))
            with Scan(self._scorer, edit, WHOLE, timeline=timeline) as scan:
                windows = scan.timeline() if timeline else None
                return Answer(probabilities(scan.logits(), self.spec), windows, scan.notes)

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
