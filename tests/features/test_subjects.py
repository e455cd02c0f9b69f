from dataclasses import replace

import av
import numpy as np
import pytest
import torch

from tests.subjects import pair
from vidspan.errors import InputError
from vidspan.features.subjects import LiveSubjects, Subjects, number_count
from vidspan.labels.labelled import LabelledVideo
from vidspan.models.extractors.track import TrackExtractor
from vidspan.tracking import movement_of, write_tracks
from vidspan.video.decode import read_frames
from vidspan.video.frames import Frames
from vidspan.video.info import VideoError
from vidspan.video.view import Crop, View, Zoom

PAIR, CLOSE = Zoom(0.15, 2, by_track=True), View(24, 24, follows=True)


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    made = pair(tmp_path_factory.mktemp("pair") / "a.mp4", seconds=6, seed=1)
    write_tracks(made.video.with_suffix(".csv"), made.tracks)
    return made


def test_each_track_is_a_row_whose_view_follows_it(scene):
    subjects = Subjects(PAIR, scene.video.parent)
    rows = subjects.rows(LabelledVideo(scene.video, ()))
    assert [row.track for row in rows] == scene.tracks.names
    for row, track in zip(rows, scene.tracks.tracks, strict=True):
        squares = subjects.view(CLOSE, row).squares.rows
        np.testing.assert_allclose(squares[:, :2], track.centres, atol=0.6)
        assert set(squares[:, 2]) == {30}
        numbers = subjects.numbers(row, 5.0)
        assert numbers.shape == (30, number_count(PAIR))
        np.testing.assert_array_equal(subjects.numbers(row, 5.0, indices=[7]), numbers[7:8])
    with pytest.raises(VideoError, match="no track 'nobody'"):
        subjects.view(CLOSE, replace(rows[0], track="nobody"))


def test_labels_of_a_whole_pair_give_one_row(scene):
    row = LabelledVideo(scene.video, ())
    assert Subjects(Zoom(0.15, 2), scene.video.parent).rows(row) == [row]
    assert len(Subjects(Zoom(0.15, 1), scene.video.parent).rows(row)) == 2


def test_a_place_is_a_share_of_the_arena(scene):
    row = LabelledVideo(scene.video, (), crop=Crop(4, 2, 150, 112), track=scene.tracks.names[0])
    numbers = Subjects(PAIR, scene.video.parent).numbers(row, None)
    expected = (scene.tracks.tracks[0].centres - (4, 2)) / (150, 112)
    np.testing.assert_allclose(numbers[:, 1:3], expected, atol=0.002)


def test_turned_numbers_are_those_of_the_turned_tracks(scene):
    def numbers(tracks):
        return torch.from_numpy(movement_of(tracks, "1")).T[None]

    tracks = scene.tracks
    # A quarter turn takes the point (x, y) to (y, width - x).
    turned = (
        each.boxes[:, [1, 0, 3, 2]] * (1, -1, 1, 1) + (0, 160, 0, 0) for each in tracks.tracks
    )
    expected = tuple(replace(t, boxes=b) for t, b in zip(tracks.tracks, turned, strict=True))
    expected = numbers(replace(tracks, width=120, height=160, tracks=expected))
    found = TrackExtractor().turned(numbers(tracks), False, 1)
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_an_empty_picture_is_seen_whole_and_said(capsys):
    frames = Frames(np.full((6, 60, 80, 3), 90, np.uint8), 10)
    view = Subjects(Zoom(0.1)).view(CLOSE, LabelledVideo(frames.path, ()), frames)
    assert view.squares.rows.tolist() == [[40, 30, 80]] * 6
    assert "whole picture" in capsys.readouterr().err


def test_a_model_of_keypoints_needs_them(scene):
    zoom = replace(PAIR, keypoints=("nose", "tail"))
    with pytest.raises(InputError, match="--tracks"):
        Subjects(zoom)
    with pytest.raises(VideoError, match="lack the keypoint 'nose'"):
        Subjects(zoom, scene.video.parent).rows(LabelledVideo(scene.video, ()))


def test_a_stream_comes_to_follow_both(scene):
    live = LiveSubjects(PAIR, None, None, 1 / scene.tracks.seconds[1])
    for rgb in read_frames(scene.video, View(160, 120), None):
        last = live.push(av.VideoFrame.from_ndarray(rgb, "rgb24"))
    found = sorted(square.tolist() for square, _ in last.values())
    true = sorted([*track.centres[-1], 30] for track in scene.tracks.tracks)
    np.testing.assert_allclose(found, true, atol=4)
