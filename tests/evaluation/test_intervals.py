import numpy as np
import pytest
from scipy.stats import binomtest, bootstrap
from sklearn.metrics import average_precision_score

from vidspan.evaluation.intervals import Bootstrap, wilson


@pytest.mark.parametrize(("right", "count"), [(0, 5), (37, 50), (341, 341)])
def test_wilsons_interval_equals_scipys(right, count):
    expected = binomtest(right, count).proportion_ci(method="wilson")
    assert wilson(right, count) == pytest.approx(tuple(expected), abs=1e-6)


@pytest.mark.parametrize("group_size", [1, 10])
def test_the_interval_of_accuracy_holds_the_truth_19_times_in_20(group_size):
    rng, resampler = np.random.default_rng(0), Bootstrap(np.arange(500) // group_size)
    trials = (rng.random((300, 500 // group_size)) < 0.7).repeat(group_size, axis=1)
    held = [low <= 0.7 <= high for low, high in map(resampler.accuracy, trials)]
    assert 0.92 < np.mean(held) < 0.98


def test_the_interval_of_map_is_that_of_a_plain_bootstrap():
    rng = np.random.default_rng(0)
    truth = rng.random((80, 2)) < 0.4
    scores = truth + rng.normal(0, 0.8, truth.shape)

    def plain(rows):
        on = np.take_along_axis(truth[rows], np.argsort(-scores[rows], axis=0), axis=0)
        return np.mean((on * on.cumsum(0) / np.arange(1, 81)[:, None]).sum(0) / on.sum(0))

    expected = bootstrap((np.arange(80),), plain, n_resamples=1000, method="percentile", rng=rng)
    found = Bootstrap(range(80)).video_map(truth, scores, average_precision_score(truth, scores))
    assert found == pytest.approx(tuple(expected.confidence_interval), abs=0.02)
