"""Writing the parts of an ONNX graph that are no network: rounding, sampling and pooling."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import onnx

Value = str
"""The name of a tensor in a graph."""
Operand = Value | np.ndarray | np.generic | float | Sequence[int]
Shape = Sequence[int | str]
"""Text names an axis that is free."""

OPSET, _IR_VERSION = 18, 8


class Graph:
    def __init__(self) -> None:
        self._onnx: Any = import_module("onnx")  # It loads slowly, and is seldom needed.
        self.inputs: list[onnx.ValueInfoProto] = []
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def input(self, name: str, dtype: type, shape: Shape) -> Value:
        self.inputs.append(self._described(name, dtype, shape))
        return name

    def __call__(self, kind: str, *operands: Operand, **attributes: Any) -> Value:
        """Python's floats become float32, and its whole numbers int64."""
        name, given = f"{kind}:{len(self.nodes)}", [self._value(each) for each in operands]
        self.nodes.append(self._onnx.helper.make_node(kind, given, [name], **attributes))
        return name

    def include(self, model: onnx.ModelProto, *inputs: Value) -> Value:
        """The output of another graph for these inputs."""
        graph = self._onnx.compose.add_prefix_graph(model.graph, f"{len(self.nodes)}/")
        for given, taken in zip(inputs, graph.input, strict=True):
            self.nodes.append(self._onnx.helper.make_node("Identity", [given], [taken.name]))
        self.nodes += graph.node
        self.constants += graph.initializer
        return graph.output[0].name

    def model(self, outputs: Mapping[str, tuple[Value, Shape | None]]) -> onnx.ModelProto:
        """Every output is float32."""
        helper = self._onnx.helper
        parts: list[Any] = [*self.nodes, *self.constants]
        for each in parts:
            # The exporter notes here where on this computer each operation came from.
            each.ClearField("metadata_props")
            each.ClearField("doc_string")
        named = [
            helper.make_node("Identity", [value], [name]) for name, (value, _) in outputs.items()
        ]
        results = [self._described(name, np.float32, shape) for name, (_, shape) in outputs.items()]
        return helper.make_model(
            helper.make_graph(self.nodes + named, "vidspan", self.inputs, results, self.constants),
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=_IR_VERSION,
            producer_name="vidspan",
        )

    def to_float(self, x: Value) -> Value:
        return self("Cast", x, to=1)

    def length(self, x: Value, axis: int) -> Value:
        """(1,)."""
        return self("Gather", self("Shape", x), [axis])

    def count_up(self, length: Operand) -> Value:
        """0, 1, 2 and so on, for a `length` of shape (1,)."""
        return self("Range", 0, self("Squeeze", length), 1)

    def _value(self, operand: Operand) -> Value:
        if isinstance(operand, str):
            return operand
        array, name = np.array(operand), f"constant:{len(self.constants)}"
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self.constants.append(self._onnx.numpy_helper.from_array(array, name))
        return name

    def _described(self, name: str, dtype: type, shape: Shape | None) -> onnx.ValueInfoProto:
        kind = self._onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return self._onnx.helper.make_tensor_value_info(name, kind, shape)
