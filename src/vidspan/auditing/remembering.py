"""Scoring many edits of one video, for a small model whose encoder costs more than all else."""

from __future__ import annotations

import sys

import numpy as np
import torch
import torch.nn.functional as F
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

from vidspan.auditing.excerpts import Footage
from vidspan.inference.scorer import Scorer
from vidspan.models.small.network import SmallNet
from vidspan.video.decode import read_stills

_BATCH_FRAMES, _BATCH_RUNS = 8, 64


class Remembering(Scorer):
    """Takes rows of the footage in place of pictures, and repeats no work on the same rows.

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
        self._looked: dict[tuple[int, ...], Tensor] = {}
        size = self._small.motion.size
        if size is None or size == self._pictures.shape[1:3]:
            self._shrunk = self._images(self._pictures).permute(0, 2, 3, 1)
        else:
            parts = np.array_split(self._pictures, -(-len(self._pictures) // _BATCH_FRAMES))
            shrunk = (F.adaptive_avg_pool2d(self._images(part), size) for part in parts)
            self._shrunk = torch.cat([part.permute(0, 2, 3, 1) for part in shrunk])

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
                self._motion[name] = net.motion.mix(self._look(frames), len(frames))
        appearance = torch.stack([self._vectors[self._nearest(key)] for key in keys], dim=1)[None]
        return net.beside(self._motion[name], appearance)

    def _look(self, frames: np.ndarray) -> Tensor:
        """`MotionPath.look`. Most edits leave many of its short runs of frames as they were."""
        tower = self._small.motion.tower
        span, step = tower.geometry.span, tower.geometry.step
        edged = np.pad(frames, (span - 1, span if span > 1 else 0), "edge")
        runs = [tuple(run) for run in sliding_window_view(edged, span)[::step].tolist()]
        new = [run for run in dict.fromkeys(runs) if run not in self._looked]
        for first in range(0, len(new), _BATCH_RUNS):
            batch = new[first : first + _BATCH_RUNS]
            clips = self._shrunk[torch.tensor(batch)].permute(0, 4, 1, 2, 3)
            self._looked.update(zip(batch, tower(clips)[:, :, 0], strict=True))
        return torch.stack([self._looked[run] for run in runs], dim=1)[None]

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
