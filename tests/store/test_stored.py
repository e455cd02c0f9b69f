"""Models that each version of the format wrote. Never write them again: users have such folders.

Each was trained for a moment on `square`. `expected.json` is what its network gave then.
Every `small17` has the same weights. Version 3's reads 12 bits, at 25 frames a second.
`zoomed` has random weights: a temporal head on a track and on the flow around it.
"""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

import vidspan
from vidspan.engines.loading import read_model, write_model
from vidspan.tracking import Track, Tracks, write_tracks
from vidspan.video.encode import write_video

STORED = Path(__file__).parent / "stored" / "version1"
VERSION_2 = STORED.with_name("version2") / "small17"
VERSION_3 = STORED.with_name("version3") / "small17"
ZOOMED = VERSION_3.with_name("zoomed")
WITH_FLOW = VERSION_2.with_name("with_flow")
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


@pytest.mark.parametrize(
    "folder", [STORED / "tfc_v3d_dw18", STORED / "small17", VERSION_2, WITH_FLOW, VERSION_3]
)
def test_a_stored_model_still_gives_its_predictions(folder, videos):
    model = vidspan.load(folder, device="cpu", precision="float32")
    expected = json.loads((folder / "expected.json").read_text())
    assert model.classes == CLASSES
    for column, label in enumerate(CLASSES):
        path = videos / label / "square.mp4"
        answer, timeline = model.predict(path), model.timeline(path)
        assert answer.label == label
        assert answer.unfamiliar is (False if folder == WITH_FLOW else None)
        assert list(answer.scores.values()) == pytest.approx(expected[label]["scores"], abs=1e-3)
        assert timeline.scores[:, column] == pytest.approx(expected[label]["timeline"], abs=1e-3)


def zoomed_logits(model, folder):
    write_video(video := folder / "square.mp4", square("right"), 25, lossless=True)
    boxes = np.array([(6 + number, 10, 8, 8) for number in range(20)], np.float32)
    track = Track("1", boxes, np.ones(20, bool))
    write_tracks(folder / "square.csv", Tracks(32, 24, np.arange(20) / 25, (track,)))
    loaded = vidspan.load(model, device="cpu", precision="float32", tracks=folder)
    return loaded.timeline(video).logits


def test_a_stored_model_that_zooms_still_gives_its_timeline(tmp_path):
    expected = json.loads((ZOOMED / "expected.json").read_text())
    np.testing.assert_allclose(zoomed_logits(ZOOMED, tmp_path), expected, atol=2e-3)


def test_each_version_sees_the_pixels_that_it_was_trained_on(tmp_path):
    grey = square("left")[..., 0]
    for name, frames in (
        ("deep", grey.astype(np.uint16) << 4),
        ("bright", grey),
        ("dark", grey >> 4),
    ):
        (tmp_path / name).mkdir()
        for number, frame in enumerate(frames):
            Image.fromarray(frame).save(tmp_path / name / f"{number}.png")
    write_model(tmp_path / "saved again", *read_model(STORED / "small17"))
    seen = {STORED / "small17": "dark", tmp_path / "saved again": "dark", VERSION_2: "bright"}
    for folder, same in seen.items():
        model = vidspan.load(folder, device="cpu", precision="float32")
        deep = model.predict(tmp_path / "deep").scores
        for name in "dark", "bright":
            assert (model.predict(tmp_path / name).scores == deep) == (name == same)


def test_a_model_remembers_its_rate_and_depth(tmp_path):
    frames = square("left")[..., :1].repeat(3, 3) // 8
    write_video(right := tmp_path / "right.mp4", frames, 25, lossless=True)
    write_video(wrong := tmp_path / "left" / "wrong_header.mp4", frames, 60, lossless=True)
    tifffile.imwrite(dark := tmp_path / "dark.tif", frames[..., 0].astype(np.uint16) << 4)
    for folder in VERSION_2, VERSION_3:
        model = vidspan.load(folder, device="cpu", precision="float32")
        expected = pytest.approx(model.logits(right), abs=1e-4)
        for path in wrong, dark:
            assert (model.logits(path) == expected) == (folder == VERSION_3)
    given = vidspan.predict(model, [wrong], video_fps=60).predictions[0].scores
    assert given == pytest.approx(
        vidspan.load(VERSION_2, precision="float32").predict(wrong).scores, abs=1e-3
    )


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
    page = (Path(__file__).parents[2] / "docs/how-to/use-a-model-in-your-program.md").read_text()
    monkeypatch.chdir(tmp_path)
    exec("".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)[:2]), {})
    assert re.match(r"right \[.*\]\nScores lag by at most 0\.80 s\n0\.", capsys.readouterr().out)
