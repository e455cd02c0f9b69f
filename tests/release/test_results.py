"""`predict` runs again, with no flag, over what the release left behind."""

import shutil

import pytest

from .commands import PREDICT_AGAIN
from .comparing import STORED

MODEL = STORED / "models/segments"


@pytest.fixture
def results(videos, tmp_path, monkeypatch):
    folder = shutil.copytree(STORED / "results", tmp_path / "results")
    shutil.copytree(videos / "new", folder / "new")
    monkeypatch.chdir(folder)
    monkeypatch.setenv("VIDSPAN_BACKEND", "torch")
    return folder


def test_predict_replaces_the_results_of_the_release(results, cli):
    # Every file then has to change.
    (results / "new/short.mp4").replace(results / "new/long.mp4")
    names = ["videos.csv", "timeline.csv", "segments.csv", "summary.csv"]
    names += ["subtitles/long.vtt", "pictures/long.png"]

    result = cli("predict", MODEL, "new", *PREDICT_AGAIN.split())

    assert result.status == 0, result.err
    for name in names:
        assert (results / name).read_bytes() != (STORED / "results" / name).read_bytes(), name
        # Its record does not say which command wrote it, or of which videos.
        assert (results / f"{name}.bak").read_bytes() == (STORED / "results" / name).read_bytes()


def test_predict_keeps_a_result_of_the_release_that_was_edited(results, cli):
    edited = (results / "segments.csv").read_bytes().replace(b"left", b"right")
    (results / "segments.csv").write_bytes(edited)

    result = cli("predict", MODEL, "new", *PREDICT_AGAIN.split())

    assert result.status == 2
    assert "segments.csv" in result.err
    assert (results / "segments.csv").read_bytes() == edited
