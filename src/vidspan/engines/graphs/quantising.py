"""Rounding a graph to int8, within the ranges that were measured for its layers."""

from __future__ import annotations

import copy
from collections import OrderedDict
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

from vidspan.engines.graphs.graph import Graph

if TYPE_CHECKING:
    import onnx

Limits = dict[str, tuple[float, float]]

# Without VNNI, a processor adds pairs of products in 16 bits, which 8-bit weights can overflow.
_WEIGHT_LEVELS = 63


class _Rescale(nn.Module):
    def __init__(self, zero: Tensor, scale: Tensor) -> None:
        super().__init__()
        self.gain, self.shift = nn.Parameter(1 / scale), nn.Parameter(-zero / scale)

    def forward(self, x: Tensor) -> Tensor:
        return x * self.gain + self.shift


class _Pointwise(nn.Conv2d):
    """A linear layer of (batch, tokens, channels), as a convolution along the tokens.

    Without VNNI, OpenVINO's linear layers are no faster in int8, while its convolutions are.
    """

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__(layer.in_features, layer.out_features, 1, device="meta")
        self.weight, self.bias = nn.Parameter(layer.weight[..., None, None]), layer.bias

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x[:, None].permute(0, 3, 1, 2)).permute(0, 2, 3, 1).flatten(1, 2)


def _has_vnni() -> bool:
    return bool(getattr(torch.cpu, "_is_vnni_supported", bool)())


@torch.no_grad()
def evened(path: Any, ranges: Mapping[str, Tensor]) -> tuple[Any, Limits]:
    """The path ready to be rounded, and the least and greatest input of each of its layers.

    A few channels of a linear layer's input are far larger than the rest, and would leave those
    too few of 256 levels. So half of that difference moves into the weights (SmoothQuant: Xiao et
    al., 2023).
    """
    limits: Limits = {}
    path = copy.deepcopy(path) if ranges else path
    for name, (least, greatest) in ranges.items():
        layer = path.get_submodule(name)
        if not isinstance(layer, nn.Linear):
            limits[name] = least.min().item(), greatest.max().item()
            continue
        centre, reach = (least + greatest) / 2, ((greatest - least) / 2).clamp(min=1e-3)
        scale = (reach / layer.weight.norm(dim=0).clamp(min=1e-6)).sqrt()
        # Inputs are moved to start at zero, since processors multiply unsigned bytes.
        most = (reach / scale).max().item()
        zero = centre - most * scale
        levels, step = _levels((layer.weight * scale).numpy())
        rounded = torch.from_numpy(levels * step[:, None])
        # Most inputs lie near zero, which after a GELU is far from the middle of the range. The
        # bias makes the output exact there, or the weights' errors would shift every output.
        usual = torch.zeros_like(centre).clamp(least, greatest)
        bias = layer.weight @ usual - rounded @ ((usual - zero) / scale)
        layer.bias = nn.Parameter(bias + (0 if layer.bias is None else layer.bias))
        layer.weight.copy_(rounded)
        product = layer if _has_vnni() else _Pointwise(layer)
        steps = OrderedDict[str, nn.Module](rescale=_Rescale(zero, scale), layer=product)
        path.set_submodule(name, nn.Sequential(steps))
        limits[f"{name}.layer"] = 0, 2 * most
    return path, limits


def with_rounding(model: onnx.ModelProto, limits: Limits) -> onnx.ModelProto:
    """Rounds the weights with these names and their layers' inputs, for all that read those."""
    from onnx.numpy_helper import to_array

    if not limits:
        return model
    g, nodes = Graph(), model.graph.node
    weights = {each.name: each for each in model.graph.initializer if each.name in limits}
    turned = {node.output[0]: node.input[0] for node in nodes if node.op_type == "Transpose"}
    inputs: dict[str, tuple[float, float]] = {}
    unmatched = set(limits)
    for node in nodes:
        if node.op_type in ("Conv", "MatMul", "Gemm"):
            name = turned.get(node.input[1], node.input[1])
            if name in weights:
                inputs.setdefault(node.input[0], limits[name])
                unmatched.discard(name)
    if unmatched:
        raise ValueError(f"No layer of the graph has the weights {min(unmatched)}.")
    for node in nodes:
        # Rounding first gives the same maxima, and the layer before then writes bytes.
        if node.op_type == "MaxPool" and node.output[0] in inputs:
            inputs.setdefault(node.input[0], inputs[node.output[0]])

    renamed = {name: _rounded_weights(g, to_array(each)) for name, each in weights.items()}
    for node in nodes:
        node.input[:] = [renamed.get(name, name) for name in node.input]
        g.nodes.append(node)
        renamed |= {n: _rounded_input(g, n, *inputs[n]) for n in node.output if n in inputs}
    g.inputs += model.graph.input
    g.constants += [each for each in model.graph.initializer if each.name not in weights]
    return g.model({"features": (model.graph.output[0].name, None)})


def _rounded_input(g: Graph, x: str, least: float, greatest: float) -> str:
    reach = max(-least, greatest, 1e-6)
    steps = (reach / 255, np.uint8(0)) if least >= 0 else (reach / 127, np.int8(0))
    return g("DequantizeLinear", g("QuantizeLinear", x, *steps), *steps)


def _rounded_weights(g: Graph, weight: np.ndarray) -> str:
    levels, steps = _levels(weight)
    return g("DequantizeLinear", levels, steps, np.zeros(len(steps), np.int8), axis=0)


def _levels(weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights as whole numbers, and the size of a step for each output."""
    rows = weight.reshape(len(weight), -1)
    steps = np.abs(rows).max(1).clip(min=1e-8) / _WEIGHT_LEVELS
    return (rows / steps[:, None]).round().astype(np.int8).reshape(weight.shape), steps
