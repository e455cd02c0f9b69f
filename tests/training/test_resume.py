import errno
import fcntl
import itertools
import json
import re
import shutil

import pytest
import torch

import vidspan
from vidspan.datasets.check_budget import Allowance
from vidspan.engines.loading import read_model
from vidspan.training import saving
from vidspan.training.data import corpus
from vidspan.training.data.task import Task
from vidspan.training.loop import budget, checkpoint, rounds
from vidspan.training.loop import trainer as loop


@pytest.fixture(autouse=True)
def _checkpoint_every_step(monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(loop, "_PER_PAUSE", 0)


def _fail(monkeypatch, owner, name, error, call):
    """Raise `error` instead of the given call of a function."""
    real, calls = getattr(owner, name), itertools.count(1)

    def failing(*arguments, **keywords):
        if next(calls) == call:
            raise error
        return real(*arguments, **keywords)

    monkeypatch.setattr(owner, name, failing)


@pytest.fixture(scope="module")
def unbroken(sideways, tiny, tmp_path_factory):
    return vidspan.train(sideways, tmp_path_factory.mktemp("unbroken"), epochs=2, **tiny).model


@pytest.fixture
def unfinished(sideways, tiny, tmp_path, monkeypatch):
    _fail(monkeypatch, loop.Loop, "_step", KeyboardInterrupt, 3)
    with pytest.raises(KeyboardInterrupt):
        vidspan.train(sideways, tmp_path / "model", epochs=2, **tiny)
    return tmp_path / "model"


FULL = OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize(
    ("owner", "name", "error", "call"),
    [
        (rounds, "decode_ahead", KeyboardInterrupt(), 1),
        (loop.Loop, "_step", KeyboardInterrupt(), 1),
        (loop.Loop, "_step", KeyboardInterrupt(), 7),
        (loop.Loop, "_validate", KeyboardInterrupt(), 2),
        (checkpoint.safetensors.torch, "save", FULL, 4),
        (saving, "write_model", FULL, 1),
        (checkpoint.Checkpoint, "end", KeyboardInterrupt(), 2),
    ],
)
def test_a_broken_run_ends_on_the_same_weights(
    owner, name, error, call, unbroken, sideways, tiny, tmp_path, monkeypatch, same_weights
):
    _fail(monkeypatch, owner, name, error, call)
    with pytest.raises(type(error)):
        vidspan.train(sideways, tmp_path, epochs=2, **tiny)
    vidspan.train(sideways, tmp_path, resume=True)
    assert same_weights(unbroken, tmp_path)
    assert not (tmp_path / "checkpoint").exists()


def test_resuming_repeats_no_saved_step(unfinished, sideways, monkeypatch):
    steps, real = [], loop.Loop._step
    monkeypatch.setattr(
        loop.Loop, "_step", lambda self, *a: steps.append(self.state.step) or real(self, *a)
    )
    vidspan.train(sideways, unfinished, resume=True)
    assert steps == list(range(2, 8))
    vidspan.train(sideways, unfinished, resume=True)
    assert len(steps) == 6


@pytest.mark.parametrize("kind", ["sideways", "recordings"])
def test_resuming_neither_checks_nor_splits_even_if_the_data_has_moved(
    kind, request, tiny, tmp_path, monkeypatch, same_weights
):
    data = request.getfixturevalue(kind)
    whole = vidspan.train(data, tmp_path / "whole", epochs=1, **tiny).model
    _fail(monkeypatch, loop.Loop, "_step", KeyboardInterrupt, 2)
    with pytest.raises(KeyboardInterrupt):
        vidspan.train(data, tmp_path / "model", epochs=1, **tiny)
    folder = data if data.is_dir() else data.parent
    moved = shutil.copytree(folder, tmp_path / "moved") / data.relative_to(folder)
    for name in "check_videos", "divide":
        monkeypatch.delattr(corpus, name)
    assert same_weights(whole, vidspan.train(moved, tmp_path / "model", resume=True).model)


def test_what_the_time_left_out_is_said_first_kept_and_stored(
    sideways, tiny, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(budget, "Allowance", lambda _, foresee: Allowance(0, foresee))
    monkeypatch.setattr(Allowance, "needed_seconds", lambda _: 100)
    monkeypatch.setattr("vidspan.datasets.check_budget._PILOT_SECONDS", 0)
    monkeypatch.setattr("vidspan.datasets.checks.DECODERS", 0)
    _fail(monkeypatch, loop.Loop, "_step", KeyboardInterrupt, 1)
    with pytest.raises(KeyboardInterrupt):
        vidspan.train(sideways, tmp_path, time=0.01, **tiny)
    said = capsys.readouterr().err
    warnings = vidspan.train(sideways, tmp_path, resume=True).warnings
    expected = (
        r"--time 0.01s is too short.* --time \d+m would do",
        "check only 16 of 32 videos",
        "search 15 of 16 videos",
        "Training on .* minutes of video",
        "ended at step 1",
        "one place",
        "too few to say",
        "not measurably above chance",
        "left too little of --time",
    )
    for pattern, warning in zip(expected, warnings, strict=True):
        assert re.search(pattern, warning)
    assert said.startswith("\n".join(warnings[:3]))
    facts = read_model(tmp_path)[1].training
    assert (facts.videos, facts.warnings) == ({"train": 14, "val": 2}, warnings)


def test_a_run_that_counts_epochs_has_nothing_left_out(unbroken):
    facts = read_model(unbroken)[1].training
    assert facts.videos == {"train": 28, "val": 4}
    assert not any("--time" in each for each in facts.warnings)


def test_an_unfinished_run_is_guarded(unfinished, sideways, tmp_path):
    with pytest.raises(vidspan.InputError, match="--resume"):
        vidspan.train(sideways, unfinished)
    with pytest.raises(vidspan.InputError, match="with --epochs 2"):
        vidspan.train(sideways, unfinished, resume=True, epochs=3)
    with pytest.raises(vidspan.InputError, match="--resume"):
        vidspan.load(unfinished)
    fewer = shutil.copytree(sideways, tmp_path / "fewer")
    (fewer / "train/left/0.mp4").unlink()
    with pytest.raises(vidspan.InputError, match="same data"):
        vidspan.train(fewer, unfinished, resume=True)
    for name in "0.mp4", "new.mp4":
        shutil.copy(sideways / "train/left/0.mp4", fewer / "train/left" / name)
    with pytest.raises(vidspan.InputError, match="same data"):
        vidspan.train(fewer, unfinished, resume=True)
    with (
        checkpoint.Checkpoint(unfinished).held(),
        pytest.raises(vidspan.InputError, match="Another run"),
    ):
        vidspan.train(sideways, unfinished, resume=True)
    assert vidspan.train(sideways, unfinished, resume=True).span == 9


def test_damaged_and_newer_checkpoints_are_named(unfinished, sideways):
    stage, record = (unfinished / "checkpoint" / n for n in ("loop-0.safetensors", "run.json"))
    stage.write_bytes(stage.read_bytes()[:-100])
    with pytest.raises(vidspan.InputError, match="checkpoint is damaged"):
        vidspan.train(sideways, unfinished, resume=True)
    newer = {"format_version": checkpoint.FORMAT_VERSION + 1}
    record.write_text(json.dumps(json.loads(record.read_text()) | newer))
    with pytest.raises(vidspan.InputError, match="newer vidspan"):
        vidspan.train(sideways, unfinished, resume=True)


def test_a_saved_round_in_which_one_number_changed_is_not_trusted(unfinished, sideways):
    file = unfinished / "checkpoint/loop-0.safetensors"
    content = bytearray(file.read_bytes())
    content[-1] ^= 0x40
    file.write_bytes(content)
    with pytest.raises(vidspan.InputError, match=r"loop-0\.safetensors has changed"):
        vidspan.train(sideways, unfinished, resume=True)


def test_a_video_that_was_replaced_by_one_as_long_is_named(unfinished, sideways, tmp_path):
    other = shutil.copytree(sideways, tmp_path / "other")
    shutil.copy(sideways / "test/left/0.mp4", other / "train/left/0.mp4")
    with pytest.raises(vidspan.InputError, match=r"0\.mp4 or its labels have changed"):
        vidspan.train(other, unfinished, resume=True)


@pytest.mark.parametrize("number", [errno.ENOLCK, errno.ENOTSUP])
def test_a_drive_without_locks(number, unfinished, sideways, monkeypatch):
    def refuse(*_):
        raise OSError(number, "No locks available")

    monkeypatch.setattr(fcntl, "flock", refuse)
    assert vidspan.train(sideways, unfinished, resume=True).span == 9
    assert not (unfinished / "checkpoint").exists()


def test_a_diverging_loss_stops_and_keeps_the_best_model(sideways, tiny, tmp_path, monkeypatch):
    real, steps = Task.losses, itertools.count(1)

    def losses(self, logits, *rest):
        blown = logits.requires_grad and next(steps) > 6
        return real(self, logits, *rest) * (torch.nan if blown else 1)

    monkeypatch.setattr(Task, "losses", losses)
    with pytest.raises(vidspan.VidspanError, match=r"diverged at step 7.*best model.*--lr"):
        vidspan.train(sideways, tmp_path, epochs=3, **tiny)
    with pytest.raises(vidspan.VidspanError, match="diverged"):
        vidspan.train(sideways, tmp_path, resume=True)
    scores = vidspan.load(tmp_path).predict(sideways / "test/left/0.mp4").scores
    assert sum(scores.values()) == pytest.approx(1)


def test_a_loss_that_diverges_at_once_leaves_no_model(sideways, tiny, tmp_path):
    with pytest.raises(vidspan.VidspanError, match="before there was a model"):
        vidspan.train(sideways, tmp_path / "model", epochs=3, lr=1e12, optimizer="sgd", **tiny)
    assert not (tmp_path / "model").exists()
