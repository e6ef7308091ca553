"""An agent with learning off as one ONNX graph: preparing, encoder, scaler and head."""

import math

import numpy as np
import onnx
from onnx import TensorProto

from dtamer.runtime.agent.core import Agent
from dtamer.runtime.agent.exported import ACTION, OBSERVATION, SENSORS
from dtamer.runtime.agent.policy import WHITE
from dtamer.runtime.encoders.encoder import (
    INPUT,
    MAX_FEATURE,
    MEMORY,
    NEXT_MEMORY,
    OUTPUT,
    Encoder,
)
from dtamer.runtime.encoders.preprocess import LUMA, SIZE
from dtamer.runtime.learners.episodic import Episodic
from dtamer.runtime.learners.scaler import LIMIT
from dtamer.runtime.specs import ContinuousActions
from dtamer.trainer.export.graph import Graph, Shape
from dtamer.trainer.export.heads import HEADS, NEXT_TRAIL, TRAIL, acting_head

FLOAT = TensorProto.FLOAT
SEEN, STATE, VALUES = "seen", "state", "values"  # inner tensors, by which a file is checked


def policy_graph(agent: Agent) -> onnx.ModelProto:
    g, encoder, count = Graph(), agent.encoder, agent.policy.sensors
    parts, size = [], 1  # a vector needs no memory, but every policy is called alike
    if encoder:
        frame = _prepare(g, encoder)
        size = SIZE * SIZE if encoder.grey else encoder.info["memory"]
    if count:
        parts.append(_scale(g, agent, g.input(SENSORS if encoder else OBSERVATION, FLOAT, [count])))
    head, trail = acting_head(agent.learner), trail_shape(agent)
    total = size + math.prod(trail) * bool(trail)
    memory = whole = g.input(MEMORY, FLOAT, [total])
    if trail:
        memory = g.Slice(whole, [0], [size])
        g.named(TRAIL, g.Reshape(g.Slice(whole, [size], [total]), trail), [*trail])
    if encoder:
        seen, memory = _see(g, encoder, frame, memory, agent.sees_pixels)
        parts.insert(0, seen)

    spec = agent.spec
    state = g.named(STATE, g.Unsqueeze(g.Concat(*parts, axis=0), [0]), [1, "inputs"])
    action, values = HEADS[type(head)](g, head, state, len(spec.names) * spec.continuous)
    g.named(VALUES, values, [len(spec.names)])
    if isinstance(spec, ContinuousActions):
        low, high = np.array(list(spec.axes.values())).T
        point = g.Add(g.Mul(action, (high - low) / 2), (low + high) / 2)
        g.output(ACTION, g.Min(g.Max(point, spec.low), spec.high), [len(spec.names)])
    else:
        g.output(ACTION, action, [], TensorProto.INT64)
    memory = g.Reshape(memory, [size])
    if trail:
        memory = g.Concat(memory, g.Reshape(NEXT_TRAIL, [-1]), axis=0)
    g.output(NEXT_MEMORY, memory, [total])
    return g.model("policy")


def trail_shape(agent: Agent) -> tuple[int, ...]:
    """Of what the head remembers, which follows the encoder's memory. Empty if it is nothing."""
    head = acting_head(agent.learner)
    return head.trail.shape if isinstance(head, Episodic) else ()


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
    features = _halve(g, g.Clip(outputs[OUTPUT], -MAX_FEATURE, MAX_FEATURE))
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
    """As `Policy.act`. It is in float64, as a mean may be large beside its spread."""
    mean, gain = map(g.constant, agent.policy.scaler.terms)
    scaled = g.Mul(g.Sub(g.Cast(sensors, to=TensorProto.DOUBLE), mean), gain)
    scaled = g.Clip(g.Cast(scaled, to=FLOAT), -LIMIT, LIMIT)
    if getattr(agent.learner, "standardises", False):
        return scaled
    return _halve(g, g.Mul(scaled, float(WHITE if agent.sees_pixels else 1)))


def _halve(g: Graph, numbers: str) -> str:
    """Round to float16, as the runtime does."""
    return g.Cast(g.Cast(numbers, to=TensorProto.FLOAT16), to=FLOAT)
