"""Ways to change the picture. Each takes and gives uint8 (frames, height, width, 3).

All of a video's frames are changed alike, so that no edit adds motion.
"""

from __future__ import annotations

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

_BATCH_FRAMES = 16
_COMPARED_FRAMES, _MAP_PIXELS = 64, 48
# A place moves if it changes by this share of the largest change, and by this many levels.
_MOVING_SHARE, _MOVING_LEVELS = 0.2, 1.5
_MARGIN_CELLS = 3
_LEAST_SWAPPED = 0.25
# Backgrounds are one scene if they differ by this share of their brightness, or correlate so well.
_SAME_COLOURS, _SAME_PATTERN = 0.15, 0.7


def darkened(pictures: np.ndarray) -> np.ndarray:
    return pictures // 2


def mirrored(pictures: np.ndarray) -> np.ndarray:
    return pictures[:, :, ::-1].copy()


def warped(
    pictures: np.ndarray,
    *,
    degrees: float = 0,
    shift: tuple[float, float] = (0, 0),
    scale: float = 1,
) -> np.ndarray:
    """`shift` is right and down, as shares of the sides. The edge pixels fill what is uncovered."""
    height, width = pictures.shape[1:3]
    cos, sin = (turn(math.radians(degrees)) / scale for turn in (math.cos, math.sin))
    matrix = [
        [cos, sin * height / width, -2 * shift[0]],
        [-sin * width / height, cos, -2 * shift[1]],
    ]
    grid = F.affine_grid(torch.tensor([matrix]), [1, 1, height, width], align_corners=False)
    changed = np.empty_like(pictures)
    for first in range(0, len(pictures), _BATCH_FRAMES):
        images = _images(pictures[first : first + _BATCH_FRAMES])
        grids = grid.expand(len(images), -1, -1, -1)
        images = F.grid_sample(images, grids, padding_mode="border", align_corners=False)
        changed[first : first + _BATCH_FRAMES] = images.round().permute(0, 2, 3, 1).numpy()
    return changed


def with_background(
    pictures: np.ndarray, other: np.ndarray | None, rng: np.random.Generator
) -> np.ndarray | None:
    """The part of the picture that stays still is replaced by `other`, (height, width, 3).

    A pattern stands in where that is missing or shows the same scene. The result is None where no
    background can be told apart, because nothing moves or nearly everything does.
    """
    kept = _moving_area(pictures)
    if kept is None or (kept < 0.5).mean() < _LEAST_SWAPPED:
        return None
    own = pictures[len(pictures) // 2].astype(np.float32)
    if other is None or _same_scene(own, other, kept[..., 0] < 0.5):
        shades = rng.uniform(0.4, 1.6, (1, 1, 9, 12)) * rng.uniform(0.8, 1.2, (1, 3, 9, 12))
        blotches = torch.from_numpy(shades * own.mean())
        other = _resized(blotches, own).clip(0, 255)
    behind, changed = (1 - kept) * other + 0.5, np.empty_like(pictures)
    for number, picture in enumerate(pictures):
        changed[number] = kept * picture + behind
    return changed


def _same_scene(own: np.ndarray, other: np.ndarray, where: np.ndarray) -> bool:
    own, other = own[where], other[where]
    if np.abs(own - other).mean() < _SAME_COLOURS * own.mean():
        return True
    # The same wall may be in another light.
    one, two = (each.mean(1) - each.mean() for each in (own, other))
    return bool(one @ two > _SAME_PATTERN * np.linalg.norm(one) * np.linalg.norm(two) + 1)


def _moving_area(pictures: np.ndarray) -> np.ndarray | None:
    """(height, width, 1): 1 in and around every place that ever moves, fading to 0 outside."""
    cell = math.ceil(max(pictures.shape[1:3]) / _MAP_PIXELS)
    parts = pictures[:: math.ceil(len(pictures) / _COMPARED_FRAMES), None]
    maps = torch.cat([F.avg_pool2d(_images(part), cell, ceil_mode=True) for part in parts])
    change = maps - maps.median(0).values
    # Flicker changes the whole picture alike.
    change = (change - change.flatten(2).median(2).values[..., None, None]).abs().amax((0, 1))
    if change.max() < _MOVING_LEVELS:
        return None
    moving = (change >= max(_MOVING_SHARE * float(change.max()), _MOVING_LEVELS)).float()
    around = F.max_pool2d(moving[None, None], 2 * _MARGIN_CELLS + 1, 1, _MARGIN_CELLS)
    return _resized(F.avg_pool2d(around, 3, 1, 1, count_include_pad=False), pictures[0])


def _images(pictures: np.ndarray) -> Tensor:
    return torch.from_numpy(pictures.astype(np.float32)).permute(0, 3, 1, 2)


def _resized(image: Tensor, like: np.ndarray) -> np.ndarray:
    return F.interpolate(image.float(), like.shape[:2], mode="bilinear")[0].permute(1, 2, 0).numpy()
