from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from vidspan.datasets.scenes import find_scenes, scene_warning
from vidspan.datasets.signatures import signature
from vidspan.labels.labelled import LabelledVideo, Segment
from vidspan.labels.readers import ReadOptions
from vidspan.training.data.corpus import load_corpus
from vidspan.training.settings import Settings
from vidspan.video.cache import FrameCache
from vidspan.video.encode import write_video


def place(number):
    patches = np.random.default_rng(number).integers(30, 220, (6, 8, 3), np.uint8)
    return np.asarray(Image.fromarray(patches).resize((32, 24), Image.Resampling.BILINEAR))


def stills(background, take, gain=1.0, count=5):
    """A spot that crosses the background, under a sensor's noise."""
    rng = np.random.default_rng(take)
    frames = np.tile(np.broadcast_to(background, (24, 32, 3)), (count, 1, 1, 1)).astype(float)
    top, left = rng.integers(20), rng.integers(32)
    for step, frame in enumerate(frames):
        frame[top : top + 4, np.arange(left + 4 * step, left + 4 * step + 3) % 32] = 255
    return (frames * gain + rng.normal(0, 0.5, frames.shape)).clip(0, 255).astype(np.uint8)


def clusters(videos):
    signatures = {Path(str(number)): signature(each) for number, each in enumerate(videos)}
    members = defaultdict(list)
    for path, scene in find_scenes(signatures).items():
        members[scene].append(int(path.name))
    return sorted(members.values())


def runs(count, length):
    return np.arange(count * length).reshape(count, length).tolist()


@pytest.mark.parametrize("gains", [(1, 1, 1), (0.5, 0.8, 1.1), (0.08, 0.08, 0.1)], ids=str)
def test_places_are_told_apart_at_any_exposure(gains):
    assert clusters(stills(place(n // 3), n, gains[n % 3]) for n in range(15)) == runs(5, 3)


@pytest.mark.parametrize(
    "background",
    [
        lambda n: place(n).mean(2, keepdims=True),
        lambda n: np.eye(3)[n] * 120 + 40,
        lambda n: place(n) * (abs(np.arange(32) - 15.5) < 10)[:, None],
    ],
    ids=["grey", "plain", "between black bars"],
)
def test_places_that_have_much_in_common_are_told_apart(background):
    videos = (stills(background(n // 3), n) for n in range(9))
    assert clusters(
        video * background(n // 3).any(-1, keepdims=True) for n, video in enumerate(videos)
    ) == runs(3, 3)


@pytest.mark.parametrize("background", [place(0), 90, 0], ids=["room", "wall", "black"])
def test_one_fixed_camera_is_one_scene(background):
    assert clusters(stills(background, n) for n in range(12)) == runs(1, 12)


def test_where_a_small_subject_rests_is_not_a_scene():
    cages = np.full((12, 5, 24, 32, 3), 200, np.uint8)
    for number, cage in enumerate(cages):
        cage[:, 8:14, 8 * (number % 4) :][:, :, :6] = 20
    assert clusters(cages) == runs(1, 12)


def test_many_videos_are_clustered_leaf_by_leaf(monkeypatch):
    monkeypatch.setattr("vidspan.datasets.scenes._EXACT", 16)
    monkeypatch.setattr("vidspan.datasets.neighbours._LEAF", 16)
    assert clusters(stills(place(n // 20), n) for n in range(100)) == runs(5, 20)


def warning(labels, scenes):
    videos = [LabelledVideo(Path(str(n)), (label,)) for n, label in enumerate(labels)]
    return scene_warning(videos, {v.path: s for v, s in zip(videos, scenes, strict=True)})


def test_only_the_classes_that_keep_to_a_few_scenes_are_named():
    labels = "a" * 12 + "b" * 12 + "c" * 24
    found = warning(labels, [1, 2] * 6 + [3] * 12 + [4 + n // 3 for n in range(24)])
    assert "The scene gives the label away: each of 'a' and 'b' was" in found
    assert "record every class in the same places" in found


@pytest.mark.parametrize(
    "scenes",
    [[1] * 24, [1, 2, 3] * 8, range(24), [1] * 23 + [2]],
    ids=["one camera", "shared", "all different", "a stray video"],
)
def test_scenes_that_say_nothing_of_the_label_are_no_cause_for_alarm(scenes):
    assert warning("a" * 6 + "b" * 6 + "c" * 12, scenes) is None


def test_chance_seldom_raises_the_alarm():
    draws = np.random.default_rng(0).integers(3, size=(200, 24)).tolist()
    assert sum(warning("abc" * 8, scenes) is not None for scenes in draws) <= 10


def test_bouts_count_where_recordings_have_segments():
    def found(*recordings):
        videos = [
            LabelledVideo(
                Path(labels),
                tuple(sorted(set(labels))),
                segments=tuple(Segment(n, n + 1, label) for n, label in enumerate(labels)),
            )
            for labels in recordings
        ]
        return scene_warning(videos, {video.path: n for n, video in enumerate(videos)})

    assert "'a' and 'b'" in found("aaaaa", "bbbbb")
    assert found("ababab", "bababa") is None


@pytest.mark.parametrize("grouped", [False, True])
def test_check_and_training_give_the_warning(cli, tmp_path, grouped):
    rows = ["video,label,group"]
    for n in range(12):
        write_video(tmp_path / f"{n}.mp4", stills(place(n // 3), n, count=13), 10)
        rows.append(f"{n}.mp4,{'ab'[n // 6]},{n % 3 if grouped else ''}")
    (table := tmp_path / "labels.csv").write_text("\n".join(rows))
    (sentence,) = cli("check", table, "--json").json()["warnings"]
    assert "scene" in sentence
    assert sentence in " ".join(cli("check", table).out.split())

    warnings = []
    corpus = load_corpus(
        table, ReadOptions(), Settings(), FrameCache(), most_folds=5, warn=warnings.append
    )
    assert warnings == [sentence]
    held = sorted(sorted(int(video.path.stem) for video in side) for _, side in corpus.folds)
    by_group = [list(range(group, 12, 3)) for group in range(3)]
    assert (corpus.held_out, held) == (("groups", by_group) if grouped else ("scenes", runs(4, 3)))
