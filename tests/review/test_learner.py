import os
import random
import shutil
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest

import vidspan
from tests.subjects import pair
from vidspan.errors import InputError
from vidspan.features.decisions import at_home
from vidspan.features.store import FeatureStore
from vidspan.labels.labelled import LabelledVideo, Segment
from vidspan.labels.readers import ReadOptions, read_labels
from vidspan.labels.stretches import intersect, total_seconds, union
from vidspan.review import reading
from vidspan.review.learner import Footage, Learner, quick_settings
from vidspan.review.reading import Reading, scattered
from vidspan.review.refit import refit
from vidspan.store.folder import read_folder
from vidspan.tracking import write_tracks
from vidspan.video import decode
from vidspan.video.cache import FrameCache
from vidspan.video.encode import write_video
from vidspan.video.view import Crop


@pytest.fixture
def opened(squares, tmp_path):
    learners = []

    def start(videos=squares.videos, out=tmp_path / "model", **options):
        rows = [v if isinstance(v, LabelledVideo) else LabelledVideo(v, ()) for v in videos]
        learner = Learner(Footage(rows, **options), tmp_path, out, pretrained=False)
        learners.append(learner)
        learner.start()
        when_read(learner)
        return learner

    yield start
    for learner in learners:
        learner.close()


def when_read(learner):
    deadline = time.monotonic() + 600
    while (status := learner.status()).read_share < 1:
        assert time.monotonic() < deadline and not status.error, status
        time.sleep(0.02)
    return status


def retrained(learner, labels):
    """As a job would, but at one span, which is quicker."""
    settings, out = quick_settings(learner._footage.tracks, False), learner._home / "model"
    with at_home(learner._home):
        refit(labels, out, ReadOptions(), **settings, span=17)
    learner.use(read_folder(out))
    return when_read(learner)


def by_people(squares):
    labels = read_labels(squares.table)
    return [replace(v, segments=tuple(replace(s, columns=()) for s in v.segments)) for v in labels]


def label_at(squares, found):
    middle = (found.start + found.end) / 2
    return next((label for start, end, label in squares.bouts if start <= middle < end), None)


def test_the_server_starts_without_torch():
    script = (
        "import sys, vidspan; from vidspan.review import serve\n"
        "print('torch' in sys.modules, callable(vidspan.review))"
    )
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"False", b"True"]


def test_it_starts_from_nothing(opened, squares, tmp_path):
    (broken := tmp_path / "broken.mp4").write_text("no video")
    learner, first = opened([*squares.videos, broken]), squares.videos[0]
    assert "broken.mp4" in learner.status().notes[0]
    assert learner.scores(first) is None
    found = learner.suggest([], 6)
    assert {each.video.path for each in found} == set(squares.videos)
    assert {label_at(squares, each) for each in found} >= {"slide", "grow"}
    assert found[0].reason == "unlike anything labelled"
    for start, end, label in squares.bouts[:2]:
        like = learner.similar(first, (start, end), None, [], 4)
        assert [label_at(squares, each) for each in like] == [label] * 4
        assert not any(s.video.path == first and s.start < end and s.end > start for s in like)
    with pytest.raises(InputError, match="no labels"):
        retrained(learner, [])


def test_a_retrained_model_is_an_ordinary_one_and_finds_a_wrong_label(opened, squares):
    learner, labels = opened(), by_people(squares)
    right = labels[2]
    segments = (*right.segments, Segment(21, 24, "grow"), Segment(26, 29, "grow"))
    labels[2] = replace(right, segments=segments, scored=None)
    status = retrained(learner, labels)
    assert status.warnings == ()
    assert min(status.held_out.per_class.values()) > 0.6

    scores = learner.scores(squares.videos[0])
    edges = [(each.start_seconds, each.end_seconds) for each in scores.segments]
    np.testing.assert_allclose(edges, [bout[:2] for bout in squares.bouts], atol=0.8)
    assert [each.label for each in scores.segments] == [label for *_, label in squares.bouts]
    stored = vidspan.load(status.model).timeline(squares.videos[0])
    np.testing.assert_allclose(scores.seconds, stored.seconds)
    np.testing.assert_allclose(scores.scores, stored.scores, atol=0.01)

    worst = learner.disagreements(labels)[0]
    assert (worst.video.key, worst.start, worst.end) == (right.key, 26, 29)
    assert (worst.disputed, worst.label) == ("grow", "slide")
    again = opened(out=status.model)
    assert again.disagreements(labels)[0] == worst
    labels[2] = replace(labels[2], segments=(*segments[:-1], Segment(26, 29, "slide")))
    assert worst not in learner.disagreements(labels)
    assert all(each.start >= 18 for each in learner.suggest(labels))

    assert again.status().held_out.score == status.held_out.score
    np.testing.assert_allclose(again.scores(squares.videos[0]).scores, scores.scores, atol=1e-5)


