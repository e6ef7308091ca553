"""Each learner's head as an ONNX graph: what its `act` does with learning off.

A head takes the learner's state, 1×N, and gives its `Choice`: the action and the values.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from dtamer.runtime.learners.judged import CURVATURE, Judged
from dtamer.runtime.learners.linear import Linear
from dtamer.runtime.learners.paper import Paper
from dtamer.trainer.export.graph import Graph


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


def _paper(g: Graph, learner: Paper, state: str, axes: int) -> tuple[str, str]:
    """As `Paper._best`."""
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


HEADS: dict[str, Callable[[Graph, Any, str, int], tuple[str, str]]] = {
    "judged": _judged,
    "paper": _paper,
    "linear": _linear,
}
