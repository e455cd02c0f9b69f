"""Scoring many edits of one video, for a small model whose encoder costs more than all else."""

from __future__ import annotations

import sys

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from vidspan.auditing.excerpts import Footage
from vidspan.inference.scorer import Scorer
from vidspan.models.small import SmallNet
from vidspan.video.decode import read_stills

_BATCH_FRAMES = 8


class Remembering(Scorer):
    """Takes rows of the footage in place of pictures, and shrinks or encodes each only once.

    If `sparing`, a key frame that is not encoded yet borrows the features of the nearest that is,
    until `encode_another` gets to it. The footage then has the motion path's size, and a key
    frame is decoded again when it is due.
    """

    def __init__(self, scorer: Scorer, footage: Footage, *, sparing: bool) -> None:
        small = scorer.tuned
        assert isinstance(small, SmallNet)
        vars(self).update(vars(scorer))
        self._small, self._sparing = small, sparing
        self._pictures, self._excerpt = footage.pictures, footage.excerpt
        self._count = footage.excerpt.count
        self._vectors: dict[int, Tensor] = {}
        self._motion: dict[bytes, Tensor] = {}
        self._borrowing: set[int] = set()
        shrunk = []
        for first in range(0, len(self._pictures), _BATCH_FRAMES):
            images = self._images(self._pictures[first : first + _BATCH_FRAMES])
            size = self._small.motion.size or (images.shape[2], images.shape[3])
            shrunk.append(F.adaptive_avg_pool2d(images, size).permute(0, 2, 3, 1))
        self._shrunk = torch.cat(shrunk)

    @property
    def chunk_frames(self) -> int:
        return sys.maxsize

    def begin(self) -> None:
        """Before each edit."""
        self._motion.clear()
        self._borrowing.clear()

    def features(self, frames: np.ndarray) -> Tensor:
        net = self._small
        keys = frames[net.key_frames(len(frames))].tolist()
        new = sorted(set(keys).difference(self._vectors))
        if not self._sparing:
            self._encode(new)
        elif not self._vectors:
            self._encode([min(new, key=lambda row: abs(self._time(row) - (self._count - 1) / 2))])
        self._borrowing.update(row for row in new if row not in self._vectors)
        if (name := frames.tobytes()) not in self._motion:
            with self._running():
                clip = self._shrunk[torch.from_numpy(frames)].permute(3, 0, 1, 2)[None]
                self._motion[name] = net.motion(clip)
        motion = self._motion[name]
        appearance = torch.stack([self._vectors[self._nearest(key)] for key in keys], dim=1)[None]
        appearance = appearance.repeat_interleave(net.key_step // net.geometry.step, dim=2)
        return torch.cat([motion, appearance[:, :, : motion.shape[2]]], dim=1)

    def encode_another(self) -> bool:
        """The key frame of this edit that borrows from furthest away. False if none borrows."""
        if not self._borrowing:
            return False
        row = max(sorted(self._borrowing), key=lambda row: self._gap(row, self._nearest(row)))
        self._borrowing.remove(row)
        self._encode([row])
        return True

    def encode_rest(self) -> None:
        self._encode(sorted(self._borrowing))
        self._borrowing.clear()

    def _encode(self, rows: list[int]) -> None:
        assert self._small.encoder is not None
        for first in range(0, len(rows), _BATCH_FRAMES):
            batch = rows[first : first + _BATCH_FRAMES]
            with self._running():
                vectors = self._small.encoder(self._images(self._full_size(batch)))
            self._vectors.update(zip(batch, vectors, strict=True))

    def _full_size(self, rows: list[int]) -> np.ndarray:
        if not self._sparing:
            return self._pictures[rows]
        excerpt, (halves, frames) = self._excerpt, np.divmod(rows, self._count)
        times = excerpt.seconds[frames] + 0.5 * halves / excerpt.rate
        return read_stills(excerpt.source.path, excerpt.source.view, times.tolist())

    def _nearest(self, row: int) -> int:
        if row in self._vectors:
            return row
        return min(self._vectors, key=lambda other: self._gap(row, other))

    def _gap(self, row: int, other: int) -> float:
        return abs(self._time(row) - self._time(other))

    def _time(self, row: int) -> float:
        return row if row < self._count else row - self._count + 0.5

    def _images(self, pictures: np.ndarray) -> Tensor:
        """(n, 3, H, W), normalised."""
        return self._clip(pictures[None])[0].transpose(0, 1)
