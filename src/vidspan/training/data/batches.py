"""Training batches. Each depends on the seed and its step alone, so a run resumes exactly."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from vidspan.errors import InputError
from vidspan.geometry import Geometry
from vidspan.training.data import augment
from vidspan.training.data.frames import Frames
from vidspan.training.data.sections import Section
from vidspan.training.data.task import Task
from vidspan.training.plan import Plan

# However rare a class is, its examples are drawn at most this many times as often as others.
_MOST_REPEATS = 10.0
_AIMED_SHARE = 0.5


class Batch(NamedTuple):
    frames: Tensor
    """uint8 (clips, frames, H, W, 3). Shorter clips repeat their last frame."""
    lengths: Tensor
    targets: Tensor
    """(clips, classes) or, with segments, (clips, windows, classes)."""
    valid: Tensor
    """The shape of `targets` without its classes: false for the windows past a clip's end."""
    light: Tensor | None
    mix: float | None
    """The share of each clip that is kept when it is blended with the next."""


class _Draw(NamedTuple):
    """A clip from a section, with its middle between two of the section's frames."""

    section: Section
    first: float
    last: float


class Batches:
    def __init__(
        self,
        sections: Sequence[Section],
        plan: Plan,
        task: Task,
        geometry: Geometry,
        frames: Frames,
    ) -> None:
        self._plan, self._task, self._geometry, self._frames = plan, task, geometry, frames
        self._sampler, self._names = plan.sampler, set(plan.recipe.augment)
        self._size = plan.recipe.batch_size
        if task.from_segments:
            self._draws, weights = _segment_draws(sections, task.balance)
            self._clips = sum(
                math.ceil(section.frames / self._sampler.frames) for section in sections
            )
        else:
            self._draws, weights = _video_draws(sections, task.balance)
            self._clips = len({section.video.key for section in sections})
        self._weights = weights / weights.sum()
        self.steps_per_epoch = math.ceil(self._clips / self._size)
        self._order = lru_cache(maxsize=2)(self._make_order)

    def _make_order(self, epoch: int) -> np.ndarray:
        """Systematic sampling, which with equal weights is a permutation."""
        rng = np.random.default_rng([self._plan.recipe.seed, 0, epoch])
        shuffled = rng.permutation(len(self._draws))
        marks = (np.arange(self._clips) + rng.uniform(0.01, 0.99)) / self._clips
        chosen = shuffled[np.searchsorted(self._weights[shuffled].cumsum(), marks)]
        return np.resize(rng.permutation(chosen), (self.steps_per_epoch, self._size))

    def make(self, step: int, rows: range | None = None) -> Batch:
        """A clip depends on its row alone, so processes can each make some `rows` of a batch."""
        rows = range(self._size) if rows is None else rows
        longest = max(len(next(self._attempts(step, row))[1]) for row in range(self._size))
        examples = []
        for row in rows:
            # A clip that cannot be decoded has been named, and a later one fills its place.
            made = (self._example(*attempt) for attempt in self._attempts(step, row))
            if (example := next(filter(None, made), None)) is None:
                raise InputError("None of the training videos can be decoded.")
            examples.append(example)
        clips, targets = zip(*examples, strict=True)
        # Batch norm needs two windows to learn from.
        alone = len(clips) % (self._plan.recipe.micro_batch or self._size + 1) == 1
        alone |= self._plan.recipe.micro_batch == 1
        least = (1 + self._plan.small) * self._geometry.step + 1 if alone else 1
        frames, lengths = even_out(clips, max(least, longest))
        valid = torch.ones(len(clips), dtype=torch.bool)
        if self._task.from_segments:
            windows = self._geometry.count(frames.shape[1])
            valid = torch.arange(windows) < torch.tensor([len(each) for each in targets])[:, None]
            targets = tuple(np.pad(each, ((0, windows - len(each)), (0, 0))) for each in targets)
        rng = np.random.default_rng([self._plan.recipe.seed, 2, step])
        light = augment.draw_light(self._size, rng)[:, rows] if "contrast" in self._names else None
        mix = None
        if "mix" in self._names:
            mix = float(max(share := rng.beta(0.4, 0.4), 1 - share))
        return Batch(frames, lengths, torch.from_numpy(np.stack(targets)), valid, light, mix)

    def _attempts(
        self, step: int, row: int
    ) -> Iterator[tuple[Section, np.ndarray, np.random.Generator]]:
        """A row's section and its frames' places, and then others in case it cannot be decoded."""
        epoch, number = divmod(step, self.steps_per_epoch)
        order, place = self._order(epoch).ravel(), number * self._size + row
        rng = np.random.default_rng([self._plan.recipe.seed, 1, step, row])
        for index in chain([place], range(place + self._size, place + self._size + len(order))):
            draw = self._draws[order[index % len(order)]]
            if self._sampler.kind == "consecutive":
                yield draw.section, self._run(draw, rng), rng
            else:
                yield draw.section, self._sampler.train_indices(draw.section.frames, rng), rng

    def _example(
        self, section: Section, places: np.ndarray, rng: np.random.Generator
    ) -> tuple[Tensor, np.ndarray] | None:
        view = self._plan.read_view
        if places.dtype.kind == "f":
            first = math.floor(places[0])
            frames = self._frames.read(section, view, np.arange(first, math.ceil(places[-1]) + 1))
            frames = None if frames is None else augment.between(frames, places - first)
        else:
            frames = self._frames.read(section, view, places)
        if frames is None:
            return None
        if "reverse" in self._names and rng.random() < 0.5:
            frames, places = frames[::-1].copy(), places[::-1]
        clip = augment.change_picture(frames, self._names, self._plan.cut_sides, rng)
        if not self._task.from_segments:
            return clip, self._task.video_target(section)
        centres = [window.centre for window in self._geometry.windows(len(places))]
        seconds = section.seconds(np.interp(centres, np.arange(len(places)), places))
        return clip, self._task.window_targets(section, seconds, self._geometry.step)

    def _run(self, draw: _Draw, rng: np.random.Generator) -> np.ndarray:
        """Evenly spaced places within the section."""
        speed: float = 1
        if "speed" in self._names:
            speed = 1 + rng.uniform(-augment.SPEED, augment.SPEED)
        # Windows step over frames, so a clip that is its whole video must vary where it starts.
        phase = int(rng.integers(2)) if self._plan.small and draw.section.frames > 16 else 0
        last = draw.section.frames - 1
        count = min(self._sampler.frames, math.floor((last - phase) / speed) + 1)
        reach = (count - 1) * speed
        room = math.floor(last - reach + 1e-9)
        if self._task.from_segments:
            start = round(rng.uniform(draw.first, draw.last) - reach / 2)
            start = min(max(start, phase), room) if start < room else max(room - phase, 0)
        else:
            start = int(rng.integers(room + 1))
        return start + np.arange(count) * speed


