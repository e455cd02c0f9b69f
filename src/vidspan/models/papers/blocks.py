"""Residual blocks, with a place for each temporal layer. Weights are named as in torchvision."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import torch.nn.functional as F
from torch import Tensor, nn

from vidspan.geometry import Geometry, convolution
from vidspan.models.papers.convolution import Conv3d, widened
from vidspan.models.papers.layers import (
    TFC,
    Conv4d,
    ResidualDepthwise,
    SqueezeExcite3d,
    TemporalLayer,
    TemporalNonLocal,
)

UNIT_FRAMES = 8
"""The length of one of V4D's action units."""


@dataclass(frozen=True)
class BlockPlan:
    in_channels: int
    channels: int
    stride: int = 1
    time_stride: int = 1
    time_kernels: tuple[int, int] = (1, 1)
    """Of the first and second convolution."""
    pad_time: bool = True
    depthwise: bool = False
    branch: Literal["tfc", "non_local"] | None = None
    frames: int = 32
    squeeze_excite: bool = False
    conv4d: bool = False


def conv(
    in_channels: int,
    out_channels: int,
    kernel: tuple[int, int] = (1, 1),
    stride: tuple[int, int] = (1, 1),
    *,
    pad_time: bool = True,
) -> nn.Conv3d:
    """`kernel` and `stride` are (time, space)."""
    time, space = kernel
    return Conv3d(
        in_channels,
        out_channels,
        (time, space, space),
        (stride[0], stride[1], stride[1]),
        (time // 2 if pad_time else 0, space // 2, space // 2),
        bias=False,
    )


class Block(nn.Module):
    expansion: int
    geometry: Geometry
    conv1: nn.Conv3d
    bn1: nn.BatchNorm3d
    conv2: nn.Conv3d

    def __init__(self, plan: BlockPlan, first_stride: int) -> None:
        super().__init__()
        out_channels = plan.channels * self.expansion
        strides = (plan.time_stride, plan.stride)
        self.downsample = None
        if strides != (1, 1) or plan.in_channels != out_channels:
            self.downsample = nn.Sequential(
                conv(plan.in_channels, out_channels, stride=strides), nn.BatchNorm3d(out_channels)
            )
        self.branch: nn.Module | None = None
        if plan.branch == "tfc":
            self.branch = TFC(plan.channels, plan.frames, stride=first_stride)
        elif plan.branch == "non_local":
            self.branch = TemporalNonLocal(plan.in_channels, plan.channels)
        self.depthwise1 = ResidualDepthwise(plan.channels) if plan.depthwise else nn.Identity()
        self.se = SqueezeExcite3d(out_channels) if plan.squeeze_excite else nn.Identity()
        self.conv4d = Conv4d(out_channels, out_channels) if plan.conv4d else None

    @property
    def mixes_frames(self) -> bool:
        """Whether it does more than treat each frame by itself."""
        added = any(isinstance(module, TemporalLayer) for module in self.children())
        return added or self.geometry.span > 1 or self.geometry.step > 1

    @property
    def last_norm(self) -> nn.BatchNorm3d:
        raise NotImplementedError

    def rest(self, x: Tensor) -> Tensor:
        """The main branch after its first activation."""
        raise NotImplementedError

    def forward(self, x: Tensor, units: int = 1) -> Tensor:
        """With V4D, `units` neighbouring entries of the batch belong to one video."""
        out = self.conv1(x)
        if self.branch is not None:
            out = out + self.branch(x)
        out = self.se(self.rest(F.relu_(self.bn1(self.depthwise1(out)))))
        if not self.training and self.geometry.tail == "dropped" and self.geometry.span > 1:
            # Only a batch norm's statistics need the frames that are cut below.
            x = x[:, :, : 1 - self.geometry.span]
        shortcut = x
        if self.downsample is not None:
            shortcut = widened(self.downsample[0], self.downsample[1], x, out.shape[2])
        if shortcut.shape[2] != out.shape[2]:
            # Cut with channels last, or the gradient comes back in the other, slower order.
            shortcut = shortcut.movedim(1, -1)[:, : out.shape[2]].movedim(-1, 1)
        # Changing a view in place would cost its gradient several copies.
        out = F.relu_(out + shortcut if self.training else out.add_(shortcut))
        if self.conv4d is not None:
            videos = out.unflatten(0, (-1, units)).transpose(1, 2)
            out = out + self.conv4d(videos).transpose(1, 2).flatten(0, 1)
        return out


class Bottleneck(Block):
    expansion = 4

    def __init__(self, plan: BlockPlan) -> None:
        super().__init__(plan, first_stride=1)
        first, second = plan.time_kernels
        channels, padded = plan.channels, plan.pad_time
        self.conv1 = conv(plan.in_channels, channels, (first, 1), pad_time=padded)
        self.bn1 = nn.BatchNorm3d(channels)
        self.conv2 = conv(
            channels, channels, (second, 3), (plan.time_stride, plan.stride), pad_time=padded
        )
        self.bn2 = nn.BatchNorm3d(channels)
        self.conv3 = conv(channels, channels * self.expansion)
        self.bn3 = nn.BatchNorm3d(channels * self.expansion)
        reach = first + second - 1 + 2 * plan.depthwise
        self.geometry = convolution(reach, plan.time_stride, padded=padded)

    @property
    def last_norm(self) -> nn.BatchNorm3d:
        return self.bn3

    def rest(self, x: Tensor) -> Tensor:
        return widened(self.conv3, self.bn3, F.relu_(self.bn2(self.conv2(x))))


class BasicBlock(Block):
    """ResNet-18's block. Only its depthwise layers and its branch see other frames."""

    expansion = 1

    def __init__(self, plan: BlockPlan) -> None:
        super().__init__(plan, first_stride=plan.stride)
        self.conv1 = conv(plan.in_channels, plan.channels, (1, 3), (1, plan.stride))
        self.bn1 = nn.BatchNorm3d(plan.channels)
        self.conv2 = conv(plan.channels, plan.channels, (1, 3))
        self.depthwise2 = ResidualDepthwise(plan.channels) if plan.depthwise else nn.Identity()
        self.bn2 = nn.BatchNorm3d(plan.channels)
        self.geometry = convolution(1 + 4 * plan.depthwise, padded=True)

    @property
    def last_norm(self) -> nn.BatchNorm3d:
        return self.bn2

    def rest(self, x: Tensor) -> Tensor:
        return self.bn2(self.depthwise2(self.conv2(x)))
