"""What the benchmark's jobs on video are given, and where the start of training ends."""

import os
from pathlib import Path

import av
import numpy as np
import pytest
import torch

from vidspan.experiments.timing import decoding, footage, samples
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


def test_the_start_of_training_ends_at_the_first_step(tmp_path):
    table = samples.labelled_clips(tmp_path, 4)
    decoding._start_training(table, tmp_path / "model", torch.device("cpu"))
    assert (tmp_path / "model" / "checkpoint" / "run.json").exists()
    assert not (tmp_path / "model" / "model.json").exists()


def test_a_job_from_nothing_starts_with_an_empty_cache_each_time(tmp_path, monkeypatch):
    monkeypatch.setattr(decoding, "_CLIPS", 1)
    found = []

    def work(*_):
        (cache := Path(os.environ["VIDSPAN_CACHE"])).mkdir(exist_ok=True)
        found.append([*cache.iterdir()])
        (cache / "entry").touch()

    run, _ = decoding._from_nothing(work, tmp_path, torch.device("cpu"))
    run(), run()
    assert found == [[], []]
