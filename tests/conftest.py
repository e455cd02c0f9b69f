import json
import os
from types import SimpleNamespace

import pytest
import torch
from hypothesis import settings

from vidspan.cli import main

settings.register_profile("vidspan", derandomize=True, deadline=None, database=None)
settings.load_profile("vidspan")


@pytest.fixture(scope="session", autouse=True)
def _isolated(tmp_path_factory):
    """No test touches the user's caches or the network."""
    os.environ["VIDSPAN_CACHE"] = str(tmp_path_factory.mktemp("frames"))
    os.environ["HF_HOME"] = str(tmp_path_factory.mktemp("hub"))
    os.environ["HF_HUB_OFFLINE"] = "1"
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    os.environ["VIDSPAN_TRACEBACK"] = "1"
    # Tensors in tests are too small to gain from threads.
    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def randomised():
    """Gives a network in eval mode with no weight at zero, since a zero hides a layer's reach."""

    def make(net):
        generator = torch.Generator().manual_seed(0)
        for parameter in net.parameters():
            noise = torch.rand(parameter.shape, generator=generator) - 0.3
            parameter.data += 0.1 * noise * (parameter == 0)
        return net.eval()

    return make


@pytest.fixture
def cli(capsys):
    """Runs a command in this process: `cli("check", path).status`, `.out`, `.err`, `.json()`."""

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err, json=lambda: json.loads(out))

    return run


@pytest.fixture(scope="session")
def flat_video():
    """Writes a video whose frames each have one grey level, `levels[k]`, and gives its path."""
    import numpy as np

    from vidspan.video.encode import write_video

    def write(path, levels, *, size=(32, 24), fps=10):
        frames = (np.full((size[1], size[0], 3), level, np.uint8) for level in levels)
        write_video(path, frames, fps, lossless=True)
        return path

    return write
