import os
import shutil
from dataclasses import replace

import numpy as np
import pytest

from vidspan.datasets.marks import trained_on, training_marks, video_mark
from vidspan.labels.labelled import LabelledVideo
from vidspan.video.view import Crop


@pytest.fixture
def video(tmp_path):
    (tmp_path / "mouse.mp4").write_bytes(np.random.default_rng(0).bytes(100_000))
    return LabelledVideo(tmp_path / "mouse.mp4", ("a",))


def test_a_mark_follows_the_content_and_not_the_name(video, tmp_path):
    content, other = video.path.read_bytes(), tmp_path / "other.avi"
    other.write_bytes(content)
    assert video_mark(other) == video_mark(video.path) != ""
    for changed in content + b"x", content[:20_000] + bytes(60_000) + content[80_000:]:
        other.write_bytes(changed)
        assert video_mark(other) != video_mark(video.path)


def test_uncompressed_videos_with_one_background_differ_and_old_marks_still_match(video, tmp_path):
    video.path.write_bytes(bytes(400_000))
    (other := tmp_path / "other.avi").write_bytes(bytes(50_000) + b"x" * 9000 + bytes(341_000))
    assert not trained_on([replace(video, path=other)], training_marks([video]))
    assert trained_on([video], ["715305f68d0fabd5"])


def test_a_folder_of_frames_has_a_mark(tmp_path):
    (tmp_path / "a").mkdir()
    for number in range(9):
        (tmp_path / f"a/{number}.png").write_bytes(bytes([number]))
    copy = shutil.copytree(tmp_path / "a", tmp_path / "b")
    assert video_mark(copy) == video_mark(tmp_path / "a") != ""
    (copy / "8.png").write_bytes(b"x")
    assert video_mark(copy) != video_mark(tmp_path / "a")


def test_what_cannot_be_read_has_no_mark_and_matches_nothing(video, tmp_path):
    os.mkfifo(tmp_path / "pipe.mp4")
    (tmp_path / "empty").mkdir()
    videos = [replace(video, path=tmp_path / name) for name in ("gone.mp4", "pipe.mp4", "empty")]
    assert training_marks(videos) == trained_on(videos, [""]) == []


@pytest.mark.parametrize(
    ("used", "scored", "seen"),
    [
        ({}, {}, True),
        ({}, {"scored": ((5, 9),), "crop": Crop(0, 0, 5, 5)}, True),
        ({"scored": ((0, 10), (20, np.inf))}, {"scored": ((9.98, 20),)}, False),
        ({"scored": ((0, 10), (20, np.inf))}, {"scored": ((15, 25),)}, True),
        ({"scored": ((0, 10),)}, {}, True),
        ({"scored": ()}, {}, False),
        ({"crop": Crop(0, 0, 50, 50)}, {"crop": Crop(45, 0, 50, 50)}, False),
        ({"crop": Crop(0, 0, 50, 50)}, {"crop": Crop(5, 0, 50, 50)}, True),
    ],
)
def test_another_time_or_arena_of_a_recording_is_new(video, used, scored, seen):
    entries = training_marks([replace(video, **used)])
    assert bool(trained_on([replace(video, **scored)], entries)) == seen


@pytest.mark.parametrize("entry", ["", "abc", "MARK;x", "MARK;;1 2 3"])
def test_an_entry_that_is_not_understood_matches_nothing(video, entry):
    assert trained_on([video], [entry.replace("MARK", video_mark(video.path))]) == []
