"""The ResNet skeleton that all sixteen models of the two papers share."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vidspan.geometry import Geometry, Pooling, Window, convolution
from vidspan.models.base import VideoNet
from vidspan.models.papers.blocks import UNIT_FRAMES, BasicBlock, Block, BlockPlan, Bottleneck, conv
from vidspan.streaming import Chain, EdgeStream, Stage, StageStream, Stream, repeat_edges

Places = frozenset[tuple[int, int]]
"""Blocks as (stage, index). Stages are numbered 2 to 5, as res2 to res5, and blocks from 0."""

_BLOCKS = {18: (2, 2, 2, 2), 50: (3, 4, 6, 3)}


def stages(*numbers: int) -> Places:
    """Every block of these stages."""
    return frozenset((stage, index) for stage in numbers for index in range(max(_BLOCKS[50])))


@dataclass(frozen=True)
class Skeleton:
    """Where a model departs from a 2D ResNet run on every frame."""

    depth: Literal[18, 50] = 50
    width: float = 1.0
    stem_frames: int = 1
    stem_time_stride: int = 1
    pool_time: bool = False
    time_strides: tuple[int, ...] = (1, 1, 1, 1)
    pad_time: bool = True
    complete_tail: bool = True
    skip_dead_frames: bool = False
    temporal_first: Places = frozenset()
    """Blocks whose first convolution is 3×1×1."""
    temporal_second: Places = frozenset()
    """Blocks whose second convolution is 3×3×3."""
    depthwise: Places = frozenset()
    tfc: Places = frozenset()
    frames: int = 32
    non_local: Places = frozenset()
    squeeze_excite: Places = frozenset()
    conv4d: Places = frozenset()
    head_pool: int | None = None
    """The side of a sliding average before the global one, as in PyTorchVideo's head."""

    def channels(self, stage: int) -> int:
        return max(int(16 * 2**stage * self.width), 1)

    def block(self, stage: int, index: int, in_channels: int) -> BlockPlan:
        at, first = (stage, index), index == 0
        return BlockPlan(
            in_channels,
            self.channels(stage),
            stride=2 if first and stage > 2 else 1,
            time_stride=self.time_strides[stage - 2] if first else 1,
            time_kernels=(
                3 if at in self.temporal_first else 1,
                3 if at in self.temporal_second else 1,
            ),
            pad_time=self.pad_time,
            depthwise=at in self.depthwise,
            branch="tfc" if at in self.tfc else "non_local" if at in self.non_local else None,
            frames=self.frames,
            squeeze_excite=at in self.squeeze_excite,
            conv4d=at in self.conv4d,
        )


