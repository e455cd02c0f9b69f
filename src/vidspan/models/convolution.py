"""A 3D convolution that trains faster on a CPU where the picture has shrunk to a few pixels."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor, nn

_FEW_PIXELS = 16
_DENSE_PIXELS = 4  # Up to here, joining every pixel to every other is cheaper than a 3×3 kernel.


class Conv3d(nn.Conv3d):
    """`nn.Conv3d` without groups or dilation, and in training without bias.

    The CPU's convolution kernels vectorise along a picture's rows, and their backward pass takes
    several times as long as a matrix product when the rows are this short.
    """

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and x.is_cpu and x.ndim == 5):
            return super().forward(x)
        pixels = x.shape[3] * x.shape[4]
        pointwise = self.kernel_size[1:] == (1, 1)
        if pixels > (_FEW_PIXELS if pointwise else _DENSE_PIXELS):
            return super().forward(x)
        x = x.movedim(1, -1)
        if pointwise:
            x = x[:, :, :: self.stride[1], :: self.stride[2]]
            return self._over_time(x, self.weight[..., 0, 0].permute(2, 0, 1)).movedim(-1, 1)
        rows, columns = (self._taps(axis, x.shape[axis + 1]) for axis in (1, 2))
        dense = torch.einsum("oitab,pra,qcb->tpqorci", self.weight, rows, columns)
        out = self._over_time(x.flatten(2), dense.flatten(4).flatten(1, 3))
        return out.unflatten(2, dense.shape[1:4]).movedim(-1, 1)

    def _taps(self, axis: int, length: int) -> Tensor:
        """(outputs, inputs, kernel): 1 where that weight joins that input to that output."""
        kernel, padding = self.kernel_size[axis], int(self.padding[axis])
        inputs = F.pad(torch.eye(length, dtype=self.weight.dtype), (0, 0, padding, padding))
        return inputs.unfold(0, kernel, self.stride[axis])

    def _over_time(self, x: Tensor, kernels: Tensor) -> Tensor:
        """Convolve (batch, frames, ..., inputs) with (time, outputs, inputs)."""
        stride, padding = self.stride[0], int(self.padding[0])
        if len(kernels) == 1:
            return F.linear(x if stride == 1 else x[:, ::stride], kernels[0])
        parts = F.linear(x, kernels.flatten(0, 1))
        if padding:
            parts = F.pad(parts, (0, 0) * (x.ndim - 2) + (padding, padding))
        starts = parts.shape[1] - len(kernels) + 1
        first, *rest = (
            part[:, shift : shift + starts : stride]
            for shift, part in enumerate(parts.chunk(len(kernels), -1))
        )
        return sum(rest, first)
