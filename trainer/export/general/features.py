"""From the things that are followed to numbers of about unit scale.

There are many, but those of an absent slot are exactly 0, and a head learns nothing from those.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from onnx import TensorProto

from dtamer.trainer.export.general.settings import HUES, NAMES, SLOTS, Settings, centres
from dtamer.trainer.export.general.tracker import Keypoints, Memory
from dtamer.trainer.export.graph import Graph

EACH = [[slot] for slot in range(SLOTS)]
PAIRS = [list(pair) for pair in combinations(range(SLOTS), 2)]


class Family(NamedTuple):
    """One family of feature, with a value for each of its groups of slots and each axis."""

    name: str
    values: str
    scale: float
    groups: list[list[int]] = EACH
    axes: Sequence[str] = ("y", "x")

    def describe(self) -> list[tuple[str, list[int], str]]:
        return [(self.name, slots, axis) for slots in self.groups for axis in self.axes]


def of_keypoints(g: Graph, keypoints: Keypoints, before: Memory, s: Settings) -> list[Family]:
    """Motion and offsets saturate, so that "just left" differs clearly from "just right"."""
    scales = [[1.0 if name in HUES else s.neutral_scale] for name in NAMES]
    trust = g.Mul(keypoints.presence, scales)
    shaped = g.Mul(trust, g.Tanh(g.Div(keypoints.mass, s.shape_pixels)))

    step = g.Sub(keypoints.centre, before.centre)
    same = g.Cast(g.Less(g.ReduceMax(g.Abs(step), [2]), s.jump), to=TensorProto.FLOAT)
    motion = g.Softsign(g.Mul(step, g.Div(g.Mul(same, before.presence), s.slow)))

    (a, b), ends = np.array(PAIRS).T, np.eye(SLOTS)
    both = g.Mul(g.Gather(trust, a, axis=1), g.Gather(trust, b, axis=1))
    offset = g.Tanh(g.MatMul((ends[a] - ends[b]) / s.near, keypoints.centre))

    size = g.Log(g.Add(g.Div(keypoints.mass, s.size_pixels), 1.0))
    aspect = g.MatMul(g.Log(keypoints.spread), [[1.0], [-1.0]])
    return [
        Family("size", size, s.size_scale, axes=[""]),
        Family("place", g.Mul(trust, keypoints.centre), s.place_scale),
        Family("motion", g.Mul(trust, motion), s.motion_scale),
        Family("aspect", g.Mul(shaped, aspect), s.aspect_scale, axes=[""]),
        Family("skew", g.Mul(shaped, g.Clip(keypoints.skew, -1.0, 1.0)), s.skew_scale),
        Family("offset", g.Mul(both, offset), s.offset_scale, PAIRS),
    ]


def of_zones(g: Graph, weights: str, s: Settings) -> Family:
    """How much stands out in each part of the view, whatever its slot. The middle is finest."""
    rows, columns = (
        np.eye(len(edges) + 1)[np.digitize(centres(s.side), edges)]
        for edges in (s.zone_rows, s.zone_columns)
    )
    values = g.Tanh(g.MatMul(g.MatMul(rows.T, weights), columns / s.zone_pixels))
    axes = [f"row {y}, column {x}" for y, x in np.ndindex(rows.shape[1], columns.shape[1])]
    return Family("zone", values, s.zone_scale, [[]], axes)
