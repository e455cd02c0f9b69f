import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import average_precision_score

from vidspan.evaluation.intervals import measure, measure_classes, wilson


def top1(hits, groups):
    hits = np.asarray(hits, bool)
    return measure("top1", np.stack([hits, ~hits], 1), np.tile([1, 0], (len(hits), 1)), groups)


@pytest.mark.parametrize(("right", "count"), [(0, 5), (37, 50), (341, 341)])
def test_wilsons_interval_equals_scipys(right, count):
    expected = tuple(stats.binomtest(right, count).proportion_ci(method="wilson"))
    assert wilson(right / count, count) == pytest.approx(expected, abs=1e-6)
    found = top1(np.arange(count) < right, np.arange(count))
    assert (found.low, found.high) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(("groups", "size"), [(3, 40), (5, 40), (10, 20), (50, 10), (150, 1)])
def test_the_interval_of_accuracy_holds_the_truth_19_times_in_20(groups, size):
    """Each group has an accuracy of its own, and their mean is 0.7."""
    rng, held = np.random.default_rng(0), []
    for _ in range(200):
        hits = rng.random((groups, size)) < rng.beta(3.5, 1.5, (groups, 1))
        found = top1(hits.ravel(), np.arange(groups).repeat(size))
        held.append(found.low <= 0.7 <= found.high)
    assert 0.92 <= np.mean(held) <= 0.99


@pytest.mark.parametrize("metric", ["top1", "balanced_top1", "map", "frame_map"])
def test_a_perfect_score_has_doubt_which_more_groups_lessen(metric):
    def perfect(groups):
        truth = np.tile(np.eye(2, dtype=bool), (10 * groups, 1))
        return measure(metric, truth, truth * 1.0, np.arange(groups).repeat(20))

    one, few, many = map(perfect, (1, 3, 30))
    assert 0 == one.low < few.low < 0.85 < many.low < 1
    assert (few.score, few.high, few.chance) == (1, 1, 0.5)
    assert few.low > few.chance


def test_the_frames_of_one_bout_are_one_example():
    truth = np.tile([[True], [False]], (6, 1))
    few, many = (truth.repeat(frames, axis=0) for frames in (1, 100))
    lows = [
        measure("frame_map", t, t * 1.0, np.arange(6).repeat(len(t) // 6)).low for t in (few, many)
    ]
    assert lows == pytest.approx([wilson(1, 6)[0]] * 2)


def test_one_group_that_holds_nearly_everything_counts_as_few():
    hits = np.arange(200) % 5 > 0
    even, uneven = top1(hits, np.arange(200) // 10), top1(hits, np.arange(200).clip(max=19))
    assert uneven.low < 0.5 < 0.7 < even.low


def test_map_varies_as_in_a_plain_bootstrap():
    rng = np.random.default_rng(0)
    truth = rng.random((80, 2)) < 0.4
    scores = truth + rng.normal(0, 0.8, truth.shape)

    def plain(rows):
        on = np.take_along_axis(truth[rows], np.argsort(-scores[rows], axis=0), axis=0)
        return np.mean((on * on.cumsum(0) / np.arange(1, 81)[:, None]).sum(0) / on.sum(0))

    expected = [plain(rng.integers(80, size=80)) for _ in range(1000)]
    found = measure("map", truth, scores, np.arange(80))
    assert found.resampled.std() == pytest.approx(np.std(expected), rel=0.1)
    assert found.high - found.low > 3.8 * np.std(expected)
    each = measure_classes("map", truth, scores, np.arange(80))
    assert [each[0].score, each[1].score] == pytest.approx(
        average_precision_score(truth, scores, average=None)
    )


def test_a_lead_over_equal_groups_is_that_of_the_paired_t_test():
    right = np.array([[10, 50, 90, 30], [14, 60, 93, 39]])
    before, after = (
        top1((np.arange(100) < each[:, None]).ravel(), np.arange(400) // 100) for each in right
    )
    expected = stats.ttest_rel(right[1] / 100, right[0] / 100).confidence_interval()
    assert after.change(before) == pytest.approx(tuple(expected), abs=0.004)
    assert after.low < before.score


@pytest.mark.parametrize(
    ("metric", "subjects", "videos"), [("top1", 2, 30), ("frame_accuracy", 5, 1)]
)
def test_both_intervals_hold_their_truth_and_rule_much_out(metric, subjects, videos):
    simulation = runpy.run_path(str(Path(__file__).parents[2] / "measure" / "intervals.py"))
    (held, width), new = simulation["coverage"](metric, subjects, videos, 100)
    assert held >= 0.9 and width < 0.3
    assert new is None if subjects == 2 else new[0] >= 0.9 and width < new[1] < 0.5
