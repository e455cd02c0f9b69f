"""Finding what moves in a picture, and describing its motion on a grid that follows it."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from vidspan.models.extractors.optical_flow import Flow, blur, constant, gradient, places
from vidspan.models.part import size_of

# The grids have this many rows and columns.
_SIDE = 3
# In the subject's own deviations: how far apart the grid's cells lie, and how wide each is.
_CELL_STEP, _CELL_WIDTH = 1.1, 0.6
_LEAST_ERROR, _DOUBT = 0.003, 2.0
# In the flow's units. Slower motion draws less attention, and faster motion is compressed.
_SLOW, _FAST = 0.25, 2.0


class Description(NamedTuple):
    """The parts of the flow's vector. Each is (runs, channels, cells), and never negative."""

    motion: Tensor
    """Speed to the right, down, left and up."""
    whole: Tensor
    """The same on a grid that is fixed to the picture."""
    boundaries: Tensor
    """The gradient of the velocity: du/dx, dv/dx, du/dy, dv/dy, and their negatives."""
    outline: Tensor
    """The moving edges that are upright, slanted, level and slanted the other way."""
    shape: Tensor
    """One cell: how far the subject is stretched along each of those four directions."""
    amount: Tensor
    """One cell: whether anything moves, how much, how fast, and how far from the middle."""

    def vectors(self) -> Tensor:
        return torch.cat([part.flatten(1) for part in self], 1)

    @classmethod
    def of(cls, vectors: Tensor) -> Description:
        """From (runs, `CHANNELS` or more, ...). Further axes are kept."""
        parts = vectors[:, :CHANNELS].split([math.prod(shape) for shape in _SHAPES], 1)
        pairs = zip(parts, _SHAPES, strict=True)
        return cls(*(part.reshape(-1, *shape, *vectors.shape[2:]) for part, shape in pairs))


class _GridLayout(NamedTuple):
    """A part's side, and its channels' order once x is reversed, or x and y are swapped."""

    side: int
    mirrored: list[int]
    swapped: list[int]


_DIRECTIONS, _ORIENTATIONS = ([2, 1, 0, 3], [1, 0, 3, 2]), ([0, 3, 2, 1], [2, 1, 0, 3])
_LAYOUTS = (
    _GridLayout(_SIDE, *_DIRECTIONS),
    _GridLayout(_SIDE, *_DIRECTIONS),
    _GridLayout(_SIDE, [0, 5, 6, 3, 4, 1, 2, 7], [3, 2, 1, 0, 7, 6, 5, 4]),
    _GridLayout(_SIDE, *_ORIENTATIONS),
    _GridLayout(1, *_ORIENTATIONS),
    _GridLayout(1, [*range(5)], [*range(5)]),
)
_SHAPES = [(len(layout.mirrored), layout.side**2) for layout in _LAYOUTS]
CHANNELS = sum(math.prod(shape) for shape in _SHAPES)
_FIXED = _GridLayout(5, *_DIRECTIONS)
GRID_CHANNELS = 4 * _FIXED.side**2


def on_fixed_grid(velocity: Tensor) -> Tensor:
    """(runs, `GRID_CHANNELS`): the speed in each direction, camera and all, by its place."""
    reach = math.sqrt(math.prod(size_of(velocity))) / 13
    return blur(_rectified(velocity), reach, (_FIXED.side, _FIXED.side)).flatten(1)


def turned_order(mirrored: bool, quarter_turns: int) -> Tensor:
    """The channels' order for a picture that is mirrored, then turned as `torch.rot90` does.

    Those of the fixed grid follow the first `CHANNELS`.
    """
    numbers = torch.arange(CHANNELS + GRID_CHANNELS)[None]
    parts = [*Description.of(numbers), numbers[:, CHANNELS:].unflatten(1, (4, -1))]
    for swap in [False] * mirrored + [False, True] * (quarter_turns % 4):
        for number, layout in enumerate((*_LAYOUTS, _FIXED)):
            order = layout.swapped if swap else layout.mirrored
            grid = parts[number][:, order].unflatten(2, (layout.side, layout.side))
            parts[number] = (grid.mT if swap else grid.flip(3)).flatten(2)
    return torch.cat([part.flatten() for part in parts])


