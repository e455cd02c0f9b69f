"""Following subjects from frame to frame, while keeping the background up to date."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from vidspan.tracking.blobs import Blobs, find_blobs
from vidspan.tracking.scene import SMALLEST, SOLID, Scene, gain

BATCH_FRAMES = 16
"""The background is updated after this many."""

# How long the background takes to follow slow changes, and a thing that has been put down.
_DRIFT_SECONDS, _SETTLE_SECONDS = 4.0, 40.0
# The picture is upset, by a knock or a switch, when this many times the subjects' area differs.
_UPSET = 3.0
# Costs of giving a blob to a subject. A body's length from where it was expected costs 1.
_FAR, _STILL, _SHARED, _MISSING = 2.0, 0.7, 1.0, 4.0


@dataclass
class Subject:
    """Lengths are in samples. Plain floats are several times quicker here than small arrays."""

    area: float
    x: float = math.nan
    y: float = math.nan
    spread: tuple[float, float, float] = (1.0, 0.0, 1.0)
    """As in `Blobs`."""
    axes: tuple[float, float] = (0.0, 0.0)
    """The usual variance along its body and across, where it is alone."""
    speed_x: float = 0.0
    speed_y: float = 0.0
    """In samples a frame."""
    missed: int = 10**6
    """For how many frames it has not been found."""

    def move(self, x: float, y: float, spread: tuple[float, float, float], trust: float) -> None:
        if self.missed:
            self.speed_x = self.speed_y = 0.0
        else:
            self.speed_x += trust * (x - self.x - self.speed_x)
            self.speed_y += trust * (y - self.y - self.speed_y)
        self.x, self.y, self.spread, self.missed = x, y, spread, 0


class Follower:
    """It never looks ahead, and its memory does not grow."""

    def __init__(self, scene: Scene, subjects: int) -> None:
        self.scene = scene
        self.subjects = [Subject(scene.area) for _ in range(subjects)]
        self._background = scene.background.astype(np.float32)
        self._rounded = scene.background
        self._light = 1.0
        self._before: np.ndarray | None = None
        self._updated_seconds, self._since = math.nan, 0
        self._length = 2 * math.sqrt(scene.area)
        self._usual_area = max(subjects, scene.subjects) * scene.area

    def follow(self, frames: np.ndarray, seconds: float, *, again: bool = False) -> np.ndarray:
        """(n, subjects, 7 + channels) from the next frames on the scene's grid, up to `seconds`.

        The columns are the box in pixels, the number of its blob, and then how it looks: the
        logarithms of its area and length, and its tone. All are NaN where a subject is not found,
        and its looks are where it shares its blob.
        """
        if math.isnan(self._updated_seconds):
            self._updated_seconds = seconds
            self._relight(frames[0])
        threshold = max(self.scene.noise, self.scene.threshold * min(1.0, self._light))
        blobs = find_blobs(frames, self._rounded, threshold)
        changed = np.bincount(blobs.frame, blobs.area * (blobs.outline < SOLID), len(frames))
        upset = np.flatnonzero(changed > _UPSET * self._usual_area)
        calm = len(frames) if again or not len(upset) else int(upset[0])
        found = self._link(blobs, frames[:calm], threshold)
        self._since += calm
        if calm < len(frames):
            self._update(blobs, frames, calm, self._updated_seconds, everywhere=True)
            return np.concatenate([found, self.follow(frames[calm:], seconds, again=True)])
        if self._since >= BATCH_FRAMES:
            self._update(blobs, frames, calm - 1, seconds)
        return found

    def _relight(self, frame: np.ndarray) -> None:
        change = gain(frame, self._background)
        self._background[0] *= change
        self._light *= change
        self._rounded = (self._background + 0.5).clip(0, 255).astype(np.uint8)

    def _update(
        self, blobs: Blobs, frames: np.ndarray, at: int, seconds: float, *, everywhere: bool = False
    ) -> None:
        """Nothing is learnt where a subject is, so it may rest for any time."""
        frame, elapsed = frames[at], seconds - self._updated_seconds
        self._updated_seconds, self._since, self._before = seconds, 0, frame.copy()
        self._relight(frame)
        drift = 1.0 if everywhere else min(0.25, elapsed / _DRIFT_SECONDS)
        rate = np.full(frame.shape[1:], drift, np.float32)
        here = blobs.frame[blobs.owner] == at
        x, y = blobs.points[here].T
        is_thing = blobs.outline[blobs.owner[here]] > SOLID
        rate[y, x] = np.where(is_thing, min(0.05, elapsed / _SETTLE_SECONDS), 1.0)
        for each in (each for each in self.subjects if each.missed < BATCH_FRAMES):
            wide, tall = (2.2 * math.sqrt(each.spread[axis]) + 2 for axis in (0, 2))
            rows = slice(max(0, int(each.y - tall)), int(each.y + tall) + 2)
            rate[rows, max(0, int(each.x - wide)) : int(each.x + wide) + 2] = 0
        self._background += rate * (frame - self._background)
        self._rounded = (self._background + 0.5).clip(0, 255).astype(np.uint8)

    def _link(self, blobs: Blobs, frames: np.ndarray, threshold: float) -> np.ndarray:
        """`follow`'s rows for the first frames of those in which the blobs were found."""
        grid, channels = self.scene.grid, frames.shape[1]
        # What has no clear outline, or has not changed lately, is less likely to be a subject.
        doubt = 2 * (2 * SOLID - blobs.outline).clip(0)
        if self._before is not None:
            x, y = blobs.points.T
            then = blobs.mean(self._before[0, y, x]) - blobs.tone[:, 0]
            doubt += _STILL * (1 - abs(then) / (threshold / 4)).clip(0)
        usable = np.flatnonzero(
            (blobs.area > SMALLEST / 2 * self.scene.area) & (blobs.outline > -2 * SOLID)
        )
        table = np.column_stack([blobs.centre, blobs.spread, blobs.area, doubt])[usable].tolist()
        edges = blobs.frame[usable].searchsorted(np.arange(len(frames) + 1)).tolist()
        sample_edges = blobs.frame[blobs.owner].searchsorted(np.arange(len(frames) + 1))

        rows: list[tuple[float, ...]] = []
        for frame in range(len(frames)):
            first = edges[frame]
            candidates = table[first : edges[frame + 1]]
            chosen = self._choose(candidates)
            for number in {*chosen} - {-1}:
                sharing = [s for s, own in zip(self.subjects, chosen, strict=True) if own == number]
                if len(sharing) == 1:
                    _take(sharing[0], candidates[number])
                else:
                    part = slice(sample_edges[frame], sample_edges[frame + 1])
                    inside = blobs.owner[part] == usable[first + number]
                    _split(
                        sharing,
                        blobs.points[part][inside],
                        blobs.weight[part][inside],
                        candidates[number],
                    )
            for each, number in zip(self.subjects, chosen, strict=True):
                each.missed += number < 0
                blob = usable[first + number] if number >= 0 else -1
                rows.append((each.x, each.y, *each.spread, blob, chosen.count(number)))

        x, y, xx, xy, yy, blob, shared = np.array(rows).reshape(-1, 7).T
        found = np.full((len(rows), 7 + channels), np.nan, np.float32)
        found[:, :2] = np.stack([x, y], 1) * grid.step + grid.origin
        # An even ellipse reaches two deviations each way.
        found[:, 2:4] = 4 * grid.step * np.sqrt(np.stack([xx, yy], 1))
        found[:, 4] = blob
        alone = (blob >= 0) & (shared == 1)
        taken, along = blob[alone].astype(int), (xx + yy) / 2 + np.hypot((xx - yy) / 2, xy)
        found[alone, 5] = np.log(blobs.area[taken])
        found[alone, 6] = np.log(along[alone]) / 2
        found[alone, 7:] = blobs.tone[taken]
        found[blob < 0] = np.nan
        return found.reshape(len(frames), len(self.subjects), 7 + channels)

    def _choose(self, blobs: list[list[float]]) -> list[int]:
        """Each subject's blob, or -1. Those that touch have the same."""
        count = len(self.subjects)
        costs, others = [], []
        for number, each in enumerate(self.subjects):
            x, y = each.x + each.speed_x, each.y + each.speed_y
            reach = self._length * (1 + each.missed / BATCH_FRAMES)
            row, without, other = [], _MISSING, -1
            for index, (at_x, at_y, xx, _, yy, area, doubt) in enumerate(blobs):
                distance = math.hypot(at_x - x, at_y - y) if x == x else 0.0
                # One that is lost does not stay where it was for being still.
                far = min(_FAR, distance / reach + each.missed / BATCH_FRAMES)
                row.append(far + abs(math.log(area / each.area)) + doubt)
                beyond = max(0.0, distance - 2 * math.sqrt(xx + yy)) / self._length
                # Two that lie on each other may look like one, but not from the start.
                has_room = not each.missed or area > 1.5 * self.scene.area
                if (
                    count > 1
                    and has_room
                    and (cost := _SHARED + 12 * beyond + far * bool(each.missed)) < without
                ):
                    without, other = cost, index
            costs.append(row + [without if n == number else 1e6 for n in range(count)])
            others.append(other)
        columns = linear_sum_assignment(costs)[1].tolist()
        return [
            column if column < len(blobs) else other
            for column, other in zip(columns, others, strict=True)
        ]