def test_accepted_predictions_are_learnt_from_and_never_scored(opened, squares):
    """Every slide is accepted, and so are two wrong bouts, which would lower the other's score."""
    labels, accepted = [], (("source", "model"),)
    for video in by_people(squares):
        bouts = [replace(s, columns=accepted * (s.label == "slide")) for s in video.segments]
        labels.append(replace(video, segments=tuple(bouts)))
    wrong = (Segment(*each, "grow", columns=accepted) for each in ((0, 1.5), (18, 20.5)))
    labels[0] = replace(labels[0], segments=(*labels[0].segments, *wrong), scored=((0, 20.5),))
    status = retrained(learner := opened(), labels)
    assert status.held_out.per_class == {"grow": pytest.approx(1, abs=0.1), "slide": None}
    assert "slide" in {each.label for each in learner.scores(squares.videos[0]).segments}
    counted = [
        replace(v, segments=tuple(replace(s, columns=()) for s in v.segments)) for v in labels
    ]
    lower = retrained(learner, counted).held_out.per_class["grow"]
    assert lower < status.held_out.per_class["grow"] - 0.05


def test_a_score_that_means_nothing_is_withheld_or_carries_its_caveat(opened, squares):
    def only(*names):
        bouts = tuple(Segment(*bout) for bout in squares.bouts if bout[2] in names)
        scored = tuple((each.start_seconds, each.end_seconds) for each in bouts)
        return [
            LabelledVideo(path, names, segments=bouts, scored=scored) for path in squares.videos
        ]

    status = retrained(learner := opened(), only("slide"))
    assert (status.error, status.held_out) == (None, None)
    assert any("no background for slide" in each for each in opened().status().warnings)
    assert "no background" in retrained(learner, only("grow", "slide")).held_out.caveat


def test_a_class_is_neither_learnt_nor_disputed_where_nobody_looked_for_it(opened, squares):
    first, *others = by_people(squares)
    slides = tuple(each for each in first.segments if each.label == "slide")
    labels = [replace(first, segments=slides, unknown=(("grow", ((0, 18),)),)), *others]
    status = retrained(learner := opened(), labels)
    assert status.held_out.per_class["grow"] > 0.9
    assert learner.disagreements(labels) == []
    offered = {
        label: [
            (s.video.path, round(s.start))
            for s in learner.similar(others[0].key, (8, 11), label, labels)
        ]
        for label in ("grow", "slide")
    }
    assert any(path == first.path and 7 <= start <= 9 for path, start in offered["grow"])
    assert all(start >= 18 for _, start in offered["slide"])


def test_answers_follow_merged_classes(opened, squares, squares_model):
    learner, named = opened(out=squares_model), lambda _: "move"
    apart, merged = (learner.scores(squares.videos[0], each) for each in (str, named))
    assert (merged.classes, {each.label for each in merged.segments}) == (("move",), {"move"})
    np.testing.assert_allclose(merged.scores[:, 0], apart.scores.sum(1).clip(max=1), atol=1e-6)
    assert {each.label for each in learner.suggest([], named=named)} <= {"move", None}
    assert not any("grow" in each.reason for each in learner.suggest([], named=named))
    assert learner.scores(squares.videos[0], {"grow": "grow"}.get).classes == ("grow",)


def test_a_video_that_goes_or_is_replaced_is_noticed(opened, squares, tmp_path):
    gone, other = (shutil.copy(squares.videos[0], tmp_path / f"{n}.mp4") for n in "xy")
    learner = opened([*squares.videos, gone, other])
    gone.unlink()
    write_video(other, squares.draw([(10, 13, "grow")], 30, 0), 10)
    status = retrained(learner, by_people(squares))
    assert status.error is None and "x.mp4" in status.notes[0] and learner.has_failed(gone)
    assert [each.label for each in learner.scores(other).segments] == ["grow"]


