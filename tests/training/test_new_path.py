"""An extractor that exists only in this file trains, saves, streams, audits and exports."""

import numpy as np
import onnxruntime
import pytest
import torch

import vidspan
from vidspan.geometry import convolution
from vidspan.models.extractors.base import Extractor
from vidspan.models.table import PARTS
from vidspan.training.paths import frozen
from vidspan.video.decode import read_frames


class Drift(Extractor):
    """How much better the next frame fits this one moved right than moved left."""

    title, sees_scene, least_span = "drift", False, 9
    runs, channels = convolution(3, 2, padded=False), 1

    def look(self, clip):
        now, then = clip[:, :1, 1:-1:2], clip[:, :1, 2::2]
        return (now[..., :-1] * then[..., 1:] - now[..., 1:] * then[..., :-1]).mean((3, 4))

    def turned(self, vectors, mirrored, quarter_turns):
        return vectors * (-1) ** mirrored * (1, 0, -1, 0)[quarter_turns]


@pytest.fixture(scope="module", autouse=True)
def _listed():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(PARTS, "drift", Drift)
        yield


@pytest.fixture(scope="module")
def trained(sideways, tiny, tmp_path_factory):
    settings = tiny | {"paths": "motion,drift", "folds": "auto", "epochs": 1}
    return vidspan.train(sideways, tmp_path_factory.mktemp("drift"), **settings)


def test_it_is_trained_weighed_and_saved(trained, sideways):
    motion, drift = trained.paths
    assert drift.name == "drift" and drift.alone == 1 and drift.without == motion.alone < 0.9
    assert [point.share for point in trained.learning_curve] == [0.25, 0.5, 1]
    assert vidspan.evaluate(trained.model, sideways).score == 1


def test_mirroring_is_not_used_where_left_and_right_are_the_label(trained):
    assert "flip" not in vidspan.load(trained.model).spec.training.settings["augment"]


def test_mirroring_is_used_where_they_are_not(sideways, film, tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(Drift, "turned", lambda _, vectors, mirrored, turns: vectors * (1 - turns))
    vidspan.train(sideways, tmp_path, **tiny | {"paths": "motion,drift", "epochs": 1})
    used = vidspan.load(tmp_path).spec.training.settings["augment"]
    assert "flip" in used and "rotate" not in used


def test_training_gives_it_the_features_that_it_has_in_use(recordings, tiny, tmp_path, monkeypatch):
    seen, real = [], frozen.Frozen.classifier
    monkeypatch.setattr(frozen.Frozen, "classifier", lambda *a: seen.append(a[0]) or real(*a))
    vidspan.train(recordings, tmp_path, **tiny | {"paths": "motion,drift", "epochs": 1})
    own, spec = seen[-1], seen[-1].extracted.spec
    assert any(section.start for section in own.extracted.features)
    for section, looked in own.extracted.features.items():
        frames = np.stack(list(read_frames(section.video.path, spec.view, spec.sampler.fps)))
        clip = (torch.from_numpy(frames) / 255 - torch.tensor(spec.mean)) / torch.tensor(spec.std)
        whole = own.extracted.extractors[9].window_features(clip.permute(3, 0, 1, 2)[None])[0].T
        (features,) = own._features(own.extracted, 9, [section], frozen.AS_RECORDED)
        torch.testing.assert_close(features, whole[looked.frames // 2])


def test_it_streams_and_exports(trained, sideways, tmp_path):
    model, video = vidspan.load(trained.model), sideways / "test/left/4.mp4"
    frames = np.stack(list(read_frames(video, model.spec.view, model.spec.sampler.fps)))
    wanted = model.timeline(video).logits
    streamed = np.concatenate([chunk.logits for chunk in model.stream(frames)])
    np.testing.assert_allclose(streamed, wanted, atol=1e-3)
    vidspan.export(trained.model, tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    (exported,) = session.run(["window_logits"], {"frames": frames})
    np.testing.assert_allclose(exported, wanted, atol=1e-3)


def test_it_is_audited(trained, sideways):
    result = vidspan.audit(trained.model, sideways)
    assert result.probes["reverse"].score < 0.2
