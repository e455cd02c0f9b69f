from types import SimpleNamespace

import av
import numpy as np
import pytest

from vidspan.labels.readers import ReadOptions, read_labels
from vidspan.review import learner
from vidspan.review.learner import quick_settings
from vidspan.review.refit import refit
from vidspan.video.encode import write_video

BOUTS = [(2, 5, "slide"), (8, 11, "grow"), (14, 17, "slide"), (21, 24, "grow"), (26, 29, "slide")]


@pytest.fixture(autouse=True)
def _usual_priority(monkeypatch):
    """On a busy machine, a thread that gives way would hardly run."""
    monkeypatch.setattr(learner, "give_way", lambda: None)


def _square(bouts, seconds, seed):
    """A square that rests, slides to and fro, or grows and shrinks, at 10 frames a second."""
    rng, (y, x) = np.random.default_rng(seed), np.mgrid[:32, :32]
    floor = rng.integers(0, 70, (8, 8)).repeat(4, 0).repeat(4, 1)
    for frame in range(10 * seconds):
        now = {label for start, end, label in bouts if start <= frame / 10 < end}
        wave = np.sin(frame * np.pi / 5)
        reach = np.maximum(abs(x - 16 - 4 * wave * ("slide" in now)), abs(y - 16))
        grey = floor + 150 * (7 + 3 * wave * ("grow" in now) - reach).clip(0, 1)
        yield (grey + rng.integers(0, 4, grey.shape)).astype(np.uint8)[..., None].repeat(3, 2)


@pytest.fixture(scope="session")
def squares(tmp_path_factory):
    """Three recordings of 30 s with the same bouts, whose first 18 s are labelled in `table`."""
    folder, rows = tmp_path_factory.mktemp("squares"), ["video,start,end,label,source"]
    videos = [folder / f"{name}.mp4" for name in "abc"]
    for seed, video in enumerate(videos):
        write_video(video, _square(BOUTS, 30, seed), 10)
        rows += [f"{video.name},{a},{b},{c},{'model' * (a == 2)}" for a, b, c in BOUTS[:3]]
        rows.append(f"{video.name},0,18,[scored],")
    table = folder / "labels.csv"
    table.write_text("\n".join(rows), encoding="utf-8")
    return SimpleNamespace(videos=videos, table=table, bouts=BOUTS, draw=_square)


@pytest.fixture(scope="session")
def squares_model(squares):
    out, labels = squares.table.with_suffix(".model"), read_labels(squares.table)
    refit(labels, out, ReadOptions(), **quick_settings(None, False), span=17)
    return out


@pytest.fixture(scope="session")
def sparse_keys(tmp_path_factory):
    """30 s at 10 frames a second, with a keyframe every 8 s. Frame k has the grey level k / 2."""
    with av.open(path := tmp_path_factory.mktemp("keys") / "a.mp4", "w") as out:
        options = {"x264-params": "scenecut=0:keyint=80"}
        stream = out.add_stream("libx264", 10, options, width=32, height=32)
        for k in range(300):
            picture = np.full((32, 32, 3), k // 2, np.uint8)
            out.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        out.mux(stream.encode(None))
    return path
