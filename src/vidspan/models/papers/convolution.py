"""A 3D convolution that trains faster on a CPU, as a matrix product where that wins."""

from __future__ import annotations

from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# The most pixels of output at which the product wins: for any layer, a 1×1×1 one, and a wide one.
_FEW_PIXELS, _POINTWISE_PIXELS = 4, 64
_WIDE_CHANNELS, _WIDE_PIXELS = 256, 16


class Conv3d(nn.Conv3d):
    """`nn.Conv3d` without groups or dilation, whose weights lie with their channels last.

    The CPU's convolutions vectorise along a picture's rows, and copy the weights into an order of
    their own in every pass. With short rows or many weights, that takes longer than the arithmetic.
    """

    def reset_parameters(self) -> None:
        super().reset_parameters()
        self.weight.data = self.weight.data.contiguous(memory_format=torch.channels_last_3d)

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and x.is_cpu and x.ndim == 5) or torch.compiler.is_compiling():
            return super().forward(x)
        time, down, across = self.stride
        pixels = -(-x.shape[3] // down) * -(-x.shape[4] // across)
        if self.kernel_size == (1, 1, 1) and pixels <= _POINTWISE_PIXELS:
            x = x.movedim(1, -1)
            x = x if self.stride == (1, 1, 1) else x[:, ::time, ::down, ::across]
            return F.linear(x, self.weight.flatten(1), self.bias).movedim(-1, 1)
        if pixels > (_WIDE_PIXELS if self.in_channels >= _WIDE_CHANNELS else _FEW_PIXELS):
            return super().forward(x)
        sources, taps = _sources(tuple(x.shape[2:]), self.kernel_size, self.stride, self.padding)
        rows = F.pad(x.movedim(1, -1).flatten(1, 3), (0, 0, 1, 0))
        patches = rows.index_select(1, sources.flatten()).view(len(x), *sources.shape[:3], -1)
        weight = self.weight.movedim(1, -1).flatten(1, 3)
        weight = weight if len(taps) == weight.shape[1] else weight.index_select(1, taps)
        return F.linear(patches, weight.flatten(1), self.bias).movedim(-1, 1)


@lru_cache(maxsize=64)
def _sources(
    size: tuple[int, int, int],
    kernel: tuple[int, ...],
    stride: tuple[int, ...],
    padding: tuple[int, ...],
) -> tuple[Tensor, Tensor]:
    """(frames, height, width, taps): each output's inputs, counted from 1, with 0 for padding.

    Taps of the kernel that meet nothing but padding are left out. The second tensor lists the rest.
    """
    places = torch.arange(1, size[0] * size[1] * size[2] + 1).view(size)
    places = F.pad(places, [side for amount in padding[::-1] for side in (amount, amount)])
    for axis in range(3):
        places = places.unfold(axis, kernel[axis], stride[axis])
    places = places.flatten(3)
    taps = places.flatten(0, 2).any(0).nonzero()[:, 0]
    return places[..., taps], taps
