import shutil
from dataclasses import replace
from itertools import combinations, pairwise
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from vidspan.datasets.checks import Problem, check_videos
from vidspan.datasets.leaks import Match, crossing, find_matches
from vidspan.datasets.related_videos import ties
from vidspan.datasets.signatures import (
    read_signature,
)
from vidspan.datasets.splits import find_families
from vidspan.labels.labelled import LabelledVideo
from vidspan.video import cache as cache_module
from vidspan.video.cache import FrameCache
from vidspan.video.decode import VideoError
from vidspan.video.encode import write_video


def film(path, scene, action, *, start=0, seconds=2, fps=10, size=(64, 48), change=None, spot=255):
    """A spot that takes the path numbered `action` through the place numbered `scene`."""
    rng = np.random.default_rng(scene)
    patches = rng.integers(30, 200, (4, 3), np.uint8)[rng.integers(4, size=(6, 8))]
    place = np.asarray(Image.fromarray(patches).resize(size, Image.Resampling.NEAREST))
    speeds, phases = np.random.default_rng(action).uniform([[1], [0]], [[3], [7]], (2, 2))
    y, x = np.mgrid[0 : 1 : size[1] * 1j, 0 : 1 : size[0] * 1j]

    def frame(time):
        centre = 0.5 + 0.4 * np.sin(speeds * max(time, 0) + phases)
        picture = place.copy()
        picture[np.hypot(x - centre[0], y - centre[1]) < 0.08] = spot
        return change(picture, time).astype(np.uint8) if change else picture

    write_video(path, map(frame, start + np.arange(round(seconds * fps)) / fps), fps)
    return path


def found(paths):
    cache = FrameCache()
    infos = {path: cache.info(path) for path in paths}
    signatures = {path: read_signature(path, info, cache) for path, info in infos.items()}
    matches = find_matches(infos, signatures, [], cache)
    return {(match.one.stem, match.other.stem): match.kind for match in reversed(matches)}


@pytest.fixture(scope="module")
def places(tmp_path_factory):
    folder = tmp_path_factory.mktemp("places")
    return [film(folder / f"{n}.mp4", n, n) for n in range(8)]


