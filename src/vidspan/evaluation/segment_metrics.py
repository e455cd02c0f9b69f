"""How well timelines and their segments agree with segment labels, by frame and by segment."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import compress, pairwise
from typing import Any

import numpy as np

from vidspan.datasets.overlap import labels_exclusive
from vidspan.datasets.scored import scored_for, unknown_at
from vidspan.evaluation.confusion import UNREADABLE, Confusion
from vidspan.evaluation.matching import count_matches, covered, match, parts_within
from vidspan.evaluation.metrics import average_precision, mean_over_labelled, precision_recall_f1
from vidspan.evaluation.steps import NO_STEP, are_steps
from vidspan.inference.segments import find_segments
from vidspan.inference.timeline import Timeline
from vidspan.labels.labelled import LabelledVideo, Stretch
from vidspan.labels.stretches import intersect, reaches, subtract, total_seconds, union
from vidspan.store.spec import SegmentRules
from vidspan.video.clock import frame_seconds
from vidspan.video.info import VideoInfo

_IOUS = ("0.3", "0.5", "0.7")
_USUAL_FPS, _MAX_UNREAD_FRAMES = 25, 200_000


@dataclass(frozen=True)
class ClassSegmentMetrics:
    """One class's figures. Those that need labels of the class are None without any."""

    frame_ap: float | None
    frame_f1: float | None
    segment_ap: dict[str, float | None]
    time_agreement: float | None
    """Over all videos, the smaller of the labelled and found totals divided by the larger."""
    labelled_seconds: float
    found_seconds: float
    labelled_segments: int
    """Those that touch or overlap count as one, as in a summary."""
    found_segments: int
    frame_precision: float | None
    frame_recall: float | None
    bout_precision: float | None
    """A found segment is right if it matches a labelled one at a temporal IoU of 0.5."""
    bout_recall: float | None
    bout_f1: float | None
    false_alarms: int
    """Found segments that overlap no labelled one of the class."""
    false_alarms_per_hour: float | None
    """In the time that was scored for the class. None if there is none."""


@dataclass(frozen=True, eq=False)
class Compared:
    """One video's labels beside what was found, both cut to its scored time.

    Labels that are no class come last, in `labelled` and `found` and in the arrays' columns.
    """

    video: LabelledVideo
    info: VideoInfo
    is_read: bool
    scored: tuple[Stretch, ...]
    labelled: dict[str, list[Stretch]]
    found: dict[str, dict[Stretch, float]]
    """With each segment's score."""
    truth: np.ndarray
    said: np.ndarray
    """These two are (frames, labels) bool."""
    scores: np.ndarray
    """(frames, classes)."""

    def steps(self) -> tuple[np.ndarray, np.ndarray]:
        """The columns of the true and of the found class, in the frames that have a label."""
        strongest = np.where(self.said[:, : self.scores.shape[1]], self.scores, -1).argmax(1)
        said, has_label = np.where(self.said.any(1), strongest, NO_STEP), self.truth.any(1)
        return self.truth.argmax(1)[has_label], said[has_label]


