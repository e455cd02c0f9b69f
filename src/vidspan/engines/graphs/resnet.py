"""A paper's network in the form that its graph is made from."""

from __future__ import annotations

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from vidspan.models.papers.blocks import Block
from vidspan.models.papers.layers import TFC
from vidspan.models.papers.resnet import VideoResNet


class ResNetForGraphs(nn.Module):
    """Takes the parts of a clip, and changes `net`, which must be a copy."""

    def __init__(self, net: VideoResNet) -> None:
        super().__init__()
        self.net = net
        for name, layer in list(net.named_modules()):
            if isinstance(layer, nn.Conv3d):
                layer.weight = nn.Parameter(layer.weight.detach().contiguous())
                if layer.bias is None:  # PyTorch's exporter would give it one of the wrong shape.
                    layer.bias = nn.Parameter(torch.zeros(layer.out_channels))
            elif isinstance(layer, TFC):
                net.set_submodule(name, _TFCByConvolution(layer))

    def forward(self, x: Tensor) -> Tensor:
        parts = x.shape[0]
        for run, _ in self.net.stages():
            x = run(x, units=parts) if isinstance(run, Block) else run(x)
        return x


class _TFCByConvolution(nn.Module):
    """A convolution takes the mean of the channels without reordering them in memory."""

    def __init__(self, tfc: TFC) -> None:
        super().__init__()
        self.tfc = tfc

    def forward(self, x: Tensor) -> Tensor:
        even, step = x.new_full((1, x.shape[1], 1, 1, 1), 1 / x.shape[1]), self.tfc.stride
        return self.tfc.spread(F.conv3d(x, even, x.new_zeros(1), (1, step, step))[:, 0])
