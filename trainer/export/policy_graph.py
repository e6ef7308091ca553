"""An agent with learning off as one ONNX graph: preparing, encoder, scaler and head."""

import math

import numpy as np
import onnx
from onnx import TensorProto

from dtamer.runtime.agent.core import Agent
from dtamer.runtime.agent.exported import ACTION, OBSERVATION, SENSORS
from dtamer.runtime.encoders.encoder import (
    INPUT,
    MAX_FEATURE,
    MEMORY,
    NEXT_MEMORY,
    NOVEL,
    OUTPUT,
    Encoder,
)
from dtamer.runtime.encoders.preprocess import LUMA, SIZE
from dtamer.runtime.learners.episodic import Episodic
from dtamer.runtime.learners.scaler import LIMIT
from dtamer.runtime.specs import ContinuousActions
from dtamer.runtime.storage.legacy.kernel import Player
from dtamer.trainer.export.graph import Graph, Shape
from dtamer.trainer.export.heads import ASKED, HEADS, HISTORY, NEXT_HISTORY, halve
from dtamer.trainer.legacy import kernel

FLOAT = TensorProto.FLOAT
SEEN, STATE, VALUES, CHOSEN = "seen", "state", "values", "chosen"  # inner tensors, for the check
EXPORTABLE = HEADS | {Player: kernel.head}


def policy_graph(agent: Agent) -> onnx.ModelProto:
    g, encoder, count = Graph(), agent.encoder, agent.sensor_count
    parts, size = [], 1  # a vector needs no memory, but every policy is called alike
    if encoder:
        frame = _prepare(g, encoder)
        size = SIZE * SIZE if encoder.grey else encoder.info["memory"]
    if count:
        sensors = g.input(SENSORS if encoder else OBSERVATION, FLOAT, [count])
        finite = g.Equal(g.ReduceSum(g.Mul(sensors, 0.0), keepdims=0), 0.0)
        parts.append(_scale(g, agent, g.Where(finite, sensors, 0.0)))
    head, history = agent.player().learner, history_shape(agent)
    spec, kept = agent.spec, size + math.prod(history) * bool(history)
    total = kept + len(spec.names)  # the rewards, as a third output would break `a, m = run(None)`
    whole = g.input(MEMORY, FLOAT, [total])
    memory = g.Slice(whole, [0], [size])
    if history:
        g.named(HISTORY, g.Reshape(g.Slice(whole, [size], [kept]), history), [*history])
    if isinstance(spec, ContinuousActions):
        low, high = np.array(list(spec.axes.values())).T
        g.named(ASKED, g.Clip(g.Slice(whole, [kept], [total]), -1.0, 1.0), [len(low)])
    if encoder:
        seen, memory = _see(g, encoder, frame, memory, agent.sees_pixels)
        parts.insert(0, seen)

    state = g.named(STATE, g.Unsqueeze(g.Concat(*parts, axis=0), [0]), [1, "inputs"])
    axes = len(spec.names) * spec.continuous
    action, values, rewards = EXPORTABLE[type(head)](g, head, state, axes)
    g.named(VALUES, values, [len(spec.names)])
    if isinstance(spec, ContinuousActions):
        point = g.Add(g.Mul(action, (high - low) / 2), (low + high) / 2)
        action = g.Min(g.Max(point, spec.low), spec.high)
    shape: Shape = [len(spec.names)] * spec.continuous
    g.named(CHOSEN, g.Cast(action, to=FLOAT), shape)
    memory = g.Reshape(memory, [size])
    sure = finite if count else g.constant(np.array(True))
    if waits(agent):
        sure = g.And(sure, g.LessOrEqual(g.Gather(memory, novelty_at(agent)), NOVEL))
    if axes and spec.idle is None:  # an empty point, or an index past the end, is no action
        action, shape = g.Slice(action, [0], g.Where(sure, [axes], [0])), ["axes"]
    else:
        action = g.Where(sure, action, len(spec.names) if spec.idle is None else spec.idle)
    g.output(ACTION, action, shape, FLOAT if spec.continuous else TensorProto.INT64)
    later = [g.Reshape(NEXT_HISTORY, [-1])] * bool(history) + [g.Expand(rewards, [total - kept])]
    g.output(NEXT_MEMORY, g.Concat(memory, *later, axis=0), [total])
    return g.model("policy")


