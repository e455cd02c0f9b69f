"""Scoring many edits of one video with a small model, without repeating `Part.look`.

Most edits leave many short runs of frames as they were, so each path keeps its vector of every
run. Frames are passed around as their rows in the footage, and become pictures only when needed.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

from vidspan.engines.devices import to_clip, to_device
from vidspan.evaluation.excerpts import Footage
from vidspan.inference.scorer import Scorer
from vidspan.models.part import Part
from vidspan.store.spec import ModelSpec
from vidspan.streaming import side_by_side

Run = tuple[int, ...]
Encode = Callable[[np.ndarray], np.ndarray]

_BATCH_FRAMES, _BATCH_RUNS = 8, 64


class PathCache:
    def __init__(self, path: Part, footage: Footage, spec: ModelSpec, device: torch.device) -> None:
        self.path, self._footage, self._spec, self._device = path, footage, spec, device
        self._vectors: dict[Run, Tensor] = {}
        self._shrunk: Tensor | None = None
        self._latest: dict[bytes, np.ndarray] = {}

    def features(self, rows: np.ndarray) -> np.ndarray:
        """(1, features, windows)."""
        if rows.tobytes() not in self._latest:
            self.prepare([rows])
        return self._latest[rows.tobytes()]

    @torch.no_grad()
    def prepare(self, edits: Sequence[np.ndarray]) -> None:
        """Computes the features of several edits together, which is quicker if they are short."""
        runs = {rows.tobytes(): self._runs(rows) for rows in edits}
        self._look([run for own in runs.values() for run in own])
        self._latest = {}
        for length in set(map(len, runs.values())):
            alike = {key: own for key, own in runs.items() if len(own) == length}
            self._latest.update(zip(alike, self._mix(*alike.values())[:, None], strict=True))

    def _runs(self, rows: np.ndarray) -> list[Run]:
        padded, runs = rows[self.path.geometry.frames(len(rows))], self.path.runs
        return list(map(tuple, sliding_window_view(padded, runs.span)[:: runs.step].tolist()))

    def _mix(self, *edits: Sequence[Run]) -> np.ndarray:
        """Of edits that have as many runs each."""
        vectors = torch.stack([self._vectors[run] for runs in edits for run in runs])
        vectors = vectors.unflatten(0, (len(edits), -1)).transpose(1, 2).contiguous()
        return self.path.mix(vectors).float().cpu().numpy()

    def _look(self, runs: Sequence[Run]) -> None:
        span, step = self.path.runs.span, self.path.runs.step
        new = [run for run in dict.fromkeys(runs) if run not in self._vectors]
        for first in range(0, len(new), _BATCH_RUNS):
            # One clip holds them all, so that runs which overlap share their frames and work.
            batch, clip, places = new[first : first + _BATCH_RUNS], list[int](), []
            for run in batch:
                if span > step and tuple(clip[step - span :]) == run[:-step]:
                    clip += run[-step:]
                else:
                    clip += run[:1] * (-len(clip) % step) + run
                places.append((len(clip) - span) // step)
            found = self.path.look(self._frames(clip)[None].permute(0, 4, 1, 2, 3))
            self._vectors.update(zip(batch, found[0].T[places], strict=True))

    def _frames(self, rows: list[int]) -> Tensor:
        """Normalised (frames, height, width, channels), at the path's size."""
        pictures = self._footage.pictures
        if self._shrunk is None:
            # Frames that do not shrink would take four times the footage's memory to keep.
            if self._shrink(pictures[:1]).numel() >= pictures[0].size:
                return self._shrink(pictures[rows])
            parts = np.array_split(pictures, -(-len(pictures) // _BATCH_FRAMES))
            self._shrunk = torch.cat([self._shrink(part) for part in parts])
        return self._shrunk[rows]

    def _shrink(self, pictures: np.ndarray) -> Tensor:
        clip = to_clip(to_device(torch.from_numpy(pictures[None]), self._device), self._spec)
        return self.path.shrink(clip)[0].permute(1, 2, 3, 0)


class EncoderCache(PathCache):
    """If `lazy`, a run borrows the vector of the nearest encoded one, until `encode_another`."""

    def __init__(
        self,
        path: Part,
        footage: Footage,
        spec: ModelSpec,
        device: torch.device,
        encode: Encode,
        lazy: bool,
    ) -> None:
        super().__init__(path, footage, spec, device)
        self._encode, self.lazy = encode, lazy
        self.borrowing: dict[Run, float] = {}
        """The runs that have borrowed, and from how many frames away."""

    @torch.no_grad()
    def features(self, rows: np.ndarray) -> np.ndarray:
        runs = self._runs(rows)
        new = sorted(set(runs).difference(self._vectors))
        # The vector of several frames depends on their order, so it serves its own edit alone.
        known = self._vectors if self.path.runs.span == 1 else dict.fromkeys(runs)
        lenders = [run for run in known if run in self._vectors]
        if not self.lazy:
            self._add(new)
        elif not lenders:
            middle = (self._footage.excerpt.count - 1) / 2
            lenders = [min(new, key=lambda run: abs(self._time(run) - middle))]
            self._add(lenders)
        nearest = {}
        for run in set(new).difference(self._vectors):
            gaps = [abs(self._time(run) - self._time(lender)) for lender in lenders]
            nearest[run], self.borrowing[run] = lenders[np.argmin(gaps)], min(gaps)
        return self._mix([nearest.get(run, run) for run in runs])

    def encode_another(self) -> None:
        """The run that borrowed from furthest away."""
        self._add([max(sorted(self.borrowing), key=self.borrowing.__getitem__)])

    def _add(self, runs: Sequence[Run]) -> None:
        size = max(_BATCH_FRAMES // self.path.runs.span, 1)
        for first in range(0, len(runs), size):
            batch = runs[first : first + size]
            pictures = self._footage.full_size(np.ravel(batch))
            vectors = self._encode(pictures.reshape(len(batch), -1, *pictures.shape[1:]))
            self._vectors.update(zip(batch, torch.tensor(vectors).to(self._device), strict=True))

    def _time(self, run: Run) -> float:
        return self._footage.position(run[len(run) // 2])


class CachedScorer(Scorer):
    """The one scorer, with its features from the caches. It takes rows in place of pictures."""

    def __init__(self, scorer: Scorer, caches: Sequence[PathCache]) -> None:
        # Rows tell nothing of whether a video is unfamiliar, and the audit does not ask.
        super().__init__(scorer.engine, replace(scorer.spec, familiarity={}))
        self._caches, self.chunk_frames = caches, sys.maxsize

    def features(self, frames: np.ndarray) -> np.ndarray:
        steps = [cache.path.geometry.step for cache in self._caches]
        return side_by_side([each.features(frames) for each in self._caches], steps, np.concatenate)
