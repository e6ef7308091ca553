"""The places encoder as an ONNX graph.

It is written out, not traced, so that it touches each pixel as few times as it can: all that
follows the table's look-up works on the list of foreground pixels. `export` checks it
against torch.
"""

import numpy as np
import onnx
import torch
from onnx import TensorProto
from torch import Tensor

from dtamer.runtime.encoders.encoder import INPUT, MEMORY, NEXT_MEMORY, OUTPUT
from dtamer.runtime.encoders.preprocess import SIZE
from dtamer.trainer.encoders.places.features import Features
from dtamer.trainer.encoders.places.keypoints import EPSILON, Locator
from dtamer.trainer.encoders.places.model import PlacesAutoencoder
from dtamer.trainer.encoders.places.palette import (
    CHANNEL_WEIGHTS,
    LEVELS,
    MOST_GAIN,
    ROW_STEP,
    WIDTH,
)
from dtamer.trainer.export.graph import Graph


@torch.no_grad()
def places_graph(model: PlacesAutoencoder) -> onnx.ModelProto:
    g = Graph()
    frames = g.input(INPUT, TensorProto.UINT8, ["batch", *model.locator.size, 3])
    memory = g.input(MEMORY, TensorProto.FLOAT, ["batch", model.memory])
    if model.locator.exposure:
        frames = _expose(g, model.locator.exposure, frames)
    keypoints = _keypoints(g, model.locator, _profiles(g, model.locator, frames))
    g.output(
        OUTPUT,
        _features(g, model.features, keypoints, memory),
        ["batch", len(model.features.chosen)],
    )
    remembered = g.Flatten(g.Concat(keypoints["presence"], keypoints["centre"], axis=2))
    g.output(NEXT_MEMORY, remembered, ["batch", model.memory])
    return g.model("places")


def _expose(g: Graph, usual: Tensor, frames: str) -> str:
    """As `palette._expose`."""
    rows = g.Cast(g.Slice(frames, [0], [SIZE], [1], [ROW_STEP]), to=TensorProto.FLOAT)
    brightness = g.ReduceSum(g.MatMul(rows, np.array(CHANNEL_WEIGHTS)[:, None]), [1, 2])
    gains = g.Div(usual.numpy(), g.Max(brightness, (usual / MOST_GAIN).numpy()))
    exposed = g.Mul(g.Cast(frames, to=TensorProto.FLOAT), gains)
    return g.Cast(g.Clip(exposed, 0.0, 255.0), to=TensorProto.UINT8)


def _profiles(g: Graph, locator: Locator, frames: str) -> str:
    """N×K×2×L: each slot's weighted pixels, summed along rows and along columns."""
    (height, width), slots, length = locator.size, locator.slots, max(locator.size)
    area = height * width
    # Three channels to a bin, as a product that takes several pixels at once, which is faster.
    group = max(count for count in range(1, 17) if area % count == 0)
    digits = np.kron(np.eye(group), [[LEVELS**2], [LEVELS], [1]])
    levels = g.Cast(g.BitwiseAnd(frames, np.uint8(256 - WIDTH)), to=TensorProto.FLOAT)
    bins = g.MatMul(g.Reshape(levels, [-1, 3 * group]), digits / WIDTH)
    bins = g.Reshape(g.Cast(bins, to=TensorProto.INT32), [-1])
    planes = g.GatherElements(locator.lookup.int().numpy() * area, bins)
    cells = g.Reshape(g.Add(g.Reshape(planes, [-1, area]), np.arange(area, dtype=np.int32)), [-1])
    labels = g.GatherElements(locator.table.flatten().numpy(), cells)

    found = g.NonZero(labels)  # 1×n, and so is all that is made from it
    label = g.Cast(g.Gather(labels, found), to=TensorProto.INT64)
    attention = np.pad(locator.attention.sigmoid().numpy(), [(1, 0), (0, 0)]).T
    colour = g.Cast(g.Div(g.Gather(planes, found), np.int32(area)), to=TensorProto.INT64)
    entry = g.Add(g.Mul(colour, slots + 1), label)
    weights = g.GatherElements(attention.reshape(1, -1), entry, axis=1)
    # Each pixel adds to two bins, its row's and its column's. Labels count from 1.
    y, x = np.divmod(np.arange(area), width)
    lines = (np.stack([y, length + x]) - 2 * length).astype(np.int16)
    cell = g.Mod(found, area)
    line = g.Cast(
        g.GatherElements(lines, g.Concat(cell, cell, axis=0), axis=1), to=TensorProto.INT64
    )
    bins = g.Add(g.Mul(g.Add(g.Mul(g.Div(found, area), slots), label), 2 * length), line)
    zeros = g.ConstantOfShape(g.Mul(g.Shape(frames, end=1), slots * 2 * length))
    twice = g.Reshape(g.Concat(weights, weights, axis=0), [-1])
    sums = g.ScatterElements(zeros, g.Reshape(bins, [-1]), twice, reduction="add")
    return g.Reshape(sums, [-1, slots, 2, length])


