"""Telling subjects apart by their looks after they have met, once the whole video has been seen."""

from __future__ import annotations

from itertools import combinations

import numpy as np

# No look is taken to be steadier than this: 5% in size, and 4 levels in tone.
_LEAST_DEVIATION = (0.05, 0.05, 4.0, 4.0, 4.0)
# Looks decide where they favour one pairing by this many variances, over enough frames.
_CLEAR, _ENOUGH_FRAMES = 6.0, 12
# Two that part for fewer frames are still in the same meeting.
_PAUSE_FRAMES = 5


def settle(found: np.ndarray) -> list[tuple[int, int, int]]:
    """Mends `Follower`'s rows (frames, subjects, columns) in place, where looks show a swap.

    Returns the frame and the two subjects of each meeting that looks do not decide.
    """
    frames, count = found.shape[:2]
    meetings = sorted(_meetings(found))
    alone = np.isfinite(found[..., 5])
    if not meetings or not alone.any():
        return [(closest, a, b) for _, _, closest, a, b in meetings]
    # How much a look changes within a second or so, which no swap can have inflated much.
    looks = found[..., 5:]
    changes = (looks[25:] - looks[:-25])[alone[25:] & alone[:-25]]
    least = np.array(_LEAST_DEVIATION[: looks.shape[2]])
    deviation = np.hypot(least, np.sqrt((changes**2).sum(0) / max(1, len(changes))))
    sums = np.concatenate([np.nan_to_num(looks / deviation), alone[..., None]], 2).cumsum(0)
    sums = np.concatenate([np.zeros_like(sums[:1]), sums])

    starts = [np.array([m[0] for m in meetings if row in m[3:]] + [frames]) for row in range(count)]
    # Which subject each of the follower's rows holds, and the sums of each subject's looks so far.
    holds, known, counted = list(range(count)), np.zeros_like(sums[0]), [0] * count
    order, doubts = np.tile(np.arange(count, dtype=np.int16), (frames, 1)), []
    for start, end, closest, *rows in meetings:
        after = []
        for row in rows:
            known[holds[row]] += sums[start, row] - sums[counted[row], row]
            counted[row] = start
            until = starts[row][starts[row].searchsorted(end)]
            after.append(sums[until, row] - sums[end, row])
        a, b = pair = [holds[row] for row in rows]
        both = np.array([*known[pair], *after])
        was_a, was_b, now_a, now_b = both[:, :-1] / both[:, -1:].clip(1)
        evidence = (
            2 * np.dot(was_a - was_b, now_a - now_b) * min(1, both[:, -1].min() / _ENOUGH_FRAMES)
        )
        if evidence < -_CLEAR:
            holds[rows[0]], holds[rows[1]] = b, a
            order[closest:, pair] = order[closest:, pair[::-1]]
        elif evidence < _CLEAR:
            doubts.append((closest, min(pair), max(pair)))
    found[:] = np.take_along_axis(found, order[..., None], 1)
    return sorted(doubts)


def _meetings(found: np.ndarray) -> list[tuple[int, int, int, int, int]]:
    """The start, end, closest frame and rows of each stretch in which two share a blob or are both
    out of sight. What comes before either has been seen, or at the very end, can swap nothing."""
    meetings, blobs = [], np.nan_to_num(found[..., 4], nan=-1)
    for a, b in combinations(range(found.shape[1]), 2):
        together = np.flatnonzero(blobs[:, a] == blobs[:, b])
        for run in np.split(together, np.flatnonzero(np.diff(together) > _PAUSE_FRAMES) + 1):
            if len(run) and run[0] > 0 and run[-1] + 1 < len(found):
                apart = np.hypot(*(found[run, a, :2] - found[run, b, :2]).T)
                closest = run[np.nan_to_num(apart, nan=-1).argmin()]
                meetings.append((int(run[0]), int(run[-1]) + 1, int(closest), a, b))
    return meetings
