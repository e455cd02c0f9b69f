"""The rules for turning timelines into segments that suit held-out videos best."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from vidspan.datasets.scored import scored_for, unknown_at
from vidspan.evaluation.matching import count_matches, covered
from vidspan.evaluation.steps import NO_STEP, step_scores
from vidspan.inference.runs import smooth
from vidspan.inference.segments import by_class, find_segments
from vidspan.inference.timeline import Timeline
from vidspan.labels.labelled import LabelledVideo, Stretch
from vidspan.labels.stretches import intersect, subtract, total_seconds
from vidspan.store.spec import SegmentRules

_SMOOTHING_STEPS = (2, 4, 8, 16, 32, 64)
_CHANGE_COSTS = np.geomspace(1 / 32, 1 / 2, 7)
"""For steps, as shares of their usual length."""
# Even steps in log-odds, since an uncalibrated model keeps its scores near 0 and 1.
_THRESHOLDS = np.round(1 / (1 + np.exp(-np.linspace(-7, 7, 71))), 4)
# How many examples of its own a class needs to count for as much as all classes together.
_SHARED_EXAMPLES = 8


def fit_rules(
    validation: Sequence[tuple[Timeline, LabelledVideo]], exclusive: bool, steps: bool = False
) -> SegmentRules:
    """The rules whose segments agree best with the labels, in time and one by one.

    `exclusive` and `steps` are what the training labels are, and are always kept.
    Only each class's scored stretches count, and a timeline need cover no more than those.
    """
    pairs = [(timeline, video) for timeline, video in validation if len(timeline.seconds)]
    plain = SegmentRules(exclusive=exclusive, steps=steps)
    if pairs and all(video.segments is None for _, video in pairs):
        return _for_clips(pairs, plain)
    videos = [_Labelled.of(*pair) for pair in pairs if pair[1].segments is not None]
    videos = [each for each in videos if each.truth.size]
    lengths = [end - start for each in videos for times in each.labelled for start, end in times]
    if not lengths:
        return plain

    @cache
    def merit(rules: SegmentRules) -> float:
        return round((_merit_of_steps if steps else _merit)(videos, rules), 3)

    # The first of equals wins, and the plainest rules come first.
    best = max(_smoothed(videos, plain, float(np.median(lengths))), key=merit)
    shortest = round(float(np.percentile(lengths, 2)) / 2, 3)
    return max(best, replace(best, min_seconds=shortest), key=merit)


def _for_clips(
    pairs: Sequence[tuple[Timeline, LabelledVideo]], plain: SegmentRules
) -> SegmentRules:
    """Labels of whole clips say nothing of edges, so the rules follow from the scores' shape.

    Smoothing and the shortest segment are half of the time for which a clip's class usually stays
    on. A threshold separates the peaks of the clips that have the class from those of the others.
    """
    truth = np.array([[name in video.labels for name in t.classes] for t, video in pairs])
    if not truth.any():
        return plain
    lengths = [_seconds_on(pairs[clip][0], column) for clip, column in np.argwhere(truth)]
    seconds = round(float(np.median(lengths)) / 2, 3)
    peaks = np.stack([_known(*pair, seconds).max(axis=0) for pair in pairs])
    thresholds = fit_thresholds(peaks, truth, truth.sum(axis=0))
    if (truth.sum(axis=1) == 1).all():
        # The strongest class keeps its rivals out, so a segment can reach down to half its height.
        thresholds = tuple(each / 2 for each in thresholds)
    return replace(plain, thresholds=thresholds, smoothing_seconds=seconds, min_seconds=seconds)


def _seconds_on(timeline: Timeline, column: int) -> float:
    """The longest time for which a class stays above half of its highest score."""
    is_on = timeline.scores[:, column] >= timeline.scores[:, column].max() / 2
    edges = np.flatnonzero(np.diff(is_on, prepend=False, append=False))
    return float(np.diff(edges)[::2].max()) * _step(timeline)


@dataclass(frozen=True)
class _Labelled:
    """The scored part of a timeline, beside its labels."""

    timeline: Timeline
    video: LabelledVideo
    scored: tuple[Stretch, ...]
    labelled: list[tuple[Stretch, ...]]
    """For each class."""
    truth: np.ndarray
    """(windows, classes)."""

    @classmethod
    def of(cls, timeline: Timeline, video: LabelledVideo) -> _Labelled:
        # As far as its timeline tells, a video ends half a step after the last window.
        end = timeline.seconds[-1] + (_step(timeline) / 2 or timeline.seconds[0])
        scored = intersect(scored_for(video), [(0.0, end)])
        times, timeline = by_class(video.segments or ()), timeline.within(scored)
        labelled = [intersect(times.get(name, ()), scored) for name in timeline.classes]
        truth = np.stack([covered(timeline.seconds, each) for each in labelled], axis=1)
        return cls(timeline, video, scored, labelled, truth)

    def found(self, rules: SegmentRules) -> list[list[Stretch]]:
        """For each class."""
        times = by_class(find_segments(self.timeline, rules, self.scored[-1][1], self.scored))
        return [times.get(name, []) for name in self.timeline.classes]


def _smoothed(
    videos: Sequence[_Labelled], plain: SegmentRules, usual_seconds: float
) -> Iterator[SegmentRules]:
    """Each smoothing that is worth trying for segments of that length, with its thresholds."""
    if plain.steps:
        costs = (usual_seconds * _CHANGE_COSTS).round(3).tolist()
        yield from (replace(plain, smoothing_seconds=cost) for cost in (0.0, *costs))
        return
    examples = np.sum([[*map(len, each.labelled)] for each in videos], axis=0)
    truth = np.concatenate([each.truth for each in videos])
    step = float(np.median([_step(each.timeline) for each in videos]))
    # Half a step to spare, so that rounding does not decide how many windows are averaged.
    smoothings = [round((count + 0.5) * step, 3) for count in _SMOOTHING_STEPS]
    for smoothing in [0.0, *(each for each in smoothings if 0 < each <= usual_seconds)]:
        scores = np.concatenate([_known(each.timeline, each.video, smoothing) for each in videos])
        thresholds = fit_thresholds(scores, truth, examples)
        yield replace(plain, thresholds=thresholds, smoothing_seconds=smoothing)


def _merit(videos: Sequence[_Labelled], rules: SegmentRules) -> float:
    """The mean over classes of F1 in time and F1 of segments at an IoU of one half."""
    sums = np.zeros((len(videos[0].labelled), 5))
    for each in videos:
        unknown, sides = dict(each.video.unknown), (each.labelled, each.found(rules))
        for row, name, labelled, times in zip(sums, each.timeline.classes, *sides, strict=True):
            found = subtract(times, unknown.get(name, ()))
            row[:2] += total_seconds(intersect(found, labelled)), total_seconds([*found, *labelled])
            row[2:] += count_matches(found, labelled)
    shared, seconds, matched, found_count, labelled_count = sums[sums[:, -1] > 0].T
    return float(np.mean(shared / seconds + matched / (found_count + labelled_count)))


def _merit_of_steps(videos: Sequence[_Labelled], rules: SegmentRules) -> float:
    """The mean of frame accuracy, the edit score and F1 at an IoU of one half."""
    pairs = []
    for each in videos:
        said = np.stack([covered(each.timeline.seconds, times) for times in each.found(rules)], 1)
        steps, has_label = np.where(said.any(1), said.argmax(1), NO_STEP), each.truth.any(1)
        pairs.append((each.truth.argmax(1)[has_label], steps[has_label]))
    scores = step_scores(pairs)
    return (scores.accuracy + scores.edit + scores.f1["0.5"]) / 3


def fit_thresholds(
    scores: np.ndarray, truth: np.ndarray, examples: np.ndarray
) -> tuple[float, ...]:
    """The thresholds with the best F1, for (n, classes) scores and truth.

    `examples` counts each class's independent cases: segments, not frames. A class with few
    leans on the threshold that suits all classes, and one with none takes it.
    """
    present = truth.any(axis=0)
    if not present.any():
        return ()
    curves = np.stack([_f1_curve(*columns) for columns in zip(scores.T, truth.T, strict=True)])
    trust = (examples * present / (examples + _SHARED_EXAMPLES))[:, None]
    curves = trust * curves + (1 - trust) * curves[present].mean(axis=0)
    # Of equally good thresholds, the middle one leaves the most room on either side.
    best = (np.flatnonzero(curve >= curve.max() - 1e-9) for curve in curves)
    return tuple(float(_THRESHOLDS[tied[len(tied) // 2]]) for tied in best)


def _f1_curve(scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    chosen = len(scores) - np.searchsorted(np.sort(scores), _THRESHOLDS)
    positives = np.sort(scores[truth])
    hits = len(positives) - np.searchsorted(positives, _THRESHOLDS)
    return 2 * hits / np.maximum(chosen + len(positives), 1)


def _known(timeline: Timeline, video: LabelledVideo, smoothing: float) -> np.ndarray:
    """(windows, classes) smoothed scores, which are 0 where nobody looked for the class."""
    parts = [scores for _, scores in smooth([(timeline.seconds, timeline.scores)], smoothing)]
    return np.concatenate(parts) * ~unknown_at(video, timeline.classes, timeline.seconds)


def _step(timeline: Timeline) -> float:
    return float(np.median(np.diff(timeline.seconds))) if len(timeline.seconds) > 1 else 0.0
