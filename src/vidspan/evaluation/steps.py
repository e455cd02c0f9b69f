"""The steps of a procedure, of which exactly one is on at every moment, and their usual scores.

The scores are those of action segmentation (Lea and others, 2017), as MS-TCN's `eval.py` has them.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from vidspan.datasets.overlap import labels_exclusive
from vidspan.datasets.scored import scored_for
from vidspan.labels.labelled import LabelledVideo, class_names
from vidspan.labels.stretches import intersect, subtract, total_seconds
from vidspan.video.info import VideoInfo

NO_STEP = -1
"""A frame that has none. It counts in accuracy and makes no segment, as the field's background."""

_OVERLAPS = ("0.1", "0.25", "0.5")
# People stop one step a moment before they start the next.
_ACCIDENTAL_GAPS = 0.02


@dataclass(frozen=True)
class StepScores:
    """All from 0 to 1."""

    accuracy: float
    """The share of all frames that have the right step."""
    edit: float
    """The mean over videos of how alike the found and the true sequence of steps are."""
    f1: dict[str, float]
    """Of all segments, by the intersection over union that makes a match."""


def are_steps(videos: Sequence[tuple[LabelledVideo, VideoInfo]]) -> bool:
    """Whether the labels practically never overlap, and cover the scored time.

    A table that names each step's last frame leaves that frame bare, which is no gap.
    """
    labelled = [video for video, _ in videos]
    if len(class_names(labelled)) < 2 or any(v.segments is None or v.unknown for v in labelled):
        return False
    scored = bare = 0.0
    for video, info in videos:
        time = intersect(scored_for(video), [(0.0, info.seconds)])
        gaps = subtract(time, ((s.start_seconds, s.end_seconds) for s in video.segments or ()))
        scored += total_seconds(time)
        bare += total_seconds(gaps) - len(gaps) / info.fps
    return bare <= _ACCIDENTAL_GAPS * scored and labels_exclusive(labelled)


def step_scores(videos: Iterable[tuple[np.ndarray, np.ndarray]]) -> StepScores:
    """Each video is its true and its predicted step numbers, both (frames,)."""
    right = frames = segments = 0
    edits, matched = [], dict.fromkeys(_OVERLAPS, 0)
    for truth, predicted in videos:
        if not len(truth):
            continue
        right, frames = right + int((truth == predicted).sum()), frames + len(truth)
        true, found = runs_of(truth), runs_of(predicted)
        segments += len(true) + len(found)
        edits.append(1 - _edit_distance(true[:, 0], found[:, 0]) / max(len(true), len(found), 1))
        nearest, overlaps = _best_overlaps(true, found)
        for least in matched:
            matched[least] += len(set(nearest[overlaps >= float(least)].tolist()))
    f1 = {least: 2 * count / max(segments, 1) for least, count in matched.items()}
    return StepScores(right / max(frames, 1), sum(edits) / max(len(edits), 1), f1)


def runs_of(steps: np.ndarray) -> np.ndarray:
    """(segments, 3): each one's step, first frame and end, from (frames,) step numbers."""
    edges = np.flatnonzero(np.diff(steps, prepend=NO_STEP, append=NO_STEP))
    runs = np.column_stack([steps[edges[:-1]], edges[:-1], edges[1:]])
    return runs[runs[:, 0] != NO_STEP]


def _edit_distance(first: np.ndarray, second: np.ndarray) -> int:
    """Levenshtein's, a row of its table at a time."""
    row = places = np.arange(len(second) + 1)
    for step in first:
        row = np.append(row[0] + 1, np.minimum(row[1:] + 1, row[:-1] + (second != step)))
        # An insertion costs 1 for each place that it moves along the row.
        row = np.minimum.accumulate(row - places) + places
    return int(row[-1])


def _best_overlaps(true: np.ndarray, found: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each found segment, the true one of its step with the highest IoU, and that IoU."""
    nearest, overlaps = np.zeros(len(found), int), np.zeros(len(found))
    steps, starts, ends = np.ascontiguousarray(true.T)
    for number, (step, start, end) in enumerate(found):
        near = np.arange(ends.searchsorted(start, "right"), starts.searchsorted(end))
        if len(near := near[steps[near] == step]):
            shared = np.minimum(ends[near], end) - np.maximum(starts[near], start)
            ious = shared / (np.maximum(ends[near], end) - np.minimum(starts[near], start))
            nearest[number], overlaps[number] = near[ious.argmax()], ious.max()
    return nearest, overlaps
