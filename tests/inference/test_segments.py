from dataclasses import astuple
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vidspan.inference.segments import find_segments, with_options
from vidspan.inference.timeline import Timeline
from vidspan.store.spec import SegmentRules


def timeline(*columns, step=1.0, seconds=None):
    scores = np.array(columns, dtype=np.float32).T
    seconds = (np.arange(len(scores)) + 0.5) * step if seconds is None else seconds
    return Timeline(tuple("abcdef"[: len(columns)]), seconds, scores, scores)


def cut(whole, edges):
    for first, stop in pairwise([0, *sorted(edges), len(whole.seconds)]):
        part = slice(first, stop)
        yield Timeline(whole.classes, whole.seconds[part], whole.logits[part], whole.scores[part])


def spans(found):
    return [astuple(one)[:3] for one in found]


def test_edges_lie_where_the_score_meets_the_threshold():
    found = find_segments(timeline([0, 1, 0.75, 0.25, 0.5, 1]), SegmentRules((0.6,)), 6.2)
    assert spans(found) == [(1.1, 2.8, "a"), (4.7, 6.2, "a")]
    assert [one.score for one in found] == [0.875, 1.0]


def test_the_first_and_last_windows_hold_to_the_ends():
    assert spans(find_segments(timeline([1, 1, 1]), SegmentRules())) == [(0, 3, "a")]
    assert spans(find_segments(timeline([1]), SegmentRules())) == [(0, 1, "a")]
    assert find_segments([], SegmentRules()) == []


def test_short_segments_are_dropped_and_smoothing_closes_a_dip():
    scores = timeline([0, 0, 1, 0, 0, 1, 1, 1, 0, 1, 1, 0, 0])
    assert spans(find_segments(scores, SegmentRules(min_seconds=2))) == [(5, 8, "a"), (9, 11, "a")]
    assert spans(find_segments(scores, SegmentRules(smoothing_seconds=2))) == [(5, 11, "a")]


def test_exclusive_classes_hand_over_when_the_lead_changes():
    scores = timeline([1, 1, 0.75, 0.75], [0.625, 0.625, 0.875, 1], [0, 0, 0.9375, 0])
    rules = SegmentRules((0.5, 0.5, 0.95), exclusive=True)
    assert spans(find_segments(scores, rules)) == [(0, 2.25, "a"), (2.25, 4, "b")]


@settings(max_examples=60)
@given(
    st.integers(0, 10**6),
    st.lists(st.integers(0, 40), max_size=12),
    st.sampled_from([0, 0.2, 0.45, 3, 20]),
    st.booleans(),
)
def test_any_chunks_give_the_segments_of_a_naive_loop(seed, edges, smoothing, exclusive):
    whole = timeline(*np.random.default_rng(seed).random((3, 40)), step=0.1)
    rules = SegmentRules((0.4, 0.5, 0.6), smoothing, exclusive=exclusive)
    found = find_segments(cut(whole, edges), rules)
    assert spans(found) == spans(find_segments(whole, rules))

    seen = {one: [] for one in found}
    for time in whole.seconds.round(3):
        mean = whole.scores[abs(whole.seconds - time) <= smoothing / 2 + 1e-9].mean(axis=0)
        on = {n: s for n, s, t in zip("abc", mean, rules.thresholds, strict=True) if s >= t}
        if exclusive and on:
            on = dict([max(on.items(), key=lambda pair: pair[1])])
        # Edges are rounded to a millisecond, so one may fall on the window itself.
        inside = {one.label for one in found if one.start_seconds < time < one.end_seconds}
        assert inside <= set(on)
        for name, score in on.items():
            holding = [
                one
                for one in found
                if one.label == name and one.start_seconds - 1e-9 <= time <= one.end_seconds + 1e-9
            ]
            assert holding or score - rules.thresholds["abc".index(name)] < 0.01 or exclusive
            for one in holding:
                seen[one].append(score)
    assert [one.score for one in found] == pytest.approx([np.mean(seen[one]) for one in found])
    if exclusive:
        assert all(one.end_seconds <= after.start_seconds for one, after in pairwise(found))


@pytest.mark.parametrize(
    ("leads", "wanted"),
    [
        ("aaabaaa", [(0, 7, "a")]),
        ("aaabccc", [(0, 4, "a"), (4, 7, "c")]),
        ("bcaaacccb", [(0, 5, "a"), (5, 9, "c")]),
        ("abbca", [(0, 5, "b")]),
    ],
)
def test_a_short_lead_goes_to_the_step_before_it(leads, wanted):
    scores = timeline(*([0.25 * (each == name) for each in leads] for name in "abc"))
    found = find_segments(scores, SegmentRules(min_seconds=2.5, exclusive=True, steps=True))
    assert spans(found) == wanted and {one.score for one in found} == {0.25}


@settings(max_examples=60)
@given(
    st.integers(0, 10**6),
    st.lists(st.integers(0, 40), max_size=12),
    st.sampled_from([0, 0.45]),
    st.sampled_from([0, 0.15, 0.5, 9]),
    st.sampled_from([[(0, 4)], [(0.3, 1.02), (1.51, 1.52), (2, 3.7)]]),
)
def test_steps_fill_the_scored_time_in_any_chunks(seed, edges, smoothing, least, scored):
    whole = timeline(*np.random.default_rng(seed).random((3, 40)), step=0.1)
    rules = SegmentRules((0.9,) * 3, smoothing, least, exclusive=True, steps=True)
    found = find_segments(cut(whole, edges), rules, 4, scored)
    assert spans(found) == spans(find_segments(whole, rules, 4, scored))
    for start, end in scored:
        steps = [one for one in spans(found) if start <= one[0] < end]
        assert (steps[0][0], steps[-1][1]) == (start, end)
        assert all(one[1] == after[0] and one[2] != after[2] for one, after in pairwise(steps))
        assert min(one[1] - one[0] for one in steps) >= min(least, end - start) - 1e-9


def test_thresholds_and_overlaps_are_not_steps():
    rules = SegmentRules(exclusive=True, steps=True)
    assert with_options(rules, 1, True, 2) == SegmentRules((), 2, 1, True, steps=True)
    assert with_options(rules, None, None, None, [0.3]) == SegmentRules((0.3,), exclusive=True)
    assert with_options(rules, None, False) == SegmentRules()
