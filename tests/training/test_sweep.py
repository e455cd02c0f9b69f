import csv
import json

import numpy as np
import pytest
import torch
from PIL import Image

import vidspan
from vidspan.engines.loading import read_model
from vidspan.models.zoo import SMALL_MODELS, create_model
from vidspan.training.data.corpus import load_corpus
from vidspan.training.data.task import Task
from vidspan.training.loop import trainer as loop
from vidspan.training.loop.candidates import Candidates
from vidspan.training.spans.comparison import Comparison, Trial
from vidspan.training.spans.verdict import best_span, shortest_sufficient
from vidspan.video.cache import FrameCache

SPANS = [1, 9, 17, 33, "video"]


@pytest.fixture(scope="module")
def quick(tiny):
    return {name: value for name, value in tiny.items() if name not in ("span", "folds")}


@pytest.mark.parametrize("frames", [5, 12, 41])
def test_sharing_the_tower_changes_no_candidate(frames, randomised):
    nets = [randomised(create_model(name, 3, width=0.25)) for name in SMALL_MODELS]
    candidates = Candidates(nets, "small17")
    clip, lengths = torch.randn(2, 3, frames, 16, 16), torch.tensor([frames, frames - 2])
    for name, logits, windows in candidates(clip, lengths, SMALL_MODELS, True):
        alone = candidates.nets[name].window_scores(clip, lengths).transpose(1, 2)
        lead_windows = alone[:, ::2] if name == "small1" else alone
        torch.testing.assert_close(logits, lead_windows[:, windows])


def test_a_sweep_finds_that_motion_needs_a_short_span(sideways, cli, tmp_path):
    (tmp_path / "tiny.toml").write_text(
        "width = 0.25\nbatch_size = 4\nvalidation = 0.4\npaths = 'motion'"
    )
    flags = "--epochs", 10, "--size", 32, "--no-pretrained", "--config", tmp_path / "tiny.toml"
    ran = cli("sweep", sideways, "--out", tmp_path / "out", *flags, "--json")
    found = ran.json()
    assert ran.status == 0 and found["recommended"] == 9
    assert [row["span"] for row in found["spans"]] == SPANS
    assert all(0 <= row["low"] <= row["score"] <= row["high"] <= 1 for row in found["spans"])
    assert "One frame is near chance" in found["sentences"][1]
    assert found["static_bias"]["classes"].keys() == {"left", "right"}
    assert read_model(tmp_path / "out/model")[0].span == 9
    assert json.loads((tmp_path / "out/sweep.json").read_text()) == found
    with (tmp_path / "out/spans.csv").open(encoding="utf-8-sig") as file:
        assert [row["seconds"] for row in csv.DictReader(file)] == ["0.1", "0.9", "1.7", "3.3", ""]
    assert Image.open(tmp_path / "out/spans.png").width > 500
    assert "--overwrite" in cli("sweep", sideways, "--out", tmp_path / "out", *flags).err
    again = cli("sweep", sideways, "--out", tmp_path / "out", "--resume")
    assert "Recommended span 9 (0.9 s)" in again.out


def test_auto_says_when_it_cannot_tell(recordings, quick, tmp_path, capsys):
    result = vidspan.train(recordings, tmp_path, epochs=1, lr=1e-6, folds=1, **quick)
    assert "Cannot tell which span" in capsys.readouterr().err
    assert read_model(tmp_path)[1].training.sweep.recommended == result.span
    assert 'span = "auto"' in (tmp_path / "settings.toml").read_text()


def test_folds_hold_out_each_group_once_and_resume(sideways, quick, tmp_path, monkeypatch):
    videos = sorted(sideways.glob("train/*/*.mp4"))
    rows = [f"{v},{v.parent.name},{number // 2}" for number, v in enumerate(videos)]
    (table := tmp_path / "labels.csv").write_text("\n".join(["video,label,group", *rows]))
    corpus = load_corpus(table, vidspan.ReadOptions(), vidspan.Settings(), FrameCache(), 3)
    assert sorted(video.path for _, held in corpus.folds for video in held) == videos
    for training, held in corpus.folds:
        assert not {video.group for video in training} & {video.group for video in held}

    whole = vidspan.sweep(table, tmp_path / "whole", folds=2, epochs=1, **quick)
    assert any("time" in caveat for caveat in whole.caveats)
    real, runs = loop.Loop.run, iter([1, 0])
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(loop.Loop, "run", lambda self: 1 / next(runs) and real(self))
        vidspan.sweep(table, tmp_path / "broken", folds=2, epochs=1, **quick)
    with pytest.raises(vidspan.InputError, match="vidspan sweep"):
        vidspan.train(table, tmp_path / "broken/model", resume=True)
    assert vidspan.sweep(table, tmp_path / "broken", resume=True).spans == whole.spans
    with pytest.raises(vidspan.InputError, match="too few"):
        vidspan.sweep(table, tmp_path / "many", folds=20, epochs=1, **quick)


def _comparison(mistakes, count=200, per_group=1):
    """Each span is wrong on its first so many videos."""
    labels = torch.arange(count) % 2
    trials = {}
    for span, wrong in zip(SPANS, mistakes, strict=True):
        answers = torch.where(torch.arange(count) < wrong, 1 - labels, labels)
        groups = torch.arange(count) // per_group
        trials[span] = Trial(torch.eye(2)[answers], torch.eye(2)[labels], groups)
    return Comparison(trials, Task(("a", "b")))


@pytest.mark.parametrize(
    ("mistakes", "shortest", "best"),
    [
        ([0, 0, 0, 0, 0], 1, 17),
        ([12, 10, 11, 10, 10], 1, 17),
        ([100, 30, 13, 10, 10], 17, 33),
        ([100, 90, 90, 80, 10], "video", "video"),
        ([10, 30, 30, 30, 30], 1, 1),
    ],
)
def test_which_span_is_kept(mistakes, shortest, best):
    comparison = _comparison(mistakes)
    assert (shortest_sufficient(comparison), best_span(comparison)) == (shortest, best)


def test_the_whole_video_must_lead_the_best_short_span_and_surely_among_few_groups():
    assert best_span(_comparison([100, 90, 60, 11, 10])) == 33
    mistakes = [100, 90, 80, 80, 10]
    assert best_span(_comparison(mistakes)) == "video"
    assert best_span(_comparison(mistakes, per_group=40)) == 17


def test_among_few_groups_a_small_lead_is_enough_for_a_longer_window_alone():
    assert best_span(_comparison([100, 90, 14, 10, 10], per_group=40)) == 33
    assert best_span(_comparison([100, 10, 14, 14, 14], per_group=40)) == 17


def test_mistakes_within_one_group_are_one_piece_of_evidence():
    assert shortest_sufficient(_comparison([8, 0, 0, 0, 0])) == 9
    assert shortest_sufficient(_comparison([8, 0, 0, 0, 0], per_group=20)) == 1
    grouped = _comparison([20, 0, 0, 0, 0], per_group=20)
    assert np.diff(grouped.interval(1)) > 0.25 and shortest_sufficient(grouped) == 9


def test_always_giving_one_answer_is_no_static_bias():
    trial = Trial(torch.eye(2)[[0] * 8], torch.eye(2)[[0, 1, 1, 1] * 2], torch.arange(8))
    assert Comparison({1: trial}, Task(("a", "b"))).by_class(1) == {
        "a": {"score": 0.25, "chance": 0.25},
        "b": {"score": 0.75, "chance": 0.75},
    }
