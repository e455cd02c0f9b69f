"""Models that version 1 of the format wrote. Never write them again: users have such folders.

Each was trained for a moment on `square`. `expected.json` is what its network gave then.
"""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import vidspan
from vidspan.video.encode import write_video

STORED = Path(__file__).parent / "stored" / "version1"
CLASSES = ("left", "right", "still")


def square(direction):
    frames = np.full((20, 24, 32, 3), (40, 60, 80), np.uint8)
    for number, frame in enumerate(frames):
        left = 2 + {"right": number, "left": 19 - number, "still": 10}[direction]
        frame[6:14, left : left + 8] = (250, 200, 30)
    return frames


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("squares")
    for name in CLASSES:
        write_video(folder / name / "square.mp4", square(name), 25, lossless=True)
    return folder


@pytest.mark.parametrize("name", ["tfc_v3d_dw18", "small17"])
def test_a_version_1_model_still_gives_its_predictions(name, videos):
    model = vidspan.load(STORED / name, device="cpu", precision="float32")
    expected = json.loads((STORED / name / "expected.json").read_text())
    assert model.classes == CLASSES
    for column, label in enumerate(CLASSES):
        path = videos / label / "square.mp4"
        answer, timeline = model.predict(path), model.timeline(path)
        assert answer.label == label
        assert list(answer.scores.values()) == pytest.approx(expected[label]["scores"], abs=1e-4)
        assert timeline.scores[:, column] == pytest.approx(expected[label]["timeline"], abs=1e-4)


def test_the_command_evaluates_a_folder_and_writes_beside_the_model(videos, tmp_path, cli):
    model = shutil.copytree(STORED / "tfc_v3d_dw18", tmp_path / "model")
    run = cli("evaluate", model, videos, "--json")
    assert (run.status, run.json()["videos"], run.json()["top1"]) == (0, 3, 1.0)
    assert "no test split" in run.err
    assert json.loads((model / "evaluation" / "evaluation.json").read_text()) == run.json()


def test_the_manuals_examples_run(videos, tmp_path, monkeypatch, capsys):
    shutil.copytree(STORED / "tfc_v3d_dw18", tmp_path / "demo" / "model")
    (tmp_path / "demo" / "new").mkdir()
    shutil.copy(videos / "right" / "square.mp4", tmp_path / "demo" / "new" / "bob-and-sway.mp4")
    page = (Path(__file__).parents[2] / "docs" / "model-folder.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    exec("".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), {})
    assert re.match(r"right \[.*\]\nScores lag by at most 0\.80 s\n0\.", capsys.readouterr().out)
