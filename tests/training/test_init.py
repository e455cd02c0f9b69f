"""`--init` never measures a model on what it has learnt already."""

import shutil

import numpy as np
import pytest
import torch

import vidspan
from vidspan.engines.loading import read_model
from vidspan.labels.labelled import LabelledVideo
from vidspan.training.loop import rounds
from vidspan.video.encode import write_video

QUICK = {"epochs": 1, "width": 0.25}
FIRST = QUICK | {"span": 9, "size": 16, "pretrained": False, "paths": "motion"}


def film(path, seed, lossless=True):
    blocks = np.random.default_rng(seed).integers(40, 220, (13, 6, 8, 1), np.uint8)
    write_video(path, blocks.repeat(8, 1).repeat(8, 2).repeat(3, 3), 10, lossless=lossless)
    return path


def labelled(paths, classes="ab"):
    return [LabelledVideo(path, (classes[n % len(classes)],)) for n, path in enumerate(paths)]


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    folder = tmp_path_factory.mktemp("init")
    return [film(folder / f"{number}.mp4", number) for number in range(18)]


@pytest.fixture(scope="module")
def first(paths, tmp_path_factory):
    out = tmp_path_factory.mktemp("first")
    return vidspan.train(labelled(paths[:6], "abc"), out, validation=0, **FIRST).model


@pytest.fixture
def sides(monkeypatch):
    """The names of the videos that were ever held out, and of those that every round learnt."""
    found, real = [], rounds.Rounds._prepare

    def prepare(self, nets, training, held, *rest):
        found.append([{each.video.path.stem for each in side} for side in (training, held)])
        return real(self, nets, training, held, *rest)

    monkeypatch.setattr(rounds.Rounds, "_prepare", prepare)
    return lambda: (set.union(*(s[1] for s in found)), set.intersection(*(s[0] for s in found)))


def test_with_nothing_new_there_is_no_score(first, paths, tmp_path):
    result = vidspan.train(labelled(paths[:6]), tmp_path, init=first, **QUICK)
    assert result.score is None and "learnt 6 of these 6 videos" in result.warnings[0]
    assert any("no longer knows c," in warning for warning in result.warnings)


def test_copies_and_what_a_model_before_the_last_learnt_are_not_held_out(
    first, paths, tmp_path, sides
):
    copies = [shutil.copy(paths[0], tmp_path / "same.mp4"), film(tmp_path / "again.mp4", 1, False)]
    second = vidspan.train(labelled(paths[6:12]), tmp_path / "b", init=first, validation=0, **QUICK)
    videos = labelled([*copies, *paths[2:4], *paths[6:8], *paths[12:]])
    third = vidspan.train(videos, tmp_path / "c", init=second.model, **QUICK)
    assert sides()[0] == {path.stem for path in paths[12:]} and third.score is not None
    assert sides()[1] == {"6", "7"}
    assert len(vidspan.evaluate(third.model, labelled(paths), split="all").trained_on) == 18


def test_a_val_split_that_was_never_learnt_serves_again(paths, tmp_path, sides):
    videos = [
        LabelledVideo(p, ("ab"[n % 2],), "val" if n > 3 else "train")
        for n, p in enumerate(paths[:8])
    ]
    earlier = vidspan.train(videos, tmp_path / "a", **FIRST).model
    assert vidspan.train(videos, tmp_path / "b", init=earlier, **QUICK).estimate.held_out == "given"
    assert sides() == ({*"4567"}, {*"0123"})


def test_a_model_with_frozen_paths_passes_on_what_it_knows_of_a_class(paths, tmp_path):
    settings = FIRST | {"paths": "motion,flow", "validation": 0}
    old = read_model(vidspan.train(labelled(paths[:4], "bc"), tmp_path / "a", **settings).model)[0]
    settings = QUICK | {"paths": "motion", "lr": 1e-12}
    new = vidspan.train(labelled(paths[:4]), tmp_path / "b", init=tmp_path / "a", **settings)
    kept = read_model(new.model)[0].fc.weight[1]
    assert old.fc.in_features > len(kept)
    torch.testing.assert_close(kept, old.fc.weight[0, : len(kept)])
