import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vidspan.inference.results.summary import summarise
from vidspan.inference.segments import FoundSegment

SEGMENTS = [FoundSegment(1, 2.5, "a", 1), FoundSegment(4, 11, "a", 1), FoundSegment(5, 6, "b", 1)]


def test_a_whole_video_has_a_row_for_every_class():
    assert [row[:6] for row in summarise(SEGMENTS, "abc", 12)] == [
        (0, 12, "a", 8.5, 2, 1),
        (0, 12, "b", 1, 1, 5),
        (0, 12, "c", 0, 0, None),
    ]


def test_a_segment_shares_its_time_among_bins_and_counts_where_it_begins():
    assert [row[:6] for row in summarise(SEGMENTS, "ab", 12, 5)] == [
        (0, 5, "a", 2.5, 2, 1),
        (0, 5, "b", 0, 0, None),
        (5, 10, "a", 5, 0, None),
        (5, 10, "b", 1, 1, 5),
        (10, 12, "a", 1, 0, None),
        (10, 12, "b", 0, 0, None),
    ]


@settings(max_examples=60)
@given(st.sets(st.integers(0, 3000), max_size=12), st.sampled_from([0.1, 0.3, 1 / 3, 0.9999, 7]))
def test_bins_agree_with_counting_milliseconds(edges, bin_seconds):
    pairs = list(zip(*[iter(sorted(edges))] * 2, strict=False))
    on = np.zeros(3000, bool)
    for start, end in pairs:
        on[start:end] = True
    segments = [FoundSegment(start / 1000, end / 1000, "a", 1) for start, end in pairs]
    reached = 0
    for row in summarise(segments, "a", 3.0, bin_seconds):
        first, stop = round(row.bin_start * 1000), round(row.bin_end * 1000)
        assert reached == first < stop
        assert row.total_seconds == pytest.approx(on[first:stop].sum() / 1000)
        assert row.begun == sum(first <= start < stop for start, _ in pairs)
        reached = stop
    assert reached == 3000