def test_a_model_of_arenas_proposes_nothing_for_a_whole_picture(opened, squares):
    arena = {"arena": "box", "crop": Crop(0, 0, 32, 32)}
    learner, labels = opened(), [replace(video, **arena) for video in by_people(squares)]
    assert retrained(learner, labels).error is None
    assert learner.scores(squares.videos[0]) is None and learner.suggest([])
    assert "trained on arenas" in opened().status().notes[0]


def test_a_gap_in_a_recording_is_neither_scored_nor_suggested(
    opened, squares, squares_model, monkeypatch
):
    real = FrameCache.info
    monkeypatch.setattr(FrameCache, "info", lambda *a, **k: replace(real(*a, **k), gaps=((7, 19),)))
    learner = opened(squares.videos[:1], squares_model)
    assert [round(s.start_seconds) for s in learner.scores(squares.videos[0]).segments] == [
        2,
        21,
        26,
    ]
    assert all(each.end <= 7 or each.start >= 19 for each in learner.suggest([]))


def test_damaged_features_and_disputes_are_not_trusted(
    opened, squares, squares_model, tmp_path, monkeypatch
):
    monkeypatch.setenv("VIDSPAN_CACHE", str(tmp_path / "cache"))
    out, video = shutil.copytree(squares_model, tmp_path / "own"), squares.videos[0]
    before = opened([video], out).scores(video).scores
    entries = [*(tmp_path / "cache").glob("*/*")]
    assert entries
    for entry in entries:
        assert os.name == "nt" or entry.stat().st_mode & 0o077 == 0
        content = bytearray(entry.read_bytes())
        content[len(content) // 2] ^= 0xFF
        entry.write_bytes(content)
    text = (out / "model.json").read_text()
    (out / "model.json").write_text(text.replace('"disputes": [', '"disputes": [7], "was": ['))
    again = opened([video], out)
    np.testing.assert_array_equal(again.scores(video).scores, before)
    assert "damaged" in again.status().notes[0] and again.status().held_out is None


@pytest.mark.parametrize("count", [0, 1, 5, 64, 141])
def test_the_first_blocks_to_be_read_lie_all_over_a_recording(count):
    order = scattered(count, random.Random(0))
    assert sorted(order) == [*range(count)]
    if count > 4:
        first = sorted(order[:4])
        assert np.diff([*first, first[0] + count]).max() <= count / 4 + 1


@pytest.mark.parametrize(("ask", "videos"), [(Learner.look_at, 3), (Learner.ask_for, 1)])
def test_without_a_model_only_what_is_asked_for_comes_before_the_sample(
    squares, tmp_path, monkeypatch, ask, videos
):
    read, real = [], Reading.read
    monkeypatch.setattr(reading, "BLOCK_SECONDS", 15)
    monkeypatch.setattr(Reading, "read", lambda self, at: read.append(at[0]) or real(self, at))
    recordings = [LabelledVideo(path, ()) for path in squares.videos]
    learner = Learner(Footage(recordings), tmp_path, pretrained=False)
    ask(learner, recordings[0].key)
    learner.start()
    when_read(learner)
    learner.close()
    assert len({*read[: max(videos, 2)]}) == videos


def test_a_model_from_elsewhere_is_shown_and_never_replaced(
    opened, squares, squares_model, tmp_path
):
    description = shutil.copytree(squares_model, tmp_path / "model") / "model.json"
    description.write_text(text := description.read_text().replace('"review"', '"other"'))
    learner = opened(squares.videos[:1], description.parent)
    found = learner.scores(squares.videos[0]).segments
    assert [each.label for each in found] == [label for *_, label in squares.bouts]
    with pytest.raises(InputError, match="is in the way"):
        retrained(learner, read_labels(squares.table))
    assert description.read_text() == text


def test_a_bout_is_not_proposed_until_all_of_it_is_read(opened, squares, squares_model, tmp_path):
    write_video(
        video := tmp_path / "a.mp4", squares.draw([(5, 8, "grow"), (22, 27, "slide")], 40, 0), 10
    )
    learner = opened([video], squares_model)
    assert [each.label for each in learner.scores(video).segments] == ["grow", "slide"]
    del learner._reading._surveys[video][1]
    assert learner.scores(video).read == ((0, 24),)
    assert [each.label for each in learner.scores(video).segments] == ["grow"]
    assert len(learner.suggest([])) > 2
    learner._next_block = lambda _: None
    learner._update(read_share=0.5)
    assert len(learner.suggest([])) == 2


def test_arenas_share_a_decoding_and_training_finds_what_was_read(
    opened, squares, tmp_path, monkeypatch
):
    monkeypatch.setenv("VIDSPAN_CACHE", str(tmp_path / "cache"))
    sizes, decodings = set(), []
    pick, keep, read = decode._pick, FeatureStore._keep, Reading.read

    def kept(store, key, vectors):
        sizes.update(each.size for each in vectors.values())
        return keep(store, key, vectors)

    monkeypatch.setattr(FeatureStore, "_keep", kept)
    monkeypatch.setattr(Reading, "read", lambda *a: decodings.append(None) or read(*a))
    monkeypatch.setattr(decode, "_pick", lambda *a, **k: decodings.append(a[0]) or pick(*a, **k))
    labels = [
        replace(video, arena=str(x), crop=Crop(x, 0, 24, 32))
        for video in by_people(squares)
        for x in (0, 8)
    ]
    learner = opened([replace(video, scored=None) for video in labels])
    while_reading = filter(None, decodings[decodings.index(None) :])
    assert sorted(while_reading) == squares.videos
    size_of_flow = sizes.pop()
    retrained(learner, labels[:4])
    assert size_of_flow not in sizes


def test_each_track_has_its_own_predictions_and_suggestions(opened, tmp_path):
    labels, folder = [], tmp_path / "tracks"
    for seed in range(2):
        scene = pair(tmp_path / f"{seed}.mp4", seed=seed)
        write_tracks(folder / f"{seed}.csv", scene.tracks)
        for track in "12":
            bouts = [Segment(*bout) for name, *bout in scene.bouts if name == track]
            walks = tuple(each for each in bouts if each.label == "walk")
            labels.append(LabelledVideo(scene.video, ("walk",), segments=walks, track=track))
    status = retrained(learner := opened(labels, tracks=folder), labels[:3])
    for video in labels[2:]:
        found = [(s.start_seconds, s.end_seconds) for s in learner.scores(video.key).segments]
        walks = [(s.start_seconds, s.end_seconds) for s in video.segments]
        assert total_seconds(intersect(found, walks)) > 0.7 * total_seconds(union(found + walks))
    assert {each.video.key for each in learner.suggest(labels[:3])} == {labels[3].key}
    result = vidspan.suggest(status.model, scene.video, labels=labels[:3], tracks=folder)
    assert {*result.to_pandas().track} == {"2"}


def test_whole_videos(opened, squares, tmp_path):
    clips = []
    for number, label in enumerate(["slide", "grow"] * 5):
        clips.append(LabelledVideo(tmp_path / f"{number}.mp4", (label,)))
        write_video(clips[-1].path, squares.draw([(0, 2, label)], 2, number), 10)
    learner = opened([clip.path for clip in clips], whole_videos=True)
    like = learner.similar(clips[0].key, (0, 2), None, clips[:1], 3)
    assert [int(each.video.path.stem) % 2 for each in like] == [0, 0, 0]
    status = retrained(learner, clips[:8])
    assert status.held_out.per_class == {"grow": 1, "slide": 1}
    for clip in clips[8:]:
        stored = vidspan.load(status.model).predict(clip.path)
        assert learner.scores(clip.key).probabilities == pytest.approx(stored.scores, abs=0.01)
        assert (stored.label,) == clip.labels
    left = {(clip.path, 0, 2) for clip in clips[8:]}
    assert {(s.video.path, s.start, s.end) for s in learner.suggest(clips[:8])} == left
    found = vidspan.suggest(status.model, [clip.path for clip in clips], labels=clips[:8])
    assert {(s.video.path, s.start, s.end) for s in found.suggestions} == left


@pytest.mark.parametrize("bout", [(2, 5), (3, 3.1)])
def test_one_example_is_enough_to_retrain(opened, squares, flat_video, tmp_path, bout):
    still = flat_video(tmp_path / "still.mp4", [9], size=(32, 32))
    learner, first = opened([squares.videos[0], still]), squares.videos[0]
    labels = [LabelledVideo(first, ("slide",), segments=(Segment(*bout, "slide"),), scored=(bout,))]
    status = retrained(learner, labels)
    assert (status.error, status.held_out) == (None, None)
    assert any("no score yet" in warning for warning in status.warnings)
    assert any("no background" in warning for warning in status.warnings)
    assert np.isfinite(learner.scores(first).scores).all()
    assert {each.video.path for each in learner.suggest(labels)} == {first, still}
