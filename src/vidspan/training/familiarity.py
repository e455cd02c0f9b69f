"""What a model keeps of its training videos, so that `predict` can tell an unfamiliar one."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist

from vidspan.inference.familiarity import describe_frames, remoteness, unit_vectors
from vidspan.store.spec import Reference

_LEAST_VIDEOS, _MOST_POINTS = 4, 256
# For each description: the share of held-out videos that it may mark, and the least limit, which
# keeps training videos that are all but identical from making every other one unfamiliar.
_LIMITS = {"picture": (0.015, 1.0), "borders": (0.015, 0.5), "encoder": (0.03, 0.05)}


def learn_familiarity(
    frames: Sequence[np.ndarray],
    units: Sequence[int],
    vectors: Sequence[np.ndarray | None] = (),
) -> dict[str, Reference]:
    """`ModelSpec.familiarity`, which is empty if there are too few videos to tell.

    Each argument has an entry for each video: a few uint8 (frames, height, width, 3) at the model's
    view, the number of the group or scene that it is held out with, and its (runs, features) from
    the model's encoder, if that has seen it.
    """
    if len(frames) < _LEAST_VIDEOS:
        return {}
    numbers, described = np.asarray(units), [describe_frames(each) for each in frames]
    picture, borders = (np.stack([own[n] for own in described]) for n in ("picture", "borders"))
    references = {
        "picture": _reference("picture", picture, picture.std(0) + 0.02, numbers),
        "borders": _reference("borders", borders, np.ones(1), numbers),
    }
    seen = {n: unit_vectors(own).mean(0) for n, own in enumerate(vectors) if own is not None}
    if len(seen) >= _LEAST_VIDEOS:
        means = unit_vectors(np.stack([*seen.values()]))
        references["encoder"] = _reference("encoder", means, np.ones(1), numbers[[*seen]])
    return references


def _reference(name: str, videos: np.ndarray, scale: np.ndarray, units: np.ndarray) -> Reference:
    """The limit comes from each video's distance to those of the other units."""
    if len(set(units)) < 2:
        units = np.arange(len(units))
    # Units take turns, so that a large one leaves room for the rest.
    turns = [np.count_nonzero(units[:number] == unit) for number, unit in enumerate(units)]
    spread = np.random.default_rng(0).random(len(units))
    kept = np.argsort(turns + spread)[:_MOST_POINTS]
    points = videos / scale
    distances = cdist(points, points[kept])
    distances[units[:, None] == units[kept]] = np.inf
    share, least = _LIMITS[name]
    limit = np.quantile(remoteness(distances), 1 - share, method="higher")
    return Reference.of(points[kept], scale, max(float(limit), least))
