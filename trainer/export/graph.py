"""A small builder of ONNX graphs."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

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

    def __getattr__(self, operator: str) -> Any:
        def add(*inputs: Any, **attributes: Any) -> str:
            name = f"{operator}{len(self._nodes)}"
            names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
            self._nodes.append(helper.make_node(operator, names, [name], **attributes))
            return name

        return add

    def input(self, name: str, element: int, shape: Shape) -> str:
        self._inputs.append(helper.make_tensor_value_info(name, element, shape))
        return name

    def output(self, name: str, value: str, shape: Shape) -> None:
        self._nodes.append(helper.make_node("Identity", [value], [name]))
        self._outputs.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))

    def model(self, name: str) -> onnx.ModelProto:
        """With only the nodes and constants that an output needs."""
        needed, nodes = {output.name for output in self._outputs}, list[onnx.NodeProto]()
        for node in reversed(self._nodes):
            if node.output[0] in needed:
                needed.update(node.input)
                nodes.insert(0, node)
        constants = [constant for constant in self._constants if constant.name in needed]
        graph = helper.make_graph(nodes, name, self._inputs, self._outputs, constants)
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)

    def _constant(self, value: Any) -> str:
        array, name = np.asarray(value), f"constant{len(self._constants)}"
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self._constants.append(numpy_helper.from_array(array, name))
        return name
