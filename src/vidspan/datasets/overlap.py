"""Whether a data set's classes exclude each other."""

from __future__ import annotations

from collections.abc import Sequence

from vidspan.labels.labelled import LabelledVideo, Stretch
from vidspan.labels.stretches import subtract, total_seconds, union

# Hand-drawn boundaries overlap a little even where behaviours exclude each other.
_ACCIDENTAL_OVERLAP = 0.005


def labels_exclusive(videos: Sequence[LabelledVideo]) -> bool:
    """Whether different classes are practically never on at once, or in one video without times.

    Only time in which all were looked for can show that, so each must occur in such time.
    """
    classes = {label for video in videos for label in video.labels}
    summed = overlap = 0.0
    shown: set[str] = set()
    for video in videos:
        unknown = [each for name, time in video.unknown if name in classes for each in time]
        if video.segments is None:
            if len(video.labels) > 1:
                return False
            shown.update(() if unknown else video.labels)
        by_label: dict[str, list[Stretch]] = {}
        for segment in video.segments or ():
            stretch = (segment.start_seconds, segment.end_seconds)
            by_label.setdefault(segment.label, []).append(stretch)
        unions = [union(stretches) for stretches in by_label.values()]
        covered = total_seconds(union(stretch for each in unions for stretch in each))
        overlap += sum(map(total_seconds, unions)) - covered
        known = {label: subtract(each, unknown) for label, each in by_label.items()}
        summed += sum(map(total_seconds, known.values()))
        shown.update(label for label, each in known.items() if each or not unknown)
    return shown >= classes and overlap <= _ACCIDENTAL_OVERLAP * summed
