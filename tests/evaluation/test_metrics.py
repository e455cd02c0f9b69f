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


@pytest.mark.parametrize(
    ("by", "count", "is_said"), [("day", 2, True), ("day", 1, False), ("video", 2, False)]
)
def test_a_single_group_is_mentioned_only_where_it_changes_the_interval(by, count, is_said):
    card = Scorecard("ab", multi_label=False)
    for _ in range(count):
        answer = Prediction(Path("v"), "a", {"a": 0.9, "b": 0.1}, ("a",), False)
        card.add(LabelledVideo(Path("v"), ("a",)), answer, group="one")
    card.result("test", by=by)
    assert any("have the same" in each for each in card.caveats) == is_said
