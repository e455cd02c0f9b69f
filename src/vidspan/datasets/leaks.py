"""Finding videos that are the same or nearly so, and those among them that cross splits.

The search has two stages. The first compares whole pictures, and must stay as it is, since
`released_split` depends on it. The second clears the pairs that only share their scene.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from vidspan import progress
from vidspan.datasets.check_budget import Allowance
from vidspan.datasets.duplicates import show_the_same
from vidspan.datasets.neighbours import nearest
from vidspan.datasets.scenes import find_scenes
from vidspan.datasets.signatures import (
    Agreement,
    Signature,
    agreement,
    least_colour_error,
    read_spread,
    spread_ticks,
)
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
_COLOUR_ERROR = 12
_SUBJECT_ERROR, _SUBJECT_SHARE = 20, 1 / 3
"""What moves may differ in a copy by so many grey levels, or by this share of its contrast."""
_SAME_SUBJECT = 0.3
_CACHED_SUSPECTS = 500
"""The stills of further suspected copies are not kept, as they would crowd out training's."""
_RANKS = {"train": 0, "val": 1}


@dataclass(frozen=True)
class Match:
    one: Key
    other: Key
    kind: Kind
    similarity: float
    cleared: bool = False
    """Whether a closer look showed that it is no match after all."""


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

    @property
    def keys(self) -> Pair:
        return key_of(self.video, self.arena), key_of(self.other, self.other_arena)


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

    Those that are `cleared` are among them. `crops` are of the arenas that share a file. Those of
    one file, or of the identical `files`, are different animals however alike they look.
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

    listed = [signatures[key] for key in keys]
    suspects = {}
    for one, other in differing(copy_candidates(listed)):
        ticks = spread_ticks(min(infos[path_of(key)].seconds for key in (one, other)))
        if least_colour_error(signatures[one], signatures[other], ticks) <= _COLOUR_ERROR:
            suspects[one, other] = ticks
    confirmed = dict(_confirm(suspects, infos, crops or {}, cache, allowance or Allowance()))
    copies = {pair: confirmed[pair].motion for pair in suspects if pair in confirmed}
    lookalikes = {pair for pair in copies if _other_subject(confirmed[pair])}
    recordings = {
        pair: score
        for pair, score in differing(same_scenes(listed)).items()
        if pair not in copies or pair in lookalikes
    }
    return [
        *matches,
        *_ranked(copies, "copy", lookalikes),
        *_ranked(recordings, "scene", _only_the_scene(recordings, signatures)),
    ]


def _other_subject(found: Agreement) -> bool:
    """Two people who take the same path before the same wall differ in few pixels, but much."""
    return found.subject_error > max(_SUBJECT_ERROR, _SUBJECT_SHARE * found.subject_contrast)


def _only_the_scene(pairs: Collection[Pair], signatures: Mapping[Key, Signature]) -> set[Pair]:
    """The pairs whose likeness is a fixed camera's, or in which different things move."""
    if not pairs:
        return set()
    scenes = find_scenes(signatures)
    sizes, crowd = Counter(scenes.values()), _crowd(len(signatures))
    # The layout stays as it is when the white balance drifts, which can part a scene.
    alike = nearest(np.stack([each.layout for each in signatures.values()]), crowd, _SAME_LAYOUT)
    fixed = {
        key
        for key, others in zip(signatures, alike, strict=True)
        if len(others) == crowd or sizes[scenes[key]] > crowd
    }
    if len(fixed) > _FIXED_SHARE * len(signatures):
        return set(pairs)

    def differ(one: np.ndarray, other: np.ndarray) -> bool:
        return bool(one.any() and other.any() and one @ other < _SAME_SUBJECT)

    return {
        (one, other)
        for one, other in pairs
        if {one, other} <= fixed or differ(signatures[one].subject, signatures[other].subject)
    }


def crossing(videos: Sequence[LabelledVideo], matches: Sequence[Match]) -> list[Leak]:
    """For each held-out video, its first match among those that a model learns from."""
    by_key = {video.key: video for video in videos}
    leaks: dict[Key, Leak] = {}
    for match in matches:
        seen, held = sorted((by_key[match.one], by_key[match.other]), key=split_rank)
        if split_rank(seen) < split_rank(held) and held.key not in leaks:
            sides = str(held.path), held.split or "train", str(seen.path), seen.split or "train"
            leaks[held.key] = Leak(*sides, match.kind, match.similarity, held.arena, seen.arena)
    return list(leaks.values())


def copies_among(
    held: Sequence[LabelledVideo], learnt: Sequence[LabelledVideo], matches: Sequence[Match]
) -> set[Key]:
    """The `held` videos that are sure to show what a `learnt` one does, and so get no score."""
    scored, known = ({video.key: video for video in side} for side in (held, learnt))
    pairs = ((each.one, each.other) for each in matches if each.kind != "scene")
    return {
        own
        for pair in pairs
        for own, other in (pair, pair[::-1])
        if own in scored and other in known and show_the_same(scored[own], known[other])
    }


