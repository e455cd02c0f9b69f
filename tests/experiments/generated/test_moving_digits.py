import gzip
import struct

import numpy as np
import pytest

from vidspan.errors import InputError
from vidspan.experiments.generated.digits import draw_digits, read_mnist, split_digits
from vidspan.experiments.generated.moving_digits import moving_digits

MOVES = {(True, False): "vertical", (False, True): "horizontal", (True, True): "diagonal"}
TRAINING_ORDERS = {
    ("vertical", "horizontal"),
    ("vertical", "diagonal"),
    ("horizontal", "diagonal"),
}


def idx(digits):
    return struct.pack(">IIII", 0x803, len(digits), 28, 28) + digits.tobytes()


@pytest.fixture(scope="module")
def digits():
    return draw_digits(20, np.random.default_rng(0))


@pytest.mark.parametrize(("duration", "size"), [(16, 32), (64, 32), (32, 64), (5, 12), (16, 50)])
def test_the_pixels_move_as_the_segments_say_at_two_speeds(digits, duration, size):
    speeds = set()
    for example in moving_digits(digits, duration=duration, size=size, train=9, test=6, seed=1):
        video = example.draw()
        assert video.shape == (2 * duration, size, size, 3)
        assert len(set(video.sum((1, 2, 3)).tolist())) == 1, "the digit left the picture"
        corners = np.array([np.argwhere(frame[..., 0]).min(0) for frame in video])
        steps = np.abs(np.diff(corners, axis=0))
        for first, end, name in example.segments:
            seen = {MOVES[tuple(step > 0)] for step in steps[max(first - 1, 0) : end - 1]}
            assert seen == {name}
        assert {name for *_, name in example.segments} == set(example.label.split("_"))
        (speed,) = set(steps.max(1).tolist())
        speeds.add(speed)
    assert len(speeds) == 2


def test_only_the_permuted_set_swaps_the_order_and_half_of_the_time(digits):
    swapped = {"train": [], "test": [], "test_permuted": []}
    for example in moving_digits(digits, duration=4, size=16, train=60, test=300, seed=0):
        order = tuple(name for *_, name in example.segments)
        swapped[example.split].append(order not in TRAINING_ORDERS)
    assert not any(swapped["train"] + swapped["test"])
    assert np.mean(swapped["test_permuted"]) == pytest.approx(0.5, abs=0.08)


def test_no_digit_is_in_both_training_and_a_test_set_though_it_is_given_twice(digits):
    inks = {"train": set(), "test": set(), "test_permuted": set()}
    twice = np.concatenate([digits, digits])
    for example in moving_digits(twice, duration=2, size=64, train=150, test=40, seed=3):
        frame = example.draw()[0]
        inks[example.split].add(frame[frame > 0].tobytes())
    assert len(inks["train"]) == 16
    assert inks["train"].isdisjoint(inks["test"] | inks["test_permuted"])


def test_one_digit_cannot_be_split(digits):
    with pytest.raises(InputError, match="two different digits"):
        split_digits(digits[[0, 0]], np.random.default_rng(0))


def test_mnist_is_read_packed_or_not_and_from_folders_below(tmp_path, digits):
    (tmp_path / "raw").mkdir()
    (tmp_path / "raw/t10k-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(digits[:5])))
    (tmp_path / "raw/._t10k-images-idx3-ubyte.gz").write_bytes(b"left by macOS")
    (tmp_path / "raw/t10k-labels-idx1-ubyte").write_bytes(b"not images")
    (tmp_path / "train-images.idx3-ubyte").write_bytes(idx(digits[5:]))
    np.testing.assert_array_equal(read_mnist(tmp_path), digits)


@pytest.mark.parametrize(
    "spoil",
    [lambda b: b[:-1], lambda b: gzip.compress(b)[:-20], lambda b: b"", lambda b: b"<" * 99],
)
def test_a_damaged_idx_file_is_named(tmp_path, digits, spoil):
    (tmp_path / "t10k-images-idx3-ubyte").write_bytes(spoil(idx(digits)))
    with pytest.raises(InputError, match="t10k-images-idx3-ubyte is not a whole IDX file"):
        read_mnist(tmp_path)


def test_a_folder_without_mnist_is_refused(tmp_path):
    with pytest.raises(InputError, match="none of MNIST's image files"):
        read_mnist(tmp_path)
