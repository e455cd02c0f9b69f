"""Writing an ONNX graph, one operation at a time."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

from vidspan.models.lean import Norm, folded

if TYPE_CHECKING:
    import onnx

Value = str
"""The name of a tensor in a graph."""
Operand = Value | Tensor | np.ndarray | float | Sequence[int]
Shape = Sequence[int | str]
"""Text names an axis that is free."""

FAR_BELOW = -1e30
"""What a masked value becomes before a maximum."""
_END = 2**62
_OPSET, _IR_VERSION = 18, 8
# Without VNNI, a processor adds pairs of products in 16 bits, which 8-bit weights can overflow.
_WEIGHT_LEVELS = 63


class Graph:
    """`ranges` asks for int8: for each layer, the (2, channels) least and greatest of its input."""

    def __init__(self, ranges: Mapping[nn.Module, Tensor] | None = None) -> None:
        self.ranges = ranges or {}
        self._inputs: list[tuple[Value, type, Shape]] = []
        self._nodes: list[tuple[str, list[Value], Value, dict[str, Any]]] = []
        self._constants: dict[Value, np.ndarray] = {}

    def input(self, name: str, dtype: type, shape: Shape) -> Value:
        self._inputs.append((name, dtype, shape))
        return name

    def __call__(self, kind: str, *operands: Operand, **attributes: Any) -> Value:
        """Python's floats become float32, and its whole numbers int64."""
        name = f"{kind}_{len(self._nodes)}"
        self._nodes.append((kind, [self._value(each) for each in operands], name, attributes))
        return name

    def _value(self, operand: Operand) -> Value:
        if isinstance(operand, str):
            return operand
        array = operand.detach().cpu().numpy() if isinstance(operand, Tensor) else np.array(operand)
        name = f"constant_{len(self._constants)}"
        self._constants[name] = array.astype(np.float32) if array.dtype.kind == "f" else array
        return name

    def model(self, outputs: Mapping[str, tuple[Value, Shape | None]]) -> onnx.ModelProto:
        """Every output is float32."""
        from onnx import helper, numpy_helper

        def described(name: str, dtype: type, shape: Shape | None) -> onnx.ValueInfoProto:
            kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
            return helper.make_tensor_value_info(name, kind, shape)

        model = helper.make_model(
            helper.make_graph(
                [helper.make_node(kind, ins, [out], **rest) for kind, ins, out, rest in self._nodes]
                + [helper.make_node("Identity", [own], [n]) for n, (own, _) in outputs.items()],
                "vidspan",
                [described(*each) for each in self._inputs],
                [described(name, np.float32, shape) for name, (_, shape) in outputs.items()],
            ),
            opset_imports=[helper.make_opsetid("", _OPSET)],
            ir_version=_IR_VERSION,
            producer_name="vidspan",
        )
        for name, array in self._constants.items():
            model.graph.initializer.append(numpy_helper.from_array(array, name))
        return model

    def to_float(self, x: Value) -> Value:
        return self("Cast", x, to=1)

    def length(self, x: Value, axis: int) -> Value:
        """(1,)."""
        return self("Gather", self("Shape", x), [axis])

    def count_up(self, length: Operand) -> Value:
        """0, 1, 2 and so on, for a `length` of shape (1,)."""
        return self("Range", 0, self("Squeeze", length), 1)

    def cut(
        self, x: Value, axis: int, start: int, stop: Value | int | None = None, step: int = 1
    ) -> Value:
        end = stop if isinstance(stop, str) else [_END if stop is None else stop]
        return self("Slice", x, [start], end, [axis], [step])

    def rounded(self, x: Value, layer: nn.Module) -> Value:
        """The input of `layer`, in 8 bits if that is asked for."""
        if layer not in self.ranges:
            return x
        least, greatest = self.ranges[layer]
        return self.round_between(x, least.min().item(), greatest.max().item())

    def round_between(self, x: Value, least: float, greatest: float) -> Value:
        reach = max(-least, greatest, 1e-6)
        steps = (reach / 127, np.array(0, np.int8))
        if least >= 0:
            steps = (reach / 255, np.array(0, np.uint8))
        return self("DequantizeLinear", self("QuantizeLinear", x, *steps), *steps)

    def weights(self, weight: Tensor, layer: nn.Module) -> Operand:
        """(outputs, ...), rounded if the input of `layer` is."""
        if layer not in self.ranges:
            return weight
        steps = weight.flatten(1).abs().amax(1).clamp(min=1e-8) / _WEIGHT_LEVELS
        levels = (weight.movedim(0, -1) / steps).movedim(-1, 0).round().to(torch.int8)
        return self("DequantizeLinear", levels, steps, np.zeros(len(steps), np.int8), axis=0)

    def convolve(self, x: Value, layer: nn.Conv1d | nn.Conv2d, norm: Norm | None = None) -> Value:
        steps = {"strides": layer.stride, "dilations": layer.dilation}
        weights = folded(layer.weight, layer.bias, norm)
        return self("Conv", x, *weights, pads=2 * tuple(layer.padding), **steps)

    def linear(self, x: Value, layer: nn.Linear, norm: Norm | None = None) -> Value:
        """Along the last axis."""
        return self.affine(x, layer, *folded(layer.weight, layer.bias, norm))

    def affine(self, x: Value, layer: nn.Module, weight: Tensor, bias: Tensor) -> Value:
        weights = self.weights(weight, layer)
        turned = self("Transpose", weights) if isinstance(weights, str) else weight.T
        product = self("MatMul", x, turned)
        return self("Add", product, bias) if bias.any() else product
