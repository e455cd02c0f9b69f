"""Scoring many edits of one video with a small model, without repeating `Part.look`.

Most edits leave many short runs of frames as they were, so each path keeps its vector of every
run. Frames are passed around as their rows in the footage, and become pictures only when needed.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from vidspan.engines.devices import to_clip, to_device
from vidspan.evaluation.excerpts import Footage
from vidspan.features.parts import BATCH_RUNS, look_at_runs, runs_in
from vidspan.features.reader import Reader, Request, Run
from vidspan.features.store import FeatureStore
from vidspan.models.part import Part
from vidspan.store.spec import ModelSpec
from vidspan.video.cache import FrameCache

_BATCH_FRAMES = 8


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
        runs = {rows.tobytes(): runs_in(self.path, rows) for rows in edits}
        self._look([run for of_edit in runs.values() for run in of_edit])
        self._latest = {}
        for length in set(map(len, runs.values())):
            alike = {key: of_edit for key, of_edit in runs.items() if len(of_edit) == length}
            self._latest.update(zip(alike, self._mix(*alike.values())[:, None], strict=True))

    def _mix(self, *edits: Sequence[Run]) -> np.ndarray:
        """Of edits that have as many runs each."""
        vectors = torch.stack([self._vectors[run] for runs in edits for run in runs])
        vectors = vectors.unflatten(0, (len(edits), -1)).transpose(1, 2).contiguous()
        return self.path.mix(vectors).float().cpu().numpy()

    def _look(self, runs: Sequence[Run]) -> None:
        new = [run for run in dict.fromkeys(runs) if run not in self._vectors]
        for first in range(0, len(new), BATCH_RUNS):
            batch = new[first : first + BATCH_RUNS]
            self._vectors.update(
                zip(batch, look_at_runs(self.path, self._clip, batch), strict=True)
            )

    def _clip(self, rows: list[int]) -> Tensor:
        return self._frames(rows)[None].permute(0, 4, 1, 2, 3)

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
    """It encodes at the source's size, through the model's engine."""

    def __init__(
        self,
        path: Part,
        footage: Footage,
        spec: ModelSpec,
        device: torch.device,
        reader: Reader,
        cache: FrameCache,
    ) -> None:
        super().__init__(path, footage, spec, device)
        self._reader, self._store = reader, FeatureStore(cache)

    def _look(self, runs: Sequence[Run]) -> None:
        """Runs of the frames as they were recorded come from the feature store, and go there."""
        if not (runs := sorted(set(runs).difference(self._vectors))):
            return
        footage, excerpt = self._footage, self._footage.excerpt
        source = excerpt.source
        numbers = [round(source.position(seconds)) for seconds in excerpt.seconds.tolist()]
        recorded = {
            tuple(numbers[row] for row in run): run
            for run in runs
            if footage.is_recorded and max(run) < excerpt.count
        }
        if recorded:
            request = Request(self._reader, source.path, source.view.crop, [*recorded])
            vectors = self._store.through(
                request, lambda new: self._encode([recorded[r] for r in new])
            )
            self._vectors.update(
                zip(recorded.values(), torch.tensor(vectors).to(self._device), strict=True)
            )
        if others := [run for run in runs if run not in self._vectors]:
            self._vectors.update(
                zip(others, torch.tensor(self._encode(others)).to(self._device), strict=True)
            )

    def _encode(self, runs: Sequence[Run]) -> np.ndarray:
        size, found = max(_BATCH_FRAMES // self.path.runs.span, 1), []
        for batch in (runs[first : first + size] for first in range(0, len(runs), size)):
            rows = np.unique(batch)
            pictures = dict(zip(rows.tolist(), self._footage.pictures[rows], strict=True))
            found.append(self._reader.open()(pictures, batch))
        return np.concatenate(found)
