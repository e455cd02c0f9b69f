"""DINOv2-small as a graph."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn

from vidspan.inference.graphs.graph import Graph, Value
from vidspan.models.dinov2 import HEADS, DinoV2Small, whole_patches


def encode(g: Graph, encoder: DinoV2Small, images: Value, size: tuple[int, int]) -> Value:
    """Normalised images (n, 3, height, width) of this `size` to (n, 384)."""
    fitted, width = whole_patches(size), encoder.num_features
    if fitted != size:
        images = g("Resize", images, "", "", fitted, mode="linear", axes=[2, 3])
    patches = g("Conv", images, encoder.patches.weight, strides=encoder.patches.stride)
    tokens = g("Transpose", g("Reshape", patches, [0, width, -1]), perm=[0, 2, 1])
    with torch.no_grad():
        # What a black image gives is all that does not depend on the image.
        rest = encoder.embed(encoder.positions.new_zeros(1, 3, *fitted))
    tokens = g("Add", g("Pad", tokens, [0, 1, 0, 0, 0, 0]), rest)
    for block in encoder.layers():
        last = block is encoder.blocks[-1]
        mixed = _attend(g, _normed_linear(g, tokens, block.norm1, block.qkv), width, last)
        tokens = g.cut(tokens, 1, 0, 1) if last else tokens
        tokens = g("Add", tokens, _scaled_linear(g, mixed, block.project, block.scale1))
        hidden = _gelu(g, _normed_linear(g, tokens, block.norm2, block.fc1))
        tokens = g("Add", tokens, _scaled_linear(g, hidden, block.fc2, block.scale2))
    norm = encoder.norm
    tokens = g("LayerNormalization", tokens, norm.weight, norm.bias, epsilon=norm.eps)
    return g("Squeeze", tokens, [1])


def _attend(g: Graph, qkv: Value, width: int, only_first: bool) -> Value:
    """Nothing but the class token is read after the last block."""
    query, key, value = (
        g(
            "Transpose",
            g("Reshape", g.cut(qkv, 2, n * width, (n + 1) * width), [0, 0, HEADS, width // HEADS]),
            perm=order,
        )
        for n, order in enumerate([(0, 2, 1, 3), (0, 2, 3, 1), (0, 2, 1, 3)])
    )
    query = g.cut(query, 2, 0, 1) if only_first else query
    scores = g("Mul", g("MatMul", query, key), (width // HEADS) ** -0.5)
    mixed = g("MatMul", g("Softmax", scores, axis=3), value)
    return g("Reshape", g("Transpose", mixed, perm=[0, 2, 1, 3]), [0, 0, width])


def _gelu(g: Graph, x: Value) -> Value:
    return g("Mul", g("Mul", x, g("Add", g("Erf", g("Div", x, math.sqrt(2))), 1.0)), 0.5)


def _evening(g: Graph, layer: nn.Linear, weight: Tensor) -> tuple[Tensor, Tensor, float]:
    """A centre and a scale for each input channel, and how far the channels then reach.

    A few channels are far larger than the rest, and would leave those too few of 256 levels. So
    half of that difference moves into the weights (SmoothQuant: Xiao et al., 2023).
    """
    least, greatest = g.ranges[layer]
    reach = ((greatest - least) / 2).clamp(min=1e-3)
    scale = (reach / weight.abs().amax(0).clamp(min=1e-6)).sqrt()
    return (least + greatest) / 2, scale, (reach / scale).max().item()


def _normed_linear(g: Graph, x: Value, norm: nn.LayerNorm, layer: nn.Linear) -> Value:
    gain, shift = norm.weight.detach(), norm.bias.detach()
    if layer not in g.ranges:
        return g.linear(g("LayerNormalization", x, gain, shift, epsilon=norm.eps), layer)
    weight, bias = layer.weight.detach(), layer.bias.detach()
    centre, scale, reach = _evening(g, layer, weight)
    x = g("LayerNormalization", x, gain / scale, (shift - centre) / scale, epsilon=norm.eps)
    x = g.round_between(x, -reach, reach)
    return g.affine(x, layer, weight * scale, bias + weight @ centre)


def _scaled_linear(g: Graph, x: Value, layer: nn.Linear, gain: Tensor) -> Value:
    weight = (layer.weight * gain[:, None]).detach()
    bias = (layer.bias * gain).detach()
    if layer in g.ranges:
        centre, scale, reach = _evening(g, layer, weight)
        x = g.round_between(g("Add", g("Mul", x, 1 / scale), -centre / scale), -reach, reach)
        weight, bias = weight * scale, bias + weight @ centre
    return g.affine(x, layer, weight, bias)
