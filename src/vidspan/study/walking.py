"""From a track's noisy positions to where the subject went, how far, and when it was still."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import ndimage, signal

from vidspan.labels.labelled import Stretch
from vidspan.labels.stretches import union

# A subject that is lost for longer may have gone anywhere, so that time does not count.
_BRIDGED_SECONDS = 1.0
_SMOOTHED_SECONDS = 0.5
# A step counts once it is this share of the body's length, and this many times the jitter.
_STEP_BODIES, _STEP_JITTERS = 0.08, 6
_STILL_SECONDS = 1.0
_EXTREMES = ndimage.maximum_filter1d, ndimage.minimum_filter1d


@dataclass(frozen=True)
class Walk:
    edges: np.ndarray
    """(frames + 1,) seconds: the start of each frame, and the end of the last."""
    places: np.ndarray
    """(frames, 2) pixels, without the jitter. NaN where the subject was lost."""
    steps: np.ndarray
    """(frames,) the pixels that it covered in each."""
    still: np.ndarray
    """(frames,) bool."""

    @property
    def tracked(self) -> np.ndarray:
        return np.isfinite(self.places[:, 0])

    def times(self, frames: np.ndarray) -> tuple[Stretch, ...]:
        """Of the frames that are true."""
        changes = self.edges[np.flatnonzero(np.diff(np.r_[0, frames, 0]))].round(6).tolist()
        return union(zip(changes[::2], changes[1::2], strict=True))


def walk_of(edges: np.ndarray, centres: np.ndarray, seen: np.ndarray, length: float) -> Walk:
    """Only the `centres` that were `seen` are used. `length` is the body's, in pixels."""
    count, interval = len(centres), float(np.median(np.diff(edges)))
    walk = Walk(edges, np.full((count, 2), np.nan), np.zeros(count), np.zeros(count, bool))
    window = 2 * int(_SMOOTHED_SECONDS / interval / 2) + 1
    second = max(round(_STILL_SECONDS / interval), 2)
    frames = np.flatnonzero(seen)
    # A mean would cut every curve short, and a fitted parabola hardly does.
    weights = signal.savgol_coeffs(window, min(window - 1, 2))
    least = _STEP_JITTERS * _jitter(centres[frames]) * float(np.linalg.norm(weights))
    # In a time-lapse, movement cannot be told from jitter.
    least = min(max(least, _STEP_BODIES * length), length if window < 5 else math.inf)
    # Jitter lengthens the step, and so the wait, or else a slow walk would pass for rest.
    wait = second * max(least / (_STEP_BODIES * length), 1)
    lost = np.flatnonzero(np.diff(edges[frames]) > _BRIDGED_SECONDS + 1.5 * interval)
    for known in np.split(frames, lost + 1) if len(frames) else ():
        run = slice(known[0], known[-1] + 1)
        times, places = edges[run], walk.places[run]
        for axis in range(2):
            places[:, axis] = _smoothed(
                np.interp(times, edges[known], centres[known, axis]), weights
            )
        stops = _stops(places, least)
        walk.steps[run][stops[1:]] = np.hypot(*np.diff(places[stops], axis=0).T)
        for first, after in pairwise([*stops, len(places)]):
            if after - first >= second:
                walk.still[run][first:after] = after - first >= min(wait, len(places))
                # So that a subject that sits on a zone's border does not keep entering it.
                places[first:after] = places[first:after].mean(axis=0)
    return walk


def _smoothed(line: np.ndarray, weights: np.ndarray) -> np.ndarray:
    size = len(weights)
    # A tracker's brief jump lies far from the median. The tip of a turn lies only as far from it
    # as the subject goes in a quarter of the window.
    middle = ndimage.median_filter(line, size, mode="nearest")
    pace = ndimage.median_filter(np.abs(np.diff(line, prepend=line[0])), size, mode="nearest")
    line = np.where(np.abs(line - middle) > pace * (size + 2) / 4, middle, line)
    # The parabola would overshoot a sudden stop.
    high, low = (f(line, size, mode="nearest") for f in _EXTREMES)
    return np.clip(ndimage.convolve1d(line, weights, mode="nearest"), low, high)


def _jitter(centres: np.ndarray) -> float:
    """The noise's standard deviation, from second differences, which steady movement lacks."""
    if len(centres) < 3:
        return 0.0
    return float(np.median(np.abs(np.diff(centres, 2, axis=0)))) / 0.6745 / math.sqrt(6)


def _stops(places: np.ndarray, least: float) -> list[int]:
    """The first frame, and each that is further than `least` from the one chosen before it."""
    points, stops = places.tolist(), [0]
    for number, point in enumerate(points):
        if math.dist(point, points[stops[-1]]) > least:
            stops.append(number)
    return stops
