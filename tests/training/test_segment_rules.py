from pathlib import Path

import numpy as np
import pytest

from vidspan.datasets.overlap import labels_exclusive
from vidspan.inference.segments import find_segments
from vidspan.inference.timeline import Timeline
from vidspan.labels.labelled import LabelledVideo, Segment
from vidspan.store.spec import SegmentRules
from vidspan.training.segment_rules import fit_rules


def fitted(pairs):
    return fit_rules(pairs, labels_exclusive([video for _, video in pairs]))


def timeline(*columns, step=1.0, seconds=None):
    scores = np.array(columns, dtype=np.float32).T
    seconds = (np.arange(len(scores)) + 0.5) * step if seconds is None else seconds
    return Timeline(tuple("abcdef"[: len(columns)]), seconds, scores, scores)


def labelled(*segments, scored=None):
    labels = tuple(sorted({label for *_, label in segments}))
    parts = tuple(Segment(*segment) for segment in segments)
    return LabelledVideo(Path("v.mp4"), labels, segments=parts, scored=scored)


def bouts(count):
    """Class a for 4 s of every 10, then class b for 3 s."""
    segments = [(10.0 * n + 1, 10.0 * n + 5, "a") for n in range(count)]
    segments += [(10.0 * n + 5, 10.0 * n + 8, "b") for n in range(count)]
    phase = (np.arange(100 * count) + 0.5) / 10 % 10
    return segments, (phase > 1) & (phase < 5), (phase > 5) & (phase < 8)


def test_each_class_gets_a_threshold_between_its_own_levels():
    segments, a, b = bouts(30)
    scores = timeline(0.05 + 0.2 * a, 0.7 + 0.25 * b, np.zeros(len(a)), step=0.1)
    rules = fitted([(scores, labelled(*segments))])
    assert 0.05 < rules.thresholds[0] < 0.25
    assert 0.7 < rules.thresholds[1] < 0.95
    assert (rules.min_seconds, rules.exclusive) == (0, True)


def test_fitted_smoothing_recovers_the_bouts_from_fresh_noise():
    segments, *truth = bouts(30)

    def noisy(seed):
        noise = np.random.default_rng(seed).normal(0, 0.2, (2, len(truth[0])))
        return timeline(*np.clip(0.3 + 0.4 * np.array(truth) + noise, 0, 1), step=0.1)

    rules = fitted([(noisy(0), labelled(*segments))])
    assert len(find_segments(noisy(1), SegmentRules())) > 300
    assert abs(len(find_segments(noisy(1), rules)) - 60) <= 2


def test_overlapping_labels_are_not_made_exclusive():
    segments, a, b = bouts(3)
    video = labelled(*segments, *((start, end, "c") for start, end, _ in segments))
    assert not fitted([(timeline(a, b, a | b, step=0.1), video)]).exclusive


def test_unscored_time_changes_nothing():
    segments, a, b = bouts(20)
    video = labelled(*segments[:5], *segments[20:25], scored=((0.0, 20.0), (30.0, 50.0)))
    whole = timeline(0.1 + 0.3 * a, 0.1 + 0.3 * b, step=0.1)
    kept = (whole.seconds < 20) | ((whole.seconds > 30) & (whole.seconds < 50))
    misleading = timeline(*np.where(kept, whole.scores.T, 0.35), step=0.1)
    only_scored = timeline(*whole.scores[kept].T, seconds=whole.seconds[kept])
    rules = fitted([(only_scored, video)])
    assert 0.1 < rules.thresholds[0] < 0.35
    assert fitted([(misleading, video)]) == rules


def test_clips_without_a_label_keep_the_threshold_above_their_peaks():
    pairs = [
        (timeline([0.1, 0.99, 0.1]), LabelledVideo(Path("1"), ("a",))),
        (timeline([0.1, 0.8, 0.1]), LabelledVideo(Path("2"), ())),
    ]
    assert 0.8 < fitted(pairs).thresholds[0] < 0.99


@pytest.mark.parametrize("idle", [0, 300])
def test_a_model_of_clips_finds_each_of_them_once_when_they_are_joined(idle):
    """Each shows its class for 3 s. A long idle time around that does not blur it."""
    rng = np.random.default_rng(0)

    def clip(column):
        truth = np.pad(np.eye(2)[[column] * 30], ((idle, idle), (0, 0)))
        return np.clip(0.02 + truth * rng.uniform(0.1, 0.9, truth.shape), 0, 1)

    videos = [LabelledVideo(Path(str(n)), ("ab"[n % 2],)) for n in range(20)]
    rules = fitted([(timeline(*clip(n % 2).T, step=0.1), v) for n, v in enumerate(videos)])
    joined = timeline(*np.concatenate([clip(n % 2) for n in range(6)]).T, step=0.1)
    assert len(find_segments(joined, SegmentRules())) > 24
    found = find_segments(joined, rules)
    assert [one.label for one in found] == list("ababab")
    assert [one.end_seconds - one.start_seconds for one in found] == pytest.approx([3] * 6, abs=0.5)


def test_nothing_to_fit_gives_the_defaults():
    assert fitted([]) == SegmentRules(exclusive=True)
    assert fitted([(timeline([0.2, 0.9]), labelled())]) == SegmentRules(exclusive=True)
    assert fitted([(timeline([0.2, 0.9]), labelled((0, 1, "a"), scored=()))]) == SegmentRules(
        exclusive=True
    )


def test_labels_that_never_overlap_stay_exclusive_where_overlapping_answers_would_score_higher():
    segments, a, b = bouts(10)
    pairs = [(timeline(0.1 + 0.4 * a, 0.8 + 0.1 * b + 0.15 * a, step=0.1), labelled(*segments))]
    scores = pairs[0][0]
    assert "a" in {one.label for one in find_segments(scores, fit_rules(pairs, False))}
    found = find_segments(scores, rules := fitted(pairs), 100.0)
    assert rules.exclusive
    assert sum(one.end_seconds - one.start_seconds for one in found) <= 100


@pytest.mark.parametrize(
    ("videos", "exclusive"),
    [
        ([labelled((0, 10, "a"), (9.95, 20, "b"))], True),
        ([labelled((0, 10, "a"), (9.85, 20, "b"))], False),
        ([labelled((0, 10, "a"), (5, 15, "a"), (15, 20, "b"))], True),
        ([LabelledVideo(Path("v"), labels) for labels in [("a",), ("b",), ()]], True),
        ([LabelledVideo(Path("v"), labels) for labels in [("a",), ("a", "b")]], False),
    ],
)
def test_whether_labels_exclude_each_other(videos, exclusive):
    assert labels_exclusive(videos) == exclusive


def test_steps_get_rules_that_recover_their_sequence_from_fresh_noise():
    order = [0, 1, 2, 1, 0, 2] * 5
    truth = np.eye(3)[np.repeat(order, 40)]
    video = labelled(*((4.0 * n, 4.0 * n + 4, "abc"[step]) for n, step in enumerate(order)))

    def noisy(seed):
        odds = np.exp(1.5 * truth + np.random.default_rng(seed).normal(size=truth.shape))
        return timeline(*(odds / odds.sum(1, keepdims=True)).T, step=0.1)

    rules = fit_rules([(noisy(0), video)], exclusive=True, steps=True)
    assert len(find_segments(noisy(1), SegmentRules(exclusive=True, steps=True))) > 300
    found = find_segments(noisy(1), rules)
    assert [one.label for one in found] == ["abc"[step] for step in order]
    assert sum(one.end_seconds - one.start_seconds for one in found) == pytest.approx(120)
