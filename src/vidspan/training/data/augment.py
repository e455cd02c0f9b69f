"""Random changes to a training clip. One draw applies to all its frames, so no motion is added."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

_SHIFT = 0.05
_ZOOM = 0.1
_CONTRAST = 0.2
_BRIGHTNESS = 0.2
SPEED = 0.15


def change_picture(
    frames: np.ndarray,
    names: Collection[str],
    cut: tuple[int, int, int] | None,
    rng: np.random.Generator,
) -> Tensor:
    """uint8 (frames, H, W, 3), in and out. `cut` is as `Plan.cut_sides` gives it."""
    clip = torch.from_numpy(frames)
    size = frames.shape[1:3]
    if cut:
        side = min(int(rng.integers(cut[0], cut[1] + 1)), *size)
        top, left = (rng.integers(length - side + 1) for length in size)
        clip, size = clip[:, top : top + side, left : left + side], (cut[2], cut[2])
    if "shift" in names or "zoom" in names:
        zoom = 1 + rng.uniform(-_ZOOM, _ZOOM) * ("zoom" in names)
        for axis in 1, 2:
            length = clip.shape[axis]
            kept = max(round(length * zoom), 1)
            shift = rng.uniform(-1, 1) * max(_SHIFT * length, 1) * ("shift" in names)
            places = torch.arange(kept) + round((length - kept) / 2 + shift)
            clip = _take(clip, axis, places.clamp(0, length - 1))
    if "rotate" in names:
        clip = clip.rot90(int(rng.integers(4)), (1, 2))
    if clip.shape[1:3] != size:
        images = clip.contiguous().permute(0, 3, 1, 2)
        clip = F.interpolate(images, size, mode="bilinear").permute(0, 2, 3, 1)
    if "flip" in names and rng.random() < 0.5:
        clip = clip.flip(2)
    if "erase" in names and rng.random() < 0.5:
        height, width = (max(round(n * rng.uniform(0.15, 0.4)), 1) for n in size)
        top, left = rng.integers(size[0] - height + 1), rng.integers(size[1] - width + 1)
        clip[:, top : top + height, left : left + width] = int(rng.integers(256))
    return clip


def _take(clip: Tensor, axis: int, places: Tensor) -> Tensor:
    """Rows or columns. Picking single bytes from whole rows is faster than picking pixels."""
    if axis == 1:
        return clip.index_select(1, places)
    columns = (3 * places[:, None] + torch.arange(3)).flatten().numpy()
    rows = np.take(clip.flatten(2).numpy(), columns, axis=2)
    return torch.from_numpy(rows).unflatten(2, (-1, 3))


def draw_light(clips: int, rng: np.random.Generator) -> Tensor:
    """(2, clips, 1, 1, 1, 1): a gain and an offset for each normalised clip."""
    gain = 1 + rng.uniform(-_CONTRAST, _CONTRAST, clips)
    offset = rng.uniform(-_BRIGHTNESS, _BRIGHTNESS, clips)
    return torch.from_numpy(np.stack([gain, offset])).float().view(2, clips, 1, 1, 1, 1)


def between(frames: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Frames at fractional places, blended from their two neighbours."""
    first = places.astype(np.int64)
    share = np.round((places - first) * 128).astype(np.uint16)[:, None, None, None]
    second = np.minimum(first + 1, len(frames) - 1)
    return ((frames[first] * (128 - share) + frames[second] * share + 64) >> 7).astype(np.uint8)
