import pytest

from . import inputs


@pytest.fixture(scope="session")
def videos(tmp_path_factory):
    root = tmp_path_factory.mktemp("release")
    inputs.write_videos(root)
    return root


@pytest.fixture
def beside_videos(videos, monkeypatch):
    """The examples name their inputs by relative paths. PyTorch saves the time of compiling."""
    monkeypatch.chdir(videos)
    monkeypatch.setenv("VIDSPAN_BACKEND", "torch")
