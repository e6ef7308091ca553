"""Each learner's head as an ONNX graph: what its `act` does with learning off.

A head takes the learner's state, 1×N, and gives its `Choice`: the action and the values.
`episodic` alone remembers its last steps, from `TRAIL` to `NEXT_TRAIL`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import TensorProto

from dtamer.runtime.learners import episodic
from dtamer.runtime.learners.dual import Dual
from dtamer.runtime.learners.judged import CURVATURE, Judged
from dtamer.runtime.learners.linear import Linear
from dtamer.runtime.learners.paper import Paper
from dtamer.trainer.export.graph import Graph

TRAIL, NEXT_TRAIL = "trail", "next_trail"  # inner tensors, as `Episodic.trail`


def acting_head(learner: Any) -> Any:
    """With learning off, `dual` is whichever of its parts was acting."""
    return learner.acting if isinstance(learner, Dual) else learner


def _judged(g: Graph, learner: Judged, state: str, axes: int) -> tuple[str, str]:
    """As `Judged.forward` on the averaged weights, and `_choose`."""
    projection, weight, bias, top, skip, offset = learner.averaged_layers
    mixed = g.MatMul(state, projection)
    hidden = g.Relu(g.Add(g.MatMul(mixed, weight), bias))
    outputs = g.Add(g.Add(g.MatMul(hidden, top), g.MatMul(mixed, skip)), offset)
    outputs = g.Reshape(g.MatMul(outputs, learner._mix), [-1])
    if axes:
        curvature = g.Add(g.Relu(g.Slice(outputs, [axes], [-1])), CURVATURE)
        point = g.Clip(g.Div(g.Slice(outputs, [0], [axes]), curvature), -1.0, 1.0)
        return point, point
    baseline = learner.settings.baseline
    values = g.Sub(g.Tanh(g.Div(outputs, 2.0)), baseline * learner.usual)
    return g.ArgMax(values, keepdims=0), g.Div(values, 1.0 + baseline)


def _episodic(g: Graph, learner: episodic.Episodic, state: str, axes: int) -> tuple[str, str]:
    """As `Episodic.act`, `_ruts` and `Cells.recall`. The graph must have a `TRAIL`."""
    cells, settings, inputs = learner.cells, learner.settings, len(learner.cells.points)
    point = g.Mul(g.Clip(state, -episodic.LIMIT, episodic.LIMIT), learner.scale)
    lengths = g.Add(g.MatMul(g.Mul(point, -2.0), cells.points), cells.lengths)
    distances = g.Relu(g.Add(lengths, g.ReduceSumSquare(point)))
    parts = g.Pow(g.Add(g.Mul(distances, cells.rates), 1.0), -4.0)
    kernel, near = g.MatMul(cells.heights, g.Slice(parts, [0], [-1])), g.Gather(parts, -1)
    values = g.Add(g.MatMul(cells.coupling * cells.weights, kernel), cells.prior)
    doubts = g.Pow(g.Add(g.MatMul(cells.tallies[:-2], near), 1.0), -0.5)

    numbers = g.Slice(TRAIL, [inputs], [inputs + 1], [1])
    taken = g.Cast(g.Equal(numbers, np.arange(1.0, len(cells.prior) + 1)), to=TensorProto.FLOAT)
    gaps = g.ReduceSumSquare(g.Sub(g.Slice(TRAIL, [0], [inputs], [1]), point), [1], keepdims=0)
    old = np.arange(len(learner.trail)) >= learner.rut_lag - 1
    same = g.Cast(g.And(g.Less(gaps, episodic.SAME**2), old), to=TensorProto.FLOAT)
    ruts = g.Gather(learner.rut_costs, g.Cast(g.MatMul(same, taken), to=TensorProto.INT64))

    last = g.Gather(taken, 0)
    scores = g.Sub(g.Sub(values, ruts), g.Mul(doubts, settings.deployed_caution))
    scores = g.Add(scores, g.Mul(last, settings.habit))
    settled = g.ReduceMin(g.Slice(taken, [0], [learner.hold]), [0], keepdims=0)
    scores = g.Where(g.Greater(last, settled), g.Add(g.ReduceMax(scores), settings.habit), scores)
    action = g.ArgMax(scores, keepdims=0)
    number = g.Reshape(g.Cast(g.Add(action, 1), to=TensorProto.FLOAT), [1, 1])
    trail = g.Concat(g.Concat(point, number, axis=1), g.Slice(TRAIL, [0], [-1]), axis=0)
    g.named(NEXT_TRAIL, trail, list(learner.trail.shape))
    return action, g.Div(scores, 2.0)


def _paper(g: Graph, learner: Paper, state: str, axes: int) -> tuple[str, str]:
    """As `Paper._best`."""
    state = g.Mul(state, float(learner.settings.feature_scale))
    if axes:
        candidates = learner.state()["candidates"]
        state = g.Concat(g.Tile(state, [len(candidates), 1]), candidates, axis=1)
    *hidden, last = learner.head.layers
    for layer in hidden:
        state = g.Relu(g.Gemm(state, *layer))
    scores = g.Reshape(g.Gemm(state, *last), [-1])
    best = g.ArgMax(scores, keepdims=0)
    if axes:
        return g.Gather(candidates, best), g.Expand(g.Gather(scores, best), [axes])
    return best, scores


def _linear(g: Graph, learner: Linear, state: str, axes: int) -> tuple[str, str]:
    """As `Linear.act`."""
    if not learner._pixels:
        state = g.Concat(state, np.ones((1, 1)), axis=1)
    values = g.Reshape(g.Div(g.MatMul(state, learner.theta.T), float(learner._unit)), [-1])
    return g.ArgMax(values, keepdims=0), values


HEADS: dict[type, Callable[[Graph, Any, str, int], tuple[str, str]]] = {
    Judged: _judged,
    episodic.Episodic: _episodic,
    Paper: _paper,
    Linear: _linear,
}
