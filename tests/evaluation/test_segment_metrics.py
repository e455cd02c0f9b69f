from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, f1_score

from vidspan.data.labelled import LabelledVideo, Segment
from vidspan.evaluation.segment_metrics import SegmentTally
from vidspan.inference.segments import find_segments
from vidspan.inference.timeline import Timeline
from vidspan.store.spec import SegmentRules
from vidspan.video.info import VideoInfo

CLASSES = ("a", "b", "never")
RULES = SegmentRules((0.5, 0.4, 0.9), smoothing_seconds=0.5)
INFO = VideoInfo(frames=200, width=8, height=8, seconds=20.0)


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
    ranked = sorted(((v, *one) for v, own in enumerate(found) for one in own), key=lambda d: -d[3])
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
    tally = SegmentTally(CLASSES, RULES)
    for pair in pairs:
        tally.add(*pair, INFO)
    result = tally.result()

    every, fine = (np.arange(200) * 10 + 5) / 100, (np.arange(200_000) + 0.5) / 10_000
    frames = [every[inside(every, [(*s, 0) for s in v.scored or [(0, 20)]])] for _, v in pairs]
    expected = []
    for column, name in enumerate(CLASSES[:2]):
        labelled = [clipped(video.segments, name, video) for _, video in pairs]
        found = [clipped(find_segments(t, RULES, 20.0), name, video) for t, video in pairs]
        truth, said = (np.concatenate(list(map(inside, frames, s))) for s in (labelled, found))
        scores = [t.at(own)[:, column] for (t, _), own in zip(pairs, frames, strict=True)]
        totals = np.array([[inside(fine, one).sum() / 1e4 for one in s] for s in (labelled, found)])
        expected.append(
            [
                average_precision_score(truth, np.concatenate(scores).round(6)),
                f1_score(truth, said),
                *(naive_segment_ap(found, labelled, iou) for iou in (0.3, 0.5, 0.7)),
                totals.min(axis=0).sum() / totals.max(axis=0).sum(),
            ]
        )
        own = result.per_class[name]
        figures = [own.frame_ap, own.frame_f1, *own.segment_ap.values(), own.time_agreement]
        assert figures == pytest.approx(expected[-1], abs=1e-4)
        assert [own.labelled_seconds, own.found_seconds] == pytest.approx(totals.sum(1), abs=2e-3)
        assert own.labelled_segments == sum(map(len, labelled))
        assert own.found_segments == sum(map(len, found))

    means = [result.frame_map, result.frame_f1, *result.segment_map.values(), result.time_agreement]
    assert means == pytest.approx(np.mean(expected, axis=0), abs=1e-4)
    assert result.per_class["never"].frame_ap is None


def test_a_case_worked_by_hand():
    scores = np.array([[1, 1, 0, 0.25, 0.75, 0.75, 0.25, 0]], dtype=np.float32).T
    timeline = Timeline(("a",), np.arange(8) + 0.5, scores, scores)
    video = LabelledVideo(Path("v"), ("a",), segments=(Segment(4, 8, "a"),))
    tally = SegmentTally(["a"], SegmentRules())
    tally.add(timeline, video)
    result = tally.result()
    # A false 0 to 2 s outranks 4 to 6 s, which covers exactly half of the label.
    assert result.segment_map == {"0.3": 0.5, "0.5": 0.5, "0.7": 0.0}
    assert (result.frame_f1, result.time_agreement) == (0.5, 1.0)


def test_without_labels_there_are_no_figures():
    result = SegmentTally(CLASSES, RULES).result()
    assert (result.frame_map, result.frame_f1, result.time_agreement) == (None, None, None)


def test_frames_that_could_not_be_read_earn_nothing():
    video = LabelledVideo(Path("v"), ("a",), segments=(Segment(0, 4, "a"),))
    tally = SegmentTally(["a"], SegmentRules())
    for score in 1.0, -1.0:
        scores = np.full((4, 1), score, np.float32)
        tally.add(Timeline(("a",), np.arange(4) + 0.5, scores, scores), video)
    assert tally.result().frame_map == 0.5
