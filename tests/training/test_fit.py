"""The fit alone, with no network that learns from the pixels."""

from dataclasses import replace

import numpy as np
import pytest
import torch.nn.functional as F

import vidspan
from vidspan.labels.readers import read_labels
from vidspan.models.extractors.flow import FlowExtractor
from vidspan.models.heads.base import Head
from vidspan.models.table import PARTS
from vidspan.training import run
from vidspan.training.loop import rounds
from vidspan.training.paths.frozen import Frozen
from vidspan.training.paths.weighting import PathScores, Weights
from vidspan.video.decode import read_frames

FLOW = {"paths": "flow", "pretrained": False, "epochs": 1}


@pytest.fixture(autouse=True)
def _no_training_loop(monkeypatch):
    monkeypatch.delattr(rounds, "Loop")


def test_it_chooses_a_span_and_a_later_run_starts_from_its_model(sideways, tmp_path):
    result = vidspan.train(sideways, tmp_path / "a", **FLOW)
    facts = vidspan.load(result.model).spec.training
    assert [row.span for row in facts.sweep.spans] == [9, 17, 33, "video"]
    assert facts.videos == {"train": 32, "val": 32} and len(facts.trained_on) == 32
    assert result.score > 0.9 and vidspan.evaluate(result.model, sideways).score == 1
    assert len(result.plot().axes) == 2
    again = vidspan.train(sideways, tmp_path / "b", init=result.model, epochs=1)
    assert vidspan.evaluate(again.model, sideways).score == 1


def test_crossval_holds_out_each_fold_and_a_sweep_is_refused(sideways, tmp_path):
    result = vidspan.crossval(sideways, tmp_path / "a", folds=4, span=9, **FLOW)
    assert result.videos == 32 and result.score > 0.9
    assert "4-fold" in result.methods and "network" not in result.methods
    assert "mirrored" in result.methods
    with pytest.raises(vidspan.InputError, match="needs an encoder"):
        vidspan.sweep(sideways, tmp_path / "b", **FLOW)


@pytest.mark.parametrize(
    ("kind", "span", "key"),
    [
        ("sideways", 9, "mean_class_accuracy"),
        ("recordings", 17, "frame_map"),
        ("recordings", "video", "frame_map"),
    ],
)
def test_held_out_scores_are_those_of_evaluate(kind, span, key, request, tmp_path, monkeypatch):
    # With no weight to choose and without the split's own labels, the saved model is the fold's.
    fits, fit, classifier = [], run.fit, Frozen.classifier

    def without_val(frozen, span, sections=None):
        rest = {each for each in frozen.extracted.features if each.video.split != "val"}
        return classifier(frozen, span, sections or rest)

    monkeypatch.setattr(Frozen, "classifier", without_val)
    monkeypatch.setattr(PathScores, "choose", lambda *_, **__: Weights({"flow": 1.0}))
    monkeypatch.setattr(run, "fit", lambda *a, **k: fits.append(fit(*a, **k)) or fits[-1])
    videos = read_labels(request.getfixturevalue(kind))
    videos = [replace(v, split="val") if v.split == "test" else v for v in videos]
    trained = vidspan.train(videos, tmp_path, span=span, **FLOW)

    found = vidspan.evaluate(tmp_path, videos, split="val")
    assert trained.score == pytest.approx(getattr(found, key), abs=1e-4)
    raw = vidspan.Classifier(fits[0].net, replace(fits[0].spec, competing=False), "cpu")
    for each in fits[0].held_out:
        timeline = raw.timeline(each.section.video.path)
        rows = timeline.seconds.searchsorted(each.seconds - 1e-6)
        np.testing.assert_allclose(each.windows, timeline.logits[rows], atol=5e-3)


class Peak(Head):
    def forward(self, vectors, counts=None):
        return F.max_pool1d(vectors, self.runs, 1)


def test_a_new_head_is_one_class_and_one_line(sideways, tmp_path, monkeypatch):
    monkeypatch.setitem(PARTS, "peak", type("PeakFlow", (FlowExtractor,), {"head_class": Peak}))
    result = vidspan.train(sideways, tmp_path, span=9, **FLOW | {"paths": "peak"})
    model, video = vidspan.load(tmp_path), sideways / "test/left/4.mp4"
    assert isinstance(model.net.peak.head, Peak)
    assert result.score > 0.9 and vidspan.evaluate(tmp_path, sideways).score > 0.9
    frames = read_frames(video, model.spec.view, model.spec.sampler.fps)
    streamed = np.concatenate([chunk.logits for chunk in model.stream(np.stack([*frames]))])
    np.testing.assert_allclose(streamed, model.timeline(video).logits, atol=1e-3)
