"""A paper's network in the form that its graph is made from."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from vidspan.engines.graphs.quantising import Limits
from vidspan.models.papers.blocks import Block
from vidspan.models.papers.layers import TFC
from vidspan.models.papers.resnet import VideoResNet

_SHORT_ROW = 4


class ResNetForGraphs(nn.Module):
    """Takes the parts of a clip, and changes `net`, which must be a copy."""

    def __init__(self, net: VideoResNet, width: int) -> None:
        super().__init__()
        self.net = net
        self._means: dict[str, str] = {}
        blocks = list(net.blocks())
        self._first_turned = _first_to_turn(net, width)
        for block in blocks[self._first_turned :]:
            _turn(block)
        for name, layer in list(net.named_modules()):
            if isinstance(layer, nn.Conv3d):
                layer.weight = nn.Parameter(layer.weight.detach().contiguous())
                if layer.bias is None:  # PyTorch's exporter would give it one of the wrong shape.
                    layer.bias = nn.Parameter(torch.zeros(layer.out_channels))
            elif isinstance(layer, Block) and isinstance(layer.branch, TFC):
                layer.branch = _TFCByConvolution(layer.branch, layer.conv1.in_channels)
                self._means[f"{name}.branch.mean"] = f"{name}.conv1"

    def all_limits(self, limits: Limits) -> Limits:
        """A mean reads the same rounded input as the convolution beside it, and rounds no more."""
        return limits | {mean: limits[conv] for mean, conv in self._means.items() if conv in limits}

    def forward(self, x: Tensor) -> Tensor:
        parts = x.shape[0]
        (stem, _), *_, (pool, _) = self.net.stages()
        blocks = list(self.net.blocks())
        x = stem(x)
        for block in blocks[: self._first_turned]:
            x = block(x, units=parts)
        if turned := blocks[self._first_turned :]:
            # The channels stay last in memory.
            x = x.permute(3, 4, 0, 2, 1).flatten(2, 3)[None].permute(0, 4, 1, 2, 3)
            for block in turned:
                x = block(x)
            x = x.permute(0, 2, 3, 4, 1)[0].unflatten(2, (parts, -1)).permute(2, 4, 3, 0, 1)
        return pool(x)


def has_short_rows(net: VideoResNet, width: int) -> bool:
    return _first_to_turn(net, width) < len([*net.blocks()])


def _first_to_turn(net: VideoResNet, width: int) -> int:
    """From this block on, frames are not mixed and rows are short."""
    blocks, width = list(net.blocks()), -(-width // 4)
    for number, block in enumerate(blocks):
        width = -(-width // (block.conv1.stride[2] * block.conv2.stride[2]))
        if width <= _SHORT_ROW and not any(later.mixes_frames for later in blocks[number:]):
            return number
    return len(blocks)


def _turn(block: Block) -> None:
    """Makes it take (1, channels, height, width, frames).

    A convolution uses each weight for one row of pixels at a time. With rows of two or four, it
    spends its time fetching weights, so the frames of all parts are made to lie along the rows.
    """
    for layer in block.modules():
        if isinstance(layer, nn.Conv3d):
            layer.weight = nn.Parameter(layer.weight.detach().movedim(2, -1))
            for name in "kernel_size", "stride", "padding":
                time, down, across = getattr(layer, name)
                setattr(layer, name, (down, across, time))


class _TFCByConvolution(nn.Module):
    """A convolution takes the mean of the channels without reordering them in memory."""

    def __init__(self, tfc: TFC, channels: int) -> None:
        super().__init__()
        self.tfc, self.mean = (
            tfc,
            nn.Conv3d(channels, 1, 1, (1, tfc.stride, tfc.stride), device="meta"),
        )
        self.mean.weight = nn.Parameter(torch.full((1, channels, 1, 1, 1), 1 / channels))
        self.mean.bias = nn.Parameter(torch.zeros(1))

    def forward(self, x: Tensor) -> Tensor:
        return self.tfc.spread(self.mean(x)[:, 0])
