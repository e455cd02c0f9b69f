"""Training on views that follow subjects."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import vidspan
from tests.subjects import frames_of, pair, wander
from vidspan.datasets.related_videos import Relations
from vidspan.labels.labelled import LabelledVideo
from vidspan.tracking import write_tracks
from vidspan.training.data.division import Request, divide
from vidspan.training.settings import Settings
from vidspan.training.zooming import find_zoom
from vidspan.video.cache import FrameCache
from vidspan.video.encode import write_video

HEADS = {"paths": "flow", "pretrained": False, "span": 9}


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    """Three scenes to learn from, and a fourth to try."""
    root, rows = tmp_path_factory.mktemp("pairs"), ["video,track,start,end,label"]
    (root / "tracks").mkdir()
    for seed in range(4):
        scene = pair(root / f"{seed}.mp4", seed=seed)
        write_tracks(root / f"tracks/{seed}.csv", scene.tracks)
        rows += [",".join(map(str, (scene.video.name, *each))) for each in scene.bouts if seed < 3]
    (root / "labels.csv").write_text("\n".join(rows))
    return root, scene


def test_bouts_go_to_the_subject_that_acted(pairs, capsys):
    root, new = pairs
    vidspan.train(root / "labels.csv", root / "model", tracks=root / "tracks", **HEADS)
    assert "It follows each track" in capsys.readouterr().err
    model = vidspan.load(root / "model", tracks=root / "tracks")
    assert (model.spec.zoom.by_track, model.spec.zoom.subjects) == (True, 2)
    timelines = {name: model.timeline(new.video, track=name) for name in new.tracks.names}
    right = []
    for name, start, end, label in new.bouts:
        during = (timelines[name].seconds > start) & (timelines[name].seconds < end)
        right.append(model.classes[timelines[name].scores[during].mean(0).argmax()] == label)
    assert np.mean(right) > 0.8
    # With no option, the model tracks the new scene itself.
    assert len(vidspan.load(root / "model").rows(LabelledVideo(new.video, ()))) == 2


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ("0.mp4,3,1,2,walk", "it has no track '3'"),
        ("3.mp4,,1,2,walk", "its labels name none"),
        ("short.mp4,1,1,2,walk", "has 300 frames and not 100"),
    ],
)
def test_labels_and_tracks_must_fit(pairs, row, problem, tmp_path, cli):
    root, scene = pairs
    pair(root / "short.mp4", seconds=4, seed=9)
    write_tracks(root / "tracks/short.csv", scene.tracks)
    (table := root / "wrong.csv").write_text(f"{(root / 'labels.csv').read_text()}\n{row}")
    checked = cli("check", table, "--tracks", root / "tracks")
    assert checked.status == 1 and problem in " ".join(checked.out.split())
    with pytest.raises(vidspan.InputError, match=problem):
        vidspan.train(table, tmp_path / "model", tracks=root / "tracks", **HEADS)


def test_labels_of_tracks_cannot_do_without_zoom(pairs, tmp_path):
    with pytest.raises(vidspan.InputError, match="leave out --zoom off"):
        vidspan.train(pairs[0] / "labels.csv", tmp_path, zoom="off", **HEADS)


@pytest.mark.parametrize("split", [None, "val"])
def test_the_tracks_of_a_video_stay_on_one_side(split):
    rows = [
        LabelledVideo(Path(f"{n}.mp4"), ("ab"[n % 2],), group=f"{n}{name}", track=name)
        for n in range(6)
        for name in "12"
    ]
    rows[-3:] = [replace(row, split=split) for row in rows[-3:]]
    seconds = {row.path: 5.0 for row in rows}
    folds = divide(rows, seconds, Relations([], {}), Request(0.2, 0, most_folds=6), print).folds
    for training, held in folds:
        assert held and not {row.path for row in training} & {row.path for row in held}


@pytest.mark.parametrize(
    ("subjects", "pans", "zooms"), [(1, 0, True), (2, 0, False), (1, 3, False)]
)
def test_auto_tries_one_small_subject_under_a_fixed_camera(subjects, pans, zooms, tmp_path):
    poses = np.stack([wander(120, seed=n) for n in range(subjects)], 1)
    frames = frames_of(poses, edit=lambda picture, n: np.roll(picture, pans * n, 1))
    write_video(path := tmp_path / "v.mp4", frames, 10)
    cache = FrameCache()
    zoom = find_zoom(Settings(), [LabelledVideo(path, ())], {path: cache.info(path)}, cache)
    assert bool(zoom) == zooms
    assert not zoom or 16 <= zoom.side_in(160, 120) <= 26


def test_embed_writes_a_file_for_each_track(pairs, tmp_path):
    root, scene = pairs
    files = vidspan.embed(scene.video, tmp_path, tracks=root / "tracks", pretrained=False).files
    assert [each.file.name for each in files] == ["3.1.npz", "3.2.npz"]
    assert set(np.load(files[0].file)["parts"]) == {"track", "flow@subject"}
