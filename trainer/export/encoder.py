"""A checkpoint's encoder as one self-describing ONNX file, traced from torch."""

import json
import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from dtamer.runtime.encoders.encoder import (
    FORMAT_VERSION,
    GREY_VERSION,
    INPUT,
    MEMORY,
    METADATA_KEY,
    NEXT_MEMORY,
    OUTPUT,
    Encoder,
    open_session,
)
from dtamer.runtime.encoders.preprocess import GREY, SIZE, STACK
from dtamer.runtime.errors import InputError, require, without_secrets
from dtamer.runtime.formats.checksum import append_checksum
from dtamer.runtime.storage.files import atomic_write
from dtamer.trainer.encoders.autoencoder import FEATURES
from dtamer.trainer.encoders.checkpoint import Checkpoint, Recurrent
from dtamer.trainer.export.graph import IR_VERSION, OPSET

GREY_TOLERANCE = 1e-4
TOLERANCE = 1e-3  # a slow motion is the difference of two places, times up to 1000


def export(checkpoint: Checkpoint, out: Path) -> float:
    """Write `out` if its features match torch's on real frames; return the largest difference."""
    data = _to_onnx(checkpoint)
    encoder = Encoder(data, str(out))
    difference = _difference(checkpoint, encoder)
    if not difference <= (GREY_TOLERANCE if encoder.grey else TOLERANCE):
        raise InputError(
            f"{out} was not written, as its features differ from torch's by {difference:.1e}: "
            "pretrain again, with another --seed"
        )
    with atomic_write(out) as file:
        file.write(data)
        append_checksum(file)
    return difference


@torch.no_grad()
def _difference(checkpoint: Checkpoint, encoder: Encoder) -> float:
    model, inputs = checkpoint.model, {INPUT: (frames := checkpoint.examples.contiguous())}
    if isinstance(model, Recurrent):
        inputs[MEMORY] = model(frames, torch.zeros(len(frames), model.memory))[1].roll(1, 0)
    expected = torch.cat(model(*inputs.values()), 1) if MEMORY in inputs else model(frames)
    found = open_session(encoder.data).run(None, {name: x.numpy() for name, x in inputs.items()})
    return float(np.abs(np.hstack(found) - expected.numpy()).max())


def _to_onnx(checkpoint: Checkpoint) -> bytes:
    # A batch of one would freeze the batch size.
    model, frames = checkpoint.model, checkpoint.examples[:2].contiguous()
    own: dict[str, Any]
    if isinstance(model, Recurrent):
        inputs = {INPUT: frames, MEMORY: torch.zeros(2, model.memory)}
        graph, own = _trace(model, inputs, [OUTPUT, NEXT_MEMORY]), model.describe()
        own |= {"version": FORMAT_VERSION, "size": model.size, "memory": model.memory}
        own |= {"features": len(own["follows"])}
    else:
        graph = _trace(model, {INPUT: frames}, [OUTPUT])
        own = {"version": GREY_VERSION, "size": SIZE, "grey": GREY, "stack": STACK}
        own |= {"features": FEATURES}
    info = {"kind": "encoder", "arch": model.arch} | without_secrets(checkpoint.info) | own
    onnx.helper.set_model_props(graph, {METADATA_KEY: json.dumps(info)})
    return graph.SerializeToString()


def _trace(model: nn.Module, inputs: dict[str, Tensor], outputs: list[str]) -> onnx.ModelProto:
    require("onnxscript", "trainer")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # of torch's own deprecations
        program = torch.onnx.export(
            model.eval(),
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=outputs,
            opset_version=OPSET,
            dynamic_shapes=[{0: "batch"}] * len(inputs),
            verbose=False,
        )
    assert program is not None
    traced = program.model_proto
    traced.ir_version, graph = IR_VERSION, traced.graph
    del graph.value_info[:]
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        del part.metadata_props[:]  # stack traces, with the paths of the exporting machine
    return traced
