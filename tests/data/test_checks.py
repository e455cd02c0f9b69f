import shutil
from dataclasses import replace

import pytest

from vidspan.data.checks import check_videos
from vidspan.data.labelled import LabelledVideo, Segment
from vidspan.video.cache import FrameCache
from vidspan.video.view import Crop


@pytest.fixture(scope="module")
def pair(tmp_path_factory, flat_video):
    """Two different videos of 2 s, with one label."""
    folder = tmp_path_factory.mktemp("pair")
    return [
        LabelledVideo(
            flat_video(folder / f"{n}.mp4", [n] * 20), ("run",), "train", origin=f"row {n}"
        )
        for n in (1, 2)
    ]


def problems(*videos):
    return check_videos(videos, FrameCache())[0].problems


@pytest.mark.parametrize(
    ("change", "text", "blocking"),
    [
        ({"crop": Crop(1, 0, 32, 24)}, "reaches outside the 32x24 picture", True),
        ({"labels": ("R un",)}, "'run' and 'R un' differ only in case or spaces", False),
        ({"labels": ()}, "has no label", False),
        ({"split": None}, "has no split", False),
        ({"split": "tset"}, "did you mean 'test'?", False),
        ({"split": "test", "labels": ("walk",)}, "'walk' has no training video", False),
        ({"split": "test", "group": "ann"}, "its group 'ann' is also in train", False),
    ],
)
def test_each_fault_is_one_problem_with_its_row(pair, change, text, blocking):
    first = replace(pair[0], group="ann")
    assert not problems(first, pair[1])
    [problem] = problems(first, replace(pair[1], **change))
    assert (problem.path, problem.blocking) == (str(pair[1].path), blocking)
    assert text in problem.problem
    assert problem.problem.endswith("row 2)")


@pytest.mark.parametrize(
    ("start", "end", "text"),
    [
        (0, 2.05, None),
        (1, 2.5, "reaches outside the video, which lasts 2 s"),
        (-1, 1, "reaches outside the video, which lasts 2 s"),
        (2, 3, "lies outside the video, which lasts 2 s"),
        (1, 1, "has no length"),
        (1, 0.5, "ends before it starts"),
        (1.6, 1.9, "lies outside the scored time, so it is not used"),
    ],
)
def test_segments_against_their_video(pair, start, end, text):
    video = replace(pair[0], segments=(Segment(start, end, "run", "row 9"),), scored=((0, 1.5),))
    found = [problem.problem.partition(" s ")[2] for problem in problems(video)]
    assert found == ([f"{text} (row 9)"] if text else [])


def test_a_second_test_split_is_no_fault(pair):
    assert not problems(pair[0], replace(pair[1], split="test_night"))


def test_a_missing_video_is_named_and_the_rest_are_read(pair, tmp_path):
    report, infos, _ = check_videos(
        [replace(pair[0], path=tmp_path / "a.mp4"), pair[1]], FrameCache()
    )
    [problem] = report.problems
    assert problem.blocking
    assert problem.problem.startswith("missing")
    assert list(infos) == [pair[1].path]


def test_a_duplicate_says_whether_it_leaks_or_disagrees(pair, tmp_path):
    copy = replace(pair[0], path=shutil.copy(pair[0].path, tmp_path / "copy.mp4"))
    [plain] = problems(pair[0], copy)
    [leak] = problems(pair[0], replace(copy, split="test"))
    [other] = problems(pair[0], replace(copy, labels=("walk",)))
    assert plain.problem == f"duplicate of {pair[0].path} (row 1)"
    assert "leaks across splits, test here and train there" in leak.problem
    assert "the labels differ" in other.problem
