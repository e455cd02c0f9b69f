import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vidspan.errors import InputError
from vidspan.video.sampling import Sampler


@pytest.mark.parametrize(
    ("sampler", "length", "expected"),
    [
        (Sampler(frames=2), 4, [[0, 1, 2, 3]]),
        (Sampler("video", frames=4), 20, [[2, 7, 12, 17]]),
        (Sampler("video", frames=4), 2, [[0, 0, 1, 1]]),
        (Sampler("clip", frames=3, stride=2), 11, [[3, 5, 7]]),
        (Sampler("clip", frames=3, stride=2), 4, [[0, 2, 3]]),
        (Sampler("clip", frames=2, stride=2, test_clips=3), 11, [[0, 2], [4, 6], [8, 10]]),
        (Sampler("hybrid", frames=2, stride=3, units=2), 20, [[3, 6, 13, 16]]),
        (Sampler("hybrid", frames=2, units=2, test_clips=3), 12, [[1, 2, 5, 6, 9, 10]]),
    ],
)
def test_testing_indices(sampler, length, expected):
    assert sampler.test_indices(length).tolist() == expected


@pytest.mark.parametrize(
    ("sampler", "length", "possible"),
    [
        (Sampler(frames=8), 3, {(0, 1, 2)}),
        (Sampler(frames=2), 4, {(0, 1), (1, 2), (2, 3)}),
        (Sampler("video", frames=2), 4, {(0, 2), (0, 3), (1, 2), (1, 3)}),
        (Sampler("clip", frames=2, stride=3), 6, {(0, 3), (1, 4), (2, 5)}),
        (Sampler("clip", frames=3, stride=3), 5, {(0, 3, 4)}),
        (
            Sampler("hybrid", frames=2, units=2),
            6,
            {(0, 1, 3, 4), (0, 1, 4, 5), (1, 2, 3, 4), (1, 2, 4, 5)},
        ),
    ],
)
def test_training_draws_every_possible_clip_and_no_other(sampler, length, possible):
    rng = np.random.default_rng(0)
    assert {tuple(sampler.train_indices(length, rng)) for _ in range(100)} == possible


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(
    st.sampled_from(["consecutive", "video", "clip", "hybrid"]),
    st.tuples(*[st.integers(1, 12)] * 4),
    st.integers(1, 400),
)
def test_indices_have_their_shape_and_stay_in_the_video(kind, numbers, length):
    frames, stride, units, clips = numbers
    sampler = Sampler(kind, None, frames, stride, units, clips)
    train = sampler.train_indices(length, np.random.default_rng(length))
    test = sampler.test_indices(length)
    assert (train.shape, test.shape) == {
        "consecutive": ((min(frames, length),), (1, length)),
        "video": ((frames,), (1, frames)),
        "clip": ((frames,), (clips, frames)),
        "hybrid": ((units * frames,), (1, (clips if clips > 1 else units) * frames)),
    }[kind]
    for indices in (train, test):
        assert indices.dtype.kind == "i" and 0 <= indices.min() <= indices.max() < length


@pytest.mark.parametrize(
    "setting",
    [{"kind": "clips"}, {"fps": 0}, {"fps": "9"}, {"frames": 0}, {"stride": 1.5}, {"units": True}],
)
def test_bad_settings_are_refused(setting):
    with pytest.raises(InputError):
        Sampler(**setting)
