"""How well timelines and their segments agree with segment labels."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from vidspan.data.labelled import LabelledVideo, Stretch
from vidspan.data.stretches import WHOLE, intersect, total_seconds, union
from vidspan.evaluation.matching import covered, match, parts_within
from vidspan.inference.segments import find_segments, implied_seconds
from vidspan.inference.timeline import Timeline
from vidspan.store.spec import SegmentRules
from vidspan.video.info import VideoInfo

_IOUS = ("0.3", "0.5", "0.7")
_USUAL_FPS = 25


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
    found_segments: int


@dataclass(frozen=True)
class SegmentMetrics:
    """Means over the classes that occur in the labels; None if none does."""

    frame_map: float | None
    frame_f1: float | None
    segment_map: dict[str, float | None]
    """By the temporal IoU that a hit needs: `0.3`, `0.5` and `0.7`."""
    time_agreement: float | None
    per_class: dict[str, ClassSegmentMetrics]


class SegmentTally:
    """Add each video, then ask for the result. Only scored time and the given classes count."""

    def __init__(self, classes: Sequence[str], rules: SegmentRules) -> None:
        self._rules = rules
        self._tallies = {name: _ClassTally() for name in classes}

    def add(self, timeline: Timeline, video: LabelledVideo, info: VideoInfo | None = None) -> None:
        """Without `info`, the video has 25 frames a second and ends with its timeline."""
        seconds = info.seconds if info else implied_seconds(timeline)
        fps = info.fps if info else _USUAL_FPS
        scored = intersect(WHOLE if video.scored is None else video.scored, [(0.0, seconds)])
        # Rounded as labels are, since an edge often lies exactly at the middle of a frame.
        frames = np.round((np.arange(math.ceil(seconds * fps)) + 0.5) / fps, 9)
        frames = frames[covered(frames, scored)]

        labelled: dict[str, list[Stretch]] = {}
        for segment in video.segments or ():
            parts = parts_within((segment.start_seconds, segment.end_seconds), scored)
            labelled.setdefault(segment.label, []).extend(parts)
        found: dict[str, list[tuple[Stretch, float]]] = {}
        for one in find_segments(timeline, self._rules, seconds):
            parts = parts_within((one.start_seconds, one.end_seconds), scored)
            found.setdefault(one.label, []).extend((part, one.score) for part in parts)

        scores = timeline.at(frames).astype(np.float32)
        for name, column in zip(timeline.classes, scores.T, strict=True):
            self._tallies[name].add(frames, column, labelled.get(name, []), found.get(name, []))

    def result(self) -> SegmentMetrics:
        per_class = {name: tally.result() for name, tally in self._tallies.items()}
        each = per_class.values()
        return SegmentMetrics(
            frame_map=_mean(one.frame_ap for one in each),
            frame_f1=_mean(one.frame_f1 for one in each),
            segment_map={iou: _mean(one.segment_ap[iou] for one in each) for iou in _IOUS},
            time_agreement=_mean(one.time_agreement for one in each),
            per_class=per_class,
        )


@dataclass
class _ClassTally:
    scores_on: list[np.ndarray] = field(default_factory=list)
    scores_off: list[np.ndarray] = field(default_factory=list)
    found_frames: int = 0
    shared_frames: int = 0
    labelled_segments: int = 0
    segment_scores: list[float] = field(default_factory=list)
    hits: dict[str, list[bool]] = field(default_factory=lambda: {iou: [] for iou in _IOUS})
    totals: list[tuple[float, float]] = field(default_factory=list)
    """Labelled and found seconds of each video that has either."""

    def add(
        self,
        frames: np.ndarray,
        scores: np.ndarray,
        labelled: Sequence[Stretch],
        found: Sequence[tuple[Stretch, float]],
    ) -> None:
        if not labelled and not found:
            self.scores_off.append(scores)
            return
        stretches, ranks = [stretch for stretch, _ in found], [score for _, score in found]
        truth, said = covered(frames, labelled), covered(frames, stretches)
        self.scores_on.append(scores[truth])
        self.scores_off.append(scores[~truth])
        self.found_frames += int(said.sum())
        self.shared_frames += int((said & truth).sum())
        self.labelled_segments += len(labelled)
        self.segment_scores += ranks
        for iou, hits in self.hits.items():
            hits += match(stretches, ranks, labelled, float(iou))
        self.totals.append((total_seconds(union(labelled)), total_seconds(stretches)))

    def result(self) -> ClassSegmentMetrics:
        frames = sum(map(len, self.scores_on))
        count = self.labelled_segments
        return ClassSegmentMetrics(
            frame_ap=_frame_ap(self.scores_on, self.scores_off) if frames else None,
            frame_f1=2 * self.shared_frames / (frames + self.found_frames) if frames else None,
            segment_ap={
                iou: _segment_ap(self.segment_scores, hits, count) if count else None
                for iou, hits in self.hits.items()
            },
            time_agreement=sum(map(min, self.totals)) / sum(map(max, self.totals))
            if count
            else None,
            labelled_seconds=round(math.fsum(labelled for labelled, _ in self.totals), 3),
            found_seconds=round(math.fsum(found for _, found in self.totals), 3),
            labelled_segments=count,
            found_segments=len(self.segment_scores),
        )


def _frame_ap(scores_on: Sequence[np.ndarray], scores_off: Sequence[np.ndarray]) -> float:
    """The mean, over labelled frames, of the precision among frames that score at least as high.

    A score below 0 stands for a frame that could not be read, and earns nothing.
    """
    on, off = np.sort(np.concatenate(scores_on)), np.sort(np.concatenate(scores_off))
    right, wrong = len(on) - np.searchsorted(on, on), len(off) - np.searchsorted(off, on)
    return float(np.mean(np.where(on < 0, 0, right / (right + wrong))))


def _segment_ap(scores: Sequence[float], hits: Sequence[bool], labelled: int) -> float:
    """As in THUMOS and ActivityNet: each hit counts with the best precision at or after it."""
    ranked = np.array(hits, dtype=bool)[np.argsort(np.negative(scores), kind="stable")]
    precision = np.cumsum(ranked) / np.arange(1, len(ranked) + 1)
    return float(np.maximum.accumulate(precision[::-1])[::-1][ranked].sum() / labelled)


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return sum(known) / len(known) if known else None
