from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vidspan.inference.timeline import Timeline
from vidspan.labels.labelled import LabelledVideo, Segment
from vidspan.labels.stretches import intersect, subtract, total_seconds, union
from vidspan.review.choosing import choose
from vidspan.review.disputes import Dispute, _place, in_segments, standing
from vidspan.review.survey import Survey
from vidspan.store.spec import SegmentRules

CLASSES = ("common", "rare")


def survey(name, seconds):
    """Of a recording that looks the same throughout, and is surely `common`."""
    features = np.random.default_rng(0).normal(0, 0.01, (seconds, 8))
    scores = np.tile([1.0, 0.0], (seconds, 1))
    video = LabelledVideo(Path(name), ())
    return Survey(video, (0, seconds), np.arange(seconds) + 0.5, features, scores)


def labelled(name, *scored):
    segments = (Segment(0, 50, "common"), Segment(50, 51, "rare"))
    return LabelledVideo(Path(name), CLASSES, segments=segments, scored=scored)


def test_each_reason_is_found_and_a_repeat_waits():
    seen = survey("a", 600)
    seen.features[:] += np.random.default_rng(1).normal(0, 1, (3, 8))[np.arange(600) % 3]
    for start, scores in (200, [0, 1]), (300, [0.5, 0]), (400, [1, 0]), (500, [1, 0]):
        seen.scores[start : start + 3] = scores
        seen.features[start : start + 3] = np.random.default_rng(min(start, 400)).normal(0, 1, 8)
    found = choose([seen], [labelled("a", (0, 100))], CLASSES, count=4)
    assert [(round(each.start, -2), each.reason) for each in found[:2]] == [
        (200, "a rare class is likely: rare"),
        (300, "the model is unsure: common or nothing"),
    ]
    assert found[2].reason == "unlike anything labelled" and round(found[2].start, -1) in (400, 500)
    assert found[3].reason == "not labelled yet"


def test_they_are_spread_over_recordings_and_time():
    found = choose([survey(name, 300) for name in "abc"], [], CLASSES, count=12)
    assert min(Counter(each.video.key for each in found)[Path(name)] for name in "abc") >= 3
    starts = sorted(each.start for each in found if each.video.key == Path("a"))
    assert min(np.diff(starts)) > 10


@settings(max_examples=40)
@given(st.lists(st.tuples(st.floats(0, 60), st.floats(0, 60)), max_size=4), st.floats(0.1, 80))
def test_they_fill_the_seconds_with_unlabelled_time(stretches, seconds):
    done = union(stretches)
    found = choose([survey("a", 60)], [labelled("a", *done)], CLASSES, seconds=seconds)
    times = sorted((each.start, each.end) for each in found)
    assert all(0 <= start < end <= min(start + 5.5, 60) for start, end in times)
    assert all(one[1] <= other[0] for one, other in pairwise(times))
    assert not intersect(times, done)
    free = [each for each in subtract([(0, 60)], done) if each[1] - each[0] >= 1]
    assert min(seconds, total_seconds(free)) - 1.01 <= total_seconds(times) <= seconds + 1e-6


def test_thousands_of_stretches():
    found = choose([survey("a", 3000)], [], CLASSES, seconds=2500)
    assert total_seconds(union((each.start, each.end) for each in found)) == pytest.approx(2500)


@pytest.mark.parametrize(("rival", "disputed"), [(0.9, True), (0.5, False)])
def test_a_bout_that_passes_a_low_threshold_is_disputed_if_a_rival_is_far_likelier(rival, disputed):
    scores = np.tile([0.3, rival], (8, 1))
    timeline = Timeline(("a", "b"), np.arange(8) / 4, scores, scores)
    video = LabelledVideo(Path("v.mp4"), ("a",), segments=(Segment(0, 2, "a"),))
    found = in_segments(video, timeline, SegmentRules((0.2, 0.4), exclusive=True))
    assert [each.seen for each in found] == ["b"] * disputed


def test_disputes_follow_the_labels_as_they_are_now(tmp_path):
    (path := tmp_path / "v.mp4").write_text("frames")

    def listed(*bouts, named=str):
        video = LabelledVideo(path, (), segments=tuple(Segment(*bout) for bout in bouts))
        return [(s.start, s.end, s.disputed, s.label) for s in standing(disputes, [video], named)]

    place = _place(LabelledVideo(path, ()))
    disputes = [Dispute(place, 2, 4, "a", "b", 0.9), Dispute(place, 8, 9, None, "b", 0.8)]
    wrong, missed = (2, 4, "a", "b"), (8, 9, None, "b")
    assert listed((0, 2, "a"), (2, 4, "a"), (4, 5, "a")) == [wrong, missed]
    assert listed((2, 4, "b"), (8, 9, "b")) == []
    assert listed((2, 3, "A"), named=str.upper) == [(2, 3, "A", "B"), (8, 9, None, "B")]
    assert listed((2, 4, "b"), named=lambda _: "b") == [missed]
    path.write_text("other frames")
    assert listed((2, 4, "a")) == []
