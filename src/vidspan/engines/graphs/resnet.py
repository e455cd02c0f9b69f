"""The rewrites that make a paper's network faster once it is compiled."""

from __future__ import annotations

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vidspan.models.papers.blocks import Block
from vidspan.models.papers.layers import TFC
from vidspan.models.papers.resnet import VideoResNet

_FEW_PIXELS = 4


class ResNetForGraphs(nn.Module):
    """Takes the parts of a clip, and changes `net`, which must be a copy with its norms folded.

    For as long as no layer has mixed any frames, they are images, and the convolutions are 2D.
    """

    def __init__(self, net: VideoResNet, rounded: bool) -> None:
        super().__init__()
        self.net, stem, blocks = net, net.stages()[0].geometry, list(net.blocks())
        apart = [stem.span == stem.step == 1, *(not block.mixes_frames for block in blocks), True]
        self._flat_stages = [*apart, False].index(False)
        for number, owner in enumerate([net, *blocks]):
            for name, layer in list(owner.named_modules()):
                if isinstance(layer, nn.Conv3d) and (number or name == "conv1"):
                    flat = number < self._flat_stages
                    owner.set_submodule(name, _Conv(layer, flat, patches=not rounded))
                elif isinstance(layer, TFC) and number:
                    owner.set_submodule(name, _TFCByConvolution(layer))

    def forward(self, x: Tensor) -> Tensor:
        parts = x.shape[0]
        for number, (run, _) in enumerate(self.net.stages()):
            if number == 0 < self._flat_stages:
                x = x.movedim(1, -1).flatten(0, 1).movedim(-1, 1)
            elif number == self._flat_stages > 0:
                x = _as_clips(x, parts)
            x = (partial(run, units=parts) if isinstance(run, Block) else run)(x)
        return x if x.ndim == 3 else _as_clips(x, parts)


def _as_clips(images: Tensor, parts: int) -> Tensor:
    """By way of channels last, which is how the convolutions keep theirs."""
    return images.movedim(1, -1).unflatten(0, (parts, -1)).movedim(-1, 1)


class _Conv(nn.Module):
    def __init__(self, layer: nn.Conv3d, flat: bool, patches: bool) -> None:
        super().__init__()
        weight = layer.weight.detach()
        self.weight = nn.Parameter((weight[:, :, 0] if flat else weight).contiguous())
        # PyTorch's exporter gives a 3D convolution that has no bias one of the wrong shape.
        self.bias = nn.Parameter(torch.zeros(len(weight))) if layer.bias is None else layer.bias
        self._groups = layer.groups
        self._stride, self._padding = layer.stride[flat:], tuple(layer.padding[flat:])
        self._side, self._step = layer.kernel_size[1], layer.stride[1]
        spatial = layer.kernel_size[0] == layer.stride[0] == 1 and self._side * self._step > 1
        self._patches = patches and spatial

    def forward(self, x: Tensor) -> Tensor:
        convolve = F.conv2d if self.weight.ndim == 4 else F.conv3d
        side, step = self._side, self._step
        height, width = (-(-length // step) for length in x.shape[-2:])
        if not self._patches or height * width > _FEW_PIXELS:
            return convolve(x, self.weight, self.bias, self._stride, self._padding, 1, self._groups)
        # Along rows this short a convolution is slow. A 1×1 one takes all pixels together.
        x = F.pad(x, [side // 2] * 4)
        patches = [
            x[..., row : row + step * height : step, column : column + step * width : step]
            for row in range(side)
            for column in range(side)
        ]
        weight = self.weight.movedim(1, -1).reshape(len(self.weight), -1, *[1] * (x.ndim - 2))
        return convolve(torch.cat(patches, 1), weight, self.bias)


class _TFCByConvolution(nn.Module):
    """A convolution takes the mean of the channels without reordering them in memory."""

    def __init__(self, tfc: TFC) -> None:
        super().__init__()
        self.tfc = tfc

    def forward(self, x: Tensor) -> Tensor:
        even, step = x.new_full((1, x.shape[1], 1, 1, 1), 1 / x.shape[1]), self.tfc.stride
        return self.tfc.spread(F.conv3d(x, even, x.new_zeros(1), (1, step, step))[:, 0])
