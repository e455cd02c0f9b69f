"""A generated data set in an experiment's folder, and models trained and tested on it."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from vidspan.engines.devices import pick_device, to_clip, uses_bf16
from vidspan.engines.loading import read_model
from vidspan.errors import InputError
from vidspan.experiments.generated.example import (
    FPS,
    Example,
    draw_examples,
    undrawn,
    write_examples,
)
from vidspan.experiments.runs import Runs, digest
from vidspan.experiments.workers import side_by_side
from vidspan.inference.pooling import finite
from vidspan.labels.labelled import LabelledVideo, Stretch
from vidspan.progress import track
from vidspan.video.cache import FrameCache

# These would make a row something other than its name says, or change what a label means.
_FIXED = ("frames", "stride", "units", "fps", "test_clips", "test_crops", "crop", "resize")
_BATCH_PIXELS = 500_000
_LEAST_DRAWN = 200  # Videos that are worth starting a process for.


class GeneratedSet:
    """`settings` is all that `make` depends on."""

    def __init__(
        self, runs: Runs, settings: Mapping[str, Any], make: Callable[[], Sequence[Example]]
    ) -> None:
        if fixed := [name for name in _FIXED if name in runs.request.overrides]:
            raise InputError(
                f"{runs.request.name} sets {fixed[0]!r} itself. Take it out of the settings."
            )
        self.runs, self.settings, self._make = runs, dict(settings), make
        self._folder = runs.request.out / "data" / digest(self.settings)
        self._cache = FrameCache()
        self._videos: list[LabelledVideo] = []

    @cached_property
    def _examples(self) -> Sequence[Example]:
        return self._make()

    def draw(self) -> None:
        """Call it before runs that use this set start side by side."""
        missing = undrawn(self._folder, self._examples)
        count = min(self.runs.processes, math.ceil(len(missing) / _LEAST_DRAWN))
        draw = partial(draw_examples, self._folder, lossless=True)
        parts = {f"Part {n + 1} of {count}": partial(draw, missing[n::count]) for n in range(count)}
        side_by_side(parts, count)
        self._videos = write_examples(
            self._folder, self._examples, lossless=True, overwrite=self.runs.request.overwrite
        )

    def examples(self, split: str) -> list[Example]:
        return [example for example in self._examples if example.split == split]

    def videos(self, split: str) -> list[LabelledVideo]:
        if not self._videos:
            self.draw()
        return [video for video in self._videos if video.split == split]

    def train(self, name: str, recipe: Mapping[str, Any], frame: int | None = None) -> Path:
        """With `frame`, the model is shown that frame of each video and no other."""
        scored: tuple[Stretch, ...] | None = None
        data = self.settings
        if frame is not None:
            scored, data = ((frame / FPS, (frame + 1) / FPS),), data | {"frame": frame}
        return self.runs.train(
            name,
            self.runs.request.recipe(**recipe),
            data=data,
            videos=lambda: [replace(video, scored=scored) for video in self.videos("train")],
        )

    def accuracies(
        self, model: Path, splits: Mapping[str, str], clips: np.ndarray
    ) -> dict[str, float]:
        """Top-1 from the frames `clips`, under the name that `splits` gives each split."""
        scores = {}
        for name, split in splits.items():
            answers = self.ranking(model, split, clips)[:, 0]
            scores[name] = float(np.mean(answers == [each.label for each in self.examples(split)]))
        return scores

    def ranking(self, model: Path, split: str, clips: np.ndarray) -> np.ndarray:
        """(videos, classes) of class names, likeliest first, from the frames `clips` (clips, n).

        These are the answers of `predict`, computed for many of these small videos at a time.
        """
        request = self.runs.request
        net, spec = read_model(model)
        device = pick_device(request.device)
        bf16 = uses_bf16(device, request.overrides.get("precision"))
        net.to(device).eval()
        videos, view = self.videos(split), spec.view
        size = max(_BATCH_PIXELS // (clips.size * view.width * view.height), 1)
        batches = [videos[first : first + size] for first in range(0, len(videos), size)]
        scores = []
        with torch.no_grad(), torch.autocast(device.type, torch.bfloat16, enabled=bf16):
            for batch in track(batches, "Testing", len(batches)):
                read = [self._cache.read(video.path, view, None, clips.ravel()) for video in batch]
                frames = torch.from_numpy(np.concatenate(read)).unflatten(0, (-1, clips.shape[1]))
                logits = net(to_clip(frames.to(device), spec)).float().cpu()
                finite(logits.numpy())
                scores.append(logits.softmax(1).unflatten(0, (len(batch), -1)).mean(1))
        return np.array(spec.classes)[torch.cat(scores).argsort(1, descending=True).numpy()]