def novelty_at(agent: Agent) -> int | None:
    """The index in the memory of the number that says whether it is lost, if there is one."""
    info = agent.encoder.info if agent.encoder else {}
    return 3 * info.get("kinds", 0) if info.get("novelty") else None


def waits(agent: Agent) -> bool:
    """Whether it waits while lost. A robot's is, as it may have nothing else to stop it."""
    robot = agent.origin.get("task_settings", {}).get("robot", False)
    return robot and novelty_at(agent) is not None


def history_shape(agent: Agent) -> tuple[int, ...]:
    """Of what the head remembers, which follows the encoder's memory. Empty if it is nothing."""
    if isinstance(agent.learner, Player):
        return kernel.history_shape(agent.learner)
    return agent.learner.history.shape if isinstance(agent.learner, Episodic) else ()


def _see(g: Graph, encoder: Encoder, frame: str, memory: str, pixels: bool) -> tuple[str, str]:
    """As `Stream.encode`: the features, or the encoder's input if `pixels`, and the next memory."""
    network = onnx.load_from_string(encoder.data)
    if encoder.grey:  # the memory is the last frame plus one, so that zeros mean that there is none
        now = g.Reshape(g.Floor(g.MatMul(g.Cast(frame, to=FLOAT), LUMA[:, None])), [-1])
        before = g.Where(g.Greater(memory, 0.0), g.Sub(memory, 1.0), now)
        stack = g.Reshape(g.Concat(before, now, axis=0), [1, -1, SIZE, SIZE])
        frames = g.Cast(stack, to=TensorProto.UINT8)
        outputs = g.include(network, {INPUT: frames}) | {NEXT_MEMORY: g.Add(now, 1.0)}
    else:
        frames = g.Unsqueeze(frame, [0])
        outputs = g.include(network, {INPUT: frames, MEMORY: g.Unsqueeze(memory, [0])})
    if pixels:
        return g.Reshape(g.Cast(frames, to=FLOAT), [-1]), outputs[NEXT_MEMORY]
    features = halve(g, g.Clip(outputs[OUTPUT], -MAX_FEATURE, MAX_FEATURE))
    seen = g.named(SEEN, g.Reshape(features, [-1]), [encoder.info["features"]])
    return seen, outputs[NEXT_MEMORY]


def _prepare(g: Graph, encoder: Encoder) -> str:
    """As `preprocess.sample`, on H×W×3 or H×W×1. Only a crop fixes H and W."""
    size, crop = [SIZE, SIZE] if encoder.grey else encoder.info["size"], encoder.crop
    sides: Shape = encoder.info["frame_shape"] if crop else ["height", "width"]
    frame = whole = g.input(OBSERVATION, TensorProto.UINT8, [*sides, "channels"])
    for axis, lines in enumerate(size):
        first, stop = crop[2 * axis : 2 * axis + 2] if crop else (0, None)
        length = g.Sub(stop or g.Gather(g.Shape(whole), axis), first)
        kept = g.Min(length, SIZE)
        among_kept = _nearest(g, np.arange(lines, dtype=np.int64), kept, lines)
        frame = g.Gather(frame, g.Add(_nearest(g, among_kept, length, kept), first), axis=axis)
    return g.Expand(frame, [*size, 3])


def _nearest(g: Graph, lines: object, length: str, size: object) -> str:
    return g.Div(g.Mul(g.Add(g.Mul(lines, 2), 1), length), g.Mul(size, 2))


def _scale(g: Graph, agent: Agent, sensors: str) -> str:
    """As `Scaler`. It is in float64, as a mean may be large beside its spread."""
    mean, gain = map(g.constant, agent.scaler.terms)
    scaled = g.Mul(g.Sub(g.Cast(sensors, to=TensorProto.DOUBLE), mean), gain)
    return g.Clip(g.Cast(scaled, to=FLOAT), -LIMIT, LIMIT)
