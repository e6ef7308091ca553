"""The general encoder's parts, joined into one self-describing file."""

import json
from pathlib import Path

import onnx
from onnx import TensorProto

from dtamer.runtime.encoders.encoder import (
    FORMAT_VERSION,
    INPUT,
    MEMORY,
    METADATA_KEY,
    NEXT_MEMORY,
    OUTPUT,
)
from dtamer.runtime.formats.checksum import append_checksum
from dtamer.runtime.storage.files import atomic_write
from dtamer.trainer.export.general import features, tracker
from dtamer.trainer.export.general.pixels import find_pixels
from dtamer.trainer.export.general.settings import NAMES, SLOTS, Settings
from dtamer.trainer.export.graph import Graph

MODULE = "dtamer.trainer.export.general"


def general_model(settings: Settings) -> onnx.ModelProto:
    g, size, length = Graph(), [settings.side] * 2, tracker.memory_length(settings)
    pixels = find_pixels(g, g.input(INPUT, TensorProto.UINT8, ["batch", *size, 3]), settings)
    before = tracker.unpack(g, g.input(MEMORY, TensorProto.FLOAT, ["batch", length]), settings)
    keypoints, after = tracker.track(g, pixels.maps, before, settings)
    families = features.of_keypoints(g, keypoints, before, settings)
    families.append(features.of_zones(g, pixels.weights, settings))
    follows = [name for family in families for name in family.describe()]
    joined = g.Concat(*(g.Flatten(family.values) for family in families), axis=1)
    scales = [float(family.scale) for family in families for _ in family.describe()]
    g.output(OUTPUT, g.Mul(joined, scales), ["batch", len(follows)])
    g.output(NEXT_MEMORY, tracker.pack(g, after), ["batch", length])
    info = {
        "kind": "encoder",
        "version": FORMAT_VERSION,
        "arch": "general",
        "task": None,
        "frame_shape": None,
        "crop": None,
        "size": size,
        "memory": length,
        "features": len(follows),
        "kinds": SLOTS,
        "colours": NAMES,
        "follows": follows,
        "made": {"command": f"python -m {MODULE} models/general.onnx"},
    }
    model = g.model("general")
    onnx.helper.set_model_props(model, {METADATA_KEY: json.dumps(info)})
    return model


def write_general(out: Path) -> None:
    with atomic_write(out) as file:
        file.write(general_model(Settings()).SerializeToString())
        append_checksum(file)
