"""Fitting a linear classifier to a frozen path's features, once for each fold."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import partial
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from vidspan.geometry import Pooling, Span
from vidspan.inference.sliding import is_long, usual_frames
from vidspan.models.extractors.base import Extractor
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
_MOST_ROWS = 20_000
_MIXED_ROWS = 4096
# Beyond this many sections, a few folds tell as much as many.
_MANY_SECTIONS, _FEW_LOTS = 400, 4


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
        self.turns = AS_RECORDED
        """What it learns from. A path that cannot be turned learns from the videos as recorded."""
        self.regard: Regard = "both"
        self._folds, self._task = folds, folds.task
        self._stored, self._sections = extracted.features, list(extracted.features)
        self._scores: dict[object, list[Scored]] = {}
        self._latest: tuple[object, _Rows] | None = None

    @property
    def can_turn(self) -> bool:
        some = (each.vectors[None] for each in islice(self._stored.values(), 1))
        return any(self.extractor.turned(each, True, 1) is not None for each in some)

    def held_out(self, span: Span, share: float = 1.0) -> list[Scored]:
        """Each section's scores from a classifier of the other folds, or of a share of those."""
        key = self._key(span), share
        if key not in self._scores:
            self._scores[key] = pooled_again(self._cross_validate(span, share), self.pooling)
        return self._scores[key]

    def classifier(self, span: Span, sections: Collection[Section] | None = None) -> Linear:
        """Of these sections, or of all."""
        rows = self._rows(span)
        if sections is not None:
            kept = torch.tensor([each in sections for each in self._sections])[rows.sections]
            rows = _Rows(*(part[kept] for part in rows))
        return fit_linear(*rows, self._task)

    def _key(self, span: Span) -> object:
        """All that its features depend on."""
        turns = self.turns if self.can_turn else AS_RECORDED
        return self.extracted.extractors[span], turns, self.regard

    def _cross_validate(self, span: Span, share: float) -> list[Scored]:
        folds, scored = self._folds, []
        for lot in folds.dealt(
            _FEW_LOTS if len(self._sections) > _MANY_SECTIONS else folds.count or 1
        ):
            held = [each for each in self._sections if folds.fold_of.get(each) in lot]
            rest = [each for each in self._sections if folds.fold_of.get(each) not in lot]
            # Classes take turns from the front, so a share is a fair sample.
            rest = rest[: round(share * len(rest))]
            if held and rest:
                linear = self.classifier(span, set(rest))
                logits = map(linear, self._features(span, held, AS_RECORDED * len(held)))
                scored += marked(map(partial(self._scored, span), held, logits), rest, self._task)
        return scored

    def _scored(self, span: Span, section: Section, logits: Tensor) -> Scored:
        seconds = section.seconds(self.extracted.centres(section, span) - section.start)
        targets = targets_of(section, self._task, seconds, self.extracted.step)
        return Scored(section, seconds, logits, logits[:1], targets)

    def _rows(self, span: Span) -> _Rows:
        """Every section at every turn or, where that is too much, at as many as fit."""
        turns, sections = self.turns if self.can_turn else AS_RECORDED, self._sections
        if self._latest and self._latest[0] == self._key(span):
            return self._latest[1]
        count = sum(len(each.frames) for each in self._stored.values())
        copies = min(max(2 * _MOST_ROWS // count, 1), len(turns))
        thinning = -(-count * copies // _MOST_ROWS)
        parts = []
        for copy in range(copies):
            first = copy * len(turns) // copies
            turned = [turns[(first + number) % len(turns)] for number in range(len(sections))]
            for number, features in enumerate(self._features(span, sections, turned)):
                targets = self._scored(span, sections[number], features).targets
                rows = torch.arange(
                    (number + copy) % min(thinning, len(features)), len(features), thinning
                )
                targets = targets.expand(len(features), -1)[rows]
                parts.append((features[rows], targets, torch.full_like(rows, number)))
        self._latest = self._key(span), _Rows(*map(torch.cat, zip(*parts, strict=True)))
        return self._latest[1]

    @torch.no_grad()
    def _features(
        self, span: Span, sections: Sequence[Section], turns: Sequence[Turn]
    ) -> list[Tensor]:
        """(places, features) of each. Sections of one length and turn are mixed together."""
        path, alike = self.extracted.extractors[span], defaultdict(list)
        for number, (section, turn) in enumerate(zip(sections, turns, strict=True)):
            places = len(self._stored[section].frames)
            alike[places, self._pass_places(span, section) or places, turn].append(number)
        found: dict[int, Tensor] = {}
        for (places, length, turn), numbers in alike.items():
            runs = places + (path.geometry.span - path.runs.span) // path.runs.step
            for part in np.array_split(
                numbers, min(-(-len(numbers) * runs // _MIXED_ROWS), len(numbers))
            ):
                vectors = torch.stack([self._stored[sections[number]].vectors for number in part])
                vectors = vectors.narrow(2, (vectors.shape[2] - runs) // 2, runs)
                turned = path.turned(vectors, *turn) if any(turn) else None
                vectors = self._regarded(vectors if turned is None else turned)
                mixed = _in_passes(path, vectors, places, length)
                found.update(zip(part, mixed.transpose(1, 2), strict=True))
        return [found[number] for number in range(len(sections))]

    def _regarded(self, vectors: Tensor) -> Tensor:
        """Features that are always zero get no weight."""
        if self.regard != "both":
            vectors.chunk(2, 1)[self.regard == "subject"].zero_()
        return vectors

    def _pass_places(self, span: Span, section: Section) -> int | None:
        """How many the whole-video span reads at a time, where it will slide over the video."""
        spec, extracted = self.extracted.spec, self.extracted
        slides = span == "video" and self._task.from_segments
        if not (slides and is_long(spec, section.fps, extracted.count(section))):
            return None
        return max((usual_frames(spec, section.fps) or 0) // extracted.step, 2)


def _in_passes(path: Extractor, vectors: Tensor, places: int, length: int) -> Tensor:
    """`Part.mix` of `length` places at a time, as `Slide` overlaps them and keeps their middles."""
    if places <= length:
        return path.mix(vectors)
    starts = np.unique(np.arange(0, places, length // 2).clip(max=places - length))
    edges = [0, *(starts[1:] + starts[:-1] + length) // 2, places]
    reach = vectors.shape[2] - places
    parts = (
        path.mix(vectors[:, :, start : start + length + reach])[:, :, first - start : end - start]
        for start, first, end in zip(starts, edges, edges[1:], strict=False)
    )
    return torch.cat([*parts], 2)
