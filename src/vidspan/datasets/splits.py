"""The one splitter. Folds hold out every video, or every stretch, exactly once."""

from __future__ import annotations

import math
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from vidspan.datasets.scored import scored_for
from vidspan.labels.labelled import Key, LabelledVideo, Stretch, has_segments
from vidspan.labels.stretches import WHOLE, clip, intersect, reaches, subtract, total_seconds, union

Sides = tuple[list[LabelledVideo], list[LabelledVideo]]
"""The training videos and the validation videos, each in the order given."""

_GAP_SECONDS = 2.0
_USUAL_PARTS = 10
_MOST_BLOCKS = 4
"""Of one recording in one fold. More balance the classes better, and lose more time to gaps."""


@dataclass(frozen=True)
class _Unit:
    """What goes to one side as a whole. Sizes and loads are in videos or in seconds."""

    size: float
    loads: Mapping[str, float]
    """How much it has of each class."""


@dataclass(frozen=True)
class Times:
    """A video's scored time, and the part of it that each class covers."""

    scored: tuple[Stretch, ...]
    classes: Mapping[str, tuple[Stretch, ...]]


def find_families(
    videos: Sequence[LabelledVideo], together: Iterable[Sequence[Key]]
) -> list[list[int]]:
    """The indices of videos that are tied to each other, directly or through other videos.

    The tracks of one video always are, since they share its moments and may show each other.
    """
    first: dict[Key | str | tuple[Path], int] = {}
    ties = [
        (index, first.setdefault(key, index))
        for index, video in enumerate(videos)
        for key in (video.key, video.group, video.track and (video.path,))
        if key is not None
    ]
    for keys in together:
        ties += pairwise(first[key] for key in keys if key in first)
    # With wider numbers, SciPy 1.11 silently takes all the videos for one family.
    ends = np.array(ties, np.int32).reshape(-1, 2).T
    graph = coo_array((np.ones(len(ties)), tuple(ends)), shape=(len(videos), len(videos)))
    families = defaultdict(list)
    for index, number in enumerate(connected_components(graph, directed=False)[1]):
        families[number].append(index)
    return list(families.values())


def fold_videos(
    videos: Sequence[LabelledVideo],
    members: Sequence[Sequence[int]],
    seconds: Mapping[Path, float],
    *,
    count: int | Fraction,
    seed: int,
) -> list[Sides]:
    """Up to `count` folds that keep the videos of each list of indices in `members` together.

    A `count` from `one_fold` gives that fold alone.
    """
    families = [[videos[index] for index in unit] for unit in members]
    if has_segments(videos):
        times = ([times_of(video, seconds[video.path]) for video in each] for each in families)
        units = [_time_unit(each, WHOLE) for each in times]
    else:
        units = [_Unit(len(each), Counter(c for v in each for c in v.labels)) for each in families]
    folds = []
    for fold in _folds(units, count, seed):
        held = {index for unit in fold for index in members[unit]}
        training = [video for index, video in enumerate(videos) if index not in held]
        folds.append((training, [videos[index] for index in sorted(held)]))
    return folds


