"""A checkpoint's encoder as one self-describing ONNX file."""

import json
import logging
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch

from dtamer.runtime.encoders.encoder import GREY_VERSION, INPUT, METADATA_KEY, OUTPUT, Encoder
from dtamer.runtime.encoders.preprocess import GREY, SIZE, STACK
from dtamer.runtime.errors import InputError
from dtamer.runtime.storage.files import atomic_write
from dtamer.trainer.encoders.autoencoder import FEATURES
from dtamer.trainer.encoders.checkpoint import Checkpoint

OPSET, IR_VERSION = 18, 10  # pinned, so that a board's older onnxruntime loads the file
TOLERANCE = 1e-4


def export(checkpoint: Checkpoint, out: Path) -> float:
    """Write `out` if its features match torch's on real frames; return the largest difference."""
    data = _to_onnx(checkpoint)
    stacks = checkpoint.examples.contiguous()
    with torch.no_grad():
        expected = checkpoint.model(stacks).numpy()
    difference = float(np.abs(Encoder(data, str(out)).encode(stacks.numpy()) - expected).max())
    if not difference <= TOLERANCE:
        raise InputError(
            f"{out} was not written, as its features differ from torch's by {difference:.1e}: "
            "pretrain again, for longer"
        )
    with atomic_write(out) as file:
        file.write(data)
    return difference


def _to_onnx(checkpoint: Checkpoint) -> bytes:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # of torch's own deprecations
        program = torch.onnx.export(
            checkpoint.model.eval(),
            (checkpoint.examples[:2].contiguous(),),  # a batch of one would freeze the batch size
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
    info = checkpoint.info | {
        "kind": "encoder",
        "version": GREY_VERSION,
        "arch": checkpoint.model.arch,
        "size": SIZE,
        "grey": GREY,
        "stack": STACK,
        "features": FEATURES,
    }
    onnx.helper.set_model_props(model, {METADATA_KEY: json.dumps(info)})
    return model.SerializeToString()
