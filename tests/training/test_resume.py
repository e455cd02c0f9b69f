import errno
import itertools
import json
import shutil

import pytest
import torch

import vidspan
from vidspan.training import checkpoint, course, finish, loop
from vidspan.training.task import Task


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
        (course, "decode_ahead", KeyboardInterrupt(), 1),
        (loop.Loop, "_step", KeyboardInterrupt(), 1),
        (loop.Loop, "_step", KeyboardInterrupt(), 7),
        (loop.Loop, "_validate", KeyboardInterrupt(), 2),
        (checkpoint.safetensors.torch, "save", FULL, 4),
        (finish, "write_model", FULL, 1),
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
    record.write_text(json.dumps(json.loads(record.read_text()) | {"format_version": 2}))
    with pytest.raises(vidspan.InputError, match="newer vidspan"):
        vidspan.train(sideways, unfinished, resume=True)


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
