"""Calibration, and a small model's two paths. The encoder is a one-block DINOv2, untrained."""

import os
import shutil

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import vidspan
from vidspan.engines.loading import read_model
from vidspan.engines.runtime import available
from vidspan.models.extractors import dinov2
from vidspan.training import adapting, quantisation, start
from vidspan.training.calibration import platt, temperature
from vidspan.training.loop import trainer as loop
from vidspan.training.paths import weighting
from vidspan.video.cache import FrameCache
from vidspan.video.encode import write_video

SLOW = pytest.mark.skipif(not os.environ.get("VIDSPAN_SLOW"), reason="set VIDSPAN_SLOW=1")


@pytest.fixture
def encoder(monkeypatch):
    monkeypatch.setattr(dinov2, "_DEPTH", 1)

    def load(*_):
        with torch.random.fork_rng():
            torch.manual_seed(0)
            return dinov2.DinoV2Small().eval()

    monkeypatch.setattr(start, "load_encoder", load)


@pytest.fixture(scope="module")
def tinted(film, tmp_path_factory):
    """Classes that differ in colour alone."""
    root = tmp_path_factory.mktemp("tinted")
    for label, tint in ("grey", 0), ("red", 120):
        (root / label).mkdir()
        for n in range(16):
            write_video(root / label / f"{n}.mp4", film([1] * 12, [tint, n], tint=tint), 10)
    return root


@pytest.mark.usefixtures("encoder")
def test_appearance_decides_where_motion_cannot(tinted, tiny, tmp_path, monkeypatch, same_weights):
    settings = tiny | {"pretrained": True, "epochs": 1, "int8": False}
    vidspan.train(tinted, tmp_path / "model", **settings)
    net, spec = read_model(tmp_path / "model")
    assert net.encoder is not None and net.span == 9
    assert spec.training.paths[0].weight > 0
    classifier = vidspan.load(tmp_path / "model")
    assert all(classifier.predict(v).label == v.parent.name for v in tinted.glob("*/[0-3].mp4"))

    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(loop.Loop, "_step", lambda *_: 1 / 0)
        vidspan.train(tinted, tmp_path / "resumed", **settings)
    vidspan.train(tinted, tmp_path / "resumed", resume=True)
    assert same_weights(tmp_path / "model", tmp_path / "resumed")


@pytest.mark.usefixtures("encoder")
@pytest.mark.parametrize(("enough", "kept"), [(50, True), (4, False)])
def test_a_useless_encoder_is_left_out_only_on_enough_evidence(
    enough, kept, sideways, tiny, tmp_path, monkeypatch
):
    monkeypatch.setattr(weighting, "_ENOUGH", enough)
    vidspan.train(sideways, tmp_path, **tiny | {"pretrained": True, "epochs": 8, "int8": False})
    assert (read_model(tmp_path)[0].encoder is not None) == kept


@pytest.mark.skipif(not available(), reason="OpenVINO runs on x86-64 only")
@pytest.mark.usefixtures("encoder")
@pytest.mark.parametrize("model", ["small9", pytest.param("v3d_dw18", marks=SLOW)])
def test_int8_is_the_default_only_where_validation_holds(
    model, tinted, tmp_path, monkeypatch, capsys
):
    monkeypatch.setenv("VIDSPAN_BACKEND", "openvino")
    settings = {"model": model, "width": 0.125, "size": 32, "epochs": 2, "validation": 0.5}
    settings |= {"frames": 4, "device": "cpu"}
    settings |= {"paths": "motion"} if model == "small9" else {"precision": "float32"}
    vidspan.train(tinted, tmp_path / "sound", **settings)
    assert capsys.readouterr().err.count("Compiling") <= 1
    classifier = vidspan.load(tmp_path / "sound", device="cpu")
    assert classifier.precision == "int8"
    exact = vidspan.load(tmp_path / "sound", device="cpu", precision="float32")
    for video in tinted.glob("*/0.mp4"):
        assert classifier.predict(video).scores == pytest.approx(
            exact.predict(video).scores, abs=0.05
        )

    # The sound ranges are forgotten, and their graph is kept.
    shutil.copytree(FrameCache().folder / "compiled", tmp_path / "cache/compiled")
    monkeypatch.setenv("VIDSPAN_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(adapting, "_MOST_ERROR", 1e-5)
    measure = quantisation.measure_ranges
    monkeypatch.setattr(
        quantisation,
        "measure_ranges",
        lambda *given: {n: 1e4 * r for n, r in measure(*given).items()},
    )
    vidspan.train(tinted, tmp_path / "coarse", **settings)
    classifier = vidspan.load(tmp_path / "coarse", device="cpu")
    assert not classifier.spec.int8 and classifier.precision != "int8"


def test_temperature_undoes_overconfidence():
    generator = torch.Generator().manual_seed(0)
    logits = 2 * torch.randn(4000, 5, generator=generator)
    labels = torch.multinomial(logits.softmax(1), 1, generator=generator)[:, 0]
    assert temperature(4 * logits, F.one_hot(labels)) == pytest.approx(0.25, rel=0.1)


def test_a_few_right_answers_do_not_give_certainty():
    logits, targets = 5 * torch.eye(2).repeat(4, 1), torch.eye(2).repeat(4, 1)
    assert (temperature(logits, targets) * logits).softmax(1).max() == pytest.approx(0.9, abs=0.01)


def test_platt_finds_the_scale_and_bias():
    rng = np.random.default_rng(0)
    logits = torch.from_numpy(rng.normal(0, 3, (3000, 3)))
    targets = torch.from_numpy(rng.random((3000, 3))) < torch.sigmoid(0.5 * logits - 1)
    assert platt(logits, targets) == pytest.approx((0.5, -1), abs=0.1)
