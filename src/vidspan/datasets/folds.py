"""Folds for cross-validation: every video, or every stretch, is held out exactly once."""

from __future__ import annotations

import math
import random
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from vidspan.datasets.splits import (
    Sides,
    Unit,
    cut_blocks,
    scored_time,
    sides,
    time_unit,
    times_of,
    video_unit,
    within,
)
from vidspan.labels.labelled import LabelledVideo, Stretch, has_segments
from vidspan.labels.stretches import WHOLE, intersect, subtract, total_seconds

_MOST_BLOCKS = 4
"""Of one recording in one fold. More balance the classes better, and lose more time to gaps."""


def fold_videos(
    videos: Sequence[LabelledVideo],
    members: Sequence[Sequence[int]],
    seconds: Mapping[Path, float],
    *,
    count: int,
    seed: int,
) -> list[Sides]:
    """Up to `count` folds that keep the videos of each list of indices in `members` together."""
    families = [[videos[index] for index in unit] for unit in members]
    if has_segments(videos):
        times = ([times_of(video, seconds[video.path]) for video in each] for each in families)
        units = [time_unit(each, WHOLE, WHOLE) for each in times]
    else:
        units = [video_unit(each) for each in families]
    return [
        sides(videos, {index for unit in fold for index in members[unit]})
        for fold in _deal(units, count, seed)
    ]


def fold_stretches(
    videos: Sequence[LabelledVideo],
    members: Sequence[Sequence[int]],
    seconds: Mapping[Path, float],
    *,
    count: int,
    seed: int,
    gap_seconds: float,
) -> list[Sides]:
    """Up to `count` folds of blocks of time. Training keeps `gap_seconds` away from each block."""
    times = [times_of(video, seconds[video.path]) for video in videos]
    blocks, units = [], []
    for indices in members:
        family = [times[index] for index in indices]
        gaps = total_seconds(scored_time(family)) / max(gap_seconds, 0.1)
        rounds = min(max(gaps // (10 * count), 1), _MOST_BLOCKS)
        for block in cut_blocks(family, int(min(rounds * count, gaps / 3))):
            blocks.append((indices, block))
            units.append(time_unit(family, [block], [block]))

    folds = []
    for fold in _deal(units, count, seed):
        held: dict[int, list[Stretch]] = defaultdict(list)
        for indices, block in (blocks[unit] for unit in fold):
            for index in indices:
                held[index].append(block)
        training, validation = [], []
        for index, video in enumerate(videos):
            near = [(start - gap_seconds, end + gap_seconds) for start, end in held[index]]
            if kept := subtract(times[index].scored, near):
                training.append(within(video, kept) if near else video)
            if taken := intersect(times[index].scored, held[index]):
                validation.append(within(video, taken))
        folds.append((training, validation))
    return folds


def _deal(units: Sequence[Unit], count: int, seed: int) -> list[list[int]]:
    """Each fold's units. The largest go first, each to the fold that has least of its classes.

    The last fold leaves every class to training if any can, and is the most like the whole.
    """
    order = [index for index, unit in enumerate(units) if unit.size > 0]
    count = min(count, len(order))
    holders = Counter(label for index in order for label in units[index].classes)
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
    can_spare = any(all(holders[label] > 1 for label in units[i].classes) for i in order)
    folds: list[list[int]] = [[] for _ in range(count)]
    for index in order:
        own = {label: load / totals[label] for label, load in loads[index].items()}
        crowding = np.sum([shares[label] * share for label, share in own.items()], axis=0)
        # The first fold is filled first, and never takes a class's last unit.
        if can_spare and any(spare[label] == 1 for label in units[index].classes):
            crowding[0] = math.inf
        fold = int(crowding.argmin())
        folds[fold].append(index)
        for label, share in own.items():
            shares[label][fold] += share
        if fold == 0:
            spare.subtract(units[index].classes)
    folds[0] += [index for index, unit in enumerate(units) if unit.size <= 0]

    unevenness = np.square(np.stack([*shares.values()]) - 1 / count).sum(0)

    def faults(fold: int) -> tuple[int, float]:
        taken = Counter(label for index in folds[fold] for label in units[index].classes)
        return sum(taken[label] == holders[label] for label in taken), unevenness[fold]

    return [folds[fold] for fold in sorted(range(count), key=faults, reverse=True)]
