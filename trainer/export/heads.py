"""Each learner's head as an ONNX graph: what its `act` does with learning off.

A head takes the learner's state, 1×N, and gives the action and the values of its `Choice`, and its
`rewards`: of each named action or, on axes, of the one point `ASKED`.
One that remembers its last steps does so from `HISTORY` to `NEXT_HISTORY`.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from onnx import TensorProto

from dtamer.runtime.learners import episodic
from dtamer.runtime.learners.deep_coach import DeepCoach
from dtamer.runtime.learners.head import Head
from dtamer.runtime.learners.judged import CURVATURE, Judged
from dtamer.runtime.learners.linear import Linear
from dtamer.runtime.learners.paper import Paper
from dtamer.trainer.export.graph import Graph

HISTORY, NEXT_HISTORY = "history", "next_history"  # inner tensors, as `Episodic.history`
ASKED = "asked"  # another, with each axis from −1 to 1

Outputs = tuple[str, str, str]


def halve(g: Graph, numbers: str) -> str:
    """Round to float16, as the runtime does."""
    return g.Cast(g.Cast(numbers, to=TensorProto.FLOAT16), to=TensorProto.FLOAT)


def repeats(
    g: Graph, points: str, taken: str, point: str, steps: int, lag: int, same: float
) -> str:
    """How often each action was taken at this point, among so many one-hot steps."""
    gaps = g.ReduceSumSquare(g.Sub(points, point), [1], keepdims=0)
    here = g.Cast(g.And(g.Less(gaps, same**2), np.arange(steps) >= lag - 1), to=TensorProto.FLOAT)
    return g.Cast(g.MatMul(here, taken), to=TensorProto.INT64)


def _judged(g: Graph, learner: Judged, state: str, axes: int) -> Outputs:
    """As `Ensemble.forward` on the averaged weights, and `Judged._choose`."""
    projection, weight, bias, top, skip, offset = learner.head.averaged_layers
    mixed, settings = g.MatMul(state, projection), learner.settings
    hidden = g.Relu(g.Add(g.MatMul(mixed, weight), bias))
    outputs = g.Mul(g.Add(g.MatMul(hidden, top), g.MatMul(mixed, skip)), learner.head.scale)
    outputs = g.ReduceMean(g.Add(outputs, offset), [0, 1], keepdims=0)
    if axes:
        curvature = g.Add(g.Relu(g.Slice(outputs, [axes], [-1])), CURVATURE)
        point = g.Clip(g.Div(g.Slice(outputs, [0], [axes]), curvature), -1.0, 1.0)
        bends = g.Sub(0.25, g.Mul(g.Mul(ASKED, ASKED), 0.5))
        weights = g.Add(outputs, np.repeat([0, CURVATURE, 0], [axes, axes, 1]))
        logit = g.MatMul(weights, g.Concat(ASKED, bends, [1.0], axis=0))
        return point, point, g.Tanh(g.Mul(logit, 0.5))
    values = g.Sub(
        g.Tanh(g.Mul(outputs, settings.sharpness / 2)), settings.baseline * learner.usual
    )
    rewards = g.Div(values, 1.0 + settings.baseline)
    return g.ArgMax(values, keepdims=0), rewards, rewards


def _episodic(g: Graph, learner: episodic.Episodic, state: str, axes: int) -> Outputs:
    """As `Episodic.act`, and `GaussianProcess.predict` and `slope`."""
    head, settings, levels = learner.head, learner.settings, learner.levels
    point = g.Mul(g.Clip(state, -episodic.LIMIT, episodic.LIMIT), learner.scale)
    lengths = g.Add(g.MatMul(g.Mul(point, -2.0), head.points), head.lengths)
    bases = g.Add(g.Mul(g.Relu(g.Add(lengths, g.ReduceSumSquare(point))), head.rates), 1.0)
    parts = g.Pow(bases, -4.0)
    kernel, near = g.MatMul(head.amplitudes, g.Slice(parts, [0], [-1])), g.Gather(parts, -1)
    values = g.Add(g.MatMul(head.coupling * head.weights, kernel), head.prior)
    if axes:
        heights = 8 * head.amplitudes[1:] * head.rates[1:-1, 0] * head.mean_coupling
        pulls = g.Mul(g.MatMul(heights, g.Pow(g.Slice(bases, [1], [-1]), -5.0)), head.weights)
        slope = g.MatMul(pulls, g.Sub(head.points.T, point))
        gains = g.MatMul(settings.lookahead * learner.dynamics.effects, slope)
        values = g.Add(values, g.Reshape(g.Mul(g.Unsqueeze(gains, [1]), levels), [-1]))
    uncertainty = g.Pow(g.Add(g.MatMul(head.evidence, near), 1.0), -0.5)

    points, taken = (
        g.Slice(HISTORY, [a], [b], [1]) for a, b in pairwise([0, len(head.points), 2**30])
    )
    last, gain = g.Gather(taken, 0), settings.persistence
    scores = g.Sub(
        g.Add(values, g.Mul(last, learner.persistence)), g.Mul(uncertainty, settings.pessimism)
    )
    if len(learner.shown):
        examples, shown = learner.examples()
        gaps = g.Add(g.ReduceSumSquare(g.Sub(examples, point), [1], keepdims=0), episodic.SAME**2)
        weights = g.Pow(g.Div(g.ReduceMin(gaps), gaps), 4.0)
        votes = g.Div(g.MatMul(weights, shown * episodic.IMITATION), g.ReduceSum(weights))
        scores = g.Add(scores, votes)
    counts = repeats(g, points, taken, point, len(learner.history), learner.lag, episodic.SAME)
    praised = g.Greater(g.MatMul(head.waiting, kernel), episodic.PRAISE * learner.press_size)
    scores = g.Sub(scores, g.Where(praised, 0.0, g.Gather(learner.penalties[0], counts)))
    held = g.Greater(last, g.Gather(taken, learner.hold - 1))
    scores = g.Where(held, g.Add(g.ReduceMax(scores), gain), scores)
    best = g.Hardmax(g.Reshape(scores, list(levels.shape)))
    newest = g.Concat(point, g.Reshape(best, [1, -1]), axis=1)
    later = g.Concat(newest, g.Slice(HISTORY, [0], [-1]), axis=0)
    g.named(NEXT_HISTORY, later, list(learner.history.shape))
    if axes:
        action = g.ReduceSum(g.Mul(best, levels), [1], keepdims=0)
        return action, action, _interpolate(g, levels, values)
    return g.ArgMax(scores, keepdims=0), g.Div(scores, 2.0), values


def _interpolate(g: Graph, levels: np.ndarray, values: str) -> str:
    """As `Episodic.rewards`."""
    order = levels.argsort(1)
    knots = np.take_along_axis(levels, order, 1)
    heights = g.GatherElements(g.Reshape(values, list(levels.shape)), order, axis=1)
    passed = g.Div(g.Sub(g.Unsqueeze(ASKED, [1]), knots[:, :-1]), np.diff(knots))
    rises = g.Sub(g.Slice(heights, [1], [3], [1]), g.Slice(heights, [0], [2], [1]))
    risen = g.ReduceSum(g.Mul(rises, g.Clip(passed, 0.0, 1.0)), [1], keepdims=0)
    return g.ReduceMean(g.Add(g.Gather(heights, 0, axis=1), risen))


def _scaled(g: Graph, state: str, scale: float) -> str:
    return halve(g, g.Mul(halve(g, state), float(np.float16(scale))))


def _layers(g: Graph, head: Head, state: str) -> str:
    *hidden, last = head.layers
    for layer in hidden:
        state = (g.Tanh if head.tanh else g.Relu)(g.Gemm(state, *layer))
    return g.Gemm(state, *last)


def _paper(g: Graph, learner: Paper, state: str, axes: int) -> Outputs:
    """As `Paper._best`."""
    state = _scaled(g, state, learner.settings.feature_scale)
    if axes:
        candidates = learner.state()["candidates"]
        points = g.Concat(candidates, g.Unsqueeze(ASKED, [0]), axis=0)
        state = g.Concat(g.Tile(state, [len(candidates) + 1, 1]), points, axis=1)
    scores = g.Reshape(_layers(g, learner.head, state), [-1])
    if not axes:
        return g.ArgMax(scores, keepdims=0), scores, scores
    best = g.ArgMax(g.Slice(scores, [0], [-1]), keepdims=0)
    return g.Gather(points, best), g.Expand(g.Gather(scores, best), [axes]), g.Gather(scores, -1)


def _deep_coach(g: Graph, learner: DeepCoach, state: str, axes: int) -> Outputs:
    """As `DeepCoach.act` and `rewards`."""
    state = _scaled(g, state, learner.settings.feature_scale)
    logits = g.Reshape(_layers(g, learner.head, state), list(learner.shape) if axes else [-1])
    policy, chosen = g.Softmax(logits), g.ArgMax(logits, axis=-1, keepdims=0)
    if not axes:
        return chosen, policy, policy
    level = g.Round(g.Mul(g.Add(ASKED, 1.0), (len(learner.levels) - 1) / 2))
    asked = g.GatherElements(policy, g.Unsqueeze(g.Cast(level, to=TensorProto.INT64), [1]), axis=1)
    best = g.ReduceMax(policy, [1], keepdims=0)
    return g.Gather(learner.levels, chosen), best, g.ReduceMean(asked, [0], keepdims=0)


def _linear(g: Graph, learner: Linear, state: str, axes: int) -> Outputs:
    """As `Linear.act`."""
    inputs, sensors = learner.setup.inputs, learner.setup.sensors
    state = halve(
        g, g.Mul(state, np.where(np.arange(inputs) < inputs - sensors, 1.0, learner.unit))
    )
    if not learner.setup.pixels:
        state = g.Concat(state, np.ones((1, 1)), axis=1)
    values = g.Reshape(g.Div(g.MatMul(state, learner.theta.T), float(learner.unit)), [-1])
    return g.ArgMax(values, keepdims=0), values, values


HEADS: dict[type, Callable[[Graph, Any, str, int], Outputs]] = {
    Judged: _judged,
    episodic.Episodic: _episodic,
    Paper: _paper,
    Linear: _linear,
    DeepCoach: _deep_coach,
}
