"""The network trains only while it earns its time. The clock ticks when it is read."""

import itertools
import shutil

import pytest

import vidspan
from vidspan.training import worth
from vidspan.training.loop.budget import Budget
from vidspan.training.loop.trainer import Loop

SETTINGS = {"pretrained": False, "span": 9, "size": 32, "width": 0.25, "time": 40}


@pytest.fixture
def loops(monkeypatch, tmp_path):
    """The paths of the saved model as each run of the training loop begins."""
    monkeypatch.setenv("VIDSPAN_CACHE", str(tmp_path / "cache"))
    clock, found, run = itertools.count(0, 0.25), [], Loop.run
    monkeypatch.setattr(Budget, "sync", lambda _: next(clock))

    def noting(loop):
        found.append(vidspan.load(tmp_path / "model").net.options["paths"])
        return run(loop)

    monkeypatch.setattr(Loop, "run", noting)
    return found


def test_where_the_heads_suffice_it_is_tried_once(loops, sideways, tmp_path, capsys):
    data, out = shutil.copytree(sideways / "train", tmp_path / "data"), tmp_path / "model"
    assert vidspan.train(data, out, **SETTINGS).seconds < 25
    assert loops == [["flow"]] and vidspan.load(out).net.options["paths"] == ["flow"]
    assert "lr" not in (out / "settings.toml").read_text()
    (data / "left/3.mp4").rename(data / "right/moved.mp4")
    vidspan.train(data, out, overwrite=True, **SETTINGS)
    assert len(loops) == 1 and "did not help on these videos before" in capsys.readouterr().err


@pytest.mark.parametrize(("asked", "count"), [({}, 2), ({"lr": 0.004}, 1)])
def test_it_stays_if_it_helps_or_is_asked_for(asked, count, loops, sideways, tmp_path, monkeypatch):
    if not asked:
        monkeypatch.setattr(worth.PathScores, "gain", lambda *_: (0.5, 10.0))
        monkeypatch.setattr(worth, "_LEAST_SCORE_GAIN", -1)
    vidspan.train(sideways, tmp_path / "model", folds=1, **SETTINGS, **asked)
    assert loops == [["flow"]] * count
    assert vidspan.load(tmp_path / "model").net.options["paths"] == ["motion", "flow"]
