import functools
import gc
import json
import os
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from hypothesis import settings

from vidspan.cli import main
from vidspan.models.papers.blocks import Block
from vidspan.models.zoo import create_model
from vidspan.training.loop.memory import keeping_freed_memory
from vidspan.video.encode import write_video

settings.register_profile("vidspan", derandomize=True, deadline=None, database=None)
settings.load_profile("vidspan")


@pytest.fixture(scope="session", autouse=True)
def _thrifty():
    """Saves searching the imported modules for garbage, and clearing memory that was just freed."""
    gc.freeze()
    gc.set_threshold(50_000)
    with keeping_freed_memory():
        yield


@pytest.fixture(scope="session", autouse=True)
def _isolated(tmp_path_factory):
    """No test touches the user's caches or the network."""
    os.environ["VIDSPAN_CACHE"] = str(tmp_path_factory.mktemp("frames"))
    os.environ["HF_HOME"] = str(tmp_path_factory.mktemp("hub"))
    os.environ["HF_HUB_OFFLINE"] = "1"
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    os.environ["VIDSPAN_TRACEBACK"] = "1"
    # Making a graph takes seconds, so the tests of graphs ask for them.
    os.environ["VIDSPAN_BACKEND"] = "torch"
    # Tensors in tests are too small to gain from threads.
    torch.set_num_threads(1)
    if os.name == "nt":
        os.symlink = _no_link


def _no_link(_target, link, *_, **__):
    if not str(link).endswith("current"):  # pytest links to its latest folder, and can do without.
        pytest.skip("On Windows, links need a privilege.")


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

    def write(path, levels, *, size=(32, 24), fps=10):
        frames = (np.full((size[1], size[0], 3), level, np.uint8) for level in levels)
        write_video(path, frames, fps, lossless=True)
        return path

    return write


@pytest.fixture(scope="session")
def footage():
    """Frames of coloured blocks that all differ. Fewer frames are the start of more."""

    def make(count, width=16, height=16):
        blocks = np.random.default_rng(0).integers(0, 256, (count, height // 4, width // 4, 3))
        return blocks.astype(np.uint8).repeat(4, 1).repeat(4, 2)

    return make


@pytest.fixture(scope="session")
def film(tmp_path_factory, footage):
    """The path of a lossless video of `footage`."""
    folder = tmp_path_factory.mktemp("films")

    @functools.cache
    def make(count, width=16, height=16, fps=25):
        path = folder / f"{count}-{width}x{height}-{fps}.mp4"
        write_video(path, footage(count, width, height), fps, lossless=True)
        return path

    return make


@pytest.fixture(scope="session")
def lively(randomised):
    """A narrow random network whose scores follow its input, as an untrained one's barely do."""

    @functools.cache
    def make(name, classes=3, **options):
        torch.manual_seed(0)
        net = randomised(create_model(name, classes, width=0.0625, **options))
        for module in net.modules():
            if isinstance(module, Block):
                # At full strength, fifty random layers magnify rounding errors a thousandfold.
                module.last_norm.weight.data *= 0.2
            if isinstance(module, torch.nn.modules.batchnorm._BatchNorm):
                # A large eps keeps a nearly constant channel from magnifying rounding errors.
                module.momentum, module.eps = 1.0, 0.01
                module.train()
        with torch.no_grad():
            net(torch.randn(2, 3, 48, 4, 4).repeat_interleave(4, 3).repeat_interleave(4, 4))
        return net.eval()

    return make
