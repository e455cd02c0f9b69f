"""Directional Moving MNIST (Video BagNet, section 4.1): a class is a pair of sub-actions."""

from __future__ import annotations

from functools import partial

import numpy as np
from PIL import Image

from vidspan.experiments.generated.digits import split_digits
from vidspan.experiments.generated.example import Example

DIRECTIONS = {"vertical": (1, 0), "horizontal": (0, 1), "diagonal": (1, 1)}
CLASSES = (("vertical", "horizontal"), ("vertical", "diagonal"), ("horizontal", "diagonal"))
"""Each class's sub-actions, in the order that they have in training."""
DURATIONS = (16, 32, 64)
SPEEDS = (1, 2)
"""Pixels a frame along each axis of the motion, for each 32 pixels of the picture's side."""

_DIGIT_SHARE = 28 / 64


def moving_digits(
    digits: np.ndarray, *, duration: int, size: int, train: int, test: int, seed: int
) -> list[Example]:
    """The splits `train` and `test`, and `test_permuted`, where each order is swapped by a coin."""
    known, unseen = split_digits(digits, np.random.default_rng(seed))
    examples = []
    splits = ("train", train, known), ("test", test, unseen), ("test_permuted", test, unseen)
    for part, (split, count, pool) in enumerate(splits, 1):
        for number in range(count):
            rng = np.random.default_rng([seed, part, number])
            pair = CLASSES[number % len(CLASSES)]
            order = pair[::-1] if split == "test_permuted" and rng.random() < 0.5 else pair
            digit = pool[number % len(pool)]
            corners = _corners(order, duration, size, rng)
            examples.append(
                Example(
                    split,
                    number,
                    "_".join(pair),
                    partial(_draw, digit, corners, size),
                    tuple((i * duration, (i + 1) * duration, name) for i, name in enumerate(order)),
                )
            )
    return examples


def _digit_side(size: int) -> int:
    return round(size * _DIGIT_SHARE)


def _corners(
    order: tuple[str, ...], duration: int, size: int, rng: np.random.Generator
) -> np.ndarray:
    """(frames, 2): the top left of the digit, which bounces off the walls and never pauses."""
    room = size - _digit_side(size)
    speed = int(rng.choice(SPEEDS)) * max(round(size / 32), 1)
    steps = np.repeat([DIRECTIONS[name] for name in order], duration, 0) * speed
    # On a grid of whole steps, a bounce cannot end where it began and look like a pause.
    room -= room % speed
    start = rng.integers(2 * room // speed, size=2) * speed
    unfolded = (start + steps.cumsum(0)) % (2 * room)
    return room - np.abs(unfolded - room)


def _draw(digit: np.ndarray, corners: np.ndarray, size: int) -> np.ndarray:
    side = _digit_side(size)
    small = np.asarray(Image.fromarray(digit).resize((side, side), Image.Resampling.BILINEAR))
    video = np.zeros((len(corners), size, size, 3), np.uint8)
    for frame, (top, left) in zip(video, corners, strict=True):
        frame[top : top + side, left : left + side] = small[..., None]
    return video
