"""What a few stills show about a fixed camera's picture: its background, and what moves in it."""

from __future__ import annotations

import io
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from pathlib import Path

import numpy as np
import scipy

from vidspan.errors import InputError
from vidspan.tracking.blobs import Blobs, difference, find_blobs
from vidspan.tracking.grid import Grid
from vidspan.tracking.matching import matched
from vidspan.tracking.model import TrackingError
from vidspan.video.view import Crop

# The grid is chosen so that a body has about this many samples, whatever its size in pixels.
# Smoothing then removes what is much thinner than a body, such as legs and a tail.
_BODY_SAMPLES = 100
_FIRST_SAMPLES, _LEAST_SIDE = 30_000, 12
# A change of fewer levels may come from compression alone.
_LEAST_LEVELS = 7.0
# The threshold, as a share of the subjects' contrast.
_THRESHOLD = 0.4
# Under a fixed camera, less than this share of the picture changes between most stills.
_MOST_CHANGED = 0.35
SOLID = 0.15
"""A blob whose `outline` is above this is a thing, and one whose is below minus this is a hole."""
SMALLEST = 0.125
"""A blob of less than this share of a body is no subject."""
FEWEST_CLIPS = 3
"""So many are needed to share a background."""
UNSTEADY = (
    "The camera moves, or the subjects fill the picture. Tracking needs a fixed camera, or a crop "
    "of a part that stays the same."
)


@dataclass(frozen=True, eq=False)
class Scene:
    grid: Grid
    background: np.ndarray
    """uint8 on the grid, without the subjects."""
    threshold: float
    """In levels: a sample that differs by more is not background."""
    noise: float
    """The least threshold that the camera's noise allows."""
    area: float
    """Of a body, in samples."""
    subjects: int
    """How many there seem to be."""

    def to_bytes(self) -> bytes:
        width, height, crop, step, channels = astuple(self.grid)
        numbers = [self.threshold, self.noise, self.area, self.subjects]
        file, grid = io.BytesIO(), [width, height, *crop, step, channels]
        np.savez_compressed(file, grid=grid, numbers=numbers, background=self.background)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Scene:
        try:
            with np.load(io.BytesIO(data)) as stored:
                width, height, *crop, step, channels = map(int, stored["grid"])
                threshold, noise, area, subjects = map(float, stored["numbers"])
                grid = Grid(width, height, Crop(*crop), step, channels)
                background = stored["background"].astype(np.uint8).reshape(grid.shape)
        except Exception as error:  # NumPy and zipfile have many kinds.
            raise InputError(f"A stored background is damaged ({error}).") from None
        return cls(grid, background, threshold, noise, area, int(subjects))


def filmed_in(scenes: Sequence[Scene], still: np.ndarray, finest: Grid) -> Scene | None:
    """The scene that this still is most like, if it is like any."""
    shares = {
        scene: _changed(scene.background, scene.grid.thinned(still, finest), scene.threshold)
        for scene in scenes
        if replace(scene.grid, step=finest.step, channels=finest.channels) == finest
    }
    best = min(shares, key=shares.__getitem__, default=None)
    return best if best and shares[best] < _MOST_CHANGED else None


