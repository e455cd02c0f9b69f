"""The surveys of all recordings as one set of points, and the time that is still to be labelled."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter

import numpy as np

from vidspan.labels.labelled import Key, LabelledVideo, Stretch
from vidspan.labels.stretches import WHOLE, intersect, subtract, union
from vidspan.review.survey import Survey

_DIMENSIONS = 24
_SAMPLE = 2000
# How much of what a whole recording has in common is taken for its scene, and left out.
_SCENE_SHARE = 0.5
# Less than this is not worth a look of its own, so it goes with the stretch beside it.
_SLIVER_SECONDS = 1.0

Done = dict[Key, tuple[Stretch, ...]]


def labelled_time(labels: Sequence[LabelledVideo], label: str | None = None) -> Done:
    """The bouts, and the time that is scored for this class or, without one, for every class."""
    done = {}
    for video in labels:
        unknown = (each for name, times in video.unknown if label in (None, name) for each in times)
        bouts = ((each.start_seconds, each.end_seconds) for each in video.segments or ())
        scored = WHOLE if video.scored is None else video.scored
        done[video.key] = union([*subtract(scored, unknown), *intersect(scored, bouts)])
    return done


def spread(count: int, most: int) -> np.ndarray:
    """At most `most` of the numbers below `count`, evenly spaced."""
    return np.arange(min(count, most)) * count // min(count, most) if count else np.arange(0)


@dataclass(eq=False)
class _Recording:
    video: LabelledVideo
    moments: slice
    free: list[Stretch]
    whole: bool


class Moments:
    """Each array has a row for each moment. Those of a recording follow each other in time."""

    def __init__(self, surveys: Sequence[Survey], done: Done) -> None:
        by_key = defaultdict(list)
        for survey in surveys:
            by_key[survey.video.key].append(survey)
        surveys = [
            each for parts in by_key.values() for each in sorted(parts, key=lambda s: s.stretch)
        ]
        self.seconds = np.concatenate([each.seconds for each in surveys])
        self.scores = np.concatenate([each.scores for each in surveys])
        self.free = np.zeros(len(self.seconds), bool)
        """Neither labelled nor taken."""
        self.owners = np.zeros(len(self.seconds), int)
        """The number of each one's recording."""
        self.recordings: list[_Recording] = []
        points, end = _project(surveys), 0
        for key, parts in by_key.items():
            rows = slice(end, end := end + sum(len(each.seconds) for each in parts))
            free = subtract((time for each in parts for time in each.read), done.get(key, ()))
            self.free[rows] = np.ravel(free).searchsorted(self.seconds[rows], "right") % 2 == 1
            self.owners[rows] = len(self.recordings)
            self.recordings.append(_Recording(parts[0].video, rows, [*free], parts[0].whole))
            count = rows.stop - rows.start
            points[rows] -= _SCENE_SHARE * points[rows].sum(0) / (count + 10) * (count > 1)
        self.labelled = ~self.free
        self.points = points / np.linalg.norm(points, axis=1, keepdims=True).clip(min=1e-6)
        """Of length 1. The product of two says how alike they look and move."""

    def recording_of(self, moment: int) -> _Recording:
        return self.recordings[self.owners[moment]]

    def during(self, recording: _Recording, stretch: Stretch) -> slice:
        first, end = self.seconds[recording.moments].searchsorted(stretch) + recording.moments.start
        return slice(first, end)

    def take(self, moment: int, seconds: float) -> tuple[LabelledVideo, Stretch, slice]:
        """The free time around a free moment, and the moments in it. It is then no longer free."""
        recording, middle = self.recording_of(moment), float(self.seconds[moment])
        number = bisect_right(recording.free, middle, key=itemgetter(0)) - 1
        low, high = start, end = recording.free[number]
        if not recording.whole:
            start = max(min(round(middle - seconds / 2, 1), high - seconds), low)
            start = low if start - low < _SLIVER_SECONDS else start
            end = max(start + seconds, middle + 0.05)
            end = high if high - end < _SLIVER_SECONDS else end
        recording.free[number : number + 1] = subtract([(low, high)], [(start, end)])
        rows = self.during(recording, (start, end))
        self.free[rows] = self.free[moment] = False
        return recording.video, (start, end), rows


def _project(surveys: Sequence[Survey]) -> np.ndarray:
    """Onto the main directions of a sample, so that time and memory stay linear."""
    ends = np.cumsum([len(each.seconds) for each in surveys])
    rows = spread(ends[-1], _SAMPLE)
    owners = ends.searchsorted(rows, "right")
    some = [
        surveys[owner].features[row - ends[owner]] for owner, row in zip(owners, rows, strict=True)
    ]
    sample = np.nan_to_num(np.array(some, np.float32), posinf=0, neginf=0)
    mean, deviation = sample.mean(0), sample.std(0)
    scale = 1 / (deviation + 0.1 * deviation.mean() + 1e-6)
    sample = (sample - mean) * scale
    # A randomised singular value decomposition (Halko et al., 2011).
    span = np.random.default_rng(0).standard_normal((len(sample), 2 * _DIMENSIONS), np.float32)
    for _ in range(2):
        span = np.linalg.qr(sample @ (sample.T @ span))[0]
    _, sizes, axes = np.linalg.svd(span.T @ sample, full_matrices=False)
    basis = ((axes * scale).T / np.sqrt(sizes + 1e-3 * sizes[0] + 1e-6))[:, :_DIMENSIONS]
    return np.nan_to_num(np.concatenate([(each.features - mean) @ basis for each in surveys]))
