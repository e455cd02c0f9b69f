"""A recording's clock: its zero, its gaps, where it starts again, and another rate for it."""

from __future__ import annotations

import numpy as np

Stretch = tuple[float, float]

# MPEG streams count 90,000 ticks a second in 33 bits, which run out after 26.5 hours.
_WRAP_TICKS = 2**33
# A step outside these seconds is not time that passed, but the clock of another recording.
_STEP_SECONDS = (-0.5, 3600)
# A gap is longer than both of these. Anything shorter is a dropped frame or a variable rate.
_GAP_SECONDS = 0.5
_GAP_FRAMES = 10
# Frames are measured by the steps in which this share of the recorded time passes.
_MOST_TIME = 0.9


def continuous(ticks: np.ndarray, usual_ticks: float, tick: float) -> tuple[np.ndarray, np.ndarray]:
    """For the decoding times of an MPEG stream's packets, two arrays of shape (packets,).

    The first is what to add to timestamps so that they run on over a wrap-around, and so that
    joined recordings play one after the other. The second is whether a new clock starts there.
    """
    stored = np.diff(ticks, prepend=ticks[0])
    steps = (stored + _WRAP_TICKS / 2) % _WRAP_TICKS - _WRAP_TICKS / 2
    least, most = (seconds / tick for seconds in _STEP_SECONDS)
    back = steps < least
    restarts = back | (steps > max(most, 2 * usual_ticks))
    # One wrong timestamp is a step away and a step back, and no gap.
    restarts |= (steps > max(-least, 2 * usual_ticks)) & (np.roll(back, 1) | np.roll(back, -1))
    return np.cumsum(np.where(restarts, usual_ticks, steps) - stored), restarts


def lead_seconds(picture_start: float, sound_start: float | None, frame_seconds: float) -> float:
    """How long a player's clock runs before the picture begins. It starts with either stream.

    Less than a frame is only an audio encoder's delay, and far more is a clock of another kind.
    """
    lead = 0.0 if sound_start is None else picture_start - sound_start
    return lead if frame_seconds <= lead <= _STEP_SECONDS[1] else 0.0


def _gap_seconds(steps: np.ndarray) -> float:
    """The longest step from one frame to the next that is no gap, given a video's steps.

    A gap is far longer than the steps in which the rest of the video passes. In a screen
    recording, steps of every length take up the time, so the limit climbs past them all.
    """
    limit = max(_GAP_SECONDS, _GAP_FRAMES * float(np.median(steps))) if len(steps) else _GAP_SECONDS
    while (higher := _GAP_FRAMES * _step_covering(steps[steps <= limit], _MOST_TIME)) > limit:
        limit = higher
    return limit


def find_gaps(times: np.ndarray) -> tuple[Stretch, ...]:
    """The stretches in which nothing was recorded. Frames appear at `times`, (frames,) seconds."""
    steps = np.diff(times)
    limit, usual = _gap_seconds(steps), _usual_step(steps)
    gaps = [(0.0, times[0])] if times[0] > _GAP_SECONDS else []
    gaps += [(times[n] + usual, times[n + 1]) for n in np.flatnonzero(steps > limit)]
    return tuple((round(float(start), 6), round(float(end), 6)) for start, end in gaps)


def at_rate(times: np.ndarray, fps: float) -> tuple[np.ndarray, float | None]:
    """The same frames played at `fps`, and the rate that they had, if there are several.

    Dropped frames and gaps keep their length, counted in frames.
    """
    numbers, usual = np.arange(len(times)), _usual_step(np.diff(times))
    if not usual:
        return times[0] + numbers / fps, None
    dropped = np.maximum.accumulate(((times - times[0]) / usual).round() - numbers)
    return times[0] + (numbers + dropped) / fps, 1 / usual


def _usual_step(steps: np.ndarray) -> float:
    """A mean of the commonest steps, since containers round each to as little as a millisecond."""
    middle = _step_covering(steps[steps <= _gap_seconds(steps)], 0.5)
    return float(steps[abs(steps - middle) <= middle / 3].mean()) if middle else 0.0


def _step_covering(steps: np.ndarray, share: float) -> float:
    """The shortest of the steps such that this share of the time passes in none longer."""
    steps = np.sort(steps[steps > 0])
    passed = np.cumsum(steps)
    return float(steps[passed.searchsorted(share * passed[-1])]) if len(steps) else 0.0
