"""How well timelines and their segments agree with segment labels, by frame and by segment."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import compress, pairwise
from typing import Any, NamedTuple

import numpy as np

from vidspan.datasets.overlap import labels_exclusive
from vidspan.datasets.scored import scored_for, unknown_at
from vidspan.evaluation.confusion import UNREADABLE, Confusion
from vidspan.evaluation.matching import count_matches, covered, match, parts_within
from vidspan.evaluation.metrics import average_precision, mean_over_labelled, precision_recall_f1
from vidspan.evaluation.steps import NO_STEP, are_steps
from vidspan.inference.segments import FoundSegment, find_segments
from vidspan.inference.timeline import Timeline
from vidspan.labels.labelled import LabelledVideo, Stretch
from vidspan.labels.stretches import intersect, reaches, total_seconds, union
from vidspan.store.spec import SegmentRules
from vidspan.video.clock import frame_seconds
from vidspan.video.info import VideoInfo

_IOUS = ("0.3", "0.5", "0.7")
_MAX_UNREAD_FRAMES = 200_000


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


class Ribbons(NamedTuple):
    """One video's scored time, and each class's segments in it."""

    scored: tuple[Stretch, ...]
    labelled: dict[str, list[Stretch]]
    found: dict[str, list[Stretch]]


class SegmentTally:
    """Add each video, then ask for the figures. Only scored time and the given classes count."""

    def __init__(self, classes: Sequence[str]) -> None:
        self.confusion = Confusion(classes, "seconds")
        self.seconds = 0.0
        """The scored time of the videos that could be read."""
        self.counts: list[int] = []
        self.ribbons: list[Ribbons] = []
        self.steps: list[tuple[np.ndarray, np.ndarray]] = []
        """For each video: how many frames count, its segments, and the columns of the true and
        the found class in the frames that have a label."""
        self._videos: list[tuple[LabelledVideo, VideoInfo]] = []
        self._tallies = {name: _ClassTally() for name in classes}
        self._fps = 25.0
        self._truth = [np.zeros((0, len(classes)), bool)]
        self._scores = [np.zeros((0, len(classes)), np.float32)]

    def add(
        self, video: LabelledVideo, timeline: Timeline, info: VideoInfo, rules: SegmentRules
    ) -> None:
        self._fps = info.fps
        self._add(video, info, timeline, find_segments(timeline, rules, info.seconds))

    def add_unreadable(self, video: LabelledVideo) -> bool:
        """Whether it has segments, all of which are missed.

        It is taken to end with the last of them, and to have the rate of the last video added.
        """
        seconds = max((segment.end_seconds for segment in video.segments or ()), default=0)
        if not 0 < seconds < math.inf:
            return False
        frames = min(math.ceil(seconds * self._fps), _MAX_UNREAD_FRAMES)
        self._add(video, VideoInfo(frames, 1, 1, seconds), None, [])
        return True

    def are_steps(self, rules: SegmentRules) -> bool:
        """For a model of steps, time without a label is no obstacle, and is left out."""
        if rules.steps:
            return labels_exclusive([video for video, _ in self._videos])
        return are_steps(self._videos)

    def frames(self) -> tuple[np.ndarray, np.ndarray]:
        """Truth and scores, (frames, classes), of every video in the order of adding."""
        if len(self._truth) > 1:
            self._truth = [np.concatenate(self._truth)]
            self._scores = [np.concatenate(self._scores)]
        return self._truth[0], self._scores[0]

    def per_class(self) -> dict[str, ClassSegmentMetrics]:
        truth, scores = self.frames()
        return {
            name: tally.result(truth[:, column], scores[:, column])
            for column, (name, tally) in enumerate(self._tallies.items())
        }

    def _add(
        self,
        video: LabelledVideo,
        info: VideoInfo,
        timeline: Timeline | None,
        segments: Iterable[FoundSegment],
    ) -> None:
        @cache
        def scored(label: str | None = None) -> tuple[Stretch, ...]:
            return intersect(scored_for(video, label), [(0.0, info.seconds)])

        # Rounded as labels are, since an edge often lies exactly at the middle of a frame.
        frames = frame_seconds(info.frames, info.fps)
        frames = frames[covered(frames, scored())]

        # Labels that are no class come last, and count only in the confusion.
        labelled: dict[str, list[Stretch]] = {name: [] for name in self._tallies}
        for segment in video.segments or ():
            parts = parts_within(
                (segment.start_seconds, segment.end_seconds), scored(segment.label)
            )
            labelled.setdefault(segment.label, []).extend(parts)
        found: dict[str, dict[Stretch, float]] = {name: {} for name in labelled}
        for one in segments:
            parts = parts_within((one.start_seconds, one.end_seconds), scored(one.label))
            found[one.label] |= dict.fromkeys(parts, one.score)
        truth = np.stack([covered(frames, times) for times in labelled.values()], axis=1)
        said = np.stack([covered(frames, times) for times in found.values()], axis=1)

        names, classes = list(labelled), len(self._tallies)
        for column, (name, tally) in enumerate(self._tallies.items()):
            tally.add(truth[:, column], said[:, column], labelled[name], found[name])
            tally.hours += total_seconds(scored(name)) / 3600 if timeline else 0
        scores = np.full((len(frames), classes), 0 if timeline else np.nan, np.float32)
        if timeline:
            scores[:, [names.index(name) for name in timeline.classes]] = timeline.at(frames)
            scores[unknown_at(video, names[:classes], frames)] = np.nan
            self.seconds += total_seconds(scored())
        self._truth.append(truth[:, :classes])
        self._scores.append(scores)
        self._videos.append((video, info))
        self.counts.append(len(frames))
        self.ribbons.append(Ribbons(scored(), labelled, {k: [*v] for k, v in found.items()}))
        strongest = np.where(said[:, :classes], scores, -1).argmax(1)
        steps, has_label = np.where(said.any(1), strongest, NO_STEP), truth.any(1)
        self.steps.append((truth.argmax(1)[has_label], steps[has_label]))

        changes = np.flatnonzero(np.diff(np.hstack([truth, said]), axis=0).any(1)) + 1
        for first, end in pairwise(sorted({0, *changes.tolist(), len(frames)})):
            given = compress(names, said[first]) if timeline else [UNREADABLE]
            self.confusion.add(compress(names, truth[first]), given, (end - first) / info.fps)


@dataclass
class _ClassTally:
    hours: float = 0.0
    found_frames: int = 0
    shared_frames: int = 0
    labelled_segments: int = 0
    matches: np.ndarray = field(default_factory=lambda: np.zeros(3, int))
    """The sums of `count_matches`."""
    false_alarms: int = 0
    segment_scores: list[float] = field(default_factory=list)
    hits: dict[str, list[bool]] = field(default_factory=lambda: {iou: [] for iou in _IOUS})
    totals: list[tuple[float, float]] = field(default_factory=list)
    """Labelled and found seconds of each video that has either."""

    def add(
        self,
        truth: np.ndarray,
        said: np.ndarray,
        labelled: Sequence[Stretch],
        found: dict[Stretch, float],
    ) -> None:
        if not labelled and not found:
            return
        stretches, ranks, joined = list(found), list(found.values()), union(labelled)
        self.found_frames += int(said.sum())
        self.shared_frames += int((said & truth).sum())
        self.labelled_segments += len(labelled)
        self.matches += count_matches(union(stretches), joined)
        self.false_alarms += sum(not reaches(joined, *stretch) for stretch in stretches)
        self.segment_scores += ranks
        for iou, hits in self.hits.items():
            hits += match(stretches, ranks, labelled, float(iou))
        self.totals.append((total_seconds(joined), total_seconds(stretches)))

    def result(self, truth: np.ndarray, scores: np.ndarray) -> ClassSegmentMetrics:
        frames, count = int(truth.sum()), self.labelled_segments
        matched, found, labelled = self.matches.tolist()
        by_frame = precision_recall_f1(self.shared_frames, self.found_frames, frames)
        by_segment = precision_recall_f1(matched, found, labelled)
        smaller, larger = (sum(map(pick, self.totals)) for pick in (min, max))
        return ClassSegmentMetrics(
            frame_ap=average_precision(truth, scores) if frames else None,
            frame_f1=by_frame[2] if frames else None,
            segment_ap={
                iou: _detection_ap(self.segment_scores, hits, count) if count else None
                for iou, hits in self.hits.items()
            },
            time_agreement=smaller / larger if count else None,
            labelled_seconds=round(math.fsum(each[0] for each in self.totals), 3),
            found_seconds=round(math.fsum(each[1] for each in self.totals), 3),
            labelled_segments=labelled,
            found_segments=found,
            frame_precision=by_frame[0],
            frame_recall=by_frame[1],
            bout_precision=by_segment[0],
            bout_recall=by_segment[1],
            bout_f1=by_segment[2] if count else None,
            false_alarms=self.false_alarms,
            false_alarms_per_hour=self.false_alarms / self.hours if self.hours else None,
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


def _detection_ap(scores: Sequence[float], hits: Sequence[bool], labelled: int) -> float:
    """Interpolated, as in THUMOS and ActivityNet: a hit has the best precision at or after it."""
    ranked = np.array(hits, dtype=bool)[np.argsort(np.negative(scores), kind="stable")]
    precision = np.cumsum(ranked) / np.arange(1, len(ranked) + 1)
    return float(np.maximum.accumulate(precision[::-1])[::-1][ranked].sum() / labelled)
