"""An encoder of stacked grey frames, as an ONNX graph traced by torch."""

import logging
import warnings

import onnx
import torch
from torch import Tensor, nn

from dtamer.runtime.encoders.encoder import INPUT, OUTPUT
from dtamer.runtime.errors import require
from dtamer.trainer.export.graph import IR_VERSION, OPSET


def grey_graph(encoder: nn.Module, stacks: Tensor) -> onnx.ModelProto:
    require("onnxscript", "trainer")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # of torch's own deprecations
        program = torch.onnx.export(
            encoder.eval(),
            (stacks[:2].contiguous(),),  # a batch of one would freeze the batch size
            input_names=[INPUT],
            output_names=[OUTPUT],
            opset_version=OPSET,
            dynamic_shapes=({0: "batch"},),
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    model.ir_version = IR_VERSION
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        del part.metadata_props[:]  # stack traces, with the paths of the exporting machine
    return model
