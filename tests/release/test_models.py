"""Model folders that the release wrote give the release's scores."""

import hashlib
import json
import platform
import shutil
from importlib.util import find_spec

import numpy as np
import pytest

import vidspan
from vidspan.video.decode import read_frames
from vidspan.video.view import View

from . import inputs, observed
from .comparing import STORED, differences, stored

pytestmark = pytest.mark.usefixtures("beside_videos")
SCORES = stored("scores.json")


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    root = shutil.copytree(STORED / "models", tmp_path_factory.mktemp("stored") / "models")
    weights = inputs.restore_encoder((root / "encoder/without-encoder.bin").read_bytes())
    description = json.loads((root / "encoder/model.json").read_bytes())
    assert hashlib.sha256(weights).hexdigest() == description["weights_sha256"]
    (root / "encoder/model.safetensors").write_bytes(weights)
    yield root
    shutil.rmtree(root)


@pytest.mark.parametrize("name", SCORES)
def test_scores_and_timelines_in_float32(name, models):
    found = observed.scores(models / name, inputs.NEW_VIDEOS)
    assert differences(SCORES[name]["float32"], found, 1e-3) == []


def test_segments(models):
    expected = SCORES["segments"]["segments"]
    assert {label for _, label, *_ in expected} == {"left", "right"}
    found = observed.segments(models / "segments", inputs.NEW_VIDEOS)
    assert differences(expected, found, 5e-3) == []


@pytest.mark.skipif(
    not find_spec("openvino") or platform.machine().lower() not in ("x86_64", "amd64"),
    reason="int8 needs OpenVINO on x86-64",
)
@pytest.mark.parametrize("name", ["int8", "encoder"])
def test_int8_is_still_the_default_and_scores_alike(name, models, monkeypatch):
    monkeypatch.delenv("VIDSPAN_BACKEND")
    video = inputs.NEW_VIDEOS[0]
    found = observed.scores(models / name, [video], "auto")
    assert found["precision"] == SCORES[name]["int8"]["precision"] == "int8"
    # Processors round differently, by about as much as int8 differs from float32.
    assert differences(SCORES[name]["int8"][video], found[video], 0.15) == []
    exact = SCORES[name]["float32"][video]["window_logits"]
    assert not np.allclose(found[video]["window_logits"], exact, rtol=0, atol=1e-4)


def test_a_stream_gives_the_timeline(models):
    frames = read_frames("new/long.mp4", View(inputs.WIDTH, inputs.HEIGHT), None)
    model = vidspan.load(models / "segments", device="cpu", precision="float32")
    logits = np.concatenate([chunk.logits for chunk in model.stream(frames, chunk_frames=8)])
    expected = SCORES["segments"]["float32"]["new/long.mp4"]["window_logits"]
    np.testing.assert_allclose(logits, expected, atol=1e-3)


def test_an_export_has_the_documented_names_and_the_scores(models, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    vidspan.export(models / "segments", tmp_path / "model.onnx")
    session = runtime.InferenceSession(tmp_path / "model.onnx")
    frames = np.stack([*read_frames("new/long.mp4", View(inputs.WIDTH, inputs.HEIGHT), None)])
    expected = SCORES["segments"]["float32"]["new/long.mp4"]
    names = ["scores", "logits", "window_scores", "window_logits"]

    *outputs, centres = session.run([*names, "window_centres"], {"frames": frames})

    for name, values in zip(names, outputs, strict=True):
        np.testing.assert_allclose(values, expected[name], atol=2e-3)
    np.testing.assert_allclose((centres + 0.5) / inputs.FPS, expected["seconds"], atol=1e-4)
    documented = {"classes", "fps", "span", "view", "multi_label", "unsure_below"}
    assert documented <= session.get_modelmeta().custom_metadata_map.keys()


def test_a_model_and_its_settings_start_another_run(models, tmp_path):
    folder = models / "segments"
    result = vidspan.train(
        "recordings.csv", tmp_path, init=folder, config=folder / "settings.toml", epochs=1
    )
    # One epoch from random weights scores under 0.5.
    assert result.score > 0.8
