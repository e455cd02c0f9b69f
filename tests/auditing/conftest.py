import numpy as np
import pytest
import torch

from vidspan.geometry import convolution
from vidspan.models.extractors.encoder import Encoder
from vidspan.models.part import Network, centred
from vidspan.models.table import PARTS
from vidspan.models.zoo import create_model
from vidspan.store.spec import ModelSpec
from vidspan.video.encode import write_video
from vidspan.video.sampling import Sampler
from vidspan.video.view import View

FPS = 10
LEVELS = {"dim": 60, "grey": 130, "bright": 200}


@pytest.fixture(scope="session")
def ramps(tmp_path_factory, flat_video):
    """Class folders of 24 test videos that grow darker or lighter."""
    root = tmp_path_factory.mktemp("ramps")
    for n in range(12):
        levels = range(5 * n, 5 * n + 160, 10)
        flat_video(root / "test" / "lighter" / f"{n}.mp4", levels)
        flat_video(root / "test" / "darker" / f"{n}.mp4", levels[::-1])
    return root


@pytest.fixture(scope="session")
def slope():
    """Knows the classes of `ramps` from the first and last frame."""

    def slope(clip):
        rise = (float(clip[-1].mean()) - float(clip[0].mean())) / 50
        return [-rise, rise]

    return slope


@pytest.fixture(scope="session")
def steps(tmp_path_factory, flat_video):
    """A segment table of videos that are dim, then grey, then bright."""
    root, rows = tmp_path_factory.mktemp("steps"), ["video,start,end,label,split"]
    for n in range(14):
        levels = []
        for place, (label, level) in enumerate(LEVELS.items()):
            start = len(levels)
            levels += [level + n] * (7 + (n >> place) % 2)
            split = "train" if n < 2 else "test"
            rows.append(f"{n}.mp4,{start / FPS},{len(levels) / FPS},{label},{split}")
        flat_video(root / f"{n}.mp4", levels)
    (root / "labels.csv").write_text("\n".join(rows))
    return root / "labels.csv"


@pytest.fixture(scope="session")
def noise(tmp_path_factory):
    """Class folders of videos in which every frame differs, of 33 to 51 frames."""
    root, rng = tmp_path_factory.mktemp("noise"), np.random.default_rng(0)
    for n in range(4):
        frames = rng.integers(0, 256, (33 + 6 * n, 4, 4, 3), np.uint8).repeat(4, 1).repeat(4, 2)
        write_video(root / "test" / "ab"[n % 2] / f"{n}.mp4", frames, FPS, lossless=True)
    return root


class Corner(Encoder):
    """Stands in for a pretrained encoder, and keeps what it was shown."""

    num_features = 3

    def __init__(self):
        super().__init__()
        self.seen = []

    def look(self, clip):
        self.seen += [run.numpy().tobytes() for run in clip]
        weights = torch.arange(1, self.run_frames + 1) / self.run_frames
        return (clip[:, :, :, 0, 0] * weights).sum(2, keepdim=True)


class CornerOfEight(Corner):
    run_frames = 8


class Change(Network):
    """A second trained path, whose runs are of another length than the motion path's."""

    num_features = 3

    def __init__(self, span, width):
        super().__init__()
        self.runs, self.geometry = convolution(3, 2, padded=False), centred(3, 2)

    def look(self, clip):
        colours = clip[:, :, :, 0, 0]
        return (colours[:, :, 2:] - colours[:, :, 1:-1] * colours[:, :, :-2])[:, :, ::2]


@pytest.fixture(scope="session")
def network(randomised):
    """Gives a random small network and its description. `encoder` is how many frames it reads."""

    def make(name, classes=("a", "b"), *, encoder=0, paths=("motion",), **spec):
        torch.manual_seed(0)
        with pytest.MonkeyPatch.context() as patch:
            patch.setitem(PARTS, "change", Change)
            net = create_model(name, len(classes), width=0.125, paths=list(paths))
        if encoder:
            net.add_paths({"corner": CornerOfEight() if encoder == 8 else Corner()}, (8, 8))
        return randomised(net), ModelSpec(tuple(classes), View(16, 16), Sampler(fps=FPS), **spec)

    return make
