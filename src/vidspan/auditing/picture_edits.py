"""Ways to change the picture. Each takes and gives uint8 (frames, height, width, 3).

All of a video's frames are changed alike, so that no edit adds motion.
"""

from __future__ import annotations

import math

import numpy as np
import torch
import torch.nn.functional as F
from scipy import ndimage
from torch import Tensor

_BATCH_FRAMES = 16
_COMPARED_FRAMES, _MAP_PIXELS = 64, 48
# A place moves if it changes by this share of the largest change, and by this many levels.
_MOVING_SHARE, _MOVING_LEVELS = 0.2, 1.5
_MARGIN_CELLS = 3
_LEAST_SWAPPED = 0.25
# Around a subject that is followed, the picture fades between these many of its lengths.
_KEPT_LENGTHS = 0.55, 0.7
# What stands out from the picture this much as strongly as the moving places do is of the subject,
# if it touches them and takes up no more than this share of the picture.
_STANDS_OUT, _LARGEST_SUBJECT = 0.4, 0.2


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


def warped_points(
    points: np.ndarray,
    size: tuple[int, int],
    *,
    degrees: float = 0,
    shift: tuple[float, float] = (0, 0),
    scale: float = 1,
) -> np.ndarray:
    """Where `warped` takes (..., 2) pixels of a picture of this width and height."""
    cos, sin = (turn(math.radians(degrees)) * scale for turn in (math.cos, math.sin))
    middle = np.divide(size, 2)
    return (points - middle + np.multiply(shift, size)) @ np.array(
        [[cos, sin], [-sin, cos]]
    ) + middle


def with_background(
    pictures: np.ndarray, colour: np.ndarray, rng: np.random.Generator, share: float | None = None
) -> np.ndarray | None:
    """All but the subject is replaced by blotches of an RGB colour, which can show no animal.

    The result is None where no background can be told apart, because nothing moves or nearly
    everything does. In pictures that follow a subject, whose length is this `share` of their side,
    the background moves and the subject is in the middle.
    """
    kept = _subject_area(pictures) if share is None else _middle_area(pictures, share)
    if kept is None or (kept < 0.5).mean() <= (_LEAST_SWAPPED if share is None else 0):
        return None
    blotches = rng.uniform(0.4, 1.6, (1, 1, 9, 12)) * colour[:, None, None]
    other = _resized(torch.from_numpy(blotches), pictures[0]).clip(0, 255)
    behind, changed = (1 - kept) * other + 0.5, np.empty_like(pictures)
    for number, picture in enumerate(pictures):
        changed[number] = kept * picture + behind
    return changed


def _middle_area(pictures: np.ndarray, share: float) -> np.ndarray:
    down, across = (np.linspace(-0.5, 0.5, side) for side in pictures.shape[1:3])
    lengths = np.hypot(down[:, None], across)[..., None] / share
    return np.interp(lengths, _KEPT_LENGTHS, (1, 0))


def _subject_area(pictures: np.ndarray) -> np.ndarray | None:
    """(height, width, 1): 1 in and around every body that ever moves, fading to 0 outside."""
    cell = math.ceil(max(pictures.shape[1:3]) / _MAP_PIXELS)
    parts = pictures[:: math.ceil(len(pictures) / _COMPARED_FRAMES), None]
    maps = torch.cat([F.avg_pool2d(_images(part), cell, ceil_mode=True) for part in parts])
    change = maps - (usual := maps.median(0).values)
    # Flicker changes the whole picture alike.
    change = (change - change.flatten(2).median(2).values[..., None, None]).abs().amax((0, 1))
    if change.max() < _MOVING_LEVELS:
        return None
    moving = (change >= max(_MOVING_SHARE * float(change.max()), _MOVING_LEVELS)).numpy()
    subject = torch.from_numpy(moving | _resting_parts(usual.numpy(), moving)).float()
    around = F.max_pool2d(subject[None, None], 2 * _MARGIN_CELLS + 1, 1, _MARGIN_CELLS)
    return _resized(F.avg_pool2d(around, 3, 1, 1, count_include_pad=False), pictures[0])


def _resting_parts(picture: np.ndarray, moving: np.ndarray) -> np.ndarray:
    """Such as the back of a rat that washes its face. `picture` is (3, height, width)."""
    contrast = np.abs(picture - np.median(picture, (1, 2), keepdims=True)).max(0)
    stands_out = contrast > _STANDS_OUT * np.quantile(contrast[moving], 0.9)
    shapes = ndimage.label(stands_out, np.ones((3, 3)))[0]
    is_small = np.bincount(shapes.ravel())[shapes] <= _LARGEST_SUBJECT * shapes.size
    return stands_out & is_small & np.isin(shapes, shapes[moving])


def _images(pictures: np.ndarray) -> Tensor:
    return torch.from_numpy(pictures.astype(np.float32)).permute(0, 3, 1, 2)


def _resized(image: Tensor, like: np.ndarray) -> np.ndarray:
    return F.interpolate(image.float(), like.shape[:2], mode="bilinear")[0].permute(1, 2, 0).numpy()
