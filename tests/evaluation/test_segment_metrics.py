from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, f1_score, precision_score, recall_score

from vidspan.evaluation.scorecard import Scorecard
from vidspan.inference.answer import Prediction
from vidspan.inference.segments import find_segments
from vidspan.inference.timeline import Timeline
from vidspan.labels.labelled import LabelledVideo, Segment
from vidspan.store.spec import SegmentRules
from vidspan.video.info import VideoError, VideoInfo

CLASSES = ("a", "b", "never")
RULES = SegmentRules((0.5, 0.4, 0.9), smoothing_seconds=0.5)
INFO = VideoInfo(frames=200, width=8, height=8, seconds=20.0)


def evaluated(pairs, classes=CLASSES, rules=RULES, info=INFO):
    card = Scorecard(classes, True, rules)
    for timeline, video in pairs:
        if timeline is None:
            card.add(video, VideoError(video.path, "is broken."))
        else:
            answer = Prediction(video.path, "a", dict.fromkeys(classes, 0.5), ("a",), False)
            card.add(video, answer, (timeline, info))
    return card.result("test")


def of_a(*scores):
    """A window for each second."""
    scores = np.array([scores], dtype=np.float32).T
    return Timeline(("a",), np.arange(len(scores)) + 0.5, scores, scores)


def labelled_a(*stretches, scored=None):
    segments = tuple(Segment(*stretch, "a") for stretch in stretches)
    return LabelledVideo(Path("v"), ("a",) * bool(segments), segments=segments, scored=scored)


def random_video(generator, scored):
    """Labels that may overlap their own class, and noisy scores with many ties."""
    seconds = (np.arange(100) + 0.5) / 5
    scores = generator.random((100, 3)) * 0.6
    segments = []
    for start in generator.uniform(0, 19, 7):
        end, column = start + generator.uniform(0.3, 3), generator.integers(2)
        segments.append(Segment(start, end, CLASSES[column]))
        scores[(seconds > start) & (seconds < end), column] += generator.uniform(0.1, 0.4)
    scores = np.round(scores.clip(0, 1) * 16) / 16
    video = LabelledVideo(Path("v"), ("a", "b"), segments=tuple(segments), scored=scored)
    return Timeline(CLASSES, seconds, scores, scores), video


def clipped(segments, name, video):
    return [
        (max(one.start_seconds, start), min(one.end_seconds, end, 20), getattr(one, "score", 0))
        for one in segments
        for start, end in video.scored or [(0, 20)]
        if one.label == name and max(one.start_seconds, start) < min(one.end_seconds, end, 20)
    ]


def inside(times, stretches):
    return sum(((times >= start) & (times < end) for start, end, _ in stretches), 0 * times) > 0


def naive_segment_ap(found, labelled, threshold):
    """Every pair is compared, and precision is interpolated at each level of recall."""
    free = [list(stretches) for stretches in labelled]
    total, hits, curve = sum(map(len, free)), 0, []
    ranked = sorted(
        ((v, *one) for v, each in enumerate(found) for one in each), key=lambda d: -d[3]
    )
    for rank, (video, start, end, _) in enumerate(ranked, 1):
        shared = [max(0, min(end, e) - max(start, s)) for s, e, _ in free[video]]
        ious = [
            both / (end - start + e - s - both)
            for both, (s, e, _) in zip(shared, free[video], strict=True)
        ]
        if ious and max(ious) >= threshold:
            free[video].pop(int(np.argmax(ious)))
            hits += 1
        curve.append((hits, hits / rank))
    best = [max((p for h, p in curve if h >= n), default=0) for n in range(1, total + 1)]
    return np.mean(best)


@pytest.mark.parametrize("seed", range(6))
def test_figures_match_scikit_learn_and_naive_loops(seed):
    generator = np.random.default_rng(seed)
    pairs = [random_video(generator, s) for s in (None, ((2, 7.5), (9, np.inf)), None)]
    result = evaluated(pairs)

    every, fine = (np.arange(200) * 10 + 5) / 100, (np.arange(200_000) + 0.5) / 10_000
    frames = [every[inside(every, [(*s, 0) for s in v.scored or [(0, 20)]])] for _, v in pairs]
    expected = []
    for column, name in enumerate(CLASSES[:2]):
        labelled = [clipped(video.segments, name, video) for _, video in pairs]
        found = [clipped(find_segments(t, RULES, 20.0), name, video) for t, video in pairs]
        truth, said = (np.concatenate(list(map(inside, frames, s))) for s in (labelled, found))
        scores = [t.at(times)[:, column] for (t, _), times in zip(pairs, frames, strict=True)]
        totals = np.array([[inside(fine, one).sum() / 1e4 for one in s] for s in (labelled, found)])
        expected.append(
            [
                average_precision_score(truth, np.concatenate(scores).round(6)),
                f1_score(truth, said),
                *(naive_segment_ap(found, labelled, iou) for iou in (0.3, 0.5, 0.7)),
                totals.min(axis=0).sum() / totals.max(axis=0).sum(),
            ]
        )
        of_class = result.per_class[name].segments
        assert of_class.frame_precision == pytest.approx(precision_score(truth, said))
        assert of_class.frame_recall == pytest.approx(recall_score(truth, said))
        figures = [
            of_class.frame_ap,
            of_class.frame_f1,
            *of_class.segment_ap.values(),
            of_class.time_agreement,
        ]
        assert figures == pytest.approx(expected[-1], abs=1e-4)
        assert [of_class.labelled_seconds, of_class.found_seconds] == pytest.approx(
            totals.sum(1), abs=2e-3
        )
        bouts = (np.diff(inside(fine, one).astype(int), prepend=0) == 1 for one in labelled)
        assert of_class.labelled_segments == sum(map(np.sum, bouts))
        assert of_class.found_segments == sum(map(len, found))

    means = [result.frame_map, result.frame_f1, *result.segment_map.values(), result.time_agreement]
    assert means == pytest.approx(np.mean(expected, axis=0), abs=1e-4)
    assert result.per_class["never"].segments.frame_ap is None


