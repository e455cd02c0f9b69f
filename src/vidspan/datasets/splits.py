"""Holding out a share of the videos, or of their time, with every class left to training.

`released_split` builds on these functions, so what they return must stay as it is.
"""

from __future__ import annotations

import math
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from vidspan.datasets.scored import scored_for
from vidspan.errors import InputError
from vidspan.labels.labelled import Key, LabelledVideo, Stretch
from vidspan.labels.stretches import WHOLE, clip, intersect, reaches, subtract, total_seconds, union

Sides = tuple[list[LabelledVideo], list[LabelledVideo]]
"""The training videos and the validation videos, each in the order given."""


@dataclass(frozen=True)
class Unit:
    """What goes to one side as a whole. Sizes and loads are in videos or in seconds."""

    size: float
    loads: Mapping[str, float]
    """How much of each class validation gains with it."""
    classes: frozenset[str]
    """The classes that training loses with it."""


@dataclass(frozen=True)
class Times:
    """A video's scored time, and the part of it that each class covers."""

    scored: tuple[Stretch, ...]
    classes: Mapping[str, tuple[Stretch, ...]]


def hold_out(
    videos: Sequence[LabelledVideo],
    *,
    share: float,
    seed: int,
    together: Iterable[Sequence[Key]] = (),
) -> Sides:
    """Hold out about `share` of each class's videos.

    Each `group` and each set in `together` stays on one side. Every class keeps a training
    example, so validation may be empty for tiny data.
    """
    _check_share(share)
    families = find_families(videos, together)
    units = [video_unit([videos[index] for index in family]) for family in families]
    chosen = _choose(units, share, seed, cover=False)
    return sides(videos, {index for unit in chosen for index in families[unit]})


def hold_out_recordings(
    videos: Sequence[LabelledVideo],
    seconds: Mapping[Path, float],
    *,
    share: float,
    seed: int,
    together: Iterable[Sequence[Key]] = (),
) -> Sides:
    """`hold_out` for segment labels: the share is of scored time. `seconds` are the lengths."""
    _check_share(share)
    families = find_families(videos, together)
    times = [times_of(video, seconds[video.path]) for video in videos]
    units = [time_unit([times[index] for index in family], WHOLE, WHOLE) for family in families]
    chosen = _choose(units, share, seed, cover=True)
    return sides(videos, {index for unit in chosen for index in families[unit]})


def hold_out_stretches(
    videos: Sequence[LabelledVideo],
    seconds: Mapping[Path, float],
    *,
    share: float,
    seed: int,
    gap_seconds: float,
    together: Iterable[Sequence[Key]] = (),
) -> Sides:
    """Hold out about `share`, above 0, of the scored time by cutting the recordings.

    A video then appears on both sides, with `scored` stretches at least `gap_seconds` apart and
    the segments that reach into them. The videos of a group are cut at the same times, as they may
    be views of the same moments.
    """
    _check_share(share)
    families = find_families(videos, together)
    times = [times_of(video, seconds[video.path]) for video in videos]
    members = [[times[index] for index in family] for family in families]
    units = [time_unit(family, WHOLE, WHOLE) for family in members]
    blocks = []
    for number, family in enumerate(members):
        gaps = total_seconds(scored_time(family)) / max(gap_seconds, 0.1)
        count = int(min(max(gaps / 10, 1 / share + 0.5), 4 / share, gaps / 3, 200))
        blocks += [(number, block) for block in cut_blocks(family, count)]
    parts = [
        time_unit(members[number], [block], _core([block], gap_seconds)) for number, block in blocks
    ]
    # The gaps come out of the held-out blocks, so more of them are needed for the same time.
    stretch = sum(unit.size for unit in units) / max(sum(part.size for part in parts), 1e-9)
    held: dict[int, list[Stretch]] = defaultdict(list)
    for part in _choose(parts, min(share * stretch, max(share, 0.5)), seed, cover=True):
        number, block = blocks[part]
        for index in families[number]:
            held[index].append(block)

    train, validation = [], []
    for index, video in enumerate(videos):
        if index not in held:
            train.append(video)
            continue
        scored = times[index].scored
        if kept := subtract(scored, held[index]):
            train.append(within(video, kept))
        if taken := intersect(scored, _core(held[index], gap_seconds)):
            validation.append(within(video, taken))
    return (train, validation) if validation else (list(videos), [])


def _check_share(share: float) -> None:
    if not 0 <= share < 1:
        raise InputError(f"The validation share must be at least 0 and below 1; got {share}.")


