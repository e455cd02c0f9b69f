"""The held-out score: that it is evaluate's, and that nothing was chosen on it."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import vidspan
from vidspan.labels.labelled import LabelledVideo
from vidspan.labels.readers import read_labels
from vidspan.training.data.sections import Section
from vidspan.training.data.task import Task
from vidspan.training.paths.weighting import PathScores, PathTrial
from vidspan.training.scores import Scored, examples
from vidspan.training.selection import select
from vidspan.video.encode import write_video

TASK = Task(("a", "b"))


@pytest.mark.parametrize(
    ("kind", "settings", "key"),
    [
        ("sideways", {"epochs": 2}, "mean_class_accuracy"),
        ("recordings", {"epochs": 2}, "frame_map"),
        ("recordings", {"epochs": 2, "span": "video", "frames": 16}, "frame_map"),
    ],
)
def test_the_held_out_score_is_what_evaluate_gives(kind, settings, key, request, tiny, tmp_path):
    videos = read_labels(request.getfixturevalue(kind), vidspan.ReadOptions())
    videos = [replace(v, split="val") if v.split == "test" else v for v in videos]
    trained = vidspan.train(videos, tmp_path, **tiny | settings)
    found = vidspan.evaluate(tmp_path, videos, split="val")
    assert trained.estimate.held_out == "given"
    assert trained.estimate.low < trained.score < trained.estimate.high and trained.score < 0.999
    assert trained.score == pytest.approx(getattr(found, key), abs=1e-4)


def test_labels_that_only_the_scene_tells_get_a_low_score_and_a_warning(film, tiny, tmp_path):
    """Each group has its own tint and its own label, and nothing else tells the labels apart."""
    videos = []
    for group in range(6):
        for n in range(4):
            path = tmp_path / f"{group}-{n}.mp4"
            write_video(path, film([1] * 9, [group, n], tint=36 * group), 10)
            videos.append(LabelledVideo(path, ("ab"[group % 2],), group=str(group)))
    result = vidspan.train(videos, tmp_path / "model", epochs=4, **tiny | {"folds": "auto"})
    assert result.estimate.held_out == "groups" and result.estimate.low < 0.5
    assert any("not measurably above" in each for each in result.warnings)
    assert vidspan.load(tmp_path / "model").spec.training.videos == {"train": 24, "val": 24}


def _scored(sections, margins):
    """`margins` says by how much each video's right class leads."""
    found = []
    for section, margin in zip(sections, margins, strict=True):
        targets = torch.from_numpy(TASK.video_target(section))[None]
        logits = (targets - 0.5) * float(margin)
        found.append(Scored(section, np.zeros(1), logits, logits, targets))
    return found


def _data(count):
    videos = (LabelledVideo(Path(f"{n}.mp4"), ("ab"[n // 4 % 2],)) for n in range(count))
    folds = SimpleNamespace(task=TASK, groups=lambda some: [int(s.video.path.stem) for s in some])
    return [Section(video, 0, 1, 1.0) for video in videos], folds


def test_picking_the_luckiest_of_several_guessers_does_not_raise_the_estimate():
    (sections, folds), rng = _data(24), np.random.default_rng(0)
    scores = []
    for _ in range(40):
        guesses = {span: _scored(sections, rng.normal(size=24)) for span in (1, 9, 33, "video")}
        options = {
            s: PathScores({"net": PathTrial(e, "")}, folds, "mean") for s, e in guesses.items()
        }
        found = select(options, options, folds, shortest=False)
        scores.append([TASK.score(*examples(e, TASK)) for e in (found.scored, found.unselected)])
    selected, unselected = np.mean(scores, 0)
    assert selected > 0.58 and unselected == pytest.approx(0.5, abs=0.04)


def test_thin_evidence_favours_the_path_that_cannot_see_the_scene():
    sections, folds = _data(8)
    perfect = _scored(sections, [8] * 8)
    parts = {
        "looks": PathTrial(perfect, "motion"),
        "blind": PathTrial(perfect, "flow", False, 0.01, ["flow"]),
    }
    weights = PathScores(parts, folds, "mean").choose().of
    assert weights["blind"] > 2 * weights["looks"] > 0


def test_ample_evidence_overrules_that():
    (sections, folds), rng = _data(200), np.random.default_rng(0)
    good, useless = (_scored(sections, rng.normal(mean, 1, 200)) for mean in (1.5, 0))
    parts = {
        "looks": PathTrial(good, "motion"),
        "blind": PathTrial(useless, "flow", False, 0.01, ["flow"]),
    }
    scores = PathScores(parts, folds, "mean")
    assert scores.fit().of["looks"] > 5 * scores.fit().of["blind"]
    assert list(scores.choose().of) == ["looks"]


def test_a_path_that_is_always_right_but_timid_is_not_outvoted():
    (sections, folds), rng = _data(60), np.random.default_rng(0)
    timid, loud = _scored(sections, [0.2] * 60), _scored(sections, rng.normal(2, 2, 60))
    parts = {
        "looks": PathTrial(loud, "motion"),
        "blind": PathTrial(timid, "flow", False, 0.01, ["flow"]),
    }
    scores = PathScores(parts, folds, "mean")
    assert TASK.score(*examples(scores.scored(scores.fit()), TASK)) == 1
