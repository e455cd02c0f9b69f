import math
import shutil
import string
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from vidspan.datasets import check_budget as allowance
from vidspan.datasets import checks
from vidspan.datasets.check_budget import Allowance
from vidspan.datasets.checks import Problem, check_videos
from vidspan.datasets.lookalikes import lookalikes
from vidspan.datasets.signatures import signature
from vidspan.labels.labelled import LabelledVideo, Segment
from vidspan.video.cache import FrameCache
from vidspan.video.info import VideoInfo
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


def test_two_tracks_of_a_video_are_no_duplicates_but_those_of_its_copy_are(pair, tmp_path):
    tracks = [replace(pair[0], track=name) for name in "12"]
    assert not problems(*tracks)
    copy = shutil.copy(pair[0].path, tmp_path / "copy.mp4")
    copies = [replace(each, path=copy, split="test") for each in tracks]
    report = check_videos([*tracks, *copies], FrameCache())[0]
    assert [each.key for each in report.problems] == [each.key for each in copies]
    assert [each.keys[0] for each in report.leaks] == [each.key for each in copies]


def test_bouts_and_seconds_of_each_class(pair, tmp_path):
    gone = replace(pair[0], path=tmp_path / "gone.mp4")
    report = check_videos([*pair, gone], FrameCache())[0]
    assert (report.class_bouts, report.class_seconds) == ({}, {"run": 4.0})
    times = [(0, 1, "run"), (0.5, 1.25, "run"), (1.5, math.inf, "sit"), (0, 50, "sit")]
    segments = [Segment(*each) for each in times]
    videos = [
        replace(video, labels=("run", "sit"), segments=tuple(part))
        for video, part in zip(pair, (segments[:3], segments[3:]), strict=True)
    ]
    report = check_videos(videos, FrameCache())[0]
    assert report.class_bouts == {"run": 2, "sit": 2}
    assert report.class_seconds == {"run": 1.25, "sit": 50.5}


def test_notes_are_reported_and_many_of_a_kind_are_counted(tmp_path, monkeypatch):
    def info(_, path, rate):
        notes = [f"has a gap of {path.stem} s."] + ["states no rate."] * (path.stem == "30")
        return VideoInfo(20, 32, 24, 2.0, tuple(notes))

    monkeypatch.setattr(FrameCache, "info", info)
    videos = [LabelledVideo(tmp_path / f"{n}.mp4", ("run",)) for n in range(40)]
    for video in videos:
        video.path.write_text(video.path.name)
    *gaps, rate = check_videos(videos, FrameCache(), compare="none")[0].problems
    assert [gap.path for gap in gaps] == [str(video.path) for video in videos[:5]]
    assert gaps[0].problem == "has a gap of 0 s"
    assert "35 more" in gaps[-1].problem
    assert rate == Problem(str(videos[30].path), "states no rate", False)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("groom", "gr\u043eom"),
        ("walk", "W\u0410LK"),
        ("Open", "\u039fpen"),
        ("run", "\uff52un"),
        ("run", "run\u200b"),
        ("run", "run\ufe0f"),
        ("sit down", "sit\xa0down"),
        ("sit-up", "sit\u2013up"),
        ("caf\xe9", "cafe\u0301"),
        ("groom", "gr0om"),
        ("walk", "waIk"),
        ("fall", "fal1"),
    ],
)
def test_labels_that_look_alike_are_shown_to_differ(pair, one, other):
    [problem] = problems(replace(pair[0], labels=(one,)), replace(pair[1], labels=(other,)))
    assert f"look alike, but are spelt {one!a} and {other!a}" in problem.problem
    assert not problem.blocking


@pytest.mark.parametrize(
    "labels",
    [
        [*string.ascii_lowercase, *string.digits],
        [f"sign {each}" for each in string.ascii_uppercase + string.digits],
        [f"letter{each}" for each in string.ascii_uppercase],
        [*string.ascii_uppercase, *map(chr, range(0x410, 0x430))],
        ["A1", "Al", "AI", "10", "lo", "fail", "fall", "cote", "c\xf4te", "1", "-1"],
    ],
)
def test_letters_and_digits_as_classes_are_no_lookalikes(labels):
    assert not list(lookalikes(labels))


@pytest.fixture
def slow_videos(tmp_path, monkeypatch):
    """900 videos of two classes and a rare one, on a clock that ticks as they are read."""
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)

    def taking(seconds, result):
        def read(*_):
            clock.now += seconds
            return result

        return read

    still = signature(np.zeros((1, 24, 32, 3), np.uint8))
    monkeypatch.setattr(allowance, "time", clock)
    monkeypatch.setattr(allowance, "DECODERS", 1)
    monkeypatch.setattr(checks, "DECODERS", 0)
    monkeypatch.setattr(FrameCache, "info", taking(0.01, VideoInfo(20, 32, 24, 2.0)))
    monkeypatch.setattr(checks, "read_signature", taking(0.02, still))
    labels = ["a"] * 600 + ["b"] * 297 + ["rare"] * 3
    videos = [LabelledVideo(tmp_path / f"{n}.mp4", (label,)) for n, label in enumerate(labels)]
    for video in videos:
        video.path.write_text(video.path.name)
    return videos, clock


@pytest.mark.parametrize(
    ("seconds", "all_opened", "all_compared"),
    [(5, False, False), (20, True, False), (35, True, True)],
)
def test_a_check_keeps_to_its_time_and_gives_up_the_search_first(
    slow_videos, seconds, all_opened, all_compared
):
    (videos, clock), foreseen = slow_videos, []
    given = Allowance(seconds, lambda needed: foreseen.append((clock.now, needed)))
    _, infos, _ = check_videos(videos, FrameCache(), allowance=given)
    assert clock.now <= seconds + 0.02
    assert (not given.unopened, not given.uncompared) == (all_opened, all_compared)
    assert list(infos) == [video.path for video in videos if video.path not in given.unopened]
    [(when, needed)] = foreseen
    assert when < 1
    assert needed == pytest.approx(900 * 0.03 / 0.8)


def test_every_class_is_checked_however_short_the_time(slow_videos):
    videos, _ = slow_videos
    _, infos, _ = check_videos(videos, FrameCache(), allowance=Allowance(0))
    opened = Counter(video.labels[0] for video in videos if video.path in infos)
    assert opened == {"a": 8, "b": 8, "rare": 3}