def find_families(
    videos: Sequence[LabelledVideo], together: Iterable[Sequence[Key]]
) -> list[list[int]]:
    """The indices of videos that are tied to each other, directly or through other videos."""
    parents = list(range(len(videos)))

    def root(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    first: dict[Key | str, int] = {}
    for index, video in enumerate(videos):
        for key in (video.key, video.group):
            if key is not None:
                parents[root(index)] = root(first.setdefault(key, index))
    for keys in together:
        for one, other in pairwise(first[key] for key in keys if key in first):
            parents[root(one)] = root(other)
    families = defaultdict(list)
    for index in range(len(videos)):
        families[root(index)].append(index)
    return list(families.values())


def sides(videos: Sequence[LabelledVideo], held: set[int]) -> Sides:
    return (
        [video for index, video in enumerate(videos) if index not in held],
        [video for index, video in enumerate(videos) if index in held],
    )


def _choose(units: Sequence[Unit], share: float, seed: int, *, cover: bool) -> set[int]:
    """The units to hold out, by iterative stratification: the rarest class picks first.

    `cover` goes somewhat past the share to give validation an example of every class.
    """
    order = [index for index, unit in enumerate(units) if unit.size > 0]
    random.Random(seed).shuffle(order)
    totals: dict[str, float] = defaultdict(float)
    holders = defaultdict(list)
    for index in order:
        for label, load in units[index].loads.items():
            totals[label] += load
            holders[label].append(index)
    rarest_first = sorted(holders, key=lambda label: (len(holders[label]), label))
    in_training = Counter(label for unit in units for label in unit.classes)
    total_size = sum(unit.size for unit in units)
    held: dict[str, float] = defaultdict(float)
    held_size = 0.0
    chosen: set[int] = set()

    def is_free(index: int) -> bool:
        spare = all(in_training[label] > 1 for label in units[index].classes)
        return spare and index not in chosen and len(chosen) + 1 < len(units)

    def take(index: int) -> None:
        nonlocal held_size
        chosen.add(index)
        held_size += units[index].size
        in_training.subtract(units[index].classes)
        for label, load in units[index].loads.items():
            held[label] += load

    def excess(label: str, load: float) -> float:
        """At most 0 if `load` more brings the class nearer to its share."""
        return (held[label] + load / 2) / totals[label] - share

    def fits(index: int, slack: float) -> bool:
        return held_size + units[index].size / 2 <= slack * share * total_size

    if cover:
        for label in rarest_first:
            if not held[label]:
                free = [index for index in holders[label] if is_free(index) and fits(index, 1.25)]
                if free:
                    take(
                        min(
                            free, key=lambda index: max(excess(label, units[index].loads[label]), 0)
                        )
                    )
    for label in rarest_first:
        for index in holders[label]:
            loads = units[index].loads
            if (
                excess(label, loads[label]) <= 0
                and sum(load * excess(other, load) for other, load in loads.items()) <= 0
                and (not cover or fits(index, 1.25))
                and is_free(index)
            ):
                take(index)
    # Small classes round down to nothing, and background belongs to no class.
    for index in order:
        wanted = all(excess(label, 0) < 0 for label in units[index].loads)
        if wanted and fits(index, 1) and is_free(index):
            take(index)
    if cover:
        for index in order:
            if fits(index, 0.8) and is_free(index):
                take(index)
    if not chosen and share * total_size >= 1:
        free = [index for index in order if is_free(index) and units[index].size <= total_size / 2]
        if free:
            take(min(free, key=lambda index: units[index].size))
    return chosen


def video_unit(family: Sequence[LabelledVideo]) -> Unit:
    loads = Counter(label for video in family for label in video.labels)
    return Unit(len(family), loads, frozenset(loads))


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


def time_unit(family: Sequence[Times], lost: Sequence[Stretch], gained: Sequence[Stretch]) -> Unit:
    """The unit by which training loses the stretches `lost` and validation gains `gained`."""
    size = 0.0
    loads: dict[str, float] = defaultdict(float)
    classes = set()
    for video in family:
        size += total_seconds(clip(clip(video.scored, lost), gained))
        for label, stretches in video.classes.items():
            if present := clip(stretches, lost):
                classes.add(label)
                if load := total_seconds(clip(present, gained)):
                    loads[label] += load
    return Unit(size, loads, frozenset(classes))


def scored_time(family: Sequence[Times]) -> tuple[Stretch, ...]:
    return union(stretch for video in family for stretch in video.scored)


def cut_blocks(family: Sequence[Times], count: int) -> list[Stretch]:
    """Cut the whole time line into `count` blocks of equal scored time, or leave it as one."""
    scored = scored_time(family)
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


def _core(blocks: Iterable[Stretch], gap_seconds: float) -> tuple[Stretch, ...]:
    return union((start + gap_seconds, end - gap_seconds) for start, end in union(blocks))


def within(video: LabelledVideo, scored: tuple[Stretch, ...]) -> LabelledVideo:
    """The video with only this time scored, and the segments that reach into it."""
    segments = tuple(
        segment
        for segment in video.segments or ()
        if reaches(scored, segment.start_seconds, segment.end_seconds)
    )
    labels = tuple(sorted({segment.label for segment in segments}))
    return replace(video, labels=labels, segments=segments, scored=scored)