def _keypoints(g: Graph, locator: Locator, profiles: str) -> dict[str, str]:
    """As `Locator.forward`."""
    lines = locator.lines.numpy()
    zones = g.MatMul(g.Gather(profiles, 1, axis=2), locator.zones.numpy())
    mass = g.ReduceSum(zones, [2])
    shares = g.Div(profiles, g.Unsqueeze(g.Add(mass, EPSILON), [3]))
    centre = g.ReduceSum(g.Mul(shares, lines), [3])
    offsets = g.Sub(lines, centre)
    second = g.Mul(g.Mul(shares, offsets), offsets)
    variance = g.Add(g.ReduceSum(second, [3], keepdims=0), locator.grain.numpy())
    spread = g.Sqrt(variance)
    return {
        "mass": mass,
        "zones": zones,
        "presence": g.Tanh(g.Div(mass, locator.threshold.exp().numpy())),
        "centre": g.Reshape(centre, [0, 0, 2]),
        "spread": spread,
        "skew": g.Div(
            g.ReduceSum(g.Mul(second, offsets), [3], keepdims=0), g.Mul(variance, spread)
        ),
    }


def _features(g: Graph, features: Features, keypoints: dict[str, str], memory: str) -> str:
    """As `Features.forward`."""
    settings, there, centre = features.settings, keypoints["presence"], keypoints["centre"]
    before = g.Reshape(memory, [0, features.slots, 3])
    motion = g.Sub(centre, g.Slice(before, [1], [3], [2]))
    followed = g.Mul(there, g.Slice(before, [0], [1], [2]))
    a, b = np.array(features.pairs).T
    ends = np.eye(features.slots)
    offset = g.Tanh(g.MatMul((ends[a] - ends[b]) / settings.near, centre))
    both = g.Mul(g.Gather(there, a, axis=1), g.Gather(there, b, axis=1))
    candidates = {
        "presence": there,
        "size": g.Log(g.Add(g.Div(keypoints["mass"], features.usual_mass.numpy()), 1.0)),
        "place": g.Mul(there, g.Sub(centre, features.usual_centre.numpy())),
        "motion": g.Mul(followed, g.Where(g.Less(g.Abs(motion), settings.jump), motion, 0.0)),
        "spread": g.Mul(there, g.Log(g.Div(keypoints["spread"], features.usual_spread.numpy()))),
        "skew": g.Mul(there, g.Clip(keypoints["skew"], -1.0, 1.0)),
        "offset": g.Mul(both, offset),
        "zone": g.Tanh(
            g.Div(keypoints["zones"], 1 + settings.zone_mass * features.usual_mass.numpy())
        ),
    }
    # Only the families that are in use are joined, so the rest are never computed.
    families = np.array([family for family, _, _ in features.candidate_names()])
    used = np.isin(families, families[features.chosen.numpy()])
    every = g.Concat(
        *(g.Flatten(candidates[family]) for family in dict.fromkeys(families[used])), axis=1
    )
    select = np.eye(len(families))[used][:, features.chosen.numpy()] * features.scale.numpy()
    scaled = g.Gemm(every, select, (-features.mean * features.scale).numpy())
    return g.Clip(scaled, -settings.limit, settings.limit)
