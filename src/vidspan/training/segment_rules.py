"""The rules for turning timelines into segments that suit held-out videos best."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from vidspan.datasets.scored import scored_for, unknown_at
from vidspan.evaluation.matching import covered
from vidspan.evaluation.segment_metrics import SegmentTally, over_classes
from vidspan.evaluation.steps import step_scores
from vidspan.inference.runs import smooth
from vidspan.inference.timeline import Timeline
from vidspan.labels.labelled import LabelledVideo, Stretch
from vidspan.store.spec import SegmentRules
from vidspan.video.info import VideoInfo

Pairs = Sequence[tuple[Timeline, LabelledVideo]]

_SMOOTHING_STEPS = (2, 4, 8, 16, 32, 64)
_CHANGE_COSTS = np.array([0.05, 0.1, 0.2, 0.4])
"""For steps, as shares of their usual length."""
# Even steps in log-odds, since an uncalibrated model keeps its scores near 0 and 1.
_THRESHOLDS = np.round(1 / (1 + np.exp(-np.linspace(-7, 7, 71))), 4)
# How many examples of its own a class needs to count for as much as all classes together.
_SHARED_EXAMPLES = 8


def fit_rules(validation: Pairs, exclusive: bool, steps: bool = False) -> SegmentRules:
    """The rules whose segments agree best with the labels, in time and one by one.

    `exclusive` and `steps` are what the training labels are, and are always kept.
    Only each class's scored stretches count, and a timeline need cover no more than those.
    """
    pairs = [(timeline.within(scored_for(video)), video) for timeline, video in validation]
    pairs = [pair for pair in pairs if len(pair[0].seconds)]
    plain = SegmentRules(exclusive=exclusive, steps=steps)
    if pairs and all(video.segments is None for _, video in pairs):
        return _for_clips(pairs, plain)
    if not any(_truth(*pair).any() for pair in pairs):
        return plain
    lengths = [s.end_seconds - s.start_seconds for _, video in pairs for s in video.segments or ()]
    merit = cache(lambda rules: round(_merit(pairs, rules), 3))
    # The first of equals wins, and the plainest rules come first.
    best = max(_smoothed(pairs, plain, float(np.median(lengths))), key=merit)
    shortest = round(float(np.percentile(lengths, 2)) / 2, 3)
    return max(best, replace(best, min_seconds=shortest), key=merit)


def _for_clips(pairs: Pairs, plain: SegmentRules) -> SegmentRules:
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


def _smoothed(pairs: Pairs, plain: SegmentRules, usual_seconds: float) -> Iterator[SegmentRules]:
    """Each smoothing that is worth trying for segments of that length, with its thresholds."""
    if plain.steps:
        costs = (usual_seconds * _CHANGE_COSTS).round(3).tolist()
        yield from (replace(plain, smoothing_seconds=cost) for cost in (0.0, *costs))
        return
    labels = [each.label for _, video in pairs for each in video.segments or ()]
    examples = np.array([labels.count(name) for name in pairs[0][0].classes])
    truth = np.concatenate([_truth(*pair) for pair in pairs])
    step = float(np.median([_step(timeline) for timeline, _ in pairs]))
    # Half a step to spare, so that rounding does not decide how many windows are averaged.
    smoothings = [round((count + 0.5) * step, 3) for count in _SMOOTHING_STEPS]
    for smoothing in [0.0, *(each for each in smoothings if 0 < each <= usual_seconds)]:
        scores = np.concatenate([_known(*pair, smoothing) for pair in pairs])
        thresholds = fit_thresholds(scores, truth, examples)
        yield replace(plain, thresholds=thresholds, smoothing_seconds=smoothing)


def _merit(pairs: Pairs, rules: SegmentRules) -> float:
    """The mean of `evaluate`'s figures in time and one by one, with a frame for each window."""
    tally = SegmentTally(pairs[0][0].classes)
    for timeline, video in pairs:
        # As far as its timeline tells, a video ends half a step after the last window.
        step = _step(timeline) or 2 * timeline.seconds[0]
        seconds = float(timeline.seconds[-1] + step / 2)
        tally.add(video, timeline, VideoInfo(round(seconds / step), 1, 1, seconds), rules)
    if rules.steps:
        scores = step_scores(each.steps() for each in tally.videos)
        return (scores.accuracy + scores.edit + scores.f1["0.5"]) / 3
    figures = over_classes([*tally.per_class().values()], tally.seconds)
    return float((figures["frame_f1"] or 0) + (figures["bout_f1"] or 0)) / 2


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


def _truth(timeline: Timeline, video: LabelledVideo) -> np.ndarray:
    """(windows, classes)."""
    times: dict[str, list[Stretch]] = {name: [] for name in timeline.classes}
    for each in video.segments or ():
        times.get(each.label, []).append((each.start_seconds, each.end_seconds))
    return np.stack([covered(timeline.seconds, each) for each in times.values()], axis=1)


def _known(timeline: Timeline, video: LabelledVideo, smoothing: float) -> np.ndarray:
    """(windows, classes) smoothed scores, which are 0 where nobody looked for the class."""
    parts = [scores for _, scores in smooth([(timeline.seconds, timeline.scores)], smoothing)]
    return np.concatenate(parts) * ~unknown_at(video, timeline.classes, timeline.seconds)


def _step(timeline: Timeline) -> float:
    return float(np.median(np.diff(timeline.seconds))) if len(timeline.seconds) > 1 else 0.0
