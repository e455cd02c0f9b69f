import runpy
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics

from vidspan.cli.evaluate import show_evaluation
from vidspan.evaluation.intervals import measure
from vidspan.evaluation.metrics import METRICS, MetricSpec, Samples, chance_of, score_of
from vidspan.evaluation.scorecard import Scorecard
from vidspan.inference.answer import Prediction
from vidspan.labels.labelled import LabelledVideo

REFERENCES = {
    "top1": lambda t, s, **w: metrics.accuracy_score(t.argmax(1), s.argmax(1), **w),
    "top5": lambda t, s, **w: metrics.top_k_accuracy_score(t.argmax(1), s, k=5, **w),
    "balanced_top1": lambda t, s, **w: metrics.balanced_accuracy_score(
        t.argmax(1), s.argmax(1), **w
    ),
    "map": metrics.average_precision_score,
    "frame_map": metrics.average_precision_score,
}


@pytest.mark.parametrize("name", REFERENCES)
def test_each_metric_equals_scikit_learns_on_a_resample_too(name):
    rng = np.random.default_rng(0)
    truth = np.eye(7, dtype=bool)[rng.integers(7, size=90)]
    scores = truth + rng.normal(0, 1, truth.shape)
    if "map" in name:
        scores = scores.round(1)
    samples = Samples(np.arange(90) % 4, np.array([[1, 1, 1, 1], [2, 0, 1, 1]]))
    weights = samples.counts[:, samples.lots]
    expected = [REFERENCES[name](truth, scores, sample_weight=each) for each in weights]
    assert METRICS[name].function(truth, scores, samples) == pytest.approx(expected)
    assert score_of(name, truth, scores) == pytest.approx(expected[0])


def test_chance_counts_only_the_classes_that_occur():
    truth = np.eye(5, dtype=bool)[[1, 2, 2, 2, 2, 2, 2, 4, 4, 4]]
    chances = [chance_of(name, truth) for name in ("top1", "balanced_top1", "map")]
    assert chances == pytest.approx([0.6, 1 / 3, 1 / 3])


NEW_METRIC = """
import numpy as np

from vidspan.evaluation.metrics.samples import Samples


def confidence(truth, scores, samples: Samples):
    return np.array([np.average(scores[truth], weights=n[samples.lots]) for n in samples.counts])
"""


def test_a_new_metric_is_one_file_and_one_line(monkeypatch, capsys, tmp_path):
    (file := tmp_path / "confidence.py").write_text(NEW_METRIC)
    confidence = runpy.run_path(str(file))["confidence"]
    monkeypatch.setitem(METRICS, "confidence", MetricSpec("trust", confidence, "single"))

    card = Scorecard("ab", multi_label=False)
    for a in 0.9, 0.6:
        answer = Prediction(Path("v"), "a", {"a": a, "b": 1 - a}, ("a",), False)
        card.add(LabelledVideo(Path("v"), ("a",)), answer)
    show_evaluation(result := card.result("test"))
    assert result.as_dict()["metrics"]["confidence"] == 0.75
    assert "trust 0.750" in " ".join(capsys.readouterr().out.split())
    found = measure("confidence", np.ones((40, 1), bool), np.full((40, 1), 0.75), range(40))
    assert 0.5 < found.low < found.score == 0.75 < found.high


def rats(days):
    """100 right of 113, in six classes."""
    card = Scorecard("abcdef", multi_label=False)
    for n in range(113):
        true, said = "abcdef"[n % 6], "abcdef"[(n + (n < 13)) % 6]
        answer = Prediction(Path("v"), said, {c: c == said for c in "abcdef"}, (said,), False)
        card.add(LabelledVideo(Path("v"), (true,)), answer, group=f"day {n * days // 113}")
    return card.result("test", by="day")


@pytest.mark.parametrize(("days", "note"), [(1, "One group cannot say"), (2, "0.772 to 1.000")])
def test_too_few_groups_give_an_interval_for_themselves_alone(days, note):
    result = rats(days)
    assert (result.low, result.high) == (result.low_here, result.high_here)
    assert (result.low, result.high) == pytest.approx((0.813, 0.932), abs=0.005)
    assert (result.low_new, result.groups) == (None, None)
    assert "these subjects only" in result.interval
    assert [note in each for each in result.notes] == [True]


def test_more_groups_also_give_a_wider_interval_for_new_ones():
    result = rats(4)
    assert (result.low, result.high, result.groups) == (result.low_new, result.high_new, 4)
    assert result.low_new < 0.6 < 0.8 < result.low_here < result.high_here < result.high_new
    assert "for new groups" in result.interval and "for these 4" in result.interval
