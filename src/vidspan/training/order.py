"""Learning the usual order of segments, and whether a whole-video model gains by knowing it."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from vidspan.engines.order import Chains, are_linked
from vidspan.geometry import Pooling
from vidspan.store.limits import MAX_ORDERED_CLASSES
from vidspan.store.spec import Order
from vidspan.training.data.folds import Folds
from vidspan.training.scores import Scored, by_video, examples, pooled_again, targets_of, units

# Neighbouring windows see nearly the same frames, so each counts as part of an observation.
_WEIGHTS = (0.1, 0.2, 0.4)
# It delays live scores and rests on a habit, so it must be worth this much frame mAP.
_LEAST_GAIN = 0.02
_MOST_WINDOWS, _STEP_FRAMES = 10_000, 2


class Orders:
    """Each held-out section is read with the order of the other folds' labels."""

    def __init__(self, folds: Folds, pooling: Pooling) -> None:
        self._folds, self._task = folds, folds.task
        self._step, self._pooling = _STEP_FRAMES, pooling

    @staticmethod
    def suit(folds: Folds) -> bool:
        timed = folds.task.from_segments and folds.cuts_training
        return timed and len(folds.task.classes) <= MAX_ORDERED_CLASSES

    def learnt(self, weight: float, without: int | None = None) -> Order:
        """From all labels but those of one fold."""
        kept = [
            counted for fold, counted in self._counts.items() if without is None or fold != without
        ]
        counts = sum(kept, 0 * next(iter(self._counts.values())))
        follows = ({int(n): int(row[n]) for n in row.nonzero()[0]} for row in counts)
        return Order(weight, tuple(follows))

    def choose(self, scored: Sequence[Scored]) -> float | None:
        """The weight that scores best, or None if the order adds too little."""
        ends = np.cumsum([len(each.seconds) for each in scored])
        scored = scored[: int(ends.searchsorted(_MOST_WINDOWS)) + 1]
        if not scored:
            return None
        scores = {
            w: self._task.score(*examples(self.read(scored, w), self._task)) for w in _WEIGHTS
        }
        best = max(scores, key=scores.__getitem__)
        gain = scores[best] - self._task.score(*examples(scored, self._task))
        return best if gain >= _LEAST_GAIN else None

    def read(self, scored: Sequence[Scored], weight: float) -> list[Scored]:
        found = []
        for fold, sections in self._by_fold(scored).items():
            chains = Chains(
                self.learnt(weight, fold), len(self._task.classes), self._task.competing
            )
            raw = torch.cat([each.windows for each in sections]).numpy().T[None]
            read = torch.from_numpy(chains.read(raw, self._linked(sections))[0].T.copy())
            parts = read.split([len(each.seconds) for each in sections])
            found += [
                replace(each, windows=part) for each, part in zip(sections, parts, strict=True)
            ]
        return pooled_again(found, self._pooling)

    @functools.cached_property
    def _counts(self) -> dict[int | None, np.ndarray]:
        """By fold: (chains * states, states), how often a window in one state precedes another."""
        task, labelled = self._task, []
        for section in self._folds.sections:
            seconds = section.seconds(np.arange(0, section.frames, self._step))
            targets = targets_of(section, task, seconds, self._step)
            labelled.append(Scored(section, seconds, targets, targets[:1], targets))
        chains, size = (1, len(task.classes) + 1) if task.competing else (len(task.classes), 2)
        counts = {}
        for fold, sections in self._by_fold(labelled).items():
            on = (
                torch.cat([each.targets for each in sections]).numpy().reshape(-1, chains, size - 1)
            )
            shares = np.concatenate([on, 1 - np.nansum(on, 2, keepdims=True)], 2)
            states = np.nan_to_num(shares).argmax(2)
            # What looks like the background may be a class that nobody looked for.
            known = (states < size - 1) | ~np.isnan(on).any(2)
            pairs = (np.arange(chains) * size + states[:-1]) * size + states[1:]
            pairs = pairs[self._linked(sections)[:, None] & known[:-1] & known[1:]]
            counts[fold] = np.bincount(pairs, minlength=chains * size * size).reshape(-1, size)
        return counts

    def _by_fold(self, scored: Sequence[Scored]) -> dict[int | None, list[Scored]]:
        found = defaultdict(list)
        for each in units(scored, self._task):
            found[self._folds.fold_of.get(each.section)].append(each)
        return found

    def _linked(self, scored: Sequence[Scored]) -> np.ndarray:
        """For sections in the order of `units`."""
        parts = []
        for sections in by_video(scored):
            frames = np.concatenate([each.seconds * each.section.fps for each in sections])
            parts += [are_linked(frames, self._step), np.zeros(1, bool)]
        return np.concatenate(parts[:-1])
