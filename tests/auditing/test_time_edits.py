import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vidspan.auditing import time_edits
from vidspan.auditing.probes import time_probes
from vidspan.auditing.time_edits import FrameLayout


def played(layout):
    probes = time_probes(layout, segments=len(layout.segments) > 0, per_frame=False)
    return {probe.name: probe.edit(layout, np.random.default_rng(0))[0] for probe in probes}


def test_the_edits_of_eight_frames():
    orders = {name: order.tolist() for name, order in played(FrameLayout(8)).items()}
    assert orders["original"] == [0, 1, 2, 3, 4, 5, 6, 7]
    assert orders["freeze"] == [3] * 8
    assert orders["reverse"] == [7, 6, 5, 4, 3, 2, 1, 0]
    assert orders["reorder"] == [4, 5, 6, 7, 0, 1, 2, 3]
    assert orders["faster"] == [0, 2, 4, 6]
    assert orders["slower"] == [n / 2 for n in range(16)]
    assert orders["window_4"] == [2, 3, 4, 5]
    assert sorted(orders["shuffle"]) == orders["original"] != orders["shuffle"]


@settings(max_examples=40)
@given(st.integers(1, 120))
def test_a_new_order_shows_each_frame_once(count):
    for name, order in played(FrameLayout(count)).items():
        assert 0 <= order.min() <= order.max() < count
        if name.startswith(("shuffle", "re")):
            assert sorted(order) == list(range(count))


@settings(max_examples=60)
@given(st.integers(64, 200), st.sampled_from([8, 16, 32]), st.booleans())
def test_edits_need_no_new_key_frame(count, step, first):
    layout = FrameLayout(count, step, first)
    for name, order in played(layout).items():
        keys = order[FrameLayout(len(order), step, first).keys]
        assert name == "slower" or set(keys) <= {*layout.keys, *[count - 1] * first}, name


@pytest.mark.parametrize("seed", range(5))
def test_sub_actions_stay_whole_and_lose_their_neighbours(seed):
    layout = FrameLayout(20, segments=np.array([[0, 5], [5, 9], [7, 12], [12, 16], [16, 20]]))
    order = time_edits.at_boundaries(layout, np.random.default_rng(seed))
    pieces = np.split(order, np.flatnonzero(np.diff(order) != 1) + 1)
    assert sorted((piece[0], len(piece)) for piece in pieces) == [(0, 5), (5, 7), (12, 4), (16, 4)]
