import csv
import io
import shutil
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest

from vidspan.engines.loading import write_model
from vidspan.files import unescape_cell
from vidspan.inference.classifier import Classifier
from vidspan.store.spec import ModelSpec, SegmentRules
from vidspan.video.sampling import Sampler
from vidspan.video.view import View


@pytest.fixture(scope="session")
def make_model(lively, footage):
    """A random network whose thresholds put each class on for about half of `footage`."""

    def make(name="small9", sampler=None, **rules):
        sampler = sampler or Sampler(fps=25)
        spec = ModelSpec(("a", "b", "c"), View(16, 16), sampler, True, True, clip_seconds=0.4)
        scores = Classifier(lively(name), spec, "cpu").timeline(footage(60)).scores
        rules = SegmentRules(tuple(np.quantile(scores, 0.47, axis=0).tolist()), **rules)
        return Classifier(lively(name), replace(spec, segment_rules=rules), "cpu", "float32")

    return make


@pytest.fixture(scope="session")
def model(make_model):
    return make_model()


@pytest.fixture(scope="session")
def folder(model, tmp_path_factory):
    write_model(path := tmp_path_factory.mktemp("model"), model.net, model.spec)
    return path


@pytest.fixture(autouse=True)
def _in_a_lab(tmp_path, monkeypatch, film):
    """`day1.mp4` is 2.4 s of two arenas side by side, of 16 pixels each."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(film(60, 32), "day1.mp4")


@pytest.fixture(scope="session")
def recording():
    """The bytes of a file. `numbers` are the frames' times, and sound begins at `sound_from` s."""

    def record(frames, kind="mpegts", fps=30, numbers=None, sound_from=None, **options):
        data = io.BytesIO()
        with av.open(data, "w", kind, options=options) as container:
            stream = container.add_stream("libx264", fps, {"preset": "veryfast", "threads": "1"})
            stream.height, stream.width = frames.shape[1:3]
            if sound_from is not None:
                sound = container.add_stream("pcm_s16le", 8000, layout="mono")
                silence = av.AudioFrame.from_ndarray(np.zeros((1, 800), np.int16), "s16", "mono")
                silence.sample_rate, silence.pts = 8000, round(8000 * sound_from)
                container.mux(sound.encode(silence))
            for rgb, number in zip(frames, numbers or range(len(frames)), strict=True):
                frame = av.VideoFrame.from_ndarray(rgb, "rgb24")
                frame.pts, frame.time_base = number, Fraction(1, fps)
                container.mux(stream.encode(frame))
            container.mux(stream.encode(None))
        return data.getvalue()

    return record


@pytest.fixture
def assert_same():
    def compare(found, expected):
        assert len(expected) > 2
        for one, other in zip(found, expected, strict=True):
            assert (one.label, one.arena) == (other.label, other.arena)
            times = other.start_seconds, other.end_seconds
            assert (one.start_seconds, one.end_seconds) == pytest.approx(times, abs=0.005)

    return compare


@pytest.fixture
def rows():
    def read(path):
        with Path(path).open(encoding="utf-8", newline="") as file:
            header, *rest = ([*map(unescape_cell, row)] for row in csv.reader(file))
        return [dict(zip(header, row, strict=True)) for row in rest]

    return read
