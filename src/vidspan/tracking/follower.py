"""Following subjects from frame to frame, while keeping the background up to date."""

from __future__ import annotations

import math

import numpy as np

from vidspan.tracking.blobs import Blobs, find_blobs
from vidspan.tracking.matching import matched, relit, rounded
from vidspan.tracking.scene import SMALLEST, SOLID, Scene
from vidspan.tracking.subjects import LOST_FRAMES, Blob, Subject, choose, split, with_pieces

BATCH_FRAMES = 16
"""The background is updated after this many."""
BOX, BLOB, LOOKS = slice(0, 4), 4, slice(5, None)
"""The columns of what is found of a subject in a frame: its box in pixels, the number of its blob,
and the logarithms of its area and length with its tone. All are NaN where it is not found, and its
looks are where it shares its blob."""

# How long the background takes to follow slow changes, and a thing that has been put down.
_DRIFT_SECONDS, _SETTLE_SECONDS = 4.0, 40.0
# The picture is upset, by a knock or a switch, when this many times the subjects' area is clutter.
_UPSET = 1.5
# The background does not fit at all when this share of the picture is.
_CLUTTERED = 0.1


class Follower:
    """It looks no further ahead than the frames that it is given, and its memory does not grow."""

    def __init__(self, scene: Scene, subjects: int) -> None:
        self.scene = scene
        self._subjects = [Subject(scene.area) for _ in range(subjects)]
        self._background = scene.background.astype(np.float32)
        self._rounded, self._threshold = scene.background, scene.threshold
        self._brightness = float(scene.background[0].mean()) + 1
        self._earlier: list[np.ndarray] = []
        """The frames of the last two updates."""
        self._updated_seconds, self._since_update = 0.0, 0
        self.upset_frames = 0
        """In how many frames the background did not fit, even when it had just been mended."""
        self._unclaimed = 0
        """For how many frames in a row something like a subject has moved without a track."""

    def follow(self, frames: np.ndarray, seconds: float, *, again: bool = False) -> np.ndarray:
        """(n, subjects, columns) from the next frames on the scene's grid, up to `seconds`."""
        if not self._earlier:
            self._earlier, self._updated_seconds = [frames[-1].copy()], seconds
            self._keep(matched(self._rounded, frames[0]))
        blobs = find_blobs(frames, self._rounded, self._threshold)
        clutter = np.bincount(blobs.frame, blobs.area * (blobs.outline < SOLID), len(frames))
        usual = max(len(self._subjects), self.scene.subjects) * self.scene.area
        upset = np.flatnonzero(clutter > _UPSET * usual)
        calm = len(frames) if again or not len(upset) else int(upset[0])
        found = self._link(blobs, calm)
        self._since_update += calm
        self.upset_frames += int((clutter[:calm] > _CLUTTERED * frames[0, 0].size).sum())
        if calm < len(frames):
            self._keep(matched(self._rounded, frames[calm]))
            blobs = find_blobs(frames[calm : calm + 1], self._rounded, self._threshold)
            self._learn(frames[calm], blobs, 0, 0.0)
            return np.concatenate([found, self.follow(frames[calm:], seconds, again=True)])
        if self._since_update >= BATCH_FRAMES:
            # Looking for a shift is slow, and clutter is the sign of one.
            fit = matched if clutter[-1] > SMALLEST * usual else relit
            self._background = fit(self._background, frames[-1]).astype(np.float32, copy=False)
            self._learn(frames[-1], blobs, calm - 1, seconds - self._updated_seconds)
            self._earlier = [self._earlier[-1], frames[-1].copy()]
            self._updated_seconds, self._since_update = seconds, 0
        return found

    def _keep(self, background: np.ndarray) -> None:
        self._background = background.astype(np.float32, copy=False)
        self._rounded = rounded(self._background)
        # Contrast falls with the light.
        light = min(1.0, (float(self._background[0, ::4, ::4].mean()) + 1) / self._brightness)
        self._threshold = max(self.scene.noise, self.scene.threshold * light)

    def _learn(self, frame: np.ndarray, blobs: Blobs, number: int, elapsed: float) -> None:
        """Clutter joins the background at once, and other things slowly. Nothing is learnt where a
        subject is, so it may rest for any time."""
        rate = np.full(frame.shape[1:], min(0.25, elapsed / _DRIFT_SECONDS), np.float32)
        here = blobs.samples_in(number)
        x, y = blobs.points[here].T
        is_thing = blobs.outline[blobs.owner[here]] > SOLID
        rate[y, x] = np.where(is_thing, min(0.05, elapsed / _SETTLE_SECONDS), 1.0)
        for each in (each for each in self._subjects if each.missed < BATCH_FRAMES):
            wide, tall = (2.2 * math.sqrt(each.spread[axis]) + 2 for axis in (0, 2))
            rows = slice(max(0, int(each.y - tall)), int(each.y + tall) + 2)
            rate[rows, max(0, int(each.x - wide)) : int(each.x + wide) + 2] = 0
        self._keep(self._background + rate * (frame - self._background))

    def _link(self, blobs: Blobs, frames: int) -> np.ndarray:
        """What is found in the first of the frames that these blobs are of."""
        scene, subjects = self.scene, self._subjects
        x, y = blobs.points.T
        change = blobs.mean(abs(self._earlier[0][:, y, x] - blobs.values).max(0))
        stillness = (1.5 - 3 * change / self._threshold).clip(0, 1)
        doubt = 2 * (2 * SOLID - blobs.outline).clip(0)
        usable = np.flatnonzero((blobs.area > SMALLEST * scene.area) & (blobs.outline > -2 * SOLID))
        table = np.column_stack([blobs.centre, blobs.spread, blobs.area, doubt, stillness])
        candidates = [*map(Blob._make, table[usable].tolist())]
        edges = blobs.frame[usable].searchsorted(np.arange(frames + 1)).tolist()

        rows: list[tuple[float, ...]] = []
        for frame in range(frames):
            first = edges[frame]
            here = candidates[first : edges[frame + 1]]
            chosen = choose(subjects, here, 2 * math.sqrt(scene.area))
            spare = [blob for number, blob in enumerate(here) if number not in chosen]
            for number in sorted({*chosen} - {-1}):
                sharing = [s for s, at in zip(subjects, chosen, strict=True) if at == number]
                if len(sharing) == 1 and not sharing[0].is_swamped_by(here[number], scene.area):
                    sharing[0].take(with_pieces(here[number], spare, scene.area))
                else:
                    part = blobs.samples_in(frame)
                    inside = blobs.owner[part] == usable[first + number]
                    points, weight = blobs.points[part][inside], blobs.weight[part][inside]
                    split(sharing, here[number], points, weight)
            for each, number in zip(subjects, chosen, strict=True):
                each.missed += number < 0
                blob = usable[first + number] if number >= 0 else -1
                rows.append((each.x, each.y, *each.spread, blob, chosen.count(number)))
            self._let_go(spare)
        return self._columns(blobs, np.array(rows).reshape(frames, len(subjects), 7))

    def _let_go(self, spare: list[Blob]) -> None:
        """A track that lies still while a subject moves without one is on some object."""
        area = self.scene.area
        moves = any(not b.doubt and not b.stillness and area / 2 < b.area < 2 * area for b in spare)
        self._unclaimed = self._unclaimed + 1 if moves else max(0, self._unclaimed - 1)
        if self._unclaimed > LOST_FRAMES:
            idlest, self._unclaimed = max(self._subjects, key=lambda each: each.rested), 0
            if idlest.rested > LOST_FRAMES // 2:
                idlest.missed, idlest.rested, idlest.area = LOST_FRAMES, 0, area

    def _columns(self, blobs: Blobs, rows: np.ndarray) -> np.ndarray:
        grid, (x, y, xx, xy, yy, blob, sharing) = self.scene.grid, np.moveaxis(rows, 2, 0)
        found = np.full((*x.shape, 7 + grid.channels), np.nan, np.float32)
        found[..., 0], found[..., 1] = x * grid.step + grid.crop.x, y * grid.step + grid.crop.y
        # An even ellipse reaches two deviations each way.
        found[..., 2], found[..., 3] = 4 * grid.step * np.sqrt([xx, yy])
        found[..., BLOB] = blob
        alone = (blob >= 0) & (sharing == 1)
        taken, along = blob[alone].astype(int), (xx + yy) / 2 + np.hypot((xx - yy) / 2, xy)
        sizes = np.log([blobs.area[taken], np.sqrt(along[alone])])
        found[alone, LOOKS] = np.column_stack([*sizes, blobs.tone[taken]])
        found[blob < 0] = np.nan
        return found
