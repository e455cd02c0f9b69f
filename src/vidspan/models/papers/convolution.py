"""3D convolutions that train faster on a CPU, as matrix products where those win."""

from __future__ import annotations

from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor, nn

# The most pixels of output at which the product wins: for any layer, a 1×1×1 one, and a wide one.
_FEW_PIXELS, _POINTWISE_PIXELS = 4, 64
_WIDE_CHANNELS, _WIDE_PIXELS = 256, 16
# The inputs' covariance is quicker than a batch norm if they are few, and the pixels many.
_NARROW_CHANNELS, _PIXELS_PER_CHANNEL = 128, 16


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


def widened(conv: nn.Module, norm: nn.Module, x: Tensor, frames: int | None = None) -> Tensor:
    """`norm(conv(x))` of a 1×1×1 convolution. Frames after the first `frames` may be left out.

    The mean and variance of the outputs follow from the mean and covariance of the fewer inputs.
    So the norm can be folded into the weights in training too, and never passes over the outputs.
    """
    if not (type(conv) is Conv3d and type(norm) is nn.BatchNorm3d and _folds(conv, norm, x)):
        return norm(conv(x))
    x, weight = x.movedim(1, -1), conv.weight.flatten(1)
    centre = x.flatten(0, 3).mean(0)
    x = x - centre
    rows = x.flatten(0, 3)
    variance = (weight @ (rows.T @ rows / len(rows)) * weight).sum(1).clamp(min=0)
    with torch.no_grad():
        found = weight @ centre, variance * len(rows) / (len(rows) - 1)
        means, variances, count = norm.buffers()
        count += 1
        for running, of_batch in zip((means, variances), found, strict=True):
            running.lerp_(of_batch, 1 / int(count) if norm.momentum is None else norm.momentum)
    weight = weight * (norm.weight * (variance + norm.eps).rsqrt())[:, None]
    x = x if frames in (None, x.shape[1]) else x[:, :frames].contiguous()
    return F.linear(x, weight, norm.bias).movedim(-1, 1)


def _folds(conv: Conv3d, norm: nn.BatchNorm3d, x: Tensor) -> bool:
    if not (norm.training and x.is_cpu) or torch.compiler.is_compiling():
        return False
    channels = conv.in_channels
    return (
        conv.stride == (1, 1, 1)
        and channels <= min(_NARROW_CHANNELS, conv.out_channels // 4)
        and x.numel() >= _PIXELS_PER_CHANNEL * channels**2
        and norm.track_running_stats
        and not torch.is_autocast_enabled("cpu")
    )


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