def test_a_case_worked_by_hand():
    pair = of_a(1, 1, 0, 0.25, 0.75, 0.75, 0.25, 0), labelled_a((4, 8))
    result = evaluated([pair], ["a"], SegmentRules(), VideoInfo(200, 8, 8, 8.0))
    # A false 0 to 2 s outranks 4 to 6 s, which covers exactly half of the label.
    assert result.segment_map == {"0.3": 0.5, "0.5": 0.5, "0.7": 0.0}
    assert (result.frame_f1, result.time_agreement) == (0.5, 1.0)


def test_bouts_and_false_alarms_worked_by_hand():
    """Of four found bouts, one is a hit, one is too short for its label, and two have none."""
    scores = of_a(1, 1, 0, 1, 0, 0, 0, 0, 1, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0)
    video = labelled_a((0, 2), (3, 8), (14, 16), scored=((0, 18),))
    result = evaluated([(scores, video)], ["a"], SegmentRules())
    of_class = result.per_class["a"].segments
    assert (of_class.bout_precision, of_class.bout_recall, of_class.bout_f1) == (
        1 / 4,
        1 / 3,
        2 / 7,
    )
    assert (of_class.false_alarms, result.scored_seconds, result.bout_f1) == (2, 18, 2 / 7)
    assert of_class.false_alarms_per_hour == result.false_alarms_per_hour == pytest.approx(400)


def test_without_labels_only_false_alarms_are_measured():
    result = evaluated([(of_a(0, 1, *[0] * 18), labelled_a())], ["a"], SegmentRules())
    assert (result.score, result.frame_map, result.frame_f1, result.map) == (None,) * 4
    assert (result.metric, result.false_alarms_per_hour) == ("frame_map", 180)


def test_frames_that_could_not_be_read_earn_nothing_and_add_no_time():
    video = labelled_a((0, 20))
    result = evaluated([(None, video), (of_a(*[1] * 20), video)], ["a"], SegmentRules())
    assert (result.frame_map, result.scored_seconds) == (0.5, 20)


def steps_of(*stretches):
    segments = tuple(Segment(*each) for each in stretches)
    return LabelledVideo(Path("v"), tuple(sorted({s.label for s in segments})), segments=segments)


def said_to_be(text):
    """A window for each second."""
    scores = np.array([[letter == name for name in "abc"] for letter in text], np.float32)
    return Timeline(tuple("abc"), np.arange(len(text)) + 0.5, scores, scores)


@pytest.mark.parametrize("is_model_of_steps", [True, False])
def test_steps_worked_by_hand(is_model_of_steps):
    """Of five found steps, `a` and the last `c` overlap theirs by half, and one `b` by a third."""
    video = steps_of((0, 8, "a"), (8, 14, "b"), (14, 20, "c"))
    rules = SegmentRules(exclusive=True, steps=is_model_of_steps)
    result = evaluated([(said_to_be("aaaaaaaabbcccbcccccc"), video)], "abc", rules)
    assert result.as_dict()["steps"] == {
        "accuracy": 17 / 20,
        "edit": 3 / 5,
        "f1": {"0.1": 6 / 8, "0.25": 6 / 8, "0.5": 4 / 8},
    }
    main = ("frame_accuracy", 17 / 20) if is_model_of_steps else ("frame_map", result.frame_map)
    assert (result.metric, result.score) == main
    assert result.to_pandas().frame_accuracy.tolist() == [17 / 20]
    (axes,) = result.plot("steps").axes
    assert [each.get_text() for each in axes.get_yticklabels()] == ["labelled", "found"]
    assert sum(len(each.get_paths()) for each in axes.collections) == 3 + 5


def test_a_frame_between_steps_is_left_out_and_an_unreadable_video_is_wrong():
    video = steps_of((0, 9.9, "a"), (10, 19.9, "b"))
    pairs = [(said_to_be("a" * 10 + "b" * 10), video), (None, video)]
    result = evaluated(pairs, "abc", SegmentRules(exclusive=True, steps=True))
    assert (result.score, result.steps.accuracy, result.steps.edit) == (0.5, 0.5, 0.5)


def test_labels_with_a_background_are_no_steps():
    pair = said_to_be("a" * 20), steps_of((0, 5, "a"), (10, 20, "b"))
    assert "steps" not in evaluated([pair], "abc", SegmentRules()).as_dict()