def survey(
    path: Path, stills: np.ndarray, finest: Grid, subjects: int | None, *, one_video: bool = True
) -> Scene | None:
    """From stills (n, 3, rows, columns) on the finest grid, in the order of time.

    None if no subject stands out. Raises `TrackingError` if none could be followed anyway.
    """
    grid = _coarse(finest)
    if min(grid.shape[1:]) < _LEAST_SIDE:
        raise TrackingError(path, "its picture is too small to follow a subject in.")
    rough = grid.thinned(stills, finest)
    lag = max(1, len(rough) // 5)
    changes = [_changed(*pair) for pair in zip(rough[lag::lag], rough[::lag], strict=False)]
    if changes and (share := np.median(changes)) > _MOST_CHANGED:
        raise TrackingError(path, f"{share:.0%} of its picture keeps changing. {UNSTEADY}")
    away = abs(rough - _median(rough).astype(np.int16))[..., ::2, ::2]
    peaks = np.sort(away.swapaxes(0, 1).reshape(3, -1))[:, -4 * len(rough)]
    grid = replace(grid, channels=3 if 3 * peaks[1:].max() > peaks[0] else 1)
    scene, tried = None, set()
    while grid.step not in tried:
        tried.add(grid.step)
        scene = _scene_on(grid, grid.thinned(stills, finest), subjects, one_video) or scene
        wanted = scene.grid.step * np.sqrt(scene.area / _BODY_SAMPLES) if scene else 0
        wanted = min(wanted, min(grid.crop.width, grid.crop.height) / 24)
        if not 0.75 < wanted / grid.step < 1.33:
            grid = replace(grid, step=finest.step * max(1, round(wanted / finest.step)))
    return scene


def moving_part(stills: np.ndarray, finest: Grid) -> np.ndarray | None:
    """A box as in `Track` around nearly all that changes between the stills, if anything does."""
    grid = _coarse(finest)
    rough = grid.thinned(stills, finest)
    strength = difference(rough, _median(rough))
    y, x = np.nonzero((strength > 9 * _noise(strength)).any(0))
    if len(x) < 9:
        return None
    low, high = np.quantile([x, y], [0.02, 0.98], axis=1) * grid.step
    return np.array([*(low + high) / 2 + (grid.crop.x, grid.crop.y), *high - low + grid.step])


def cameras(stills: np.ndarray, finest: Grid) -> list[np.ndarray]:
    """The numbers of the stills that each fixed camera took, of those that took enough."""
    rough, groups = _coarse(finest, 4).thinned(stills, finest)[:, :1], list[list[int]]()
    if min(rough.shape[2:]) < _LEAST_SIDE / 2:
        return []
    for number, still in enumerate(rough):
        shares = (_changed(still, rough[group[0]], 2 * _LEAST_LEVELS) for group in groups)
        same = next((n for n, share in enumerate(shares) if share < _MOST_CHANGED), len(groups))
        groups += [[]] * (same == len(groups))
        groups[same].append(number)
    return [np.array(group) for group in groups if len(group) >= FEWEST_CLIPS]


def _coarse(finest: Grid, fewer: int = 1) -> Grid:
    every = np.sqrt(np.prod(finest.shape[1:]) * fewer / _FIRST_SAMPLES)
    return replace(finest, step=finest.step * max(1, round(every)))


def _changed(first: np.ndarray, second: np.ndarray, levels: float = _LEAST_LEVELS) -> float:
    return float((difference(matched(first, second)[None], second) > 9 * levels).mean())


def _noise(strength: np.ndarray) -> float:
    """In levels: what noise alone hardly ever reaches, which is nearly five of its deviations."""
    return max(_LEAST_LEVELS, 7 * float(np.median(strength.reshape(-1)[::31])) / 9)


def _median(stills: np.ndarray) -> np.ndarray:
    """Bit by bit from the highest, which for bytes is many times quicker than sorting."""
    median = np.zeros(stills.shape[1:], np.uint8)
    for bit in (128, 64, 32, 16, 8, 4, 2, 1):
        below = (stills < median + np.uint8(bit)).sum(0, np.uint8)
        median += (below <= len(stills) // 2) * np.uint8(bit)
    return median


def _scene_on(
    grid: Grid, stills: np.ndarray, subjects: int | None, one_video: bool
) -> Scene | None:
    stills = np.stack([matched(still, stills[len(stills) // 2]) for still in stills])
    background = _median(stills)
    strength = difference(stills, background).reshape(len(stills), -1)
    # A subject may be hidden, or part of the median, in most stills.
    contrast = np.quantile(strength.max(1), 0.9) / 9
    noise = _noise(strength)
    threshold = max(noise, _THRESHOLD / 2 * contrast)
    if one_video:  # Between clips, what comes and goes is more often furniture.
        background = _without_subjects(stills, background, threshold)
    for _ in range(2):
        blobs = find_blobs(stills, background, threshold)
        bodies = _bodies(blobs, subjects)
        if not len(bodies):
            return None
        faintest = max(noise, _THRESHOLD * float(np.quantile(blobs.contrast[bodies], 0.25)))
        if 0.8 < faintest / threshold < 1.25:
            break
        threshold = faintest
    counts = np.sort(np.bincount(blobs.frame[bodies], minlength=len(stills)))
    # Subjects that touch or hide make a count too low far more often than anything raises it.
    count = max(1, int(counts[int(0.75 * len(counts))]))
    apart = np.bincount(blobs.frame[bodies])[blobs.frame[bodies]] >= count
    area = float(np.median(blobs.area[bodies[apart]]))
    return Scene(grid, background, threshold, noise, area, count)


def _bodies(blobs: Blobs, subjects: int | None) -> np.ndarray:
    """The blobs that are large and clear enough to be subjects, at most so many in a still."""
    solid = np.flatnonzero(blobs.outline > SOLID)
    if not len(solid):
        return solid
    mass = (blobs.area * blobs.contrast)[solid]
    order = np.lexsort((-mass, blobs.frame[solid]))
    solid, mass = solid[order], mass[order]
    frames = blobs.frame[solid]
    rank = np.arange(len(solid)) - frames.searchsorted(frames)
    # The largest of a still may be two that touch, or a speck where all are hidden.
    usual = np.quantile(mass[rank == 0], 0.6, method="higher")
    chosen = mass > usual * (SMALLEST if subjects else 0.2)
    if subjects:
        return solid[chosen & (rank < subjects)]
    # Shadows, and edges that have shifted, have a less clear outline than the surest subjects.
    outline = blobs.outline[solid]
    return solid[chosen & (outline >= 0.7 * np.median(outline[chosen & (rank == 0)]))]


def _without_subjects(stills: np.ndarray, median: np.ndarray, threshold: float) -> np.ndarray:
    """A subject that rests for most of the time is in the median. It leaves a hole when it goes,
    and the stills with the clearest holes show what is behind it."""
    blobs = find_blobs(stills, median, threshold)
    background, mended = median.copy(), np.zeros(median.shape[1:], bool)
    clearness = -blobs.outline * blobs.area
    for hole in np.argsort(-clearness)[: min(64, (blobs.outline < -2 * SOLID).sum())]:
        x, y = blobs.points[blobs.owner == hole].T
        if mended[y, x].mean() < 0.5:
            patch = np.zeros_like(mended)
            patch[y, x] = True
            patch = scipy.ndimage.maximum_filter(patch, 3) & ~mended
            background[:, patch] = stills[blobs.frame[hole]][:, patch]
            mended |= patch
    return background
