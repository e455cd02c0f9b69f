"""Optical flow from tensor operations: pyramidal Lucas-Kanade, less the camera's own motion."""

from __future__ import annotations

import functools
import math
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from vidspan.models.part import size_of

Size = tuple[int, int]

PICTURE_PIXELS = 96 * 72
_CELLS = 32 * 24
# How often each level of the pyramid is warped, from the finest. Small pictures have fewer levels.
_WARPS = (1, 1, 2, 2)
_LEAST_HALVED_PIXELS = 400
# Deviations of Gaussians, in a level's own pixels.
_WINDOW, _SURROUND = 2.0, 3.0
# Contrast below this share of the brightness is not amplified.
_LEAST_CONTRAST = 0.03
# How strongly a cell without texture keeps the motion of its neighbours.
_SMOOTHNESS = 0.01
# The speeds beyond which a cell counts as an outlier, in each round of fitting the camera.
_SHIFT_ROUNDS, _AFFINE_ROUNDS = (1.0, 0.5, 0.25, 0.12, 0.06), (0.1, 0.1)


class Flow(NamedTuple):
    """Each is (flows, channels, rows, columns), on a grid of at most about 32 x 24 cells.

    The unit of length is a hundredth of the side of a square with the picture's area.
    """

    velocity: Tensor
    """Rightwards and downwards, in those units a frame."""
    texture: Tensor
    """The means of xx, xy and yy of the picture's gradient, which say how sure the velocity is."""
    error: Tensor
    """The mean square of the change that the velocity does not explain."""


def fitted(size: Size, pixels: int) -> Size:
    """`size`, shrunk if it has more than about that area."""
    scale = min(math.sqrt(pixels / (size[0] * size[1])), 1)
    return max(round(size[0] * scale), 2), max(round(size[1] * scale), 2)


def blur(images: Tensor, deviation: float, size: Size | None = None) -> Tensor:
    """A Gaussian blur of the last two axes, which also resizes them. Any runtime has products."""
    height, width = size_of(images)
    rows = constant(_gaussian(size[0] if size else height, height, deviation), images)
    columns = constant(_gaussian(size[1] if size else width, width, deviation).T, images)
    return rows @ (images @ columns)


def constant(values: np.ndarray, like: Tensor) -> Tensor:
    return torch.as_tensor(values, dtype=like.dtype, device=like.device)


@functools.lru_cache(256)
def _gaussian(new: int, old: int, deviation: float) -> np.ndarray:
    centres = (np.arange(new) + 0.5) * (old / new) - 0.5
    weights = np.exp(-0.5 * ((centres[:, None] - np.arange(old)) / deviation) ** 2)
    # Far weights would lead to denormal numbers, which are very slow.
    weights[weights < 1e-6] = 0
    return np.asfortranarray(weights / weights.sum(1, keepdims=True), np.float32)


def gradient(images: Tensor) -> tuple[Tensor, Tensor]:
    """Rightwards and downwards, of (batch, channels, height, width)."""
    wide = F.pad(images, (1, 1, 1, 1), mode="replicate") * 0.5
    return wide[..., 1:-1, 2:] - wide[..., 1:-1, :-2], wide[..., 2:, 1:-1] - wide[..., :-2, 1:-1]


@functools.lru_cache(32)
def places(size: Size) -> np.ndarray:
    """(2, height, width): x and y of each pixel's centre, where the edges lie at -1 and 1."""
    y, x = ((np.arange(side) + 0.5) * (2 / side) - 1 for side in size)
    return np.array(np.meshgrid(x, y), np.float32)


def shrinking(size: Size) -> tuple[np.ndarray, np.ndarray]:
    """What to multiply a picture with, from the left and from the right.

    It then has no more than about `PICTURE_PIXELS`, and is smooth enough to have a gradient.
    """
    height, width = fitted(size, PICTURE_PIXELS)
    deviation = 0.75 * math.sqrt(math.prod(size) / (height * width))
    return _gaussian(height, size[0], deviation), _gaussian(width, size[1], deviation).T


def optical_flow(grey: Tensor) -> Flow:
    """The flow at frames 1, 3, 5... of shrunk grey levels, (batch, frames, height, width).

    Each comes from that frame and its two neighbours. The batch's flows lie end to end.
    """
    height, width = size_of(grey)
    # A logarithm turns a change of exposure into an offset. Its floor keeps dark noise small.
    pyramid = [(grey + (grey.mean((2, 3), True) / 4 + 1)).log()]
    while len(pyramid) < len(_WARPS) and math.prod(size_of(pyramid[-1])) >= _LEAST_HALVED_PIXELS:
        pyramid.append(blur(pyramid[-1], 1.1, _halved(pyramid[-1])))
    shift = None
    for level, warps in reversed([*zip(pyramid, _WARPS, strict=False)]):
        shift, texture, error = _refine(level, shift, warps)
    assert shift is not None
    unit = math.sqrt(height * width) / 100
    velocity = shift * constant(np.reshape([width, height], (2, 1, 1)), grey) / (2 * unit)
    inside = _away_from_bars(grey[:, 1::2].reshape(-1, 1, height, width), *size_of(error))
    return Flow(velocity, texture * inside * unit**2, error)


