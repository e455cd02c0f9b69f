"""One frame's step: which blob is whose, and where each is in a blob that several share.

Lengths are in samples of a `Grid`. Plain floats are several times quicker here than small arrays.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

Spread = tuple[float, float, float]
"""The variance of x, the covariance, and the variance of y."""

# The costs of a subject's choices. Being a body's length from where it was expected costs 1.
_FAR, _SHARED, _MISSING = 2.0, 1.0, 4.0
# After this many frames, a subject that has not been found may be anywhere.
LOST_FRAMES = 32


class Blob(NamedTuple):
    x: float
    y: float
    xx: float
    xy: float
    yy: float
    area: float
    doubt: float
    """A cost, for an outline that is not clear."""
    stillness: float
    """From 0, if it has only just come there, to 1."""


@dataclass(eq=False)
class Subject:
    area: float
    x: float = math.nan
    y: float = math.nan
    spread: Spread = (1.0, 0.0, 1.0)
    axes: tuple[float, float] = (0.0, 0.0)
    """The usual variance along its body and across."""
    speed_x: float = 0.0
    speed_y: float = 0.0
    """In samples a frame."""
    missed: int = LOST_FRAMES
    covered: int = 0
    rested: int = 0
    """For how many frames in a row it has been missing, has lain on another, or has been still."""
    alone: int = 0
    """In how many frames it has had a blob to itself."""

    def is_swamped_by(self, blob: Blob, area: float) -> bool:
        """Whether its blob has suddenly grown far beyond a body of that `area`, as by a hand."""
        usual = max(sum(self.axes), area / 5)
        return bool(self.alone) and not self.missed and blob.xx + blob.yy > 5 * usual

    def take(self, blob: Blob) -> None:
        self.move(blob.x, blob.y, (blob.xx, blob.xy, blob.yy))
        self.alone, self.covered = self.alone + 1, 0
        self.rested = self.rested + 1 if blob.stillness > 0.5 else 0
        middle, half = (blob.xx + blob.yy) / 2, math.hypot((blob.xx - blob.yy) / 2, blob.xy)
        (along, across), rate = self.axes, max(0.1, 1 / self.alone)
        self.axes = along + rate * (middle + half - along), across + rate * (middle - half - across)
        self.area += max(0.01, 1 / (self.alone + 4)) * (blob.area - self.area)

    def move(self, x: float, y: float, spread: Spread) -> None:
        if self.missed:
            self.speed_x = self.speed_y = 0.0
        else:
            self.speed_x += (x - self.x - self.speed_x) / 2
            self.speed_y += (y - self.y - self.speed_y) / 2
        self.x, self.y, self.spread, self.missed = x, y, spread, 0


def choose(subjects: Sequence[Subject], blobs: Sequence[Blob], length: float) -> list[int]:
    """Each subject's blob, or -1. Those that touch have the same. `length` is a body's."""
    costs, distances = [], []
    for each in subjects:
        x, y = each.x + each.speed_x, each.y + each.speed_y
        lost = min(1.0, each.missed / LOST_FRAMES)
        # What lies still is seldom a subject that was lost, but may be one that was never found.
        stillness = 0.7 + 1.5 * lost * bool(each.alone)
        apart = [
            math.inf if math.isnan(x) else math.hypot(b.x - x, b.y - y) / length for b in blobs
        ]
        distances.append(apart)
        costs.append(
            [
                min(_FAR, distance / (1 + 2 * lost) + lost)
                + abs(math.log(blob.area / each.area))
                + blob.doubt
                + stillness * blob.stillness
                for blob, distance in zip(blobs, apart, strict=True)
            ]
        )
    if not blobs:
        return [-1] * len(subjects)
    best = [row.index(min(row)) for row in costs]
    # In most frames each has an obvious blob of its own.
    if len({*best}) == len(best) and max(map(min, costs)) < _SHARED:
        return best

    radii = np.array([2 * math.sqrt(blob.xx + blob.yy) / length for blob in blobs])
    gaps = (np.array(distances) - radii).clip(0)
    areas, blob_areas = (np.array([each.area for each in row]) for row in (subjects, blobs))
    # One may join a blob that it touches, or from afar one that has room for it.
    is_missing = np.array([[each.missed > 0] for each in subjects])
    has_room = blob_areas > areas.max() + 0.6 * areas[:, None]
    joining = np.where(is_missing, np.inf, _SHARED + 12 * gaps)
    from_afar = _SHARED + 0.5 + np.minimum(_FAR, distances) + [blob.doubt for blob in blobs]
    joining = np.where(has_room, np.minimum(joining, from_afar), joining)
    without = joining.min(1).clip(max=_MISSING) if subjects[1:] else [_MISSING]
    table = np.hstack([costs, np.where(np.eye(len(subjects)), without, 1e6)])
    chosen = [
        at if at < len(blobs) else int(joining[row].argmin()) if without[row] < _MISSING else -1
        for row, at in enumerate(scipy.optimize.linear_sum_assignment(table)[1].tolist())
    ]

    for index in {at for at in chosen if at >= 0 and chosen.count(at) > 1}:
        rows = [row for row, at in enumerate(chosen) if at == index]
        is_tight = blobs[index].area < 0.75 * areas[rows].max() + 0.25 * areas[rows].sum()
        for row in rows:
            subjects[row].covered = subjects[row].covered + 1 if is_tight else 0
        # Two may look like one for a moment. Any longer, and one has gone out of sight.
        last = max(rows, key=lambda row: (gaps[row, index], costs[row][index]))
        if is_tight and (gaps[last, index] > 0.25 or subjects[last].covered > LOST_FRAMES):
            chosen[last] = -1
    return chosen


def with_pieces(blob: Blob, spare: list[Blob], area: float) -> Blob:
    """A body falls into pieces where it is like the floor. Takes from `spare` those that lie near,
    and that bring the blob nearer to a body's `area`."""
    for piece in sorted(spare, key=lambda each: -each.area):
        total, x, y = blob.area + piece.area, piece.x - blob.x, piece.y - blob.y
        if total * blob.area < 1.3 * area**2 and math.hypot(x, y) < 2 * math.sqrt(area):
            spare.remove(piece)
            share = piece.area / total
            parts = zip(blob[2:5], piece[2:5], (x * x, x * y, y * y), strict=True)
            xx, xy, yy = (a + share * (b - a + (1 - share) * apart) for a, b, apart in parts)
            blob = Blob(blob.x + share * x, blob.y + share * y, xx, xy, yy, total, *blob[6:])
    return blob


