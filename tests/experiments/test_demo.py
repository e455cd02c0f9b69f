import os
import re
import sys
from pathlib import Path

import numpy as np
import pytest

import vidspan
from vidspan.experiments.demo_videos import draw_frames


@pytest.mark.skipif(not os.environ.get("VIDSPAN_SLOW"), reason="takes minutes; set VIDSPAN_SLOW=1")
def test_only_the_whole_video_model_collapses(tmp_path):
    short, whole = vidspan.demo(tmp_path).models
    assert min(short.top1, short.swapped_top1, whole.top1) >= 0.9
    assert whole.swapped_top1 <= 0.7
    assert "Mistakes that a new order causes" in whole.report.read_text(encoding="utf-8")


def test_the_demo_runs_again_beside_the_users_files(cli, tmp_path, monkeypatch):
    module = sys.modules[vidspan.demo.__module__]
    few = {name: v for name, v in module._VIDEOS.items() if not re.search(r"(?!0[01])\d\d", name)}
    monkeypatch.setattr(module, "_VIDEOS", few)
    monkeypatch.setattr(module, "_MOVEMENT_SECONDS", 0.2)
    for name, value in {"size": 16, "width": 0.125, "epochs": 1}.items():
        monkeypatch.setitem(module._SETTINGS, name, value)
    (tmp_path / "notes.txt").write_text("mine")
    models = cli("demo", "--out", tmp_path, "--json").json()["models"]
    assert [vidspan.load(each["model"]).span for each in models] == [9, "video"]
    assert all(Path(each["report"]).is_file() for each in models)

    done = cli("demo", "--out", tmp_path)
    assert done.status == 0
    assert "bob-and-sway.mp4" in done.out
    assert (tmp_path / "notes.txt").read_text() == "mine"

    (tmp_path / "videos" / "train" / "mine").mkdir()
    assert "mine is not of this demo" in cli("demo", "--out", tmp_path).err


def test_the_demo_replaces_nothing_of_the_users(cli, tmp_path):
    (tmp_path / "model").mkdir()
    done = cli("demo", "--out", tmp_path)
    assert done.status == 2
    assert "no demo wrote it" in done.err
    assert [path.name for path in tmp_path.rglob("*")] == ["model"]


@pytest.mark.parametrize(
    ("movement", "moves"),
    [("bob", [True, False]), ("sway", [False, True]), ("circle", [True, True])],
)
def test_the_shape_moves_as_its_class_says(movement, moves):
    frames = draw_frames([movement], 1.6, np.random.default_rng(0))
    places = [np.argwhere(frame.max(2) == 255).mean(0) for frame in frames]
    assert (np.ptp(places, axis=0) > 5).tolist() == moves
