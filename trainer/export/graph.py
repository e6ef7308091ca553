"""A small builder of ONNX graphs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, compose, helper, numpy_helper, version_converter

OPSET, IR_VERSION = 18, 10  # pinned, so that a board's older onnxruntime loads the file

Shape = list[int | str]


class Graph:
    """`graph.Add(x, 1.0)` adds a node, and returns the name of its output.

    An input that is not a name becomes a constant: float32 if it is real, and int64 if it is a
    Python int or a list of them.
    """

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._outputs: list[onnx.ValueInfoProto] = []
        self._named: list[onnx.ValueInfoProto] = []

    def __getattr__(self, operator: str) -> Any:
        def add(*inputs: Any, **attributes: Any) -> str:
            name = f"{operator}{len(self._nodes)}"
            names = [self._name(each) for each in inputs]
            self._nodes.append(helper.make_node(operator, names, [name], **attributes))
            return name

        return add

    def input(self, name: str, element: int, shape: Shape) -> str:
        self._inputs.append(helper.make_tensor_value_info(name, element, shape))
        return name

    def output(self, name: str, value: str, shape: Shape, element: int = TensorProto.FLOAT) -> None:
        self._nodes.append(helper.make_node("Identity", [value], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, element, shape))

    def named(self, name: str, value: str, shape: Shape) -> str:
        """Give an inner tensor of float32 a name, by which the graph can be cut there."""
        self._nodes.append(helper.make_node("Identity", [value], [name]))
        self._named.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
        return name

    def constant(self, array: Any) -> str:
        """Of the array's own type."""
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(array, name))
        return name

    def include(self, model: onnx.ModelProto, inputs: Mapping[str, str]) -> dict[str, str]:
        """Add another model's nodes, fed with `inputs`, and return its outputs by their names."""
        prefix = f"included{len(self._nodes)}/"
        graph = compose.add_prefix(version_converter.convert_version(model, OPSET), prefix).graph
        for name, value in inputs.items():
            self._nodes.append(helper.make_node("Identity", [value], [prefix + name]))
        self._nodes += graph.node
        self._constants += graph.initializer
        return {output.name: prefix + output.name for output in model.graph.output}

    def model(self, name: str) -> onnx.ModelProto:
        """With only the nodes and constants that an output or a named tensor needs."""
        needed, nodes = {each.name for each in self._outputs + self._named}, list[onnx.NodeProto]()
        for node in reversed(self._nodes):
            if needed.intersection(node.output):
                needed.update(node.input)
                nodes.insert(0, node)
        for node in nodes:  # an older onnxruntime, which fuses them, needs the names to differ
            node.name = node.output[0]
        constants = [constant for constant in self._constants if constant.name in needed]
        graph = helper.make_graph(
            nodes, name, self._inputs, self._outputs, constants, value_info=self._named
        )
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)

    def _name(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        return self.constant(array.astype(np.float32) if array.dtype.kind == "f" else array)
