"""A run that was left unfinished ends as the version that began it would end it."""

import shutil
from pathlib import Path

import pytest

from . import inputs, observed
from .comparing import STORED, differences, stored

pytestmark = pytest.mark.usefixtures("beside_videos")


@pytest.mark.parametrize("name", ["clips", "segments", "encoder", "sweep"])
def test_a_checkpoint_resumes_on_its_own_split(name, cli, tmp_path):
    expected = stored(f"checkpoints/{name}/expected.json")
    out = shutil.copytree(STORED / "checkpoints" / name / "out", tmp_path / "out")
    if name == "encoder":
        inputs.write_encoder("encoder.safetensors")

    result = cli(expected["command"], expected["data"], "--out", out, "--resume", "--json")

    assert result.status == 0, result.err
    model = Path(result.json()["model"])
    assert not (model / "checkpoint").exists()
    assert differences(expected["training"], observed.training(model), 1e-3) == []
    assert differences(expected["scores"], observed.scores(model, inputs.NEW_VIDEOS), 1e-2) == []