def describe(first: Flow, second: Flow) -> Description:
    """Of the second of two successive flows, where the first bears it out."""
    velocity, error = second.velocity, (first.error + second.error) / 2
    texture = (first.texture + second.texture) / 2
    belief = _belief(first.velocity, second.velocity, texture, error)
    speed = (velocity.square().sum(1, True) + 1e-8).sqrt()
    moving = belief * speed / (speed + _SLOW)
    attention = blur(moving, 1.0).square() + 1e-7
    subject = _locate(attention)

    xx, xy, yy = texture.split(1, 1)
    maps = [
        _rectified(velocity) * (belief * _compressed(speed) / speed),
        _compressed(_rectified(torch.cat(gradient(velocity * 2), 1))) * belief,
        _rectified(torch.cat([xx - yy, 2 * xy], 1)) * (moving / (xx + yy + 0.01)),
    ]
    mass = subject.pool(belief).sum(2, True) + 3
    area = attention.mean((2, 3))
    present = area / (area + 1e-4)
    weights = attention * belief
    pace = (weights * speed).sum((2, 3)) / (weights.sum((2, 3)) + 1e-4)
    size = subject.deviation.square().mean(1, True).sqrt()
    amount = [
        present,
        (area * 1e5).log1p() / 8,
        (2 * pace).log1p(),
        (0.3 * pace / size).log1p(),
        (subject.centre.square().sum(1, True) + 1e-6).sqrt() * present,
    ]
    wide, tall = subject.deviation.split(1, 1)
    stretch = torch.cat([(tall / wide).log(), -subject.slant], 1) * present
    motion, boundaries, outline = (subject.pool(each) / mass for each in maps)
    whole = blur(maps[0], math.sqrt(math.prod(size_of(speed))) / 6, (_SIDE, _SIDE)).flatten(2)
    shape = _rectified(stretch)[..., None]
    return Description(motion, whole, boundaries, outline, shape, torch.stack(amount, 1))


def _belief(first: Tensor, second: Tensor, texture: Tensor, error: Tensor) -> Tensor:
    """From 0 to 1: whether the motion is real. Noise does not move the same way twice running."""
    (u, v), (p, q), (xx, xy, yy) = first.split(1, 1), second.split(1, 1), texture.split(1, 1)
    explained = F.relu(blur(xx * u * p + xy * (u * q + v * p) + yy * v * q, 0.8))
    odds = (explained / (blur(error, 0.8) + _LEAST_ERROR)).square()
    return odds / (odds + _DOUBT)


class _Subject(NamedTuple):
    """Lengths are in sides of a square with the picture's area."""

    centre: Tensor
    deviation: Tensor
    """Both are (runs, 2), along x and y."""
    slant: Tensor
    """(runs, 1): the correlation of x and y."""
    offsets: Tensor
    """(runs, 2, rows, columns): from the centre to each place, in deviations."""

    def pool(self, maps: Tensor) -> Tensor:
        """(runs, channels, rows, columns) to their sums in each cell of the subject's grid."""
        cells = constant((np.arange(_SIDE)[:, None] - (_SIDE - 1) / 2) * _CELL_STEP, maps)
        columns, rows = (
            (((each[:, None] - cells) / _CELL_WIDTH).square() * -0.5).clamp(min=-20).exp()
            for each in (self.offsets[:, 0, 0], self.offsets[:, 1, :, 0])
        )
        return (rows[:, None] @ maps @ columns.transpose(1, 2)[:, None]).flatten(2)


def _locate(attention: Tensor) -> _Subject:
    """Its moments. If nothing or everything moves, the subject is the whole picture."""
    rows, columns = size_of(attention)
    sides = np.array([columns, rows])[:, None, None] / (2 * math.sqrt(rows * columns))
    axes, weights = constant(places((rows, columns)) * sides, attention), attention
    for _ in range(2):
        shares = weights / weights.sum((2, 3), True)
        centre = (shares * axes).sum((2, 3), True)
        deviation = ((shares * (axes - centre).square()).sum((2, 3), True) + 4e-4).sqrt()
        offsets = (axes - centre) / deviation
        # The second round discounts stray motion far from the subject.
        weights = attention / (1 + (offsets.square().sum(1, True) / 5).square())
    slant = (shares * offsets[:, :1] * offsets[:, 1:]).sum((2, 3))
    return _Subject(centre.flatten(1), deviation.flatten(1), slant, offsets)


def _rectified(maps: Tensor) -> Tensor:
    return F.relu(torch.cat([maps, -maps], 1))


def _compressed(speed: Tensor) -> Tensor:
    return (speed / _FAST + 1).log() * _FAST