def even_out(clips: Sequence[Tensor], least: int = 1) -> tuple[Tensor, Tensor]:
    """One batch of clips (frames, H, W, 3), the shorter repeating their last frame; and lengths."""
    lengths = torch.tensor([len(clip) for clip in clips])
    batch = clips[0].new_empty(len(clips), max(int(lengths.max()), least), *clips[0].shape[1:])
    for row, clip in zip(batch, clips, strict=True):
        row[: len(clip)], row[len(clip) :] = clip, clip[-1]
    return batch, lengths


def _video_draws(sections: Sequence[Section], balance: bool) -> tuple[list[_Draw], np.ndarray]:
    parts = Counter(section.video.key for section in sections)
    videos = {section.video.key: section.labels or ("",) for section in sections}
    counts = Counter(label for labels in videos.values() for label in labels)
    most = max(counts.values())
    weights = np.array([1 / parts[section.video.key] for section in sections])
    if balance:
        rarest = [min(counts[label] for label in videos[section.video.key]) for section in sections]
        weights *= np.minimum(most / np.array(rarest), _MOST_REPEATS)
    return [_Draw(section, 0, section.frames) for section in sections], weights


def _segment_draws(sections: Sequence[Section], balance: bool) -> tuple[list[_Draw], np.ndarray]:
    """Half of the clips fall anywhere, and half are aimed at a segment, each class equally."""
    draws = [_Draw(section, 0, section.frames) for section in sections]
    weights = np.array([float(section.frames) for section in sections])
    aimed = [(section, segment) for section in sections for segment in section.segments]
    if not balance or not aimed:
        return draws, weights
    counts = Counter(segment.label for _, segment in aimed)
    typical = float(np.median(list(counts.values())))
    shares = np.array([1 / max(counts[s.label], typical / _MOST_REPEATS) for _, s in aimed])
    for section, segment in aimed:
        first = max(segment.start_seconds * section.fps - section.start, 0)
        last = min(segment.end_seconds * section.fps - section.start, section.frames)
        draws.append(_Draw(section, first, last))
    anywhere = (1 - _AIMED_SHARE) * weights / weights.sum()
    return draws, np.concatenate([anywhere, _AIMED_SHARE * shares / shares.sum()])
