"""A checkpoint's encoder as one self-describing ONNX file."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch

from dtamer.runtime.encoders.encoder import FORMAT_VERSION, GREY_VERSION, METADATA_KEY, Encoder
from dtamer.runtime.encoders.preprocess import GREY, SIZE, STACK
from dtamer.runtime.errors import InputError
from dtamer.runtime.formats.checksum import append_checksum
from dtamer.runtime.storage.files import atomic_write
from dtamer.trainer.encoders.autoencoder import FEATURES
from dtamer.trainer.encoders.checkpoint import Checkpoint
from dtamer.trainer.encoders.places.model import PlacesAutoencoder
from dtamer.trainer.export.grey import grey_graph
from dtamer.trainer.export.places import places_graph

GREY_TOLERANCE = 1e-4
PLACES_TOLERANCE = 1e-3  # a slow motion is the difference of two places, times up to 1000


def export(checkpoint: Checkpoint, out: Path) -> float:
    """Write `out` if its features match torch's on real frames; return the largest difference."""
    data = _to_onnx(checkpoint)
    encoder = Encoder(data, str(out))
    difference = _difference(checkpoint, encoder)
    if not difference <= (GREY_TOLERANCE if encoder.grey else PLACES_TOLERANCE):
        raise InputError(
            f"{out} was not written, as its features differ from torch's by {difference:.1e}: "
            "pretrain again, for longer"
        )
    with atomic_write(out) as file:
        file.write(data)
        append_checksum(file)
    return difference


@torch.no_grad()
def _difference(checkpoint: Checkpoint, encoder: Encoder) -> float:
    model, frames = checkpoint.model, checkpoint.examples.contiguous()
    if not isinstance(model, PlacesAutoencoder):
        return float(np.abs(encoder.encode(frames.numpy()) - model(frames).numpy()).max())
    memory = model(frames, torch.zeros(len(frames), model.memory))[1].roll(1, 0)
    found = np.hstack(encoder.advance(frames.numpy(), memory.numpy()))
    return float(np.abs(found - torch.cat(model(frames, memory), 1).numpy()).max())


def _to_onnx(checkpoint: Checkpoint) -> bytes:
    model = checkpoint.model
    own: dict[str, Any]
    if not isinstance(model, PlacesAutoencoder):
        graph = grey_graph(model, checkpoint.examples)
        own = {"version": GREY_VERSION, "size": SIZE, "grey": GREY, "stack": STACK}
        own |= {"features": FEATURES}
    else:
        graph, follows = places_graph(model), model.features.describe()
        own = {"version": FORMAT_VERSION, "size": model.locator.size, "memory": model.memory}
        own |= {"features": len(follows), "kinds": model.locator.slots, "follows": follows}
    info = checkpoint.info | {"kind": "encoder", "arch": model.arch} | own
    onnx.helper.set_model_props(graph, {METADATA_KEY: json.dumps(info)})
    return graph.SerializeToString()
