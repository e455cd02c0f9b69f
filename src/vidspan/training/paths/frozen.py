"""Fitting a linear classifier to a frozen path's features, once for each fold."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import partial
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from vidspan.geometry import Pooling, Span
from vidspan.inference.sliding import is_long, usual_frames
from vidspan.store.spec import ModelSpec
from vidspan.training.data.folds import Folds
from vidspan.training.data.sections import Section
from vidspan.training.extraction import Extracted
from vidspan.training.paths.linear import Linear, fit_linear
from vidspan.training.scores import Scored, marked, pooled_again, targets_of

Turn = tuple[bool, int]
"""Whether a picture is mirrored, and by how many quarters it is then turned."""

Regard = Literal["subject", "both", "picture"]
"""Which of its two vectors an encoder with a subject learns from."""

AS_RECORDED: tuple[Turn, ...] = ((False, 0),)
_MOST_ROWS = 8000
_MIXED_ROWS = 4096
FEW_LOTS = 4
# Beyond this many vectors, a few folds tell as much as many.
_MANY_PLACES = 3000


def turns_of(augment: Collection[str]) -> tuple[Turn, ...]:
    mirrors, quarters = (False, True)[: 1 + ("flip" in augment)], 4 if "rotate" in augment else 1
    return tuple((mirrored, quarter) for quarter in range(quarters) for mirrored in mirrors)


class _Rows(NamedTuple):
    features: Tensor
    targets: Tensor
    sections: Tensor
    """The number of the section that each is from."""


class Frozen:
    """The learner of an extractor's features: at each span, a classifier on that span's head."""

    def __init__(self, extracted: Extracted, folds: Folds, pooling: Pooling) -> None:
        self.extracted, self.pooling = extracted, pooling
        self.name, self.extractor = extracted.name, extracted.extractor
        self.spans = extracted.extractors.keys()
        self.spec = extracted.spec
        """It says how the whole-video span slides over a long recording."""
        self.turns = AS_RECORDED
        """What it learns from. A path that cannot be turned learns from the videos as recorded."""
        self.regard: Regard = "both"
        self._folds, self._task = folds, folds.task
        self._stored, self._sections = extracted.features, list(extracted.features)
        self._places = sum(len(each.frames) for each in self._stored.values())
        self._lots = folds.dealt(FEW_LOTS if self._places > _MANY_PLACES else folds.count or 1)
        self._fitted: dict[object, Linear] = {}
        self._labels: dict[object, tuple[np.ndarray, Tensor]] = {}
        self._scores: dict[object, list[Scored]] = {}
        self._latest: tuple[object, _Rows] | None = None

    @property
    def can_turn(self) -> bool:
        some = (each.vectors[None] for each in islice(self._stored.values(), 1))
        return any(self.extractor.turned(each, True, 1) is not None for each in some)

    def held_out(
        self, span: Span, share: float = 1.0, shown: Extracted | None = None
    ) -> list[Scored]:
        """Each section's scores from a classifier of the other folds, or of a share of those.

        That classifier may be `shown` other vectors of the sections.
        """
        if (key := (self._key(span), share, shown)) not in self._scores:
            scored = self._cross_validate(span, share, shown or self.extracted)
            self._scores[key] = pooled_again(scored, self.pooling)
        return self._scores[key]

    def classifier(self, span: Span, sections: Collection[Section] | None = None) -> Linear:
        """Of these sections, or of all."""
        if (key := (self._key(span), sections and frozenset(sections))) not in self._fitted:
            rows = self._rows(span)
            if sections is not None:
                kept = torch.tensor([each in sections for each in self._sections])[rows.sections]
                rows = _Rows(*(part[kept] for part in rows))
            self._fitted[key] = fit_linear(*rows, self._task, logistic=self.extractor.pretrained)
        return self._fitted[key]

    def as_learnt(self, vectors: Tensor, turn: Turn) -> Tensor:
        """(batch, channels, runs), turned if they can be. Those that it disregards are zero."""
        turned = self.extractor.turned(vectors, *turn) if any(turn) else None
        vectors = vectors if turned is None else turned
        if self.regard != "both":
            vectors.chunk(2, 1)[self.regard == "subject"].zero_()
        return vectors

    def labelled(self, span: Span, section: Section) -> tuple[np.ndarray, Tensor]:
        """The times and targets of a section's windows."""
        if (key := (section, self.extracted.extractors[span].half_step_late)) not in self._labels:
            seconds = section.seconds(self.extracted.centres(section, span) - section.start)
            self._labels[key] = (
                seconds,
                targets_of(section, self._task, seconds, self.extracted.step),
            )
        return self._labels[key]

    def scored(self, span: Span, section: Section, logits: Tensor) -> Scored:
        seconds, targets = self.labelled(span, section)
        return Scored(section, seconds, logits, logits[:1], targets)

    def _key(self, span: Span) -> object:
        """All that its features depend on."""
        turns = self.turns if self.can_turn else AS_RECORDED
        passes = self.spec.clip_seconds if span == "video" else None
        return self.extracted.extractors[span], turns, self.regard, passes

    def _cross_validate(self, span: Span, share: float, shown: Extracted) -> list[Scored]:
        fold_of, scored = self._folds.fold_of, []
        for lot in self._lots:
            held = [each for each in shown.features if fold_of.get(each) in lot]
            rest = [each for each in self._sections if fold_of.get(each) not in lot]
            # Classes take turns from the front, so a share is a fair sample.
            rest = rest[: round(share * len(rest))]
            if held and rest:
                linear = self.classifier(span, set(rest))
                logits = map(linear, self._features(shown, span, held, AS_RECORDED * len(held)))
                scored += marked(map(partial(self.scored, span), held, logits), rest, self._task)
        return scored

    def _rows(self, span: Span) -> _Rows:
        """Every section at every turn or, where that is too much, at as many as fit."""
        turns, sections = self.turns if self.can_turn else AS_RECORDED, self._sections
        if self._latest and self._latest[0] == self._key(span):
            return self._latest[1]
        copies = min(max(2 * _MOST_ROWS // self._places, 1), len(turns))
        thinning = -(-self._places * copies // _MOST_ROWS)
        parts = []
        for copy in range(copies):
            first = copy * len(turns) // copies
            turned = [turns[(first + number) % len(turns)] for number in range(len(sections))]
            found = self._features(self.extracted, span, sections, turned)
            for number, features in enumerate(found):
                targets = self.labelled(span, sections[number])[1]
                rows = torch.arange(
                    (number + copy) % min(thinning, len(features)), len(features), thinning
                )
                targets = targets.expand(len(features), -1)[rows]
                parts.append((features[rows], targets, torch.full_like(rows, number)))
        self._latest = self._key(span), _Rows(*map(torch.cat, zip(*parts, strict=True)))
        return self._latest[1]

    @torch.no_grad()
    def _features(
        self, shown: Extracted, span: Span, sections: Sequence[Section], turns: Sequence[Turn]
    ) -> list[Tensor]:
        """(places, features) of each. Sections of one length and turn are mixed together."""
        path, alike = shown.extractors[span], defaultdict(list)
        for number, (section, turn) in enumerate(zip(sections, turns, strict=True)):
            places = len(shown.features[section].frames)
            length = span == "video" and pass_places(shown, section, self.spec)
            alike[places, length or places, turn].append(number)
        found: dict[int, Tensor] = {}
        for (places, length, turn), numbers in alike.items():
            runs = places + (path.geometry.span - path.runs.span) // path.runs.step
            for part in np.array_split(
                numbers, min(-(-len(numbers) * runs // _MIXED_ROWS), len(numbers))
            ):
                vectors = torch.stack([shown.features[sections[number]].vectors for number in part])
                vectors = vectors.narrow(2, (vectors.shape[2] - runs) // 2, runs)
                mixed = in_passes(path.mix, self.as_learnt(vectors, turn), places, length)
                found.update(zip(part, mixed.transpose(1, 2), strict=True))
        return [found[number] for number in range(len(sections))]


def pass_places(extracted: Extracted, section: Section, spec: ModelSpec) -> int | None:
    """How many the whole-video span reads at a time, where it will slide over the video."""
    if not (spec.from_segments and is_long(spec, section.fps, extracted.count(section))):
        return None
    return max((usual_frames(spec, section.fps) or 0) // extracted.step, 2)


def in_passes(mix: Callable[[Tensor], Tensor], vectors: Tensor, places: int, length: int) -> Tensor:
    """`mix` of `length` places at a time, as `Slide` overlaps them and keeps their middles."""
    if places <= length:
        return mix(vectors)
    starts = np.unique(np.arange(0, places, length // 2).clip(max=places - length))
    edges = [0, *(starts[1:] + starts[:-1] + length) // 2, places]
    reach = vectors.shape[2] - places
    parts = (
        mix(vectors[:, :, start : start + length + reach])[:, :, first - start : end - start]
        for start, first, end in zip(starts, edges, edges[1:], strict=False)
    )
    return torch.cat([*parts], 2)