def copy_candidates(signatures: Sequence[Signature]) -> dict[tuple[int, int], float]:
    """The pairs of indices whose motion is alike enough to deserve a closer look."""
    return _pairs(np.stack([each.motion for each in signatures]), _CANDIDATES, _CANDIDATE)


def is_copy(found: Agreement) -> bool:
    if found.colour_motion < 0.6 or found.colour_error > _COLOUR_ERROR:
        return False
    # Compression blurs small movements, but then the pictures themselves hardly differ.
    return found.motion >= 0.9 or (found.motion >= 0.7 and found.grey_error <= 3.5)


def same_scenes(signatures: Sequence[Signature]) -> dict[tuple[int, int], float]:
    """The pairs of indices that show one scene, which the rest of the videos do not show."""
    crowd = _crowd(len(signatures))
    colours = np.stack([each.colours for each in signatures])
    fixed = np.array([len(found) == crowd for found in nearest(colours, crowd, _SAME_COLOURS)])
    if fixed.mean() > _FIXED_SHARE:
        # The few that stand out are then the same camera in another light.
        return {}
    free = np.flatnonzero(~fixed).tolist()
    edges = np.stack([signatures[index].edges for index in free])
    vectors = np.hstack(
        [colours[free] * math.sqrt(1 - _EDGE_WEIGHT), edges * math.sqrt(_EDGE_WEIGHT)]
    )
    return {(free[i], free[j]): score for (i, j), score in _pairs(vectors, crowd, _SCENE).items()}


def _crowd(count: int) -> int:
    return min(max(count // 5, _CROWD[0]), _CROWD[1], (count + 1) // 2)


def _pairs(vectors: np.ndarray, count: int, least: float) -> dict[tuple[int, int], float]:
    return {
        (min(row, column), max(row, column)): score
        for row, found in enumerate(nearest(vectors, count, least))
        for column, score in found.items()
    }


def _ranked(pairs: Mapping[Pair, float], kind: Kind, cleared: set[Pair]) -> list[Match]:
    matches = [
        Match(*pair, kind, round(min(score, 1.0), 3), pair in cleared)
        for pair, score in pairs.items()
    ]
    return sorted(matches, key=lambda match: -match.similarity)


def split_rank(video: LabelledVideo) -> int:
    """0 for training, 1 for validation, 2 for the splits that a model never sees."""
    return _RANKS.get(video.split or "train", len(_RANKS))


def _confirm(
    suspects: Mapping[Pair, range],
    infos: Mapping[Path, VideoInfo],
    crops: Mapping[Key, Crop],
    cache: FrameCache,
    allowance: Allowance,
) -> Iterator[tuple[Pair, Agreement]]:
    """The suspects that are copies, with how they agree.

    Each video is read once, however many partners it has, and held until the last is read.
    """
    partners: dict[Key, dict[Key, Pair]] = defaultdict(dict)
    for pair in suspects:
        partners[pair[0]][pair[1]] = partners[pair[1]][pair[0]] = pair
    order = _partners_together(partners)
    places = {key: place for place, key in enumerate(order)}
    uncached = FrameCache(cache.folder, 0)

    def read(key: Key) -> dict[int, np.ndarray] | VideoError:
        ticks = {tick for pair in partners[key].values() for tick in suspects[pair]}
        frames = cache if places[key] < _CACHED_SUSPECTS else uncached
        path = path_of(key)
        try:
            return read_spread(path, ticks, infos[path].seconds, frames, crops.get(key))
        except VideoError as error:
            return error

    held: dict[Key, dict[int, np.ndarray]] = {}
    done_with = defaultdict(list)
    with closing(ahead(read, order, DECODERS)) as results:
        for place, stills in enumerate(progress.track(results, "Comparing videos", len(order))):
            key = order[place]
            if isinstance(stills, VideoError):
                progress.say(f"{stills} So it is not compared with other videos.")
            else:
                held[key] = stills
                done_with[max(places[each] for each in (key, *partners[key]))].append(key)
                for pair in (pair for other, pair in partners[key].items() if other in held):
                    found = agreement(
                        *(np.stack([held[each][tick] for tick in suspects[pair]]) for each in pair)
                    )
                    if is_copy(found):
                        yield pair, found
            for finished in done_with.pop(place, ()):
                del held[finished]
            if allowance.is_over:
                allowance.uncompared.update(order[place + 1 :])
                return


def _partners_together(partners: Mapping[Key, Mapping[Key, Pair]]) -> list[Key]:
    """Breadth first, so that few videos wait for a partner at any time."""
    seen: dict[Key, None] = {}
    for start in partners:
        queue = [start]
        for key in queue:
            if key not in seen:
                seen[key] = None
                queue += partners[key]
    return list(seen)
