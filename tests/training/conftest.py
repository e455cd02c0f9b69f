import numpy as np
import pytest
import torch

from vidspan.engines.loading import read_model
from vidspan.plots import Plot
from vidspan.video.encode import write_video

FPS = 10
STEPS = {"left": -1, "right": 1}


def _film(moves, seed, size=(24, 32), tint=0):
    """A square on a still, noisy background, moved sideways by each of `moves`."""
    rng = np.random.default_rng(seed)
    background = rng.integers(0, 60, (*size, 3), np.uint8)
    background[..., 0] += tint
    top, left = rng.integers(size[0] - 6), rng.integers(size[1])
    for place in left + np.cumsum(moves):
        frame = background.copy()
        frame[top : top + 6, np.arange(place, place + 6) % size[1]] = 230
        yield frame


@pytest.fixture(scope="module", autouse=True)
def _blank_curves():
    """Drawing them takes as long as a tiny run. `TrainResult.plot` still draws the real ones."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("vidspan.training.saving.curves_figure", lambda *_: Plot(figsize=(1, 1)))
        yield


@pytest.fixture(scope="session")
def film():
    return _film


@pytest.fixture(scope="session")
def sideways(tmp_path_factory):
    """Class folders that only motion tells apart, with videos of several lengths."""
    root = tmp_path_factory.mktemp("sideways")
    for split, count in ("train", 16), ("test", 6):
        for label, step in STEPS.items():
            (root / split / label).mkdir(parents=True)
            for n in range(count):
                frames = _film([step] * (10 + n % 5), [count, step + 1, n])
                write_video(root / split / label / f"{n}.mp4", frames, FPS)
    return root


@pytest.fixture(scope="session")
def recordings(tmp_path_factory):
    """A segment table of three recordings, in which the square rests between its moves."""
    root = tmp_path_factory.mktemp("recordings")
    rows = ["video,start,end,label,split"]
    for n, split in enumerate(["train", "train", "test"]):
        rng, moves = np.random.default_rng(n), []
        for turn in range(14):
            moves += [0] * rng.integers(6, 12)
            label, start = list(STEPS)[turn % 2], len(moves)
            moves += [STEPS[label]] * rng.integers(8, 16)
            rows.append(f"{n}.mp4,{start / FPS},{len(moves) / FPS},{label},{split}")
        write_video(root / f"{n}.mp4", _film(moves, n), FPS)
    (root / "labels.csv").write_text("\n".join(rows))
    return root / "labels.csv"


@pytest.fixture(scope="session")
def tiny():
    """Settings with which a step takes milliseconds."""
    small = {"span": 9, "width": 0.25, "size": 32, "batch_size": 8}
    return small | {"pretrained": False, "paths": "motion", "folds": 1}


@pytest.fixture(scope="session")
def same_weights():
    def compare(first, second):
        one, other = (read_model(folder)[0].state_dict() for folder in (first, second))
        return all(torch.equal(one[name], other[name]) for name in one)

    return compare
