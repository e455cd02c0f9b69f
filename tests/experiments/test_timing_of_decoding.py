"""What the benchmark's jobs on video are given."""

import av
import numpy as np
import pytest

from vidspan.engines import runtime
from vidspan.experiments.timing import footage, samples
from vidspan.experiments.timing.job import anew, scratch
from vidspan.video.cache import FrameCache
from vidspan.video.decode import probe, read_frames
from vidspan.video.view import View


@pytest.fixture(autouse=True)
def _small(monkeypatch):
    monkeypatch.setattr(samples, "_LONG", (64, 36))


def test_the_long_video_repeats_a_scene_with_b_frames(tmp_path):
    video = samples.long_video(tmp_path, 2 * footage.SCENE_SECONDS)
    assert probe(video).seconds == pytest.approx(2 * footage.SCENE_SECONDS)
    first, second = np.split(np.stack(list(read_frames(video, View(64, 36), None))), 2)
    assert np.array_equal(first, second) and not np.array_equal(first[0], first[30])
    with av.open(video) as container:
        assert container.streams.video[0].codec_context.has_b_frames


def test_each_round_starts_without_features_and_keeps_the_compiled_graphs():
    found = []
    with scratch():
        cache = FrameCache()

        def work():
            found.append((cache.store.recall("ab"), runtime.recall("cd")))
            cache.store.keep("ab", b"vectors")
            runtime.keep("cd", b"graph")

        run = anew(work)
        run(), run()
    assert found == [(None, None), (None, b"graph")]
