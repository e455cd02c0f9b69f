"""The small models as graphs. Between the tower and the classifier, tensors are (1, C, windows)."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from vidspan.inference.graphs.encoder import encode
from vidspan.inference.graphs.graph import FAR_BELOW, Graph, Value
from vidspan.models.motion import GREY, GRID, TemporalBlock, Tower, WholeVideoBlock
from vidspan.models.small import SmallNet


def small_features(g: Graph, net: SmallNet, images: Value, size: tuple[int, int]) -> Value:
    """One clip of any length, normalised (frames, 3, height, width), to (1, features, windows)."""
    motion, geometry = net.motion, net.geometry
    last = g("Sub", g.length(images, 0), 1)
    windows = g("Add", g("Div", last, geometry.step), 1)
    reach = g("Add", g("Mul", g("Sub", windows, 1), geometry.step), geometry.span)
    places = g("Min", g("Max", g("Sub", g.count_up(reach), geometry.padding), 0), last)
    shrunk = _shrink(g, images, size, motion.size or size)
    x = _look(g, motion.tower, g("Gather", shrunk, places), motion.size or size)
    for block in motion.blocks:
        assert isinstance(block, TemporalBlock)
        layers: list[Any] = list(block.branch)
        first, norm1, _, _, second, norm2 = layers
        branch = g.convolve(g("Relu", g.convolve(x, first, norm1)), second, norm2)
        x = g(
            "Relu", g("Add", g.cut(x, 2, block.reach, -block.reach) if block.reach else x, branch)
        )
    if motion.whole is not None:
        x = _whole(g, motion.whole, x, windows)
    if net.encoder is None:
        return x
    starts = g("Mul", g.count_up(g("Add", g("Div", last, net.key_step), 1)), net.key_step)
    keys = g("Gather", images, g("Min", g("Add", starts, net.key_step // 2), last))
    own = g("Div", g.count_up(windows), net.key_step // geometry.step)
    return g(
        "Concat", x, _along_time(g, g("Gather", encode(g, net.encoder, keys, size), own)), axis=1
    )


def _look(g: Graph, tower: Tower, images: Value, size: tuple[int, int]) -> Value:
    """Normalised (frames, 3, height, width) to a vector for each whole run of frames."""
    x = images if tower.geometry.span == 1 else _with_changes(g, tower, images)
    for convolution, norm, _ in tower.layers():
        x = g("Relu", g.convolve(x, convolution, norm))
        size = (-(-size[0] // convolution.stride[0]), -(-size[1] // convolution.stride[1]))
    where = _shrink(g, g.convolve(x, tower.place), size, GRID)
    parts = [g(kind, x, [2, 3], keepdims=0) for kind in ("ReduceMean", "ReduceMax")]
    x = g("Concat", *parts, g("Flatten", g("Transpose", where, perm=[0, 2, 3, 1])), axis=1)
    return _along_time(g, g("Relu", g.linear(x, tower.project, tower.norm)))


def _with_changes(g: Graph, tower: Tower, images: Value) -> Value:
    span, step = tower.geometry.span, tower.geometry.step

    def every(x: Value, first: int, of: int) -> Value:
        """Entry `first` of each run of this many."""
        return g.cut(x, 0, first, first - of + 1 or None, step)

    grey = g("Conv", images, np.reshape(GREY, (1, 3, 1, 1)))
    change = g("Sub", g.cut(grey, 0, 1), g.cut(grey, 0, 0, -1))
    change = g("Mul", g("Log", g("Add", g("Abs", change), 1.0)), g("Sign", change))
    changes = [every(change, first, span - 1) for first in range(span - 1)]
    middle = every(images, span // 2, span)
    return g("Concat", middle, *changes, g("Abs", changes[span // 2]), axis=1)


def _along_time(g: Graph, rows: Value) -> Value:
    return g("Unsqueeze", g("Transpose", rows, perm=[1, 0]), [0])


def _shrink(g: Graph, x: Value, size: tuple[int, int], wanted: tuple[int, int]) -> Value:
    """Adaptive average pooling, which ONNX lacks, as two matrix products."""
    if size == wanted:
        return x
    rows, columns = (_averaging(*pair) for pair in zip(size, wanted, strict=True))
    return g("MatMul", rows.T, g("MatMul", x, columns))


def _averaging(source: int, target: int) -> Tensor:
    return F.adaptive_avg_pool1d(torch.eye(source), target)


def _whole(g: Graph, block: WholeVideoBlock, x: Value, windows: Value) -> Value:
    parts, narrow = block.parts, g.convolve(x, block.narrow)
    numbers, places = np.arange(parts)[:, None], g.count_up(windows)
    first = g("Div", g("Mul", numbers, windows), parts)
    end = g("Div", g("Add", g("Mul", numbers + 1, windows), parts - 1), parts)
    inside = g("And", g("GreaterOrEqual", places, first), g("Less", places, end))
    rows = g("Unsqueeze", narrow, [2])
    sums = g("ReduceSum", g("Where", inside, rows, 0.0), [3], keepdims=0)
    means = g("Div", sums, g.to_float(g("Squeeze", g("Sub", end, first), [1])))
    peaks = g("ReduceMax", g("Where", inside, rows, FAR_BELOW), [3], keepdims=0)
    summary = g("Flatten", g("Concat", means, peaks, axis=1))
    mixed = g("MatMul", summary, block.tfc.weight.permute(1, 3, 0, 2).flatten(2).flatten(0, 1))
    mixed = g("Reshape", g("Relu", mixed), [1, -1, parts])
    spread = g("Resize", mixed, "", "", windows, mode="linear", axes=[2])
    return g("Relu", g("Add", x, g.convolve(spread, block.widen)))
