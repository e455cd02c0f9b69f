"""Whether a data set's classes exclude each other."""

from __future__ import annotations

from collections.abc import Iterable

from vidspan.labels.labelled import LabelledVideo, Stretch
from vidspan.labels.stretches import total_seconds, union

# Hand-drawn boundaries overlap a little even where behaviours exclude each other.
_ACCIDENTAL_OVERLAP = 0.005


def labels_exclusive(videos: Iterable[LabelledVideo]) -> bool:
    """Whether different classes are practically never on at once, or in one video without times."""
    summed = covered = 0.0
    for video in videos:
        if video.segments is None and len(video.labels) > 1:
            return False
        by_label: dict[str, list[Stretch]] = {}
        for segment in video.segments or ():
            stretch = (segment.start_seconds, segment.end_seconds)
            by_label.setdefault(segment.label, []).append(stretch)
        own = [union(stretches) for stretches in by_label.values()]
        summed += sum(map(total_seconds, own))
        covered += total_seconds(union(stretch for each in own for stretch in each))
    return summed - covered <= _ACCIDENTAL_OVERLAP * summed
