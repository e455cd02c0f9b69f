import functools

import numpy as np
import pytest
import torch

from vidspan.models.blocks import Block
from vidspan.models.zoo import create_model
from vidspan.video.encode import write_video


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