class SegmentTally:
    """Add each video, then ask for the figures. Only scored time and the given classes count."""

    def __init__(self, classes: Sequence[str]) -> None:
        self._classes = classes
        self.videos: list[Compared] = []

    def add(
        self, video: LabelledVideo, timeline: Timeline | None, info: VideoInfo, rules: SegmentRules
    ) -> None:
        """Without a `timeline`, the video could not be read."""

        @cache
        def scored(label: str | None = None) -> tuple[Stretch, ...]:
            return intersect(scored_for(video, label), [(0.0, info.seconds)])

        # Rounded as labels are, since an edge often lies exactly at the middle of a frame.
        frames = frame_seconds(info.frames, info.fps)
        frames = frames[covered(frames, scored())]
        labelled: dict[str, list[Stretch]] = {name: [] for name in self._classes}
        for each in video.segments or ():
            parts = parts_within((each.start_seconds, each.end_seconds), scored(each.label))
            labelled.setdefault(each.label, []).extend(parts)
        found: dict[str, dict[Stretch, float]] = {name: {} for name in labelled}
        scores = np.full((len(frames), len(self._classes)), np.nan, np.float32)
        if timeline:
            scores[:] = timeline.at(frames)
            scores[unknown_at(video, self._classes, frames)] = np.nan
            for one in find_segments(timeline, rules, info.seconds):
                parts = parts_within((one.start_seconds, one.end_seconds), scored(one.label))
                found[one.label] |= dict.fromkeys(parts, one.score)
        truth = np.stack([covered(frames, times) for times in labelled.values()], axis=1)
        said = np.stack([covered(frames, times) for times in found.values()], axis=1)
        self.videos.append(
            Compared(video, info, bool(timeline), scored(), labelled, found, truth, said, scores)
        )

    def add_unreadable(self, video: LabelledVideo) -> bool:
        """Whether it has segments, all of which are missed.

        It is taken to end with the last of them, and to have the rate of the first video.
        """
        seconds = max((segment.end_seconds for segment in video.segments or ()), default=0)
        if not 0 < seconds < math.inf:
            return False
        fps = self.videos[0].info.fps if self.videos else _USUAL_FPS
        frames = min(math.ceil(seconds * fps), _MAX_UNREAD_FRAMES)
        self.add(video, None, VideoInfo(frames, 1, 1, seconds), SegmentRules())
        return True

    @property
    def seconds(self) -> float:
        """The scored time of the videos that could be read."""
        return sum(total_seconds(each.scored) for each in self.videos if each.is_read)

    @property
    def confusion(self) -> Confusion:
        confusion = Confusion(self._classes, "seconds")
        for each in self.videos:
            changes = np.flatnonzero(np.diff(np.hstack([each.truth, each.said]), axis=0).any(1)) + 1
            for first, end in pairwise(sorted({0, *changes.tolist(), len(each.truth)})):
                true = compress(each.labelled, each.truth[first])
                said = compress(each.found, each.said[first]) if each.is_read else [UNREADABLE]
                confusion.add(true, said, (end - first) / each.info.fps)
        return confusion

    def are_steps(self, rules: SegmentRules) -> bool:
        """For a model of steps, time without a label is no obstacle, and is left out."""
        if rules.steps:
            return labels_exclusive([each.video for each in self.videos])
        return are_steps([(each.video, each.info) for each in self.videos])

    def per_class(self) -> dict[str, ClassSegmentMetrics]:
        return {name: self._of_class(name, column) for column, name in enumerate(self._classes)}

    def _of_class(self, name: str, column: int) -> ClassSegmentMetrics:
        truth, said, scores = (
            np.concatenate([getattr(each, part)[:, column] for each in self.videos])
            for part in ("truth", "said", "scores")
        )
        seconds = sum(
            total_seconds(subtract(each.scored, dict(each.video.unknown).get(name, ())))
            for each in self.videos
            if each.is_read
        )
        sides = [(each.labelled[name], each.found[name]) for each in self.videos]
        sides = [side for side in sides if any(side)]
        joined = [(union(labelled), union(found)) for labelled, found in sides]
        totals = np.array([[*map(total_seconds, pair)] for pair in joined]).reshape(-1, 2)
        matched = sum(count_matches(found, labelled)[0] for labelled, found in joined)
        true_count, found_count = (sum(len(pair[side]) for pair in joined) for side in (0, 1))
        alarms = sum(not reaches(true, *one) for true, found in joined for one in found)
        by_frame = precision_recall_f1(int((truth & said).sum()), int(said.sum()), int(truth.sum()))
        by_segment = precision_recall_f1(matched, found_count, true_count)
        return ClassSegmentMetrics(
            frame_ap=average_precision(truth, scores) if truth.any() else None,
            frame_f1=by_frame[2] if truth.any() else None,
            segment_ap={x: _detection_ap(sides, float(x)) if true_count else None for x in _IOUS},
            time_agreement=float(totals.min(1).sum() / totals.max(1).sum()) if true_count else None,
            labelled_seconds=round(math.fsum(totals[:, 0]), 3),
            found_seconds=round(math.fsum(totals[:, 1]), 3),
            labelled_segments=true_count,
            found_segments=found_count,
            frame_precision=by_frame[0],
            frame_recall=by_frame[1],
            bout_precision=by_segment[0],
            bout_recall=by_segment[1],
            bout_f1=by_segment[2] if true_count else None,
            false_alarms=alarms,
            false_alarms_per_hour=3600 * alarms / seconds if seconds else None,
        )


def over_classes(each: Sequence[ClassSegmentMetrics], seconds: float) -> dict[str, Any]:
    """The figures of segments for all classes together. Means are over those that occur."""
    ious = each[0].segment_ap if each else {}
    rates = [one.false_alarms_per_hour or 0.0 for one in each]

    def mean(figures: Iterable[float | None]) -> float | None:
        return mean_over_labelled(figures, (one.labelled_segments for one in each))

    return {
        "frame_f1": mean(one.frame_f1 for one in each),
        "bout_f1": mean(one.bout_f1 for one in each),
        "segment_map": {iou: mean(one.segment_ap[iou] for one in each) for iou in ious} or None,
        "time_agreement": mean(one.time_agreement for one in each),
        "scored_seconds": round(seconds, 3) if each else None,
        "false_alarms_per_hour": sum(rates) if seconds else None,
    }


def _detection_ap(sides: Sequence[tuple[list[Stretch], dict[Stretch, float]]], iou: float) -> float:
    """Interpolated, as in THUMOS and ActivityNet: a hit has the best precision at or after it."""
    scores = [score for _, found in sides for score in found.values()]
    hits = [hit for true, found in sides for hit in match([*found], [*found.values()], true, iou)]
    ranked = np.array(hits, dtype=bool)[np.argsort(np.negative(scores), kind="stable")]
    precision = np.cumsum(ranked) / np.arange(1, len(ranked) + 1)
    labelled = sum(len(true) for true, _ in sides)
    return float(np.maximum.accumulate(precision[::-1])[::-1][ranked].sum() / labelled)
