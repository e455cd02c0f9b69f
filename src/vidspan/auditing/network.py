"""A vidspan model under audit. Changed videos go through the same `Scan` as files do."""

from __future__ import annotations

import sys
from collections.abc import Generator, Sequence
from dataclasses import replace

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from vidspan.auditing.edits import Layout
from vidspan.auditing.excerpts import Excerpt, Footage
from vidspan.auditing.order import single_action_share
from vidspan.auditing.subject import Answer, Player, plain_layout
from vidspan.data.labelled import LabelledVideo
from vidspan.data.stretches import WHOLE
from vidspan.inference.answer import probabilities
from vidspan.inference.scan import Scan
from vidspan.inference.scorer import Scorer
from vidspan.inference.source import Source
from vidspan.models.geometry import Span
from vidspan.models.small import SmallNet
from vidspan.video.info import VideoInfo

_BATCH_FRAMES = 8


class Network:
    """With `thorough`, edits take no notice of an encoder's key frames."""

    def __init__(self, scorer: Scorer, thorough: bool) -> None:
        self._scorer, self.spec = scorer, scorer.spec
        net, sampler = scorer.net, scorer.spec.sampler
        self._encodes = (
            isinstance(net, SmallNet) and net.encoder is not None and sampler.test_crops == 1
        )
        self.span: Span | None = net.span
        self.costly = self._encodes and not thorough
        self.key_step = 1
        if isinstance(net, SmallNet) and self.costly and sampler.kind == "consecutive":
            self.key_step = net.key_step

    def source(self, video: LabelledVideo) -> Source:
        return Source(video, self.spec, None)

    def layout(self, excerpt: Excerpt) -> Layout:
        layout = plain_layout(excerpt)
        if self.span == 1:
            clips = self.spec.sampler.test_indices(excerpt.count)
            read = np.unique(clips[:, [w.first for w in self._scorer.net.windows(clips.shape[1])]])
            return replace(layout, read=read if len(read) < excerpt.count else None)
        # Holding a frame would be much of a short video, which is cheap to encode again anyway.
        return replace(layout, key_step=self.key_step if excerpt.count >= 2 * self.key_step else 1)

    def open(self, footage: Footage) -> Player:
        scorer, pictures = self._scorer, footage.pictures
        if self._encodes:
            scorer, pictures = _Remembering(scorer, pictures), np.arange(len(pictures))

        def play(order: np.ndarray, *, timeline: bool) -> Answer:
            source = _Edited(footage.excerpt.source, pictures, footage.rows(order))
            with Scan(scorer, source, WHOLE, timeline=timeline) as scan:
                windows = scan.timeline() if timeline else None
                return Answer(probabilities(scan.logits(), self.spec), windows, scan.notes)

        return play

    def single_action_share(self, excerpts: Sequence[Excerpt]) -> float:
        """Over the windows of all the excerpts."""
        net, within, windows = self._scorer.net, 0.0, 0
        for excerpt in excerpts:
            for clip in self.spec.sampler.test_indices(excerpt.count):
                bounds = np.sort(clip).searchsorted(plain_layout(excerpt).segments)
                bounds = bounds[bounds[:, 1] > bounds[:, 0]]
                count = net.geometry.count(len(clip))
                windows += count
                if len(bounds):
                    within += count * single_action_share(net, bounds.tolist(), len(clip))
        return within / windows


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


class _Remembering(Scorer):
    """Scores a small model on numbers of `pictures`, and shrinks or encodes each only once."""

    def __init__(self, scorer: Scorer, pictures: np.ndarray) -> None:
        vars(self).update(vars(scorer))
        assert isinstance(scorer.net, SmallNet)
        self._small, self._pictures = scorer.net, pictures
        self._vectors: dict[int, Tensor] = {}
        shrunk = []
        for first in range(0, len(pictures), _BATCH_FRAMES):
            images = self._images(pictures[first : first + _BATCH_FRAMES])
            size = self._small.motion.size or images.shape[2:]
            shrunk.append(F.adaptive_avg_pool2d(images, size).permute(0, 2, 3, 1))
        self._shrunk = torch.cat(shrunk)

    @property
    def chunk_frames(self) -> int:
        return sys.maxsize

    def features(self, frames: np.ndarray) -> Tensor:
        net = self._small
        assert net.encoder is not None
        keys = frames[net.key_frames(len(frames))].tolist()
        new = sorted(set(keys).difference(self._vectors))
        with self._running():
            for first in range(0, len(new), _BATCH_FRAMES):
                batch = new[first : first + _BATCH_FRAMES]
                vectors = net.encoder(self._images(self._pictures[batch]))
                self._vectors.update(zip(batch, vectors, strict=True))
            motion = net.motion(self._shrunk[torch.from_numpy(frames)].permute(3, 0, 1, 2)[None])
            appearance = torch.stack([self._vectors[key] for key in keys], dim=1)[None]
            appearance = appearance.repeat_interleave(net.key_step // net.geometry.step, dim=2)
            return torch.cat([motion, appearance[:, :, : motion.shape[2]]], dim=1)

    def _images(self, pictures: np.ndarray) -> Tensor:
        """(n, 3, H, W), normalised."""
        return self._clip(pictures[None])[0].transpose(0, 1)
