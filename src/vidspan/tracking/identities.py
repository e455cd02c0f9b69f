"""What can be mended in `Follower`'s rows (frames, subjects, columns) once all are known."""

from __future__ import annotations

from itertools import combinations
from typing import NamedTuple

import numpy as np

from vidspan.tracking.follower import BLOB, LOOKS
from vidspan.tracking.subjects import LOST_FRAMES

# No look is taken to be steadier than this: 5% in size, and 4 levels in tone.
_LEAST_DEVIATION = (0.05, 0.05, 4.0, 4.0, 4.0)
# Looks decide where they favour one pairing by this many variances, over enough frames.
_CLEAR, _ENOUGH_FRAMES = 6.0, 12
# Two that part for fewer frames are still in the same meeting.
_PAUSE_FRAMES = 5


class _Meeting(NamedTuple):
    """Frames in which two rows share a blob, or are both out of sight."""

    start: int
    end: int
    closest: int
    rows: tuple[int, int]


def drop_strays(found: np.ndarray) -> np.ndarray:
    """Forgets where a track jumped to something that did not move, and soon jumped away.

    Returns how far each track ranges between two jumps, in lengths of its body.
    """
    ranges = np.zeros(found.shape[1])
    for number, rows in enumerate(found.swapaxes(0, 1)):
        if not len(seen := np.flatnonzero(np.isfinite(rows[:, 0]))):
            continue
        length = np.median(rows[seen, 2:4].max(1))
        steps = np.hypot(*np.diff(rows[seen, :2], axis=0).T) / length
        runs = np.split(seen, np.flatnonzero(steps > 1.5) + 1)
        reaches = [np.ptp(rows[run, :2], axis=0).max() / length for run in runs]
        ranges[number] = max(reaches)
        for run, reach in zip(runs, reaches, strict=True):
            if reach < 0.5 < ranges[number] and len(run) < 3 * LOST_FRAMES:
                rows[run] = np.nan
    return ranges


def settle(found: np.ndarray) -> list[tuple[int, int, int]]:
    """Swaps two back where their looks show that a meeting swapped them.

    Returns the frame and the two subjects of each meeting that looks do not decide.
    """
    frames, count = found.shape[:2]
    if not (meetings := sorted(_meetings(found))):
        return []
    looks = found[..., LOOKS]
    alone = np.isfinite(looks[..., 0])
    # How much a look changes within a second or so, which no swap can have inflated much.
    changes = (looks[25:] - looks[:-25])[alone[25:] & alone[:-25]]
    least = np.array(_LEAST_DEVIATION[: looks.shape[2]])
    deviation = np.hypot(least, np.sqrt((changes**2).sum(0) / max(1, len(changes))))
    sums = np.concatenate([np.nan_to_num(looks / deviation), alone[..., None]], 2).cumsum(0)
    sums = np.concatenate([np.zeros_like(sums[:1]), sums])

    starts = [
        np.array([m.start for m in meetings if row in m.rows] + [frames]) for row in range(count)
    ]
    # Which subject each of the follower's rows holds, and the sums of each subject's looks so far.
    holds, known, counted = list(range(count)), np.zeros_like(sums[0]), [0] * count
    order, doubts = np.tile(np.arange(count, dtype=np.int16), (frames, 1)), []
    for start, end, closest, rows in meetings:
        after = []
        for row in rows:
            known[holds[row]] += sums[start, row] - sums[counted[row], row]
            counted[row] = start
            until = starts[row][starts[row].searchsorted(end)]
            after.append(sums[until, row] - sums[end, row])
        a, b = pair = [holds[row] for row in rows]
        both = np.array([*known[pair], *after])
        was_a, was_b, now_a, now_b = both[:, :-1] / both[:, -1:].clip(1)
        trust = min(1, both[:, -1].min() / _ENOUGH_FRAMES)
        evidence = 2 * trust * np.dot(was_a - was_b, now_a - now_b)
        if evidence < -_CLEAR:
            holds[rows[0]], holds[rows[1]] = b, a
            order[closest:, pair] = order[closest:, pair[::-1]]
        elif evidence < _CLEAR:
            doubts.append((closest, min(pair), max(pair)))
    found[:] = np.take_along_axis(found, order[..., None], 1)
    return sorted(doubts)


def _meetings(found: np.ndarray) -> list[_Meeting]:
    """One at the very start or end can swap nothing."""
    meetings, blobs = [], np.nan_to_num(found[..., BLOB], nan=-1)
    for a, b in combinations(range(found.shape[1]), 2):
        together = np.flatnonzero(blobs[:, a] == blobs[:, b])
        for run in np.split(together, np.flatnonzero(np.diff(together) > _PAUSE_FRAMES) + 1):
            if len(run) and run[0] > 0 and run[-1] + 1 < len(found):
                apart = np.nan_to_num(np.hypot(*(found[run, a, :2] - found[run, b, :2]).T), nan=-1)
                start, last, closest = run[[0, -1, apart.argmin()]].tolist()
                meetings.append(_Meeting(start, last + 1, closest, (a, b)))
    return meetings
