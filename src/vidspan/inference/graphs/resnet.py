"""The papers' networks as graphs.

Layers that mix no frames run as 2D convolutions on (frames, channels, height, width), for as long
as no layer has mixed any. From there on, tensors are (clips, channels, frames, height, width).
"""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor, nn

from vidspan.inference.graphs.graph import Graph, Value
from vidspan.models.blocks import UNIT_FRAMES, BasicBlock, Block, Bottleneck
from vidspan.models.layers import TFC, Conv4d, ResidualDepthwise, SqueezeExcite3d, TemporalNonLocal
from vidspan.models.lean import Norm, folded
from vidspan.models.resnet import VideoResNet

_FEW_PIXELS = 4


class ResNetGraph:
    """`frames` is the clips' length, which only a network with TFC needs to know."""

    def __init__(self, g: Graph, net: VideoResNet, size: tuple[int, int], frames: int | None):
        self._g, self._net, self._size, self._frames = g, net, size, frames
        self._flat = False
        # `_size` and `_flat` describe the newest tensor.

    def clips(self, x: Value) -> Value:
        """(clips, 3, frames, H, W) to (clips, features, windows). V4D's clips are its units."""
        self._flat = False
        return self._run(x)

    def images(self, x: Value) -> Value:
        """One clip as (frames, 3, H, W), to the same. V4D needs a whole number of units."""
        self._flat = True
        return self._run(x)

    def _run(self, x: Value) -> Value:
        g, net, skeleton = self._g, self._net, self._net.skeleton
        if skeleton.stem_frames > 1 or skeleton.stem_time_stride > 1 or skeleton.conv4d:
            x = self._as_clips(x)
        x = g("Relu", self._convolve(g.rounded(x, net.conv1), net.conv1, net.bn1))
        time = (3, 2, 1) if skeleton.pool_time else (1, 1, 0)
        kernel, stride, pad = (
            [t, s, s][self._flat :] for t, s in zip(time, (3, 2, 1), strict=True)
        )
        x = g("MaxPool", x, kernel_shape=kernel, strides=stride, pads=2 * pad)
        self._shrink(2)
        for block in net.blocks():
            x = self._block(x, block)
        if side := skeleton.head_pool:
            kernel = [1, *(min(side, length) for length in self._size)][self._flat :]
            x = g("AveragePool", x, kernel_shape=kernel)
        kind = "ReduceMax" if net.pooling == "feature_max" else "ReduceMean"
        x = g(kind, x, [-2, -1], keepdims=0)
        return g("Unsqueeze", g("Transpose", x, perm=[1, 0]), [0]) if self._flat else x

    def _shrink(self, stride: int) -> None:
        self._size = (-(-self._size[0] // stride), -(-self._size[1] // stride))

    def _as_clips(self, x: Value) -> Value:
        if not self._flat:
            return x
        g, self._flat = self._g, False
        x = g("Transpose", x, perm=[0, 2, 3, 1])
        if self._net.skeleton.conv4d:
            x = g("Reshape", x, [-1, UNIT_FRAMES, *self._size, 3])
        else:
            x = g("Unsqueeze", x, [0])
        return g("Transpose", x, perm=[0, 4, 1, 2, 3])

    def _convolve(self, x: Value, layer: nn.Conv3d, norm: Norm | None) -> Value:
        return self._apply(x, layer, *folded(layer.weight, None, norm))

    def _apply(self, x: Value, layer: nn.Conv3d, weight: Tensor, bias: Tensor) -> Value:
        first = int(self._flat)
        self._shrink(layer.stride[1])
        sides = list(self._size)
        few = sides[0] * sides[1] <= _FEW_PIXELS and layer.kernel_size[0] == layer.stride[0] == 1
        if few and layer.kernel_size[1] * layer.stride[1] > 1 and not self._g.ranges:
            return self._on_patches(x, layer, weight, bias, sides)
        weights = self._g.weights(weight[:, :, 0] if self._flat else weight, layer)
        strides, pads = layer.stride[first:], 2 * tuple(layer.padding[first:])
        return self._g("Conv", x, weights, bias, strides=strides, pads=pads, group=layer.groups)

    def _on_patches(
        self, x: Value, layer: nn.Conv3d, weight: Tensor, bias: Tensor, sides: list[int]
    ) -> Value:
        """Along rows this short a convolution is slow. A 1×1 one takes all pixels together."""
        g, (_, side, _), step = self._g, layer.kernel_size, layer.stride[1]
        if side > 1:
            x = g("Pad", x, 4 * [side // 2], "", [-2, -1])
        starts = [(row, column) for row in range(side) for column in range(side)]
        patches = (
            g(
                "Slice",
                x,
                start,
                np.add(start, step * np.array(sides) - step + 1),
                [-2, -1],
                [step] * 2,
            )
            for start in starts
        )
        weight = weight.movedim(1, -1).flatten(1)[:, :, None, None, None]
        return g(
            "Conv", g("Concat", *patches, axis=1), weight[:, :, 0] if self._flat else weight, bias
        )

    def _block(self, x: Value, block: Block) -> Value:
        g = self._g
        if block.mixes_frames:
            x = self._as_clips(x)
        x, size = g.rounded(x, block.conv1), self._size
        out = g("Relu", self._unit(x, block.conv1, block.depthwise1, block.bn1, block.branch))
        out = g.rounded(out, block.conv2)
        if isinstance(block, Bottleneck):
            out = g("Relu", self._convolve(out, block.conv2, block.bn2))
            out = self._convolve(g.rounded(out, block.conv3), block.conv3, block.bn3)
        else:
            assert isinstance(block, BasicBlock)
            out = self._unit(out, block.conv2, block.depthwise2, block.bn2, None)
        if isinstance(block.se, SqueezeExcite3d):
            out = self._gate(out, block.se)
        if block.geometry.tail == "dropped" and block.geometry.span > 1:
            x = g.cut(x, 2, 0, 1 - block.geometry.span)
        if block.downsample is not None:
            self._size = size
            x = self._convolve(x, *block.downsample)
        out = g("Relu", g("Add", out, x))
        return out if block.conv4d is None else g("Add", out, self._over_units(out, block.conv4d))

    def _unit(
        self, x: Value, layer: nn.Conv3d, depthwise: nn.Module, norm: Norm, branch: nn.Module | None
    ) -> Value:
        """A convolution, its branch, its depthwise layer and its norm."""
        mixes = isinstance(depthwise, ResidualDepthwise)
        out = self._convolve(x, layer, None if mixes else norm)
        if isinstance(branch, TFC):
            out = self._g(
                "Add", out, self._tfc(x, branch, layer.in_channels, None if mixes else norm)
            )
        elif isinstance(branch, TemporalNonLocal):
            out = self._g("Add", out, self._attend(x, branch, norm))
        if not isinstance(depthwise, ResidualDepthwise):
            return out
        kernels = depthwise.conv.weight.detach().clone()
        kernels[:, :, 1] += 1
        out = self._g.rounded(out, depthwise.conv)
        return self._apply(out, depthwise.conv, *folded(kernels, None, norm))

    def _tfc(self, x: Value, tfc: TFC, channels: int, norm: Norm | None) -> Value:
        """The product lands with channels last, which is how the convolutions keep theirs."""
        g, frames, stride = self._g, self._frames, tfc.stride
        assert frames is not None
        even = torch.full((1, channels, 1, 1, 1), 1 / channels)
        mean = g("Conv", x, even, strides=[1, stride, stride])
        mean = g("Transpose", g("Reshape", mean, [1, frames, -1]), perm=[0, 2, 1])
        kernels = folded(tfc.kernels(frames), None, norm)[0].permute(1, 2, 0)
        out = g("Reshape", g("MatMul", mean, kernels), [1, frames, *self._size, -1])
        return g("Transpose", out, perm=[0, 4, 1, 2, 3])

    def _attend(self, x: Value, layer: TemporalNonLocal, norm: Norm) -> Value:
        g, inner = self._g, layer.project.in_features
        tokens = g("Transpose", x, perm=[0, 3, 4, 2, 1])
        query, key, value = (g("MatMul", tokens, w.T) for w in layer.embed.weight.chunk(3))
        scores = g("MatMul", query, g("Transpose", key, perm=[0, 1, 2, 4, 3]))
        mixed = g("MatMul", g("Softmax", g("Mul", scores, inner**-0.5), axis=-1), value)
        out = g("MatMul", mixed, folded(layer.project.weight, None, norm)[0].T)
        return g("Transpose", out, perm=[0, 4, 3, 1, 2])

    def _gate(self, x: Value, layer: SqueezeExcite3d) -> Value:
        g = self._g
        mean = g("ReduceMean", x, [2, 3, 4], keepdims=0)
        hidden = g("Relu", g("MatMul", mean, layer.squeeze.weight.T))
        gate = g("Mul", g("Sigmoid", g("MatMul", hidden, layer.excite.weight.T)), 2.0)
        return g("Mul", x, g("Unsqueeze", gate, [2, 3, 4]))

    def _over_units(self, x: Value, layer: Conv4d) -> Value:
        """With 1×1 pixels in its kernel, it is a 3D convolution of units, frames and pixels."""
        g, channels = self._g, len(layer.weight)
        x = g("Reshape", x, [1, -1, channels, UNIT_FRAMES, self._size[0] * self._size[1]])
        x = g("Transpose", x, perm=[0, 2, 1, 3, 4])
        x = g("Conv", x, layer.weight[..., 0], pads=2 * (1, 1, 0))
        x = g("Transpose", x, perm=[0, 2, 1, 3, 4])
        return g("Reshape", x, [-1, channels, UNIT_FRAMES, *self._size])