def split(subjects: Sequence[Subject], blob: Blob, points: np.ndarray, weight: np.ndarray) -> None:
    """Fits an ellipse of its usual shape for each subject to the samples of the blob they share.

    A sample counts for every ellipse that covers it, and else for the nearest. So two bodies may
    overlap, and one that walks over another comes out on the far side. A single subject, in a blob
    that is mostly something else, takes only what is near.
    """
    starts = [(s.x + s.speed_x - blob.x, s.y + s.speed_y - blob.y) for s in subjects]
    if any(each.missed for each in subjects):
        # They start in a row along the blob, in the order in which they were last seen.
        turn = math.atan2(2 * blob.xy, blob.xx - blob.yy) / 2
        way = np.array([math.cos(turn), math.sin(turn)]) * math.sqrt(blob.xx + blob.yy)
        ranks = np.nan_to_num(starts @ way).argsort().argsort()
        starts = np.outer(np.linspace(-1, 1, len(subjects))[ranks], way).tolist()
    x, y = (points - (blob.x, blob.y)).T
    powers = np.array([x * x, x * y, y * y, x, y, np.ones(len(x))])
    weighted = (powers * weight).T
    fits = [(*start, each.spread) for start, each in zip(starts, subjects, strict=True)]
    for _ in range(4):
        distances = np.array([_squared_distance(*fit) for fit in fits]) @ powers
        # An even ellipse reaches two deviations from its centre.
        farthest = distances.min(0).clip(4.0, None if subjects[1:] else 9.0)
        sums = ((distances <= farthest) @ weighted).tolist()
        for number, (*moments, mass) in enumerate(sums):
            if mass > 0:
                xx, xy, yy, at_x, at_y = (each / mass for each in moments)
                spread = xx - at_x**2 + 1 / 12, xy - at_x * at_y, yy - at_y**2 + 1 / 12
                fits[number] = at_x, at_y, _turned(subjects[number].axes, spread)
    for each, (at_x, at_y, spread) in zip(subjects, fits, strict=True):
        each.move(blob.x + at_x, blob.y + at_y, spread)


def _squared_distance(x: float, y: float, spread: Spread) -> tuple[float, ...]:
    """From an ellipse's centre, in its deviations: the factors of x², xy, y², x, y and 1."""
    xx, xy, yy = spread
    a, b, c = (each / (xx * yy - xy * xy) for each in (yy, -xy, xx))
    across, down = a * x + b * y, b * x + c * y
    return a, 2 * b, c, -2 * across, -2 * down, x * across + y * down


def _turned(axes: tuple[float, float], spread: Spread) -> Spread:
    """The spread of a body with these axes that lies as `spread` does."""
    (along, across), (xx, xy, yy) = axes, spread
    if not along:
        return spread
    middle, scale = (along + across) / 2, (along - across) / (math.hypot(xx - yy, 2 * xy) + 1e-6)
    return middle + scale * (xx - yy) / 2, scale * xy, middle - scale * (xx - yy) / 2
