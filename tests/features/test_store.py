import shutil
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest

from vidspan.features import reader
from vidspan.features.decisions import Decisions, at_home
from vidspan.features.reader import Reader, Request
from vidspan.features.store import FeatureStore
from vidspan.labels.labelled import LabelledVideo
from vidspan.threads import ahead
from vidspan.video.cache import FrameCache
from vidspan.video.decode import read_frames
from vidspan.video.view import Crop, View

VIEW = View(8, 8)


@pytest.fixture
def decoded(monkeypatch):
    """For each pass over a video, how many frames each view took."""
    passes, read_views = [], reader.read_views

    def counting(path, fps, wanted):
        passes.append([len(numbers) for _, numbers in wanted])
        return read_views(path, fps, wanted)

    monkeypatch.setattr(reader, "read_views", counting)
    return passes


def corners(key="corners", view=VIEW):
    """A run's vector is the first value of each of its frames."""

    def look(pictures, runs):
        return np.array([[pictures[n][0, 0, 0] for n in run] for run in runs], np.float32)

    return Reader(key, view, None, 3, lambda: look)


def read(folder, path, runs, by=None, limit=None):
    store = FeatureStore(FrameCache(folder, limit))
    by = by or corners()
    return store.read([Request(by, path, by.view, runs)])[0]


@pytest.mark.parametrize("limit", [0, None])
def test_any_runs_of_any_views_come_from_one_decoding(limit, film, tmp_path, decoded):
    path, rng = film(300, 32), np.random.default_rng(0)
    asked = [
        Request(by, path, replace(by.view, crop=crop), [*map(tuple, runs)] * 2)
        for by, span in ((corners(), 1), (corners("other", View(16, 16)), 4))
        for crop in (None, Crop(16, 0, 16, 16))
        for runs in [rng.integers(300, size=(20, span)).tolist()]
    ]
    found = FeatureStore(FrameCache(tmp_path, limit)).read(asked)
    for request, vectors in zip(asked, found, strict=True):
        frames = np.stack([*read_frames(path, request.view, None)])
        np.testing.assert_array_equal(vectors, frames[np.array(request.runs), 0, 0, 0])
    assert len(decoded) == 1


def test_only_what_is_missing_is_extracted_wherever_the_video_lies(film, tmp_path, decoded):
    first = read(tmp_path, film(300), [(0, 1), (280, 281)])
    moved = shutil.copy(film(300), tmp_path / "another name.mp4")
    np.testing.assert_array_equal(read(tmp_path, moved, [(0, 1), (280, 281), (4, 5)])[:2], first)
    read(tmp_path, moved, [(4, 5), (0, 1)])
    assert decoded == [[4], [2]]


def test_another_version_view_or_content_has_other_features(flat_video, tmp_path, decoded):
    path, folder = flat_video(tmp_path / "v.mp4", [50] * 4, size=(8, 8)), tmp_path / "cache"
    for by in corners(), corners("version 2"), corners(view=View(4, 4)):
        assert read(folder, path, [(1,)], by) == pytest.approx(50, abs=2)
    assert len(decoded) == 3
    flat_video(path, [200] * 4, size=(8, 8))
    assert read(folder, path, [(1,)]) == pytest.approx(200, abs=2)


def test_a_damaged_chunk_is_made_again(film, tmp_path, decoded):
    wanted = read(tmp_path, film(20), [(3, 4)])
    (chunk,) = tmp_path.glob("*/*-0.vidspan")
    data = bytearray(chunk.read_bytes())
    data[data.index(wanted.tobytes())] ^= 1
    chunk.write_bytes(data)
    np.testing.assert_array_equal(read(tmp_path, film(20), [(3, 4)]), wanted)
    assert len(decoded) == 2


def test_it_stays_within_the_limit(film, tmp_path):
    for version in range(12):
        read(tmp_path, film(20), [(3,)], corners(str(version)), limit=5 * 4096)
    assert 0 < len([*tmp_path.glob("*/*.vidspan")]) <= 5


def test_threads_that_fill_one_chunk_lose_nothing(film, tmp_path, decoded):
    runs = [(number,) for number in range(8)]
    path = film(20)
    [*ahead(lambda run: read(tmp_path, path, [run]), runs, 4)]
    read(tmp_path, path, runs)
    assert len(decoded) == 8


def test_a_decision_holds_while_videos_are_added_and_not_once_one_is_held_out(tmp_path):
    for number in range(9):
        (tmp_path / str(number)).write_text(str(number))

    def settled(numbers, answer, home=None):
        videos = [LabelledVideo(tmp_path / str(number), ()) for number in numbers]
        with at_home(home) if home else nullcontext():
            return Decisions(FrameCache(tmp_path / "cache"), videos).settle("x", lambda: answer)

    assert settled([0, 1, 2, 3], b"first", tmp_path) == b"first"
    assert settled([3, 2, 1, 0], b"new") == settled(range(8), b"new") == b"first"
    assert settled([0, 1, 2], b"new", tmp_path) == b"first"
    assert settled([1, 2, 3], b"new") == settled(range(9), b"new") == b"new"
