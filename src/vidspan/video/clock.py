"""From frames to seconds, and back.

Read at a rate, frame k stands for the time from k / fps to (k + 1) / fps, and its picture is the
one on screen in the middle of that. Stored frames have times of their own, in `frame_edges`.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import TypeVar, cast

import numpy as np

ASSUMED_FPS = 25
"""Of a video that states no rate."""

Numbers = TypeVar("Numbers", float, np.ndarray)


def middle_seconds(frames: Numbers, fps: float) -> Numbers:
    """The time of each frame. A window's centre may lie between two."""
    return cast(Numbers, (frames + 0.5) / fps)


def frame_position(seconds: Numbers, fps: float) -> Numbers:
    """The inverse of `middle_seconds`, which is not rounded."""
    return cast(Numbers, seconds * fps - 0.5)


def frames_before(seconds: float, fps: float) -> int:
    """How many frames have their middle before this time, which is also the next one's number."""
    return math.ceil(frame_position(seconds, fps))


def frame_seconds(count: int, fps: float) -> np.ndarray:
    """(count,) the times of the first frames, rounded as the times of labels are."""
    return middle_seconds(np.arange(count), fps).round(9)


def stored_middles(edges: np.ndarray, gaps: Iterable[tuple[float, float]]) -> np.ndarray:
    """(frames,) the time of each stored frame, from `frame_edges`. None lasts into a gap."""
    starts, ends = edges[:-1], edges[1:].copy()
    for start, _ in gaps:
        if before := starts.searchsorted(start):
            ends[before - 1] = start
    return np.asarray((starts + ends) / 2)
