"""What a model keeps of its training videos, so that `predict` can tell an unfamiliar one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from vidspan.inference.familiarity import (
    COLUMNS,
    remoteness,
    unexplained,
    unit_vectors,
)
from vidspan.store.spec import ModelSpec, Reference
from vidspan.training.data.folds import Folds
from vidspan.training.data.frames import Frames
from vidspan.training.extraction import Extracted, describing
from vidspan.training.gathering import Gathering
from vidspan.training.loop.budget import Budget

# The fewest sections that are described however long that takes, and the most.
_SECTIONS = 24, 300
_LEAST_VIDEOS, _MOST_EXAMPLES, _MOST_DIRECTIONS, _FOLDS = 4, 256, 64, 8
# For each description: the share of held-out videos that it may mark, and the least limit, which
# keeps training videos that are all but identical from making every other one unfamiliar.
_LIMITS = {"picture": (0.015, 1.0), "borders": (0.01, 0.5), "encoder": (0.05, 0.02)}


def with_familiarity(
    spec: ModelSpec, used: Sequence[Extracted], folds: Folds, frames: Frames, budget: Budget
) -> ModelSpec:
    """From as many sections as the time allows."""
    gathering, source = Gathering(folds.sections, frames, budget), describing(spec.view, frames.fps)
    [found] = gathering.gather([source], "Describing videos", 1, sections=_SECTIONS)
    sections, vectors = [*found], list[np.ndarray | None]()
    for encoder in (each for each in used if each.extractor.pretrained):
        whole = slice(-encoder.extractor.num_features, None)
        seen = map(encoder.features.get, sections)
        vectors = [each and each.vectors[whole].T.numpy() for each in seen]
    described = [each.vectors[:, 0].numpy() for each in found.values()]
    return replace(spec, familiarity=learn_familiarity(described, folds.groups(sections), vectors))


def learn_familiarity(
    described: Sequence[np.ndarray],
    units: Sequence[int],
    vectors: Sequence[np.ndarray | None] = (),
) -> dict[str, Reference]:
    """`ModelSpec.familiarity`, which is empty if there are too few videos to tell.

    Each argument has an entry for each video: `describe_frames` of a few frames at the model's
    view, the number of the group or scene that it is held out with, and its (runs, features) from
    the model's encoder, if that has seen it.
    """
    if len(described) < _LEAST_VIDEOS:
        return {}
    numbers = np.asarray(units)
    picture, borders = (np.stack(described)[:, columns] for columns in COLUMNS.values())
    references = {
        "picture": _examples("picture", picture, picture.std(0) + 0.02, numbers),
        "borders": _examples("borders", borders, np.ones(1), numbers),
    }
    seen = {n: unit_vectors(each).mean(0) for n, each in enumerate(vectors) if each is not None}
    if len(seen) >= _LEAST_VIDEOS:
        references["encoder"] = _directions(
            unit_vectors(np.stack([*seen.values()])), numbers[[*seen]]
        )
    return references


def _examples(name: str, videos: np.ndarray, scale: np.ndarray, units: np.ndarray) -> Reference:
    """The limit comes from each video's distance to those of the other units."""
    units = _numbered(units)
    # Units take turns, so that a large one leaves room for the rest.
    turns = [np.count_nonzero(units[:number] == unit) for number, unit in enumerate(units)]
    kept = np.argsort(turns + np.random.default_rng(0).random(len(units)))[:_MOST_EXAMPLES]
    points = videos / scale
    distances = cdist(points, points[kept])
    distances[units[:, None] == units[kept]] = np.inf
    return Reference.of(points[kept], scale, _limit(name, remoteness(distances)))


def _directions(vectors: np.ndarray, units: np.ndarray) -> Reference:
    """The limit comes from what the other units' main directions leave unexplained.

    Among varied videos, nearly anything has a near neighbour, so distances would tell less.
    """
    folds = _numbered(units) % _FOLDS
    count = max(min(_MOST_DIRECTIONS, len(vectors) // 4, vectors.shape[1] // 4), 1)

    def main(rows: np.ndarray) -> np.ndarray:
        return np.linalg.svd(rows, full_matrices=False)[2][:count]

    left = [unexplained(vectors[folds == f], main(vectors[folds != f])) for f in set(folds)]
    return Reference.of(main(vectors), np.ones(1), _limit("encoder", np.concatenate(left)))


def _numbered(units: np.ndarray) -> np.ndarray:
    """From 0. Where all videos are of one unit, each counts as its own."""
    numbers = np.unique(units, return_inverse=True)[1]
    return numbers if numbers.any() else np.arange(len(units))


def _limit(name: str, held_out: np.ndarray) -> float:
    share, least = _LIMITS[name]
    return max(float(np.quantile(held_out, 1 - share, method="higher")), least)