@pytest.fixture(scope="module")
def cage(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cage")
    return [film(folder / f"cage{n}.mp4", 50, 50 + n) for n in range(12)]


@pytest.mark.parametrize(
    "options", [{"size": (128, 96)}, {"size": (48, 48)}, {"fps": 25}, {"seconds": 1.5}], ids=str
)
def test_a_copy_is_found_among_other_places_and_under_a_fixed_camera(
    places, cage, tmp_path, options
):
    copy = tmp_path / "copy.mp4"
    assert found([*places, film(copy, 3, 3, **options)]) == {("3", "copy"): "copy"}
    assert found([*cage, film(copy, 50, 55, **options)]) == {("cage5", "copy"): "copy"}


def test_two_clips_of_one_recording_share_no_frame(places, tmp_path):
    later = film(tmp_path / "later.mp4", 3, 3, start=7.3)
    assert found([*places, later]) == {("3", "later"): "scene"}


@pytest.mark.parametrize("count", [2, 3, 12])
def test_a_fixed_camera_matches_nothing_alone_or_among_other_places(places, cage, count):
    assert found(cage[:count]) == {}
    assert found([*cage, *places[:count]]) == {}


def test_a_fixed_camera_in_another_light_is_still_a_fixed_camera(cage, tmp_path):
    def dim(picture, _):
        return picture // 2

    assert found([*cage, *(film(tmp_path / f"{n}.mp4", 50, n, change=dim) for n in (1, 2))]) == {}


def test_a_camera_whose_colours_drift_is_one_scene_and_not_one_recording(tmp_path):
    tints = [(50, 0, 0), (0, 50, 0), (0, 0, 50), (0, 0, 0)]

    def wall(tint):
        def change(picture, _):
            shade = picture.mean(2, keepdims=True) * 0.7
            return shade + np.array(tint) * 0.4

        return change

    paths = [film(tmp_path / f"{n}.mp4", 50, n, change=wall(tints[n // 3])) for n in range(12)]
    assert found(paths) == {}


def test_another_subject_on_the_same_path_is_no_copy(cage, tmp_path):
    assert found([*cage, film(tmp_path / "other.mp4", 50, 53, spot=(255, 255, 110))]) == {}
    assert found([*cage, film(tmp_path / "other.mp4", 50, 53)]) == {("cage3", "other"): "copy"}


def test_what_all_videos_begin_with_makes_no_copies(cage, tmp_path):
    def fade_in(picture, time):
        return picture * (time > 0.1)

    def title(picture, time):
        return np.roll(np.sort(picture, 1) // 64 * 64, int(time * 20), 1) if time < 0.5 else picture

    for change in fade_in, title:
        paths = [film(tmp_path / f"{n}.mp4", 50, 50 + n, change=change) for n in range(4)]
        assert found(paths) == {}


def test_videos_that_part_after_the_first_seconds_are_no_copies(tmp_path):
    def turn(picture, time):
        picture[4:44, 4:60] = np.where(
            time > 3.5, picture[4:44, 4:60][:, ::-1], picture[4:44, 4:60]
        )
        return picture

    one = film(tmp_path / "a.mp4", 1, 1, seconds=8)
    assert found([one, film(tmp_path / "b.mp4", 1, 1, seconds=8, change=turn)]) == {}


def test_plain_and_one_frame_videos_match_nothing(places, tmp_path, flat_video):
    levels = [[90], [91], [0, 80, 160] * 9, [1, 81, 161] * 9]
    plain = [flat_video(tmp_path / f"flat{n}.mp4", each) for n, each in enumerate(levels)]
    assert found([*places, *plain]) == {}


def test_a_long_recording_costs_few_stills_and_none_when_cached(tmp_path, monkeypatch):
    paths = [
        film(tmp_path / f"{width}.mp4", 1, 1, seconds=1000, fps=0.25, size=(width, 48))
        for width in (64, 80)
    ]
    counts = []
    read_stills = cache_module.read_stills

    def counting(path, view, seconds):
        counts.append(len(seconds))
        return read_stills(path, view, seconds)

    monkeypatch.setattr(cache_module, "read_stills", counting)
    for _ in range(2):
        assert found(paths) == {("64", "80"): "copy"}
        assert sorted(counts) == [9, 9, 10, 10]


def test_a_copy_is_found_when_nothing_moves_at_first(cage, tmp_path):
    paths = [
        film(tmp_path / f"{width}.mp4", 50, 1, start=-2, seconds=6, size=(width, 48))
        for width in (64, 80)
    ]
    assert found([*cage, *paths]) == {("64", "80"): "copy"}


def test_only_the_videos_asked_for_are_compared(data):
    videos = [LabelledVideo(path, ("run",), path.parts[-3]) for path in sorted(data.rglob("*.mp4"))]
    for compare, count in ("none", 1), ("learnt", 1), ("all", 3):
        assert len(check_videos(videos, FrameCache(), compare=compare)[0].leaks) == count


def test_training_trusts_a_group_for_each_video_and_check_does_not(places, tmp_path):
    paths = [*places, film(tmp_path / "copy.mp4", 0, 0, size=(96, 72))]
    videos = [LabelledVideo(path, ("a",), group=path.stem) for path in paths]
    assert check_videos(videos, FrameCache())[2].matches == []
    assert ties(videos, check_videos(videos, FrameCache(), compare="all")[2].matches) == [
        [paths[0], paths[-1]]
    ]
    videos[1] = replace(videos[1], group="2")
    assert ties(videos, check_videos(videos, FrameCache())[2].matches) == [[paths[0], paths[-1]]]


def test_a_video_that_cannot_be_compared_is_named(places, monkeypatch):
    def read(path, *rest):
        if path == places[1]:
            raise VideoError(path, "is damaged.")
        return read_signature(path, *rest)

    monkeypatch.setattr("vidspan.datasets.checks.read_signature", read)
    report, infos, _ = check_videos([LabelledVideo(path, ("a",)) for path in places], FrameCache())
    assert report.problems == [
        Problem(str(places[1]), "is damaged. It is not compared with other videos", False)
    ]
    assert list(infos) == places


def test_each_held_out_video_has_one_leak_and_test_splits_do_not_leak_into_each_other():
    splits = {"a": "test", "b": None, "c": "val", "d": "test_night", "e": "train"}
    videos = [LabelledVideo(Path(name), (), split) for name, split in splits.items()]
    matches = [Match(Path(a), Path(b), "copy", 1) for a, b in ("ad", "be", "ab", "ae", "cd", "ce")]
    leaks = [(leak.video, leak.other, leak.other_split) for leak in crossing(videos, matches)]
    assert leaks == [("a", "b", "train"), ("d", "c", "val"), ("c", "e", "train")]


@pytest.mark.parametrize("grouped", [False, True])
def test_a_chain_of_matches_leaves_its_class_something_to_hold_out(grouped):
    videos = [
        LabelledVideo(Path(str(n)), ("ab"[n // 40],), group=str(n // 2) if grouped else None)
        for n in range(80)
    ]
    chain = [Match(a.path, b.path, "scene", 0.9) for a, b in pairwise(videos[:40])]
    together = ties(videos, chain)
    assert together == [[match.one, match.other] for match in chain[:19]]
    assert max(map(len, find_families(videos, together))) == 20
    twins = [Match(match.one, match.other, "identical", 1) for match in chain]
    assert len(ties(videos, twins)) == 39


def test_validation_never_parts_copies_or_clips_of_one_recording(places, tmp_path):
    paths = [*places, film(tmp_path / "copy.mp4", 0, 0, size=(96, 72))]
    paths += [film(tmp_path / f"later{n}.mp4", 1, 1, start=n) for n in (5, 9)]
    videos = [LabelledVideo(path, ("a",)) for path in paths]
    report, _, relations = check_videos(videos, FrameCache())
    assert not report.problems
    related = [("0", "copy"), *combinations(("1", "later5", "later9"), 2)]

    def parted(together):
        held = [{paths[index].stem for index in unit} for unit in find_families(videos, together)]
        return {(a, b) for a, b in related for names in held if (a in names) != (b in names)}

    assert parted([]) == set(related)
    assert parted(ties(videos, relations.matches)) == set()


@pytest.fixture
def data(places, tmp_path):
    train, test = (tmp_path / "data" / split / "run" for split in ("train", "test"))
    shutil.copytree(places[0].parent, train)
    film(test / "copy.mp4", 1, 1, size=(96, 72))
    film(test / "later.mp4", 2, 2, start=7.3)
    film(test / "new.mp4", 9, 9)
    shutil.copy(places[0], test / "twin.mp4")
    return tmp_path / "data"


def test_check_names_and_draws_the_leaks(cli, data, tmp_path):
    done = cli("check", data, "--json", "--leaks", tmp_path / "leaks.png")
    leaks, problems = done.json()["leaks"], done.json()["problems"]
    assert done.status == 0
    assert [(Path(x["video"]).stem, Path(x["other"]).stem, x["kind"]) for x in leaks] == [
        ("twin", "0", "identical"),
        ("copy", "1", "copy"),
        ("later", "2", "scene"),
    ]
    for leak, problem in zip(leaks, problems, strict=True):
        assert problem["path"] == leak["video"]
        assert leak["other"] in problem["problem"]
        assert "across splits, test here and train there" in problem["problem"]
    with Image.open(tmp_path / "leaks.png") as sheet:
        left, right = np.asarray(sheet)[72:192, 6:498], np.asarray(sheet)[72:192, 528:1020]
    assert left.std() > 10
    assert (left == right).all()
    assert "3 held-out videos may leak" in cli("check", data).out


def test_warnings_are_capped_and_the_json_is_not(data, cli, monkeypatch):
    monkeypatch.setattr("vidspan.datasets.checks._NAMED_LEAKS", 1)
    report = cli("check", data, "--json").json()
    assert (len(report["problems"]), len(report["leaks"])) == (2, 3)
    assert "lists 1 more" in report["problems"][1]["problem"]


def test_bad_uses_of_the_picture(cli, data, places, tmp_path):
    picture = tmp_path / "a.png"
    for message, *arguments in [
        ("must end in .png", data, "--leaks", tmp_path / "a.gif"),
        ("its own file", data, "--leaks", picture, "--sheet", picture),
        ("is one video", places[0], "--leaks", picture),
    ]:
        done = cli("check", *arguments)
        assert done.status == 2
        assert message in done.err
