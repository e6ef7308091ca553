"""Follows one object for each slot: the one that has moved of late, or else the largest."""

from typing import NamedTuple

import numpy as np
from onnx import TensorProto

from dtamer.trainer.export.general.settings import SLOTS, Settings, centres, tents
from dtamer.trainer.export.graph import Graph

EPSILON = 1e-6  # pixels; keeps an absent slot finite


class Memory(NamedTuple):
    presence: str  # N×K×1, from 0 to 1
    centre: str  # N×K×2
    background: str  # N×K×C×C: a running mean of each slot's mass in each cell


class Keypoints(NamedTuple):
    """An axis of 2 is (y, x), and lengths are shares of the frame's sides."""

    mass: str  # N×K×1, in pixels
    presence: str  # N×K×1, from 0 to 1
    centre: str  # N×K×2, with 0 the middle of the frame
    spread: str  # N×K×2, standard deviations
    skew: str  # N×K×2, which says which way a shape points


def memory_length(settings: Settings) -> int:
    return SLOTS * (3 + settings.cells**2)


def unpack(g: Graph, memory: str, settings: Settings) -> Memory:
    keypoints = g.Reshape(g.Slice(memory, [0], [3 * SLOTS], [1]), [0, SLOTS, 3])
    background = g.Slice(memory, [3 * SLOTS], [memory_length(settings)], [1])
    return Memory(
        g.Slice(keypoints, [0], [1], [2]),
        g.Slice(keypoints, [1], [3], [2]),
        g.Reshape(background, [0, SLOTS, settings.cells, settings.cells]),
    )


def pack(g: Graph, memory: Memory) -> str:
    keypoints = g.Concat(memory.presence, memory.centre, axis=2)
    return g.Concat(g.Flatten(keypoints), g.Flatten(memory.background), axis=1)


def track(g: Graph, maps: str, before: Memory, settings: Settings) -> tuple[Keypoints, Memory]:
    """A game's first frame is its first background, in which no cell is quite 0 after that."""
    members = np.eye(settings.cells).repeat(settings.side // settings.cells, 0)
    cells = g.MatMul(g.MatMul(members.T, maps), members)
    first = g.Equal(g.Slice(before.background, [0] * 3, [1] * 3, [1, 2, 3]), 0.0)
    background = g.Add(before.background, g.Mul(cells, g.Cast(first, to=TensorProto.FLOAT)))
    change = g.Sub(cells, background)
    saliency = g.Add(g.Relu(change), g.Mul(cells, settings.still))
    start = _choose(g, saliency, before, settings)
    reach = g.constant(np.full((1, 1, 2), settings.first_reach, np.float32))
    rough = _measure(g, maps, start, reach, settings)
    reach = g.Add(g.Mul(rough.spread, settings.reach_spreads), settings.reach_margin)
    keypoints = _measure(g, maps, rough.centre, reach, settings)
    background = g.Max(g.Add(background, g.Mul(change, settings.fading)), EPSILON)
    return keypoints, Memory(keypoints.presence, keypoints.centre, background)


def _choose(g: Graph, saliency: str, before: Memory, settings: Settings) -> str:
    """N×K×2: the cell round which the saliency is greatest, favouring the last place."""
    lines = centres(settings.cells)
    blur = tents(lines, settings.cells, settings.blur)
    away = g.Abs(g.Sub(lines, g.Unsqueeze(before.centre, [3])))
    down, across = _halves(g, g.Relu(g.Sub(1.0, g.Div(away, settings.continuity_reach))))
    continuity = g.Unsqueeze(g.Mul(before.presence, settings.continuity), [3])
    favour = g.Add(g.MatMul(g.Reshape(down, [0, 0, -1, 1]), g.Mul(across, continuity)), 1.0)
    scores = g.Mul(g.MatMul(blur, g.MatMul(saliency, blur)), favour)
    best = g.ArgMax(g.Reshape(scores, [0, 0, -1]), axis=2, keepdims=0)
    return g.Gather(np.array([(y, x) for y in lines for x in lines]), best)


def _measure(g: Graph, maps: str, middle: str, reach: str, settings: Settings) -> Keypoints:
    """The moments of each slot's pixels in a window, whose edges fade over two pixels."""
    side, lines = settings.side, centres(settings.side)
    inside = g.Sub(g.Unsqueeze(reach, [3]), g.Abs(g.Sub(lines, g.Unsqueeze(middle, [3]))))
    window = g.HardSigmoid(inside, alpha=side / 2, beta=0.5)
    down, across = _halves(g, window)
    rows = g.Reshape(g.MatMul(maps, g.Reshape(across, [0, 0, -1, 1])), [0, 0, 1, -1])
    profiles = g.Mul(g.Concat(rows, g.MatMul(down, maps), axis=2), window)
    masses = g.ReduceSum(profiles, [3])
    mass, shares = g.Gather(masses, 0, axis=2), g.Div(profiles, g.Add(masses, EPSILON))
    centre = g.ReduceSum(g.Mul(shares, lines), [3], keepdims=0)
    offsets = g.Sub(lines, g.Unsqueeze(centre, [3]))
    second = g.Mul(g.Mul(shares, offsets), offsets)
    variance = g.Add(g.ReduceSum(second, [3], keepdims=0), 0.25 / side**2)
    spread, third = g.Sqrt(variance), g.ReduceSum(g.Mul(second, offsets), [3], keepdims=0)
    presence = g.Tanh(g.Div(mass, settings.threshold))
    return Keypoints(mass, presence, centre, spread, g.Div(third, g.Mul(variance, spread)))


def _halves(g: Graph, pair: str) -> tuple[str, str]:
    """N×K×2×L to its y and its x, each N×K×1×L."""
    return g.Slice(pair, [0], [1], [2]), g.Slice(pair, [1], [2], [2])
