"""What is done with stored scores, on made-up timelines longer than a test could decode."""

import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from vidspan.inference.results import store, tables
from vidspan.inference.segments import find_segments
from vidspan.inference.timeline import Timeline, plot_timeline
from vidspan.labels.labelled import LabelledVideo
from vidspan.store.spec import ModelSpec, SegmentRules
from vidspan.video.sampling import Sampler
from vidspan.video.view import View

RULES = SegmentRules()


class Blip:
    """A scan with ten windows a second, all at 0.1 but the last class's at 50.05 s."""

    notes = gaps = ()

    def __init__(self, classes, seconds):
        self.classes, self.info = classes, SimpleNamespace(seconds=seconds)

    def __iter__(self):
        for start in range(0, self.info.seconds, 100):
            scores = np.full((1000, len(self.classes)), 0.1, np.float32)
            scores[500, -1] += 0.8 * (start == 0)
            yield Timeline(self.classes, start + (np.arange(1000) + 0.5) / 10, scores, scores)

    def logits(self):
        return np.zeros(len(self.classes))

    def is_unfamiliar(self):
        return None


def stored(file, classes, seconds):
    for _ in store.save(file, "key", Blip(classes, seconds), timeline=True):
        pass
    spec = ModelSpec(classes, View(8, 8), Sampler(fps=10))
    done = store.recall(file, "key", LabelledVideo(Path("$a$.mp4"), ()), spec)
    done.segments = find_segments(done.chunks(), RULES, seconds)
    return done


def test_memory_does_not_grow_with_length(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "_CHUNK_BYTES", 10_000)
    peaks = []
    for seconds in 200, 200, 2000:
        tracemalloc.start()
        done = stored(tmp_path / "scores", ("a", "b"), seconds)
        with (tmp_path / "timeline.csv").open("w", newline="") as file:
            tables.write_timeline(file, [("v", done)], tables.TableLayout(("a", "b"), RULES))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert len((tmp_path / "timeline.csv").read_text().splitlines()) == 1 + 10 * seconds
    assert peaks[2] < 1.1 * peaks[1]


def test_a_picture_of_an_hour_keeps_one_window_and_the_class_that_has_it(tmp_path):
    classes = (*(f"class {number}" for number in range(29)), "$\\broken{$")
    done = stored(tmp_path / "scores", classes, 3600)
    (axes,) = plot_timeline(done.chunks(), classes, done.stretches, done.segments, RULES, "$").axes
    names = axes.get_yticklabels()
    assert [name.get_text() for name in names] == [*classes[:7], classes[-1]]
    assert not names[-1].get_parse_math()
    assert "8 of 30 classes" in axes.get_title("left")
    curve, bar = (shape.get_paths()[0].vertices for shape in axes.collections[-2:])
    assert curve[curve[:, 1].argmax(), 0] == pytest.approx(50, abs=3)
    assert (bar[:, 0].min(), bar[:, 0].max()) == pytest.approx((50.0, 50.1))
