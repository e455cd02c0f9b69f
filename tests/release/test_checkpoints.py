"""A run that an earlier version left unfinished goes on from its weights."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from vidspan.training.loop.trainer import Loop

from . import inputs, observed
from .comparing import STORED, differences, stored

pytestmark = pytest.mark.usefixtures("beside_videos")


@pytest.fixture
def resumed(cli, tmp_path, monkeypatch):
    # The videos' bytes differ between versions of FFmpeg, so the examples hold no mark of them.
    monkeypatch.setattr("vidspan.training.data.corpus.video_mark", lambda _: "")

    def resume(name):
        expected = stored(f"checkpoints/{name}/expected.json")
        out = shutil.copytree(STORED / "checkpoints" / name / "out", tmp_path / "out")
        result = cli(expected["command"], expected["data"], "--out", out, "--resume", "--json")
        assert result.status == 0, result.err
        model = Path(result.json()["model"])
        assert not (model / "checkpoint").exists()
        return model, expected

    return resume


@pytest.mark.parametrize("name", ["clips", "segments", "encoder", "sweep"])
def test_a_run_of_format_1_goes_on_from_its_weights(name, resumed, monkeypatch):
    began, run = [], Loop.run

    def noting(loop):
        began.append({key: tensor.clone() for key, tensor in loop._all.state_dict().items()})
        return run(loop)

    monkeypatch.setattr(Loop, "run", noting)
    if name == "encoder":
        inputs.write_encoder("encoder.safetensors")
    model, expected = resumed(name)

    saved = load_file(next((STORED / "checkpoints" / name).rglob("loop-0.safetensors")))
    assert all(torch.equal(tensor, saved[f"net.{key}"]) for key, tensor in began[0].items())
    losses = observed.training(model)["training_loss"]
    # A sweep gives the curve of the span that it keeps, which six steps leave to luck.
    if name != "sweep":
        assert losses[0] == pytest.approx(expected["training"]["training_loss"][0], abs=1e-3)
    warnings = json.loads((model / "model.json").read_text())["training"]["warnings"]
    assert "did not record which videos it held out" in warnings[0]


@pytest.mark.parametrize("name", ["format2", "format3"])
def test_a_later_run_also_keeps_its_split(name, resumed):
    model, expected = resumed(name)
    assert differences(expected["training"], observed.training(model), 1e-3) == []
    scores = observed.scores(model, inputs.NEW_VIDEOS)
    if name == "format2":
        # Its frozen path is fitted and weighed by today's rule.
        expected["scores"] = {
            v: {"label": expected["scores"][v]["label"]} for v in inputs.NEW_VIDEOS
        }
    assert differences(expected["scores"], scores, 0.01) == []
