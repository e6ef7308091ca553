"""Which pixels stand out, and the slot of each: the name of its colour."""

import colorsys
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from dtamer.trainer.export.general.settings import HUES, NAMES, SLOTS, Settings, tents
from dtamer.trainer.export.graph import Graph

LEVELS = 16  # of each channel, in the table of names
WIDTH = 256 // LEVELS


class Pixels(NamedTuple):
    weights: str  # N×1×H×W: how much each pixel stands out, from 0 to 1
    maps: str  # N×K×H×W: the same, in the plane of the pixel's slot


def find_pixels(g: Graph, frames: str, settings: Settings) -> Pixels:
    """A pixel stands out by its distance from the usual colour round it in its own row.

    Rows, since a floor, a wall or a sky lies along them, and so stands out nowhere.
    """
    side, planes = settings.side, g.Transpose(frames, perm=[0, 3, 1, 2])
    colours = g.Cast(planes, to=TensorProto.FLOAT)
    excess = _excess(g, colours, settings)
    contrast = g.Sqrt(_mean_square(g, excess))
    span = settings.full_contrast - settings.least_contrast
    weights = g.HardSigmoid(contrast, alpha=1 / span, beta=-settings.least_contrast / span)

    levels = g.Cast(g.BitwiseAnd(planes, np.uint8(256 - WIDTH)), to=TensorProto.FLOAT)
    bins = _mix(g, levels, [2 * LEVELS**2 / WIDTH, 2 * LEVELS / WIDTH, 2 / WIDTH])
    lighter = g.Cast(g.Greater(_mix(g, excess, [1.0] * 3), 0.0), to=TensorProto.FLOAT)
    entries = g.Reshape(g.Cast(g.Add(bins, lighter), to=TensorProto.INT32), [-1])
    slots = g.Reshape(g.GatherElements(_names(settings).ravel(), entries), [-1, 1, side * side])
    members = g.Equal(slots, np.arange(SLOTS, dtype=np.int32)[:, None])
    maps = g.Mul(g.Cast(members, to=TensorProto.FLOAT), weights)
    return Pixels(*(g.Reshape(each, [0, 0, side, side]) for each in (weights, maps)))


def _excess(g: Graph, colours: str, settings: Settings) -> str:
    """The colours less their rows' usual ones.

    Those are means in which a pixel far from the plain mean counts for little. Otherwise a thing
    would tint its rows, and the ground beside it would stand out too.
    """
    side, count = settings.side, settings.knots
    knots = tents(np.linspace(-0.5, 0.5, count), side, 1 / (count - 1))
    plain = g.MatMul(g.MatMul(colours, knots.T / knots.sum(1)), knots)
    distance = g.Add(_mean_square(g, g.Sub(colours, plain)), settings.grain**2)
    ground = g.Reshape(g.Reciprocal(distance), [0, 1, side, side])
    usual = g.Div(g.MatMul(g.Mul(colours, ground), knots.T), g.MatMul(ground, knots.T))
    return g.Sub(colours, g.MatMul(usual, knots))


def _mean_square(g: Graph, planes: str) -> str:
    return _mix(g, g.Mul(planes, planes), [1 / 3] * 3)


def _mix(g: Graph, planes: str, shares: list[float]) -> str:
    """N×3×H×W to N×1×HW."""
    return g.MatMul([shares], g.Reshape(planes, [0, 3, -1]))


def _names(settings: Settings) -> NDArray[np.int32]:
    """LEVELS³×2: each colour's slot where it is darker than its row, and where it is lighter."""
    colours = np.indices([LEVELS] * 3).reshape(3, -1).T * WIDTH + WIDTH // 2
    hues = np.array([360 * colorsys.rgb_to_hsv(*colour)[0] for colour in colours.tolist()])
    turns = (hues.round()[:, None] - np.array(list(HUES.values())) + 180) % 360 - 180
    least = np.maximum(settings.least_chroma, settings.least_saturation * colours.max(1))
    coloured, neutral = np.ptp(colours, axis=1) >= least, [*map(NAMES.index, ("dark", "light"))]
    return np.where(coloured[:, None], np.abs(turns).argmin(1)[:, None], neutral).astype(np.int32)
