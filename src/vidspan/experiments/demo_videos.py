"""The demo's videos: a shape that makes one movement after another."""

from __future__ import annotations

import colorsys
import math
from collections.abc import Iterator, Sequence

import numpy as np
from PIL import Image, ImageDraw

FPS = 15
WIDTH, HEIGHT = 128, 96
# How far each movement swings to the right with the cosine, and downwards with the sine.
MOVEMENTS = {"bob": (0, 1), "sway": (1, 0), "circle": (1, 1)}


def draw_frames(
    movements: Sequence[str], seconds_each: float, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """(HEIGHT, WIDTH, 3) uint8 frames of one random scene, with each movement in turn."""
    blotches = Image.fromarray(rng.integers(20, 110, (3, 4, 3), np.uint8))
    background = blotches.resize((WIDTH, HEIGHT), Image.Resampling.BICUBIC)
    red, green, blue = (round(255 * part) for part in colorsys.hsv_to_rgb(rng.random(), 0.45, 1))
    corners, tilt = int(rng.choice([3, 4, 5, 24])), rng.uniform(0, 360)
    radius, swing = rng.uniform(11, 15), rng.uniform(14, 22)
    centre = rng.uniform(radius + swing, np.array([WIDTH, HEIGHT]) - radius - swing)
    angle, turn_seconds = rng.uniform(0, math.tau), rng.uniform(0.9, 1.4)
    for movement in movements:
        for _ in range(round(seconds_each * FPS)):
            angle += math.tau / (turn_seconds * FPS)
            offset = np.multiply(MOVEMENTS[movement], (math.cos(angle), math.sin(angle)))
            x, y = (centre + swing * offset).tolist()
            frame = background.copy()
            ImageDraw.Draw(frame).regular_polygon((x, y, radius), corners, tilt, (red, green, blue))
            yield np.asarray(frame)
