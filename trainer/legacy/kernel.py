"""The player of a stored `kernel` agent, as the head of a policy's graph."""

import numpy as np
from onnx import TensorProto

from dtamer.runtime.storage.legacy import kernel
from dtamer.trainer.export.graph import Graph
from dtamer.trainer.export.heads import HISTORY, NEXT_HISTORY, Outputs, halve, repeats


def history_shape(player: kernel.Player) -> tuple[int, int]:
    """The player's, and below it a row for each action: how its `exits` has changed."""
    return kernel.WINDOW + len(player.prior), player.history.shape[1]


def head(g: Graph, player: kernel.Player, state: str, axes: int) -> Outputs:
    """As `Player.act`, for a player that is at the start of a game."""
    count, inputs, every = len(player.prior), player.centres.shape[1], np.arange(len(player.prior))
    x = halve(g, state)
    length = g.Max(g.Sqrt(g.ReduceSumSquare(x)), 1e-9)
    x = g.Mul(x, g.Mul(g.Min(g.Div(kernel.MAX_LENGTH, length), player.scale), player.zoom))
    history = g.Slice(HISTORY, [0], [kernel.WINDOW])
    numbers, points = (
        g.Slice(history, [inputs], [inputs + 1], [1]),
        g.Slice(history, [0], [inputs], [1]),
    )
    taken = g.Cast(g.Equal(numbers, every + 1.0), to=TensorProto.FLOAT)
    counts = repeats(g, points, taken, x, kernel.WINDOW, kernel.LAG, kernel.SAME)

    def action_at(step: int, otherwise: object) -> str:
        row = g.Gather(taken, step)
        known = g.Greater(g.ReduceMax(row, keepdims=0), 0.0)
        return g.Where(known, g.ArgMax(row, keepdims=0), otherwise)

    last = action_at(0, int(player.last))
    begun = g.Greater(g.ReduceMax(taken, keepdims=0), 0.0)
    before = action_at(1, g.Where(begun, int(player.last), int(player.before)))

    near = _near(g, player, x)
    values = g.Add(g.MatMul(g.Gather(player.weights, last), near), player.prior)
    if player.untaught is not None:
        values = g.Reshape(g.MatMul(x, player.untaught.T), [-1])
    evidence = g.MatMul(g.Gather(player.evidence, last), g.Pow(near, 4.0))
    scores = g.Sub(values, g.Gather(kernel.PENALTIES, counts))
    scores = g.Sub(scores, g.Mul(g.Pow(g.Add(evidence, 1.0), -0.5), kernel.PESSIMISM))
    scores = g.Add(scores, g.Where(g.Equal(last, every), kernel.PERSISTENCE, 0.0))

    first = player.exits.astype(float)
    changes = g.Gather(g.Slice(HISTORY, [kernel.WINDOW], [kernel.WINDOW + count]), 0, axis=1)
    action, exits = _escape(g, scores, g.Add(changes, first + 1), every)
    action = g.Where(g.Equal(last, before), action, last)
    changes = g.Expand(g.Unsqueeze(g.Sub(exits, first), [1]), [count, inputs + 1])
    newest = g.Concat(x, g.Reshape(g.Cast(g.Add(action, 1), to=TensorProto.FLOAT), [1, 1]), axis=1)
    after = g.Concat(newest, g.Slice(history, [0], [-1]), changes, axis=0)
    g.named(NEXT_HISTORY, after, list(history_shape(player)))
    return action, (values := g.Add(values, player.average)), values


def _near(g: Graph, player: kernel.Player, x: str) -> str:
    distances = g.Add(g.MatMul(g.Mul(x, -2.0), player.centres.T), player.lengths)
    exponents = g.Mul(g.Add(distances, g.ReduceSumSquare(x)), kernel.RATES)
    parts = g.Exp(g.Max(exponents, kernel.LEAST_EXPONENT))
    return g.Add(g.MatMul(kernel.AMPLITUDES, parts), kernel.FLOOR)


def _escape(g: Graph, scores: str, exits: str, every: np.ndarray) -> tuple[str, str]:
    """As `Player._escape`: the best action, and the new `exits`."""

    def some(flags: str) -> str:
        return g.Greater(g.ReduceMax(g.Cast(flags, to=TensorProto.FLOAT), keepdims=0), 0.0)

    free = g.Greater(scores, -kernel.STUCK / 2)
    stuck, untried = some(g.Not(free)), g.And(free, g.Greater(exits, float(kernel.RELAPSE)))
    barred = g.And(g.And(stuck, some(untried)), g.Not(untried))
    best = g.ArgMax(g.Where(barred, -2 * kernel.STUCK, scores), keepdims=0)
    exits = g.Where(g.And(stuck, g.Not(some(untried))), kernel.RELAPSE + 1.0, exits)
    return best, g.Where(g.And(stuck, g.Equal(best, every)), 0.0, exits)
