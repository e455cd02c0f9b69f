"""Evaluation on segment labels: the segment metrics, their interval and confusion over time."""

from __future__ import annotations

import math
from collections.abc import Iterable
from itertools import compress, pairwise

import numpy as np

from vidspan.data.labelled import LabelledVideo, Segment
from vidspan.evaluation.confusion import Confusion, Other
from vidspan.evaluation.intervals import Bootstrap, Interval
from vidspan.evaluation.matching import covered
from vidspan.evaluation.segment_metrics import SegmentTally
from vidspan.inference.segments import FoundSegment, find_segments
from vidspan.inference.timeline import Timeline
from vidspan.store.spec import ModelSpec
from vidspan.video.info import VideoInfo

# Resampling counts frames in bins of their score, evenly spaced in log-odds, the highest first.
_EDGES = -1 / (1 + np.exp(np.linspace(-12, 12, 241)))
# The last bin holds the frames of unreadable videos.
_BINS = len(_EDGES) + 2
_MAX_UNREAD_FRAMES = 200_000


class FrameMetrics:
    def __init__(self, spec: ModelSpec, bootstrap: Bootstrap) -> None:
        self.segments = SegmentTally(spec.classes, spec.segment_rules)
        self.confusion = Confusion(spec.classes, "seconds")
        self._spec, self._bootstrap = spec, bootstrap
        self._fps = 25.0
        self._counts = np.zeros((len(spec.classes), 2, bootstrap.size, _BINS), np.int32)

    def add(self, number: int, video: LabelledVideo, timeline: Timeline, info: VideoInfo) -> None:
        """`number` is the video's place among those of the bootstrap."""
        self._fps = info.fps
        self._add(number, video, timeline, info, readable=True)

    def add_unreadable(self, number: int, video: LabelledVideo) -> None:
        """All its segments are missed.

        It is taken to end with the last of them, and to have the rate of the last video added.
        """
        seconds = max((segment.end_seconds for segment in video.segments or ()), default=0)
        if 0 < seconds < math.inf:
            frames = min(math.ceil(seconds * self._fps), _MAX_UNREAD_FRAMES)
            lowest = np.full((2, len(self._spec.classes)), -1.0)
            timeline = Timeline(self._spec.classes, np.array([0, seconds]), lowest, lowest)
            self._add(number, video, timeline, VideoInfo(frames, 1, 1, seconds), readable=False)

    def interval(self, frame_map: float) -> Interval:
        return self._bootstrap.binned_map(self._counts, frame_map)

    def _add(
        self, number: int, video: LabelledVideo, timeline: Timeline, info: VideoInfo, readable: bool
    ) -> None:
        self.segments.add(timeline, video, info)
        frames = np.round((np.arange(info.frames) + 0.5) / info.fps, 9)
        if video.scored is not None:
            frames = frames[covered(frames, video.scored)]
        if not len(frames):
            return
        classes, labelled = self._spec.classes, video.segments or ()
        names = [*classes, *sorted({each.label for each in labelled}.difference(classes))]
        truth = _marks(frames, labelled, names)
        found = find_segments(timeline, self._spec.segment_rules, info.seconds)
        said = _marks(frames, found, names)

        for column, counts in enumerate(self._counts[:, :, self._bootstrap.lots[number]]):
            scores = np.interp(frames, timeline.seconds, timeline.scores[:, column])
            bins = _EDGES.searchsorted(-scores) if readable else np.full(len(frames), _BINS - 1)
            counts += np.bincount(bins + _BINS * truth[:, column], None, 2 * _BINS).reshape(2, -1)

        changes = np.flatnonzero(np.diff(np.hstack([truth, said]), axis=0).any(1)) + 1
        for first, end in pairwise([0, *changes.tolist(), len(frames)]):
            given = compress(names, said[first]) if readable else [Other.UNREADABLE]
            self.confusion.add(compress(names, truth[first]), given, (end - first) / info.fps)


def _marks(
    frames: np.ndarray, segments: Iterable[Segment | FoundSegment], names: list[str]
) -> np.ndarray:
    """(frames, names): whether each class is on."""
    columns = {name: number for number, name in enumerate(names)}
    marks = np.zeros((len(frames), len(names)), bool)
    for segment in segments:
        first, end = frames.searchsorted([segment.start_seconds, segment.end_seconds])
        marks[first:end, columns[segment.label]] = True
    return marks
