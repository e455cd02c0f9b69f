"""Finding videos that are the same or nearly so, and those among them that cross splits."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from vidspan import progress
from vidspan.datasets.check_budget import Allowance
from vidspan.datasets.duplicates import show_the_same
from vidspan.datasets.neighbours import nearest
from vidspan.datasets.signatures import Signature, copy_likeness, read_spread
from vidspan.labels.labelled import Key, LabelledVideo, key_of, path_of
from vidspan.threads import DECODERS, ahead
from vidspan.video.cache import FrameCache
from vidspan.video.decode import VideoError, VideoInfo
from vidspan.video.view import Crop

Pair = tuple[Key, Key]
Kind = Literal["identical", "copy", "scene"]
WORDING: dict[Kind, str] = {
    "identical": "is identical to",
    "copy": "is a near-identical copy of",
    "scene": "seems cut from the same recording as",
}
"""From the surest kind to the least sure."""

# docs/results.md says how these were chosen, and what they find.
_SCENE = 0.8
_EDGE_WEIGHT = 0.25
_SAME_COLOURS, _SAME_LAYOUT = 0.85, 0.9
_CROWD = (4, 30)
"""A camera is fixed if a fifth of the videos share its look, within these bounds."""
_FIXED_SHARE = 0.75
_CANDIDATE, _CANDIDATES = 0.7, 4
_RANKS = {"train": 0, "val": 1}


@dataclass(frozen=True)
class Match:
    one: Key
    other: Key
    kind: Kind
    similarity: float


@dataclass(frozen=True)
class Leak:
    video: str
    split: str
    other: str
    other_split: str
    """`train`, or `val` for a video that is in neither."""
    kind: Kind
    similarity: float
    """From 0 to 1, comparable within a kind."""
    arena: str | None = None
    other_arena: str | None = None
    track: str | None = None
    other_track: str | None = None

    @property
    def keys(self) -> Pair:
        other = key_of(self.other, self.other_arena, self.other_track)
        return key_of(self.video, self.arena, self.track), other


def find_matches(
    infos: Mapping[Path, VideoInfo],
    signatures: Mapping[Key, Signature],
    duplicates: Sequence[Sequence[Key]],
    cache: FrameCache,
    allowance: Allowance | None = None,
    crops: Mapping[Key, Crop] | None = None,
    files: Sequence[Sequence[Path]] = (),
) -> list[Match]:
    """Pairs, the surest first: from sets of identical files, then among videos with a signature.

    `crops` are of the arenas that share a file. Those of one file, or of the identical `files`, are
    different animals however alike they look.
    """
    matches = [Match(first, twin, "identical", 1.0) for first, *rest in duplicates for twin in rest]
    twins = {path: same[0] for same in files for path in same}
    original = {key: twins.get(path_of(key), path_of(key)) for key in signatures}
    keys = list(signatures)
    if len(keys) < 2:
        return matches

    def differing(pairs: Mapping[tuple[int, int], float]) -> dict[Pair, float]:
        named = {(keys[i], keys[j]): score for (i, j), score in pairs.items()}
        return {(a, b): score for (a, b), score in named.items() if original[a] != original[b]}

    listed = list(signatures.values())
    motions = np.stack([each.motion for each in listed])
    suspects = [*differing(_pairs(motions, _CANDIDATES, _CANDIDATE))]
    copies = dict(_confirm(suspects, infos, crops or {}, cache, allowance or Allowance()))
    recordings = {p: s for p, s in differing(_recordings(listed)).items() if p not in copies}
    return [*matches, *_ranked(copies, "copy"), *_ranked(recordings, "scene")]


def crossing(videos: Sequence[LabelledVideo], matches: Sequence[Match]) -> list[Leak]:
    """For each held-out video, its first match among those that a model learns from."""
    by_key = {video.key: video for video in videos}
    leaks: dict[Key, Leak] = {}
    for match in matches:
        seen, held = sorted((by_key[match.one], by_key[match.other]), key=split_rank)
        if split_rank(seen) < split_rank(held) and held.key not in leaks:
            sides = str(held.path), held.split or "train", str(seen.path), seen.split or "train"
            parts = held.arena, seen.arena, held.track, seen.track
            leaks[held.key] = Leak(*sides, match.kind, match.similarity, *parts)
    return list(leaks.values())


def copies_among(
    held: Sequence[LabelledVideo], learnt: Sequence[LabelledVideo], matches: Sequence[Match]
) -> set[Key]:
    """The `held` videos that are sure to show what a `learnt` one does, and so get no score."""
    scored, known = ({video.key: video for video in side} for side in (held, learnt))
    pairs = ((each.one, each.other) for each in matches if each.kind != "scene")
    return {
        key
        for pair in pairs
        for key, other in (pair, pair[::-1])
        if key in scored and other in known and show_the_same(scored[key], known[other])
    }


def _recordings(signatures: Sequence[Signature]) -> dict[tuple[int, int], float]:
    """The pairs of indices that share colours and edges, unless a fixed camera explains that."""
    count = len(signatures)
    crowd = min(max(count // 5, _CROWD[0]), _CROWD[1], (count + 1) // 2)
    colours = np.stack([each.colours for each in signatures])
    # The layout stays as it is when the white balance drifts.
    layouts = np.stack([each.layout for each in signatures])
    alike = nearest(colours, crowd, _SAME_COLOURS), nearest(layouts, crowd, _SAME_LAYOUT)
    free = [n for n in range(count) if all(len(others[n]) < crowd for others in alike)]
    if len(free) < (1 - _FIXED_SHARE) * count:
        # The few that stand out are then the same camera in another light.
        return {}
    edges = np.stack([each.edges for each in signatures])
    vectors = np.hstack([colours * math.sqrt(1 - _EDGE_WEIGHT), edges * math.sqrt(_EDGE_WEIGHT)])
    pairs = _pairs(vectors[free], crowd, _SCENE)
    return {(free[i], free[j]): score for (i, j), score in pairs.items()}


def _pairs(vectors: np.ndarray, count: int, least: float) -> dict[tuple[int, int], float]:
    return {
        (min(row, column), max(row, column)): score
        for row, found in enumerate(nearest(vectors, count, least))
        for column, score in found.items()
    }


def _ranked(pairs: Mapping[Pair, float], kind: Kind) -> list[Match]:
    matches = [Match(*pair, kind, round(min(score, 1.0), 3)) for pair, score in pairs.items()]
    return sorted(matches, key=lambda match: -match.similarity)


def split_rank(video: LabelledVideo) -> int:
    """0 for training, 1 for validation, 2 for the splits that a model never sees."""
    return _RANKS.get(video.split or "train", len(_RANKS))


def _confirm(
    suspects: Sequence[Pair],
    infos: Mapping[Path, VideoInfo],
    crops: Mapping[Key, Crop],
    cache: FrameCache,
    allowance: Allowance,
) -> Iterator[tuple[Pair, float]]:
    """The suspects that are copies over all the time that they share, with their similarity."""

    def compare(pair: Pair) -> float | VideoError:
        sides = [(path_of(key), crops.get(key)) for key in pair]
        seconds = min(infos[path].seconds for path, _ in sides)
        try:
            stills = (read_spread(path, infos[path], seconds, cache, crop) for path, crop in sides)
            return copy_likeness(*stills)
        except VideoError as error:
            return error

    with closing(ahead(compare, suspects, DECODERS)) as results:
        for place, found in enumerate(progress.track(results, "Comparing videos", len(suspects))):
            if isinstance(found, VideoError):
                progress.say(f"{found} So it is not compared with other videos.")
            elif found:
                yield suspects[place], found
            if allowance.is_over:
                allowance.uncompared.update(key for pair in suspects[place + 1 :] for key in pair)
                return
