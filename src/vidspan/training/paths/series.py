"""Sections joined into unbroken series of windows, and the same with their steps reordered."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from vidspan.labels.labelled import Segment
from vidspan.models.extractors.base import Features
from vidspan.training.data.folds import Folds
from vidspan.training.data.sections import Section
from vidspan.training.extraction import Extracted
from vidspan.training.scores import nearest, place_of


@dataclass(frozen=True, eq=False)
class Series:
    """Sections of one video and one fold, each of which starts where the last one stops."""

    sections: list[Section]

    def frames(self, extracted: Extracted) -> np.ndarray:
        """The frames of the video on which that extractor's places lie."""
        return np.concatenate([extracted.features[each].frames for each in self.sections])

    def vectors(self, extracted: Extracted, frames: np.ndarray) -> Tensor:
        """(channels, frames): for each, the vector of the step that holds it."""
        found, step = [extracted.features[each] for each in self.sections], extracted.step
        vectors = [each.vectors.narrow(1, _margin(each), len(each.frames)) for each in found]
        middles = self.frames(extracted) // step * step + (step - 1) / 2
        return torch.cat(vectors, 1)[:, nearest(middles, frames)]

    def edges(self) -> np.ndarray:
        """Its first frame, those at which a label starts or ends, and the frame after its last."""
        first, last = self.sections[0], self.sections[-1]
        times = [t for s in self._segments() for t in (s.start_seconds, s.end_seconds)]
        frames = np.round(np.array(times) * first.fps).astype(int)
        return np.unique([first.start, *frames.clip(first.start, last.stop), last.stop])

    def _segments(self) -> list[Segment]:
        return [*dict.fromkeys(s for section in self.sections for s in section.segments)]

    def reordered(self, rng: np.random.Generator) -> tuple[np.ndarray, list[Section]]:
        """The frame that each now shows, and the sections with their labels moved likewise."""
        pieces, fps, labels = [*pairwise(self.edges())], self.sections[0].fps, self._segments()
        pieces = [pieces[number] for number in rng.permutation(len(pieces))]
        places = np.cumsum([self.sections[0].start, *(b - a for a, b in pieces)]) / fps
        moved = [
            replace(each, start_seconds=start, end_seconds=end)
            for (first, stop), (start, end) in zip(pieces, pairwise(places.tolist()), strict=True)
            for each in labels
            if each.start_seconds <= (first + stop) / 2 / fps < each.end_seconds
        ]

        def with_moved(section: Section) -> Section:
            start, end = section.stretch
            inside = (s for s in moved if s.start_seconds < end and s.end_seconds > start)
            return replace(section, segments=tuple(inside))

        shown = np.concatenate([np.arange(*each) for each in pieces])
        return shown, [*map(with_moved, self.sections)]


def series_of(extracted: Sequence[Extracted], folds: Folds) -> list[Series]:
    """Of the sections that all have read. A video without segments may have been read in part."""
    found: list[Series] = []
    for section in sorted(folds.sections, key=place_of):
        if not all(section in each.features for each in extracted):
            continue
        last = found[-1].sections[-1] if found and folds.task.from_segments else None
        follows = last and (last.video.key, last.stop) == (section.video.key, section.start)
        if last and follows and folds.fold_of.get(last) == folds.fold_of.get(section):
            found[-1].sections.append(section)
        else:
            found.append(Series([section]))
    return found


def reordered(
    extracted: Sequence[Extracted], folds: Folds
) -> tuple[dict[str, Extracted], dict[Section, Section]]:
    """What each would have found with the steps in a random order, and the sections' new labels.

    Whole vectors are moved, before any head joins them, so no window keeps its old neighbours.
    """
    rng, relabelled = np.random.default_rng(0), dict[Section, Section]()
    features: dict[str, dict[Section, Features]] = {each.name: {} for each in extracted}
    for series in series_of(extracted, folds):
        shown, sections = series.reordered(rng)
        relabelled |= zip(series.sections, sections, strict=True)
        for each in extracted:
            found = [each.features[section] for section in series.sections]
            runs = [
                f.frames[0] + (np.arange(f.vectors.shape[1]) - _margin(f)) * each.step
                for f in found
            ]
            frames = shown.take(np.concatenate(runs) - sections[0].start, mode="clip")
            vectors = series.vectors(each, frames).split([*map(len, runs)], 1)
            moved = map(Features, (f.frames for f in found), vectors)
            features[each.name] |= zip(series.sections, moved, strict=True)
    return {e.name: replace(e, features=features[e.name]) for e in extracted}, relabelled


def _margin(features: Features) -> int:
    """How many runs lie before the first place."""
    return (features.vectors.shape[1] - len(features.frames)) // 2
