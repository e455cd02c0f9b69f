import sys

import numpy as np
import pytest

import vidspan
from vidspan.workflows.demo_videos import draw_frames


def test_the_demo_learns_what_one_frame_cannot_and_runs_twice(cli, tmp_path, monkeypatch):
    module = sys.modules[vidspan.demo.__module__]
    monkeypatch.setattr(module, "_VIDEOS_PER_CLASS", {"train": 20, "test": 5})
    monkeypatch.setitem(module._SETTINGS, "size", 32)
    (tmp_path / "notes.txt").write_text("mine")
    done = cli("demo", "--out", tmp_path, "--json")
    result = done.json()
    assert done.status == 0
    assert result["top1"] >= 0.75 > result["single_frame_top1"]
    assert (tmp_path / "all-four.png").is_file()
    assert vidspan.load(result["model"]).span == result["span"] == 17

    monkeypatch.setitem(module._SETTINGS, "epochs", 1)
    done = cli("demo", "--out", tmp_path)
    assert done.status == 0
    assert "clockwise.mp4" in done.out
    assert (tmp_path / "notes.txt").read_text() == "mine"


def test_the_demo_replaces_nothing_of_the_users(cli, tmp_path):
    (tmp_path / "model").mkdir()
    done = cli("demo", "--out", tmp_path)
    assert done.status == 2
    assert "no demo wrote it" in done.err
    assert [path.name for path in tmp_path.rglob("*")] == ["model"]


@pytest.mark.parametrize(("movement", "sign"), [("clockwise", 1), ("anticlockwise", -1)])
def test_the_shape_turns_as_its_class_says(movement, sign):
    frames = draw_frames([movement], 1, np.random.default_rng(0))
    places = [np.argwhere(frame.max(2) == 255).mean(0) for frame in frames]
    down, right = np.diff(places, axis=0).T
    # On a screen, a step to the right and then one down is a clockwise turn.
    assert (np.sign(right[:-1] * down[1:] - down[:-1] * right[1:]) == sign).all()