def fold_stretches(
    videos: Sequence[LabelledVideo],
    members: Sequence[Sequence[int]],
    seconds: Mapping[Path, float],
    *,
    count: int | Fraction,
    seed: int,
) -> list[Sides]:
    """As `fold_videos`, in blocks of time. Training keeps a gap away from each block.

    The videos of each list in `members` are cut at the same times: they may show the same moments.
    """
    times = [times_of(video, seconds[video.path]) for video in videos]
    blocks, units, parts = [], [], _parts(count)
    for indices in members:
        family = [times[index] for index in indices]
        gaps = total_seconds(_scored_time(family)) / _GAP_SECONDS
        rounds = min(max(gaps // (10 * parts), 1), _MOST_BLOCKS)
        for block in _cut_blocks(family, int(min(rounds * parts, gaps / 3))):
            blocks.append((indices, block))
            units.append(_time_unit(family, [block]))

    folds = []
    for fold in _folds(units, count, seed):
        held: dict[int, list[Stretch]] = defaultdict(list)
        for indices, block in (blocks[unit] for unit in fold):
            for index in indices:
                held[index].append(block)
        training, validation = [], []
        for index, video in enumerate(videos):
            near = [(start - _GAP_SECONDS, end + _GAP_SECONDS) for start, end in held[index]]
            if kept := subtract(times[index].scored, near):
                training.append(within(video, kept) if near else video)
            if taken := intersect(times[index].scored, held[index]):
                validation.append(within(video, taken))
        folds.append((training, validation))
    return folds


def one_fold(share: float) -> Fraction:
    """About this share, as so many of so many equal parts."""
    return Fraction(share).limit_denominator(max(_USUAL_PARTS, round(1 / min(share, 1 - share))))


def _parts(count: int | Fraction) -> int:
    return max(count.denominator, 2) if isinstance(count, Fraction) else count


def _folds(units: Sequence[_Unit], count: int | Fraction, seed: int) -> list[list[int]]:
    """One fold is the last of the parts, as far as they leave every class to training."""
    parts = _deal(units, _parts(count), seed)
    if not isinstance(count, Fraction):
        return parts
    if count * sum(unit.size for unit in units) < 1:
        return []
    holders, held = Counter(label for unit in units for label in unit.loads), list[int]()
    for part in parts[:0:-1][: max(round(count * len(parts)), 1)]:
        holders.subtract(label for index in part for label in units[index].loads)
        held += part if all(holders.values()) else []
    return [held] if held else []


def _deal(units: Sequence[_Unit], count: int, seed: int) -> list[list[int]]:
    """Each fold's units. The largest go first, each to the fold that has least of its classes.

    The last fold leaves every class to training if any can, and is the most like the whole.
    """
    order = [index for index, unit in enumerate(units) if unit.size > 0]
    count = min(count, len(order))
    holders = Counter(label for index in order for label in units[index].loads)
    # With no class in two units, nothing that is held out could have been learnt.
    if count < 2 or max(holders.values(), default=0) < 2:
        return []
    random.Random(seed).shuffle(order)
    order.sort(key=lambda index: -units[index].size)

    # None stands for the size, so that folds are even in that too.
    loads: list[dict[str | None, float]] = [{None: u.size, **u.loads} for u in units]  # type: ignore[dict-item]
    totals: dict[str | None, float] = defaultdict(float)
    for index in order:
        for label, load in loads[index].items():
            totals[label] += load
    shares = {label: np.zeros(count) for label in totals}
    spare = holders.copy()
    can_spare = any(all(holders[label] > 1 for label in units[i].loads) for i in order)
    folds: list[list[int]] = [[] for _ in range(count)]
    for index in order:
        parts = {label: load / totals[label] for label, load in loads[index].items()}
        crowding = np.sum([shares[label] * share for label, share in parts.items()], axis=0)
        # The first fold is filled first, and never takes a class's last unit.
        if can_spare and any(spare[label] == 1 for label in units[index].loads):
            crowding[0] = math.inf
        fold = int(crowding.argmin())
        folds[fold].append(index)
        for label, share in parts.items():
            shares[label][fold] += share
        if fold == 0:
            spare.subtract(units[index].loads.keys())
    folds[0] += [index for index, unit in enumerate(units) if unit.size <= 0]

    unevenness = np.square(np.stack([*shares.values()]) - 1 / count).sum(0)

    def faults(fold: int) -> tuple[int, float]:
        taken = Counter(label for index in folds[fold] for label in units[index].loads)
        return sum(taken[label] == holders[label] for label in taken), unevenness[fold]

    return [folds[fold] for fold in sorted(range(count), key=faults, reverse=True)]


def _time_unit(family: Sequence[Times], stretches: Sequence[Stretch]) -> _Unit:
    size, loads = 0.0, defaultdict[str, float](float)
    for video in family:
        size += total_seconds(clip(video.scored, stretches))
        for label, covered in video.classes.items():
            if present := clip(covered, stretches):
                loads[label] += total_seconds(present)
    return _Unit(size, loads)


def times_of(video: LabelledVideo, seconds: float) -> Times:
    scored = intersect(scored_for(video), [(0.0, seconds)])
    by_label = defaultdict(list)
    for segment in video.segments or ():
        by_label[segment.label].append((segment.start_seconds, segment.end_seconds))
    classes = {}
    for label, stretches in by_label.items():
        shorter, longer = sorted((union(stretches), scored), key=len)
        classes[label] = clip(longer, shorter)
    return Times(scored, classes)


def _scored_time(family: Sequence[Times]) -> tuple[Stretch, ...]:
    return union(stretch for video in family for stretch in video.scored)


def _cut_blocks(family: Sequence[Times], count: int) -> list[Stretch]:
    """Cut the whole time line into `count` blocks of equal scored time, or leave it as one."""
    scored = _scored_time(family)
    length = total_seconds(scored)
    cuts: list[float] = []
    passed = 0.0
    for start, end in scored:
        while (
            len(cuts) + 1 < count
            and (due := (len(cuts) + 1) * length / count - passed) < end - start
        ):
            cuts.append(start + due)
        passed += end - start
    return list(pairwise([-math.inf, *cuts, math.inf]))


def within(video: LabelledVideo, scored: tuple[Stretch, ...]) -> LabelledVideo:
    """The video with only this time scored, and the segments that reach into it."""
    segments = tuple(
        segment
        for segment in video.segments or ()
        if reaches(scored, segment.start_seconds, segment.end_seconds)
    )
    labels = tuple(sorted({segment.label for segment in segments}))
    return replace(video, labels=labels, segments=segments, scored=scored)
