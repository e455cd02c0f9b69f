import pytest

from . import commands, inputs
from .comparing import STORED


@pytest.fixture(scope="session")
def videos(tmp_path_factory):
    root = tmp_path_factory.mktemp("release")
    inputs.write_videos(root)
    commands.prepare(root, STORED / "models")
    return root


@pytest.fixture
def beside_videos(videos, monkeypatch):
    """The examples name their inputs by relative paths. PyTorch saves the time of compiling."""
    monkeypatch.chdir(videos)
    monkeypatch.setenv("VIDSPAN_BACKEND", "torch")
