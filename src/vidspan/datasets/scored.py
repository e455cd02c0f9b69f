"""The time that was scored for each class. Outside it, a class is neither present nor absent."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vidspan.labels.labelled import LabelledVideo, Stretch
from vidspan.labels.stretches import WHOLE, clip, reaches, subtract


def scored_for(video: LabelledVideo, label: str | None = None) -> tuple[Stretch, ...]:
    """For one class, or else for any."""
    scored = WHOLE if video.scored is None else video.scored
    unknown = next((time for name, time in video.unknown if name == label), None)
    return subtract(scored, unknown) if unknown else scored


def unknown_at(video: LabelledVideo, classes: Sequence[str], seconds: np.ndarray) -> np.ndarray:
    """(times, classes) bool: which of them nobody looked for, at times that are scored."""
    found, unknown = np.zeros((len(seconds), len(classes)), bool), dict(video.unknown)
    for column, name in enumerate(classes if unknown and len(seconds) else ()):
        if time := clip(unknown.get(name, ()), [(seconds.min(), seconds.max() + 1)]):
            found[:, column] = np.ravel(time).searchsorted(seconds, "right") % 2
    return found


def unknown_in(video: LabelledVideo, classes: Sequence[str]) -> np.ndarray:
    """(classes,) bool: those that were not seen, and may have been missed."""
    scored = scored_for(video)
    missed = {name for name, time in video.unknown if any(reaches(time, *each) for each in scored)}
    return np.isin(classes, [*missed.difference(video.labels)])


def as_known(video: LabelledVideo, multi_label: bool) -> LabelledVideo:
    """Without the labels that lie where their class is unknown.

    Unless the task is `multi_label`, a video's one label rules out every other class.
    """
    if not (video.unknown and multi_label):
        return replace(video, unknown=()) if video.unknown else video
    known = {name: subtract([(-math.inf, math.inf)], time) for name, time in video.unknown}
    if video.segments is None:
        return replace(video, labels=tuple(name for name in video.labels if name not in known))
    segments = []
    for each in video.segments:
        if each.label in known:
            parts = clip(known[each.label], [(each.start_seconds, each.end_seconds)])
            segments += [replace(each, start_seconds=a, end_seconds=b) for a, b in parts]
        else:
            segments.append(each)
    labels = tuple(sorted({each.label for each in segments}))
    return replace(video, labels=labels, segments=tuple(segments))