class VideoResNet(VideoNet):
    costly = True

    def __init__(self, skeleton: Skeleton, num_classes: int, pooling: Pooling = "mean") -> None:
        super().__init__()
        self.skeleton, self.pooling = skeleton, pooling
        channels = skeleton.channels(2)
        self.conv1 = conv(
            3,
            channels,
            (skeleton.stem_frames, 7),
            (skeleton.stem_time_stride, 2),
            pad_time=skeleton.pad_time,
        )
        self.bn1 = nn.BatchNorm3d(channels)
        block_type = Bottleneck if skeleton.depth == 50 else BasicBlock
        for stage, count in enumerate(_BLOCKS[skeleton.depth], 2):
            blocks = nn.ModuleList()
            for index in range(count):
                blocks.append(block_type(skeleton.block(stage, index, channels)))
                channels = skeleton.channels(stage) * block_type.expansion
            self.add_module(f"layer{stage - 1}", blocks)
        self.fc = nn.Linear(channels, num_classes)
        for module in self.modules():
            if isinstance(module, nn.Conv3d) and module.groups == 1:
                nn.init.kaiming_normal_(module.weight, mode="fan_out", nonlinearity="relu")

        self.whole_video = bool(
            skeleton.tfc | skeleton.non_local | skeleton.squeeze_excite | skeleton.conv4d
        )
        self.geometry = functools.reduce(Geometry.then, (s.geometry for s in self.stages()))
        if not skeleton.pad_time and skeleton.complete_tail:
            self.geometry = replace(self.geometry, tail="completed")
        self.little_shared = self.geometry.span - skeleton.stem_frames < self.geometry.step
        """Whether neighbouring windows have no output of any layer in common."""
        self.windows_apart = skeleton.skip_dead_frames and self.little_shared
        """Whether each window is computed as a clip of its own."""

    @property
    def mixes_frames(self) -> bool:
        """Whether it is more than an image network run on every frame."""
        return self.whole_video or self.geometry.span > 1 or self.geometry.step > 1

    def blocks(self) -> Iterator[Block]:
        return (module for module in self.modules() if isinstance(module, Block))

    def zero_last_norms(self) -> None:
        """Start blocks as their identity shortcuts, which speeds up training from scratch.

        Blocks that project stay on: their strided shortcuts alone see one pixel in 64.
        """
        for block in self.blocks():
            if block.downsample is None:
                nn.init.zeros_(block.last_norm.weight)

    def _stem(self, clip: Tensor) -> Tensor:
        x = self.bn1(self.conv1(clip.contiguous(memory_format=torch.channels_last_3d)))
        # The two orders agree. A graph's convolution does the ReLU for free; PyTorch's does not.
        return F.relu(self._pool_stem(x)) if self.training else self._pool_stem(F.relu_(x))

    def _pool_stem(self, x: Tensor) -> Tensor:
        if not self.skeleton.pool_time:
            return F.max_pool3d(x, (1, 3, 3), (1, 2, 2), (0, 1, 1))
        return F.max_pool3d(x, 3, 2, 1)

    def _pool_space(self, x: Tensor) -> Tensor:
        if side := self.skeleton.head_pool:
            x = F.avg_pool3d(x.float(), (1, min(side, x.shape[-2]), min(side, x.shape[-1])), 1)
        return x.amax((-2, -1)) if self.pooling == "feature_max" else x.mean((-2, -1))

    def stages(self) -> list[Stage]:
        skeleton, padded = self.skeleton, self.skeleton.pad_time
        stem = convolution(skeleton.stem_frames, skeleton.stem_time_stride, padded=padded)
        if skeleton.pool_time:
            stem = stem.then(convolution(3, 2, padded=padded))
        return [
            Stage(self._stem, stem),
            *(Stage(block, block.geometry) for block in self.blocks()),
            Stage(self._pool_space, convolution(1, padded=padded)),
        ]

    def cut(self, clip: Tensor) -> Tensor:
        """The batch that the layers are given: the clips, V4D's units, or separate windows."""
        frames, geometry = clip.shape[2], self.geometry
        if self.skeleton.conv4d:
            clip = repeat_edges(clip, 0, -frames % UNIT_FRAMES, torch.cat)
            return clip.unflatten(2, (-1, UNIT_FRAMES)).transpose(1, 2).flatten(0, 1)
        if not self.skeleton.pad_time:
            clip = repeat_edges(
                clip, 0, geometry.end(geometry.count(frames) - 1) - frames, torch.cat
            )
        if not self.windows_apart:
            return clip
        windows = clip.unfold(2, geometry.span, geometry.step)[:, :, : geometry.count(frames)]
        return windows.permute(0, 2, 5, 3, 4, 1).flatten(0, 1).movedim(-1, 1)

    def joined(self, features: Tensor, shape: torch.Size) -> Tensor:
        """From the features of `cut` to those of the clips, which had this shape."""
        features = features.unflatten(0, (shape[0], -1)).transpose(1, 2).flatten(2)
        return features[:, :, : shape[2]]

    def window_features(self, clip: Tensor, lengths: Tensor | None = None) -> Tensor:
        x = self._stem(self.cut(clip))
        for block in self.blocks():
            x = block(x, len(x) // len(clip))
        return self.joined(self._pool_space(x), clip.shape)

    def windows(self, frames: int) -> list[Window]:
        if not self.skeleton.conv4d:
            return super().windows(frames)
        # Each 4D convolution reaches one unit further, and res4 and res5 cover a whole unit.
        reach = len(self.skeleton.conv4d)
        return [
            Window(
                max((frame // UNIT_FRAMES - reach) * UNIT_FRAMES, 0),
                min((frame // UNIT_FRAMES + reach + 1) * UNIT_FRAMES, frames) - 1,
                frame,
            )
            for frame in range(frames)
        ]

    def open_stream(self) -> Stream:
        if self.windows_apart:
            return StageStream(Stage(self.window_features, self.geometry), torch.cat)
        edges = [] if self.skeleton.pad_time else [EdgeStream(self.geometry, torch.cat)]
        return Chain([*edges, *(StageStream(stage, torch.cat) for stage in self.stages())])
