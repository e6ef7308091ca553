"""Each learner's head as an ONNX graph: what its `act` does with learning off.

A head takes the learner's state, 1×N, and gives its `Choice`: the action and the values.
One that remembers its last steps does so from `HISTORY` to `NEXT_HISTORY`.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import TensorProto

from dtamer.runtime.learners import episodic
from dtamer.runtime.learners.judged import CURVATURE, Judged
from dtamer.runtime.learners.linear import Linear
from dtamer.runtime.learners.paper import Paper
from dtamer.trainer.export.graph import Graph

HISTORY, NEXT_HISTORY = "history", "next_history"  # inner tensors, as `Episodic.history`


def halve(g: Graph, numbers: str) -> str:
    """Round to float16, as the runtime does."""
    return g.Cast(g.Cast(numbers, to=TensorProto.FLOAT16), to=TensorProto.FLOAT)


def recall(
    g: Graph, history: str, point: str, shape: tuple[int, int, int], lag: int, same: float
) -> tuple[str, str]:
    """Each remembered step's action, one-hot; and how often each was taken at this point.

    `shape` counts the steps, the inputs and the actions.
    """
    steps, inputs, actions = shape
    numbers = g.Slice(history, [inputs], [inputs + 1], [1])
    taken = g.Cast(g.Equal(numbers, np.arange(1.0, actions + 1)), to=TensorProto.FLOAT)
    gaps = g.ReduceSumSquare(g.Sub(g.Slice(history, [0], [inputs], [1]), point), [1], keepdims=0)
    here = g.And(g.Less(gaps, same**2), np.arange(steps) >= lag - 1)
    return taken, g.Cast(g.MatMul(g.Cast(here, to=TensorProto.FLOAT), taken), to=TensorProto.INT64)


def remember(g: Graph, history: str, point: str, action: str) -> str:
    number = g.Reshape(g.Cast(g.Add(action, 1), to=TensorProto.FLOAT), [1, 1])
    return g.Concat(g.Concat(point, number, axis=1), g.Slice(history, [0], [-1]), axis=0)


def _judged(g: Graph, learner: Judged, state: str, axes: int) -> tuple[str, str]:
    """As `Judged.forward` on the averaged weights, and `_choose`."""
    projection, weight, bias, top, skip, offset = learner.averaged_layers
    mixed = g.MatMul(state, projection)
    hidden = g.Relu(g.Add(g.MatMul(mixed, weight), bias))
    outputs = g.Add(g.Add(g.MatMul(hidden, top), g.MatMul(mixed, skip)), offset)
    outputs = g.Reshape(g.MatMul(outputs, learner.mix), [-1])
    if axes:
        curvature = g.Add(g.Relu(g.Slice(outputs, [axes], [-1])), CURVATURE)
        point = g.Clip(g.Div(g.Slice(outputs, [0], [axes]), curvature), -1.0, 1.0)
        return point, point
    baseline = learner.settings.baseline
    values = g.Sub(g.Tanh(g.Div(outputs, 2.0)), baseline * learner.usual)
    return g.ArgMax(values, keepdims=0), g.Div(values, 1.0 + baseline)


def _episodic(g: Graph, learner: episodic.Episodic, state: str, axes: int) -> tuple[str, str]:
    """As `Episodic.act`, `_repetition` and `GaussianProcess.predict`."""
    head, settings = learner.head, learner.settings
    point = g.Mul(g.Clip(state, -episodic.LIMIT, episodic.LIMIT), learner.scale)
    lengths = g.Add(g.MatMul(g.Mul(point, -2.0), head.points), head.lengths)
    distances = g.Relu(g.Add(lengths, g.ReduceSumSquare(point)))
    parts = g.Pow(g.Add(g.Mul(distances, head.rates), 1.0), -4.0)
    kernel, near = g.MatMul(head.amplitudes, g.Slice(parts, [0], [-1])), g.Gather(parts, -1)
    values = g.Add(g.MatMul(head.coupling * head.weights, kernel), head.prior)
    uncertainty = g.Pow(g.Add(g.MatMul(head.evidence, near), 1.0), -0.5)

    shape = len(learner.history), len(head.points), len(head.prior)
    taken, repeats = recall(g, HISTORY, point, shape, learner.lag, episodic.SAME)
    last, gain = g.Gather(taken, 0), settings.persistence
    scores = g.Sub(values, g.Gather(learner.penalties, repeats))
    scores = g.Add(
        g.Sub(scores, g.Mul(uncertainty, settings.deployed_pessimism)), g.Mul(last, gain)
    )
    settled = g.ReduceMin(g.Slice(taken, [0], [learner.hold]), [0], keepdims=0)
    scores = g.Where(g.Greater(last, settled), g.Add(g.ReduceMax(scores), gain), scores)
    action = g.ArgMax(scores, keepdims=0)
    g.named(NEXT_HISTORY, remember(g, HISTORY, point, action), list(learner.history.shape))
    return action, g.Div(scores, 2.0)


def _paper(g: Graph, learner: Paper, state: str, axes: int) -> tuple[str, str]:
    """As `Paper._best`."""
    state = g.Mul(halve(g, state), float(learner.settings.feature_scale))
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
    inputs, sensors = learner.setup.inputs, learner.setup.sensors
    state = halve(
        g, g.Mul(state, np.where(np.arange(inputs) < inputs - sensors, 1.0, learner.unit))
    )
    if not learner.setup.pixels:
        state = g.Concat(state, np.ones((1, 1)), axis=1)
    values = g.Reshape(g.Div(g.MatMul(state, learner.theta.T), float(learner.unit)), [-1])
    return g.ArgMax(values, keepdims=0), values


HEADS: dict[type, Callable[[Graph, Any, str, int], tuple[str, str]]] = {
    Judged: _judged,
    episodic.Episodic: _episodic,
    Paper: _paper,
    Linear: _linear,
}
