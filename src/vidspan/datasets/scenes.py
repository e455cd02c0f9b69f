"""Sorting videos into scenes, and noticing when a scene gives the label away."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from vidspan.datasets.neighbours import leaves
from vidspan.datasets.signatures import Signature
from vidspan.labels.labelled import Key, LabelledVideo, class_names
from vidspan.wording import listed, some_names

# docs/results.md says how these were chosen, and what they find.
_SAME_SCENE = 0.4
_ONE_CAMERA = 0.25
"""Scenes that are typically this alike differ only in where the subject is, or in the light."""
_EXACT, _SAMPLE = 2048, 512
_FEW_SCENES, _LEAST_EXAMPLES = 6, 3
_GIVEN_AWAY = (0.2, 0.5)
"""The share of a blind guess's errors that the scene must remove: more for a commoner class."""
_NAMED_CLASSES = 12


def find_scenes(signatures: Mapping[Key, Signature]) -> dict[Key, int]:
    """Each video's scene, numbered from 1 by size. One fixed camera is one scene."""
    if len(signatures) < 2:
        return dict.fromkeys(signatures, 1)
    layouts = np.stack([each.layout for each in signatures.values()])
    palettes = np.stack([each.palette for each in signatures.values()])
    palettes = palettes[:, palettes.any(0)]
    scenes = _cluster(layouts, palettes)

    sample = np.random.default_rng(0).permutation(len(scenes))[:_SAMPLE]
    apart = _likeness(layouts[sample], palettes[sample])[scenes[sample, None] != scenes[sample]]
    if apart.size and np.median(apart) >= _ONE_CAMERA:
        return dict.fromkeys(signatures, 1)
    by_size = Counter(scenes.tolist()).most_common()
    numbers = {scene: number for number, (scene, _) in enumerate(by_size, 1)}
    return {key: numbers[scene] for key, scene in zip(signatures, scenes.tolist(), strict=True)}


def _likeness(layouts: np.ndarray, palettes: np.ndarray) -> np.ndarray:
    """(n, n), at most 1. A product, since many places share either their colours or their shape."""
    return np.asarray((layouts @ layouts.T) * (palettes @ palettes.T))


def _cluster(layouts: np.ndarray, palettes: np.ndarray) -> np.ndarray:
    """(n,) cluster numbers, by average linkage.

    Many videos are clustered one leaf of a random tree at a time. A cluster that is found there
    takes part in later leaves through its mean.
    """
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform

    clusters, counts = np.arange(len(layouts)), np.ones((len(layouts), 1), np.float32)
    sums = np.hstack([layouts, palettes])
    for leaf in leaves(sums.copy(), _EXACT):
        present = np.unique(clusters[leaf])
        if len(present) < 2:
            continue
        means = np.hsplit(sums[present] / counts[present], [layouts.shape[1]])
        tree = linkage(squareform((1 - _likeness(*means)).clip(0), checks=False), "average")
        found = fcluster(tree, 1 - _SAME_SCENE, "distance")
        renamed = np.arange(len(clusters))
        for number in np.flatnonzero(np.bincount(found) > 1):
            merged = present[found == number]
            renamed[merged] = merged[0]
            sums[merged[0]], counts[merged[0]] = sums[merged].sum(0), counts[merged].sum()
        clusters = renamed[clusters]
    return clusters


def scene_warning(videos: Sequence[LabelledVideo], scenes: Mapping[Key, int]) -> str | None:
    """Names the classes that keep to a few scenes, which most other classes do not share.

    A class with many scenes of its own is left out: a model that tells it by its surroundings has
    seen enough of them, and a score on held-out scenes shows how well that carries over.
    """
    examples: dict[str, Counter[int]] = defaultdict(Counter)
    totals: Counter[int] = Counter()
    for video in videos:
        if video.key in scenes:
            segments = video.segments
            labels = video.labels if segments is None else [segment.label for segment in segments]
            totals[scenes[video.key]] += 1 if segments is None else len(segments)
            for label in labels:
                examples[label][scenes[video.key]] += 1
    names = [name for name in class_names(videos) if _is_given_away(examples[name], totals)]
    if not names:
        return None
    quoted = [*map(repr, names)]
    named = listed(quoted) if len(names) <= _NAMED_CLASSES else some_names(quoted, _NAMED_CLASSES)
    subject = "each of " * (len(names) > 1) + named
    return (
        f"The scene gives the label away: {subject} was filmed in only a few scenes, which most "
        "other classes do not share, so a model can learn the place instead of the action; next, "
        f"record every class in the same places, and {'this one' if len(names) == 1 else 'these'} "
        "in several new places too."
    )


def _is_given_away(counts: Counter[int], totals: Counter[int]) -> bool:
    """`counts` has a class's videos or segments by scene, and `totals` those of all classes."""
    count = counts.total()
    if not 0 < count < totals.total():
        return False
    # As many scenes of equal size would be as varied, so a stray video adds little.
    variety = count**2 / sum(number**2 for number in counts.values())
    # How often a guess from the scene alone is right about this class, and a blind one.
    from_scene = sum(number**2 / totals[scene] for scene, number in counts.items()) / count
    blind = count / totals.total()
    gain = (from_scene - blind) / (1 - blind)
    # Times the count, the gain is a chi-square statistic, which few videos can reach by chance.
    by_chance = (len(counts) + 3 * math.sqrt(2 * len(counts))) / totals.total()
    least = max(by_chance, min(max(blind, _GIVEN_AWAY[0]), _GIVEN_AWAY[1]))
    return variety <= min(_FEW_SCENES, count / _LEAST_EXAMPLES) and gain >= least
