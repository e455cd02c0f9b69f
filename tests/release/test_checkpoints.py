"""A run that was left unfinished ends as the version that began it would end it."""

import shutil
from pathlib import Path

import pytest

from . import inputs, observed
from .comparing import STORED, differences, stored

pytestmark = pytest.mark.usefixtures("beside_videos")


@pytest.mark.parametrize("name", ["clips", "segments", "encoder", "sweep", "format2", "format3"])
def test_a_checkpoint_resumes_on_its_own_split(name, cli, tmp_path, monkeypatch):
    monkeypatch.delattr("vidspan.training.paths.preparing.gather")
    # The videos' bytes differ between versions of FFmpeg, so the examples hold no mark of them.
    monkeypatch.setattr("vidspan.training.data.corpus.video_mark", lambda _: "")
    expected = stored(f"checkpoints/{name}/expected.json")
    out = shutil.copytree(STORED / "checkpoints" / name / "out", tmp_path / "out")
    if name == "encoder":
        inputs.write_encoder("encoder.safetensors")

    result = cli(expected["command"], expected["data"], "--out", out, "--resume", "--json")

    assert result.status == 0, result.err
    model = Path(result.json()["model"])
    assert not (model / "checkpoint").exists()
    training, scores = observed.training(model), observed.scores(model, inputs.NEW_VIDEOS)
    # Validation sees the frames around a held-out stretch, as `evaluate` does. The release did not.
    losses = expected["training"].pop("validation_loss")
    assert training["validation_loss"] == pytest.approx(
        losses, abs=0.03 * (name == "segments") + 1e-3
    )
    assert differences(expected["training"], training, 1e-3) == []
    if name in ("encoder", "format2"):
        # A frozen path's stored features are used, and it is fitted and weighed by today's rule.
        expected["scores"] = {
            v: {"label": expected["scores"][v]["label"]} for v in inputs.NEW_VIDEOS
        }
    assert differences(expected["scores"], scores, 0.03 if name == "segments" else 0.01) == []
