import csv
import json
import re
from dataclasses import replace

import numpy as np
import pytest

import vidspan
from vidspan.labels.labelled import LabelledVideo
from vidspan.labels.readers import read_labels
from vidspan.training.loop import rounds, trainer
from vidspan.video.encode import write_video

QUICK = {"span": 9, "width": 0.25, "size": 32, "batch_size": 4, "epochs": 10}
QUICK |= {"pretrained": False, "paths": "motion"}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """Videos that brighten or darken. Those of the last animal have their labels swapped."""
    root, rng = tmp_path_factory.mktemp("animals"), np.random.default_rng(0)
    rows = ["video,label,animal,split"]
    for animal in "wxyz":
        for n in range(2 if animal == "z" else 6):
            scene = rng.integers(0, 60, (24, 32, 3), np.uint8)
            levels = range(20, 180, 16)[:: 1 if n % 2 else -1]
            write_video(root / f"{animal}{n}.mp4", (scene + each for each in levels), 10)
            rows.append(f"{animal}{n}.mp4,{('down', 'up')[(n + (animal == 'z')) % 2]},{animal}")
            rows[-1] += ",test" if animal == "x" else ",train"
    (root / "labels.csv").write_text("\n".join(rows))
    return root / "labels.csv"


@pytest.fixture(scope="module")
def done(table, tmp_path_factory):
    """With `all`, it makes no difference that one animal is the test split."""
    learnt, real = [], rounds.Batches
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rounds, "Batches", lambda *a: learnt.append(a[0]) or real(*a))
        result = vidspan.crossval(
            table, tmp_path_factory.mktemp("out"), by="Animal", all=True, **QUICK
        )
    return result, ["".join(sorted({s.video.path.name[0] for s in side})) for side in learnt]


def test_each_group_is_left_out_once_and_the_model_learns_from_all(done):
    result, learnt = done
    assert (sorted(learnt[:-1]), learnt[-1]) == (["wxy", "wxz", "wyz", "xyz"], "wxyz")
    assert {each.group: each.score for each in result.per_group} == {"w": 1, "x": 1, "y": 1, "z": 0}
    assert result.low < result.score == 0.9 <= result.high
    assert vidspan.load(result.model).classes == tuple(result.per_class)


def test_it_writes_predictions_a_page_and_a_paragraph(done):
    result, out = done[0], done[0].report.parent
    with (out / "predictions.csv").open(encoding="utf-8-sig") as file:
        wrong = [row["group"] for row in csv.DictReader(file) if row["correct"] == "0"]
    assert wrong == ["z", "z"]
    assert "leave-one-Animal-out" in result.methods and "0.900" in result.methods
    assert (out / "methods.txt").read_text(encoding="utf-8").strip() == result.methods
    assert "leave-one-Animal-out" in result.report.read_text(encoding="utf-8")


def test_the_paragraph_counts_only_the_videos_that_were_used(table, tmp_path, monkeypatch):
    """One is of the test split, one is missing, and the time reaches only four in each round."""
    videos = [replace(video, split=None) for video in read_labels(table)]
    videos[:2] = replace(videos[0], split="test"), replace(videos[1], path=tmp_path / "gone.mp4")
    monkeypatch.setattr(
        rounds, "decode_ahead", lambda _, sides, *a, **k: (4, min(len(sides[1]), 2))
    )
    result = vidspan.crossval(videos, tmp_path, by="animal", **QUICK | {"epochs": 1})
    methods = result.methods
    assert any("1 video of the test split" in each and "--all" in each for each in result.notes)
    used = int(re.search(r"whole videos in (\d+) videos", methods)[1])
    assert 8 <= used <= 12 and "predictions of 8 videos" in methods
    assert methods.endswith("The final model was trained on 4 videos.")


def test_it_resumes_to_the_same_result(done, table, tmp_path, monkeypatch, cli):
    real, runs = trainer.Loop.run, iter([1, 1, 0])
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(trainer.Loop, "run", lambda self: 1 / next(runs) and real(self))
        vidspan.crossval(table, tmp_path, by="Animal", all=True, **QUICK)
    assert (
        "with --by Animal" in cli("crossval", table, "--out", tmp_path, "--resume", "--by", "x").err
    )
    found = cli("crossval", table, "--out", tmp_path, "--resume", "--json").json()
    assert found["per_group"] == json.loads(json.dumps(done[0].as_dict()["per_group"]))
    for name in "predictions.csv", "model/model.safetensors":
        assert (tmp_path / name).read_bytes() == (done[0].report.parent / name).read_bytes()
    assert "leave-one-Animal-out" in cli("crossval", table, "--out", tmp_path, "--resume").out


@pytest.mark.parametrize(
    ("given", "message"), [({"by": "animl"}, "animal"), ({"by": "animal", "folds": 5}, "--folds")]
)
def test_refusals_leave_nothing_behind(given, message, table, tmp_path):
    with pytest.raises(vidspan.InputError, match=message):
        vidspan.crossval(table, tmp_path / "out", **given, **QUICK)
    assert not (tmp_path / "out").exists()


def test_the_score_of_one_place_is_said_to_hold_only_there(tmp_path):
    room, videos = np.random.default_rng(0).integers(0, 60, (6, 8, 3), np.uint8), []
    for n in range(12):
        frames = np.tile(room.repeat(4, 0).repeat(4, 1), (10, 1, 1, 1))
        for number, frame in enumerate(frames):
            frame[n * 2 : n * 2 + 2, 10 + (number if n % 2 else -number)] = 255
        write_video(tmp_path / f"{n}.mp4", frames, 10)
        videos.append(LabelledVideo(tmp_path / f"{n}.mp4", ("ab"[n % 2],), group=str(n // 4)))
    settings = {"span": 9, "pretrained": False, "paths": "flow", "epochs": 1, "zoom": "off"}
    result = vidspan.train(videos, tmp_path / "model", **settings)
    assert any("holds only there" in each for each in result.warnings)