def _take(subject: Subject, blob: list[float]) -> None:
    x, y, xx, xy, yy, area, _ = blob
    subject.move(x, y, (xx, xy, yy), 0.5)
    middle, half = (xx + yy) / 2, math.hypot((xx - yy) / 2, xy)
    along, across = subject.axes
    rate = 0.1 if along else 1.0
    subject.axes = along + rate * (middle + half - along), across + rate * (middle - half - across)
    subject.area += 0.01 * (area - subject.area)


def _split(
    subjects: list[Subject], points: np.ndarray, weight: np.ndarray, blob: list[float]
) -> None:
    """Fits an ellipse of its usual shape for each subject to the samples of the blob they share.

    A sample counts for every ellipse that covers it, and else for the nearest. So two bodies may
    overlap, and one that walks over another comes out on the far side.
    """
    x, y, xx, xy, yy, _, _ = blob
    if any(each.missed for each in subjects):
        turn = math.atan2(2 * xy, xx - yy) / 2
        way = np.array([math.cos(turn), math.sin(turn)])
        known = np.nan_to_num([np.dot((each.x - x, each.y - y), way) for each in subjects])
        ranks = np.linspace(-1, 1, len(subjects))[known.argsort().argsort()]
        centres = (x, y) + ranks[:, None] * way * math.sqrt(xx + yy)
    else:
        centres = np.array([(each.x + each.speed_x, each.y + each.speed_y) for each in subjects])
    across, down = (points - (x, y)).T
    powers = np.stack([across * across, across * down, down * down, across, down, weight * 0 + 1])
    weighted = (powers * weight).T
    fits = [
        (cx - x, cy - y, *each.spread)
        for (cx, cy), each in zip(centres.tolist(), subjects, strict=True)
    ]
    for _ in range(2):
        forms = []
        for cx, cy, a, b, c in fits:
            a, b, c = (each / (a * c - b * b) for each in (c, -b, a))
            linear = a * cx + b * cy, b * cx + c * cy
            forms.append(
                (a, 2 * b, c, -2 * linear[0], -2 * linear[1], cx * linear[0] + cy * linear[1])
            )
        distances = np.array(forms) @ powers
        sums = ((distances <= np.maximum(distances.min(0), 4.0)) @ weighted).tolist()
        for number, (each, (a, b, c, cx, cy, mass)) in enumerate(zip(subjects, sums, strict=True)):
            if mass > 0:
                cx, cy = cx / mass, cy / mass
                spread = (
                    a / mass - cx * cx + 1 / 12,
                    b / mass - cx * cy,
                    c / mass - cy * cy + 1 / 12,
                )
                fits[number] = cx, cy, *_turned_like(each.axes, spread)
    for each, (cx, cy, a, b, c) in zip(subjects, fits, strict=True):
        each.move(x + cx, y + cy, (a, b, c), 0.2)


def _turned_like(
    axes: tuple[float, float], spread: tuple[float, float, float]
) -> tuple[float, float, float]:
    """The spread of a body with these axes that lies as `spread` does."""
    (along, across), (xx, xy, yy) = axes, spread
    if not along:
        return spread
    middle, scale = (along + across) / 2, (along - across) / (math.hypot(xx - yy, 2 * xy) + 1e-6)
    return middle + scale * (xx - yy) / 2, scale * xy, middle - scale * (xx - yy) / 2