def _away_from_bars(grey: Tensor, rows: int, columns: int) -> Tensor:
    """0 in and near black bars, whose edges stay still when the camera moves, and 1 elsewhere."""
    least, inside = grey.mean((2, 3), True) / 8 + 1e-3, constant(np.ones(1), grey)
    for axis, size in (3, (rows, 1)), (2, (1, columns)):
        lit = (grey.mean(axis, True) / least - 1).clamp(0, 1)
        inside = inside * blur(lit, size_of(grey)[3 - axis] / max(size), size) ** 16
    return inside


def _halved(images: Tensor) -> Size:
    height, width = size_of(images)
    return (height + 1) // 2, (width + 1) // 2


def _refine(frames: Tensor, shift: Tensor | None, warps: int) -> tuple[Tensor, Tensor, Tensor]:
    """Lucas-Kanade on one level. `shift` is the velocity so far, in the units of `places`."""
    size, cells = size_of(frames), fitted(_halved(frames), _CELLS)
    # Only local contrast is compared, so that changing light and shadows count for little.
    frames = frames - blur(blur(frames, _SURROUND, cells), 0.6, size)
    contrast = blur(frames * frames, _SURROUND, cells) + _LEAST_CONTRAST**2
    frames = frames * blur(contrast.rsqrt(), 0.6, size)
    before, middle, after = (
        each.reshape(-1, 1, *size) for each in (frames[:, :-2:2], frames[:, 1::2], frames[:, 2::2])
    )
    dx, dy = gradient(middle)
    xx, xy, yy = (blur(each, _WINDOW, cells) for each in (dx * dx, dx * dy, dy * dy))
    a, d = xx + _SMOOTHNESS, yy + _SMOOTHNESS
    grid = constant(places(size), frames)
    pixels = constant(np.reshape(size[::-1], (2, 1, 1)) / 2, frames)
    shift = torch.zeros_like(torch.cat([xx, xx], 1)) if shift is None else shift
    for _ in range(warps):
        dense = blur(shift, 0.6, size)
        left = (_sample(after, grid + dense) - _sample(before, grid - dense)) * 0.5
        dense = dense * pixels
        change = dx * dense[:, :1] + dy * dense[:, 1:] - left
        pull = torch.cat([blur(each * change, _WINDOW, cells) for each in (dx, dy)], 1)
        x, y = (pull + blur(shift * (pixels * _SMOOTHNESS), 1.0, cells)).split(1, 1)
        shift = torch.cat([d * x - xy * y, a * y - xy * x], 1) / (a * d - xy * xy) / pixels
    return shift, torch.cat([xx, xy, yy], 1), blur(left * left, _WINDOW, cells)


def _sample(images: Tensor, grid: Tensor) -> Tensor:
    grid = grid.permute(0, 2, 3, 1)
    return F.grid_sample(images, grid, padding_mode="border", align_corners=False)


def without_camera(flow: Flow) -> Flow:
    """Less the affine motion that most of the picture shares, fitted by reweighted least squares.

    Cells count for more near the edge, where a subject is least likely.
    """
    size = size_of(flow.velocity)
    velocity, axes = flow.velocity.flatten(2), constant(places(size), flow.velocity).flatten(1)
    xx, _, yy = flow.texture.flatten(2).split(1, 1)
    votes = (xx + yy) / (xx + yy + 0.02) * (axes.square().sum(0) + 0.1)
    for number, limit in enumerate(_SHIFT_ROUNDS + _AFFINE_ROUNDS):
        weights = votes / (velocity.square().sum(1, True) + limit**2)
        weights = weights / (weights.sum(2, True) + 1e-6)
        velocity = velocity - (weights * velocity).sum(2, True)
        if number >= len(_SHIFT_ROUNDS):
            centred = axes - (weights * axes).sum(2, True)
            spread = (weights * centred * centred).sum(2, True) + 0.01
            velocity = velocity - velocity @ (weights * centred / spread).transpose(1, 2) @ centred
    return flow._replace(velocity=velocity.reshape(-1, 2, *size))
