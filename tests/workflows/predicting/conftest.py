import csv
import shutil
from dataclasses import replace
from pathlib import Path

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


@pytest.fixture
def rows():
    def read(path):
        with Path(path).open(encoding="utf-8", newline="") as file:
            header, *rest = ([*map(unescape_cell, row)] for row in csv.reader(file))
        return [dict(zip(header, row, strict=True)) for row in rest]

    return read
