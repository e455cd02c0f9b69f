"""The corpus's sections, by the fold that holds each out."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from itertools import chain

from vidspan.labels.labelled import LabelledVideo
from vidspan.training.data.corpus import Corpus
from vidspan.training.data.sections import Section, cut_sections, in_fair_order
from vidspan.training.plan import Plan
from vidspan.training.settings import MOST_FOLDS

_LEAST_GROUPS = 3
_ENOUGH_VIDEOS = 60


class Folds:
    def __init__(self, corpus: Corpus, plan: Plan, *, every_fold: bool) -> None:
        """Unless `every_fold` is asked for, folds may be held out together to save time."""
        self.every_fold = every_fold
        self.corpus, self.task, self._plan = corpus, corpus.task, plan
        self._clip = plan.sampler.frames if plan.sampler.kind == "consecutive" else None
        self.cuts_training = self._clip is not None and (plan.small or self.task.from_segments)
        self._held = [self._cut(held, self._clip, 0) for _, held in corpus.folds]
        self.count = len(self._held) if corpus.validation else 0
        held = {video.key for _, side in corpus.folds for video in side}
        self._never_held = [video for video in corpus.everything if video.key not in held]
        never_held = self.training([0] if len(self._held) == 1 else range(len(self._held)))
        self.sections = _merged([never_held, *self._held])
        """All of them, each once. Any beginning holds the same share of every fold."""
        self.fold_of = {each: number for number, side in enumerate(self._held) for each in side}

    @property
    def are_large(self) -> bool:
        """Whether holding out the last alone is enough."""
        return not self.every_fold and len(self.corpus.validation) >= _ENOUGH_VIDEOS

    def held(self, folds: Iterable[int]) -> list[Section]:
        return _merged([self._held[number] for number in folds])

    def training(self, folds: Collection[int]) -> list[Section]:
        """What is left to learn from while these folds are held out."""
        sides = self.corpus.folds
        if len(folds) == 1:
            videos = sides[min(folds)][0]
        elif folds:
            others = (side[1] for number, side in enumerate(sides) if number not in folds)
            videos = [*chain(*others), *self._never_held]
        else:
            videos = self.corpus.everything
        return self._cut(videos, self._clip if self.cuts_training else None, self._plan.recipe.seed)

    def dealt(self, most: int) -> list[list[int]]:
        """Every fold, in at most this many lots if that is allowed. The last has the last fold."""
        most = MOST_FOLDS if self.every_fold else most
        lots = range(self.count - 1, max(self.count - 1 - most, -1), -1)
        return [list(range(last % most, self.count, most)) for last in reversed(lots)]

    def groups(self, sections: Sequence[Section]) -> list[int]:
        """A number for each. Those that share one are not independent.

        Of one or two groups, their videos or stretches of time are the best that there is.
        """
        keys: list[object] = [self.corpus.families[each.video.key] for each in sections]
        if len(set(keys)) < _LEAST_GROUPS or self.corpus.held_out == "stretches":
            timed = self.task.from_segments
            keys = [(each.video.key, each.start * timed) for each in sections]
        numbers: dict[object, int] = {}
        return [numbers.setdefault(key, len(numbers)) for key in keys]

    def _cut(self, videos: Sequence[LabelledVideo], clip: int | None, seed: int) -> list[Section]:
        fps = self._plan.sampler.fps
        return in_fair_order(cut_sections(videos, self.corpus.infos, fps, clip), seed)


def _merged(orders: Sequence[Sequence[Section]]) -> list[Section]:
    ranked = [(rank / len(order), each) for order in orders for rank, each in enumerate(order)]
    return [each for _, each in sorted(ranked, key=lambda pair: pair[0])]
