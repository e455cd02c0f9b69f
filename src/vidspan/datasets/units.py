"""What is held out whole, so that a score speaks for new videos: groups, scenes or videos."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from vidspan.datasets.leaks import Match
from vidspan.datasets.related_videos import Relations, ties
from vidspan.datasets.splits import find_families
from vidspan.errors import InputError
from vidspan.labels.labelled import Key, LabelledVideo, has_segments, values_of

HeldOut = Literal["given", "groups", "scenes", "stretches", "videos"]

ENOUGH = 3
_DOMINANT = 0.75
"""A scene with more of the videos leaves too little to train on, or to measure with."""


@dataclass(frozen=True)
class Units:
    kind: HeldOut
    members: list[list[int]]
    """The indices of each unit's videos. With `stretches`, those that are cut at the same times."""
    names: list[str]
    reason: str = ""
    """Why scenes are not held out, as a sentence."""


def find_units(
    videos: Sequence[LabelledVideo], relations: Relations, by: str | None = None
) -> Units:
    """The first kind of which there are enough: groups, scenes, videos, stretches.

    With `by`, the groups are that column's values, and two are enough.
    """
    if by is not None:
        values = values_of(videos, by)
        if len(set(values)) < 2:
            raise InputError(
                f"Every video has {values[0]!r} in the column {by!r}, so nothing can be held out "
                "by it. Choose a column with two or more values."
            )
        grouped = [replace(v, group=value) for v, value in zip(videos, values, strict=True)]
        return _groups(grouped, relations.matches, 2)
    if len({video.group for video in videos} - {None}) >= ENOUGH:
        return _groups(videos, relations.matches, ENOUGH)

    bare = [replace(video, group=None) for video in videos]
    together = ties(bare, relations.matches)
    scenes = _scenes(bare, together, relations.scenes)
    reason = _why_not(videos, scenes, relations.scenes)
    if reason is None:
        return scenes
    members = find_families(bare, together)
    if has_segments(videos) and len(members) < ENOUGH:
        # The videos of a group may be views of the same moments.
        members = find_families(videos, together)
        return Units("stretches", members, _file_names(videos, members))
    return Units("videos", members, _file_names(videos, members), reason)


def few_groups_warning(videos: Sequence[LabelledVideo]) -> str | None:
    groups = sorted({video.group for video in videos if video.group is not None})
    if not 0 < len(groups) < ENOUGH:
        return None
    have = "is only one group" if len(groups) == 1 else "are only two groups"
    return (
        f"There {have} ({' and '.join(map(repr, groups))}), too few to hold out whole, so the "
        "score cannot speak for a new subject. Record at least three."
    )


def _groups(videos: Sequence[LabelledVideo], matches: Sequence[Match], least: int) -> Units:
    """Two groups that share a copy are one unit, unless that leaves fewer than `least`."""
    grouped = {video.key for video in videos if video.group is not None}
    # The user's groups say more than a likeness of the pictures does.
    binding = [m for m in matches if m.kind != "scene" or not {m.one, m.other} <= grouped]
    members = find_families(videos, ties(videos, binding))
    if len(members) < least:
        members = find_families(videos, ())
    names = [
        " + ".join(sorted({videos[index].group or "" for index in unit} - {""})) or file_name
        for unit, file_name in zip(members, _file_names(videos, members), strict=True)
    ]
    return Units("groups", members, names)


def _scenes(
    videos: Sequence[LabelledVideo], together: Sequence[Sequence[Key]], scenes: Mapping[Key, int]
) -> Units:
    """A video whose picture was not read is a scene of its own."""
    keys = defaultdict(list)
    for key, scene in scenes.items():
        keys[scene].append(key)
    members = sorted(find_families(videos, [*together, *keys.values()]), key=len, reverse=True)
    return Units("scenes", members, [f"scene {number + 1}" for number in range(len(members))])


def _why_not(videos: Sequence[LabelledVideo], units: Units, seen: Mapping[Key, int]) -> str | None:
    """None if these scenes can be held out, and else the reason, if it is worth saying."""
    sizes = [n for unit in units.members if (n := sum(videos[i].key in seen for i in unit))]
    if sum(sizes) < ENOUGH:
        return ""
    if max(sizes) > _DOMINANT * sum(sizes):
        return f"{'The' if len(sizes) == 1 else 'Most'} videos seem to come from one fixed camera."
    if len(sizes) < ENOUGH:
        return "The videos show only two places, so the score cannot speak for a new one."
    classes = [{label for i in unit for label in videos[i].labels} for unit in units.members]
    holders = Counter(label for labels in classes for label in labels)
    if not any(labels and all(holders[label] > 1 for label in labels) for labels in classes):
        return "Each place has a class of its own, so the score cannot speak for a new place."
    return None


def _file_names(videos: Sequence[LabelledVideo], members: Sequence[Sequence[int]]) -> list[str]:
    """Of each unit's first video, with its folder where the name alone would be ambiguous."""
    firsts = [replace(videos[unit[0]], track=None) for unit in members]
    counts = Counter(video.name for video in firsts)
    return [v.name if counts[v.name] == 1 else f"{v.path.parent.name}/{v.name}" for v in firsts]
