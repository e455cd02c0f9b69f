"""The gaps in a recording's timestamps, and the places where its clock starts again."""

from __future__ import annotations

import numpy as np

# MPEG streams count 90,000 ticks a second in 33 bits, which run out after 26.5 hours.
_WRAP_TICKS = 2**33
# A step outside these seconds is not time that passed, but the clock of another recording.
_STEP_SECONDS = (-0.5, 3600)
# A gap is longer than both of these. Anything shorter is a dropped frame or a variable rate.
_GAP_SECONDS = 0.5
_GAP_FRAMES = 5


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


def find_gaps(times: np.ndarray) -> tuple[np.ndarray, float]:
    """The numbers of the frames that a gap follows, and a frame's usual length in seconds."""
    steps = np.diff(times)
    usual = float(np.median(steps)) if len(steps) else 0.0
    return np.flatnonzero(steps - usual > max(_GAP_SECONDS, _GAP_FRAMES * usual)), usual
