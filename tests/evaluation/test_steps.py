from functools import cache
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest

from vidspan.evaluation.steps import NO_STEP, are_steps, step_scores
from vidspan.labels.labelled import LabelledVideo, Segment
from vidspan.video.info import VideoInfo


def naive_segments(steps):
    runs = groupby(range(len(steps)), key=lambda frame: steps[frame])
    return [(step, set(frames)) for step, frames in runs if step != NO_STEP]


@cache
def naive_distance(first, second):
    if not first or not second:
        return len(first) + len(second)
    return min(
        naive_distance(first[1:], second) + 1,
        naive_distance(first, second[1:]) + 1,
        naive_distance(first[1:], second[1:]) + (first[0] != second[0]),
    )


def naive_f1(videos, least):
    hits = said = labelled = 0
    for truth, predicted in videos:
        true, taken = naive_segments(truth), set()
        for step, frames in naive_segments(predicted):
            ious = [(s == step) * len(f & frames) / len(f | frames) for s, f in true]
            if max(ious) >= least:
                taken.add(ious.index(max(ious)))
            said += 1
        hits, labelled = hits + len(taken), labelled + len(true)
    precision, recall = hits / said, hits / labelled
    return 2 * precision * recall / (precision + recall) if hits else 0


@pytest.mark.parametrize("seed", range(20))
def test_scores_equal_a_naive_count(seed):
    rng = np.random.default_rng(seed)

    def sequence(lowest):
        return np.repeat(rng.integers(lowest, 3, 40), rng.integers(1, 9, 40))[:40]

    videos = [(sequence(0), sequence(NO_STEP)) for _ in range(3)]
    found = step_scores(videos)
    orders = [[tuple(step for step, _ in naive_segments(x)) for x in pair] for pair in videos]
    edits = [1 - naive_distance(*pair) / max(map(len, pair)) for pair in orders]
    assert found.accuracy == pytest.approx(np.mean([a == b for a, b in videos]))
    assert found.edit == pytest.approx(np.mean(edits))
    assert found.f1 == pytest.approx(
        {k: naive_f1(videos, float(k)) for k in ("0.1", "0.25", "0.5")}
    )


def test_a_video_without_any_prediction_scores_nothing():
    found = step_scores([(np.array([0, 0, 1]), np.full(3, NO_STEP))])
    assert (found.accuracy, found.edit, *found.f1.values()) == (0, 0, 0, 0, 0)


@pytest.mark.parametrize(
    ("segments", "scored", "expected"),
    [
        ([(0, 4, "a"), (4, 10, "b")], None, True),
        ([(0, 1.8, "a"), (2, 3.8, "b"), (4, 5.8, "a"), (6, 9.8, "b")], None, True),
        ([(2, 4, "a"), (4, 8, "b")], ((2, 8),), True),
        ([(2, 4, "a"), (4, 8, "b")], None, False),
        ([(0, 4, "a"), (5, 10, "b")], None, False),
        ([(0, 5, "a"), (4, 10, "b")], None, False),
        ([(0, 10, "a")], None, False),
    ],
)
def test_steps_never_overlap_and_leave_at_most_a_frame_between_them(segments, scored, expected):
    labels = tuple(sorted({each[2] for each in segments}))
    segments = tuple(Segment(*each) for each in segments)
    video = LabelledVideo(Path("a.mp4"), labels, segments=segments, scored=scored)
    assert are_steps([(video, VideoInfo(50, 8, 8, 10.0))]) is expected
