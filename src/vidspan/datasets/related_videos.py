"""Which matching videos stay on one side of a validation split."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from vidspan.datasets.leaks import Match
from vidspan.labels.labelled import Key, LabelledVideo, is_learnt

_FEW_VIDEOS = 4


@dataclass(frozen=True)
class Relations:
    """What the pictures say about which videos belong together."""

    matches: list[Match]
    """The surest first."""
    scenes: dict[Key, int]
    """Of the training and validation videos whose pictures were read."""


def ties(videos: Sequence[LabelledVideo], matches: Sequence[Match]) -> list[list[Key]]:
    """Pairs for `together`, from `matches` in order of certainty.

    Identical files are always tied. Other matches chain, also through groups, and a chain is cut
    at its weakest links rather than take so much of a class that none could be held out.
    """
    from scipy.cluster.hierarchy import DisjointSet

    learnt = [video for video in videos if is_learnt(video)]
    # None stands for the class of all videos.
    classes = {video.key: Counter([None, *video.labels]) for video in learnt}
    totals = Counter(label for counts in classes.values() for label in counts)
    chains = DisjointSet(classes)

    def join(one: Key, other: Key) -> bool:
        """Whether the chain is still short enough. One that is not stays closed to weaker links."""
        one, other = chains[one], chains[other]
        shared = classes[one].keys() & classes[other].keys()
        if chains.merge(one, other):
            kept = chains[one]
            classes[kept].update(classes.pop(other if kept == one else one))
        return all(classes[chains[one]][label] <= _most(totals[label]) for label in shared)

    first: dict[str, Key] = {}
    for video in learnt:
        if video.group is not None:
            join(first.setdefault(video.group, video.key), video.key)
    return [
        [match.one, match.other]
        for match in matches
        if match.one in chains
        and match.other in chains
        and (join(match.one, match.other) or match.kind == "identical")
    ]


def _most(total: int) -> int:
    """How many of a class's videos one chain may hold: half, or more of a tiny class."""
    return max(total // 2, min(_FEW_VIDEOS, total - 1), 2)
