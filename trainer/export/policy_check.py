"""Whether a policy's file does what its agent does with learning off.

Actions alone would prove little, as an agent may take the same one throughout. So the features
and the head's values are compared too, and an action may differ only where the values tie.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import onnx
from onnx.utils import Extractor

from dtamer.runtime.agent.core import Agent
from dtamer.runtime.agent.exported import OBSERVATION, SENSORS, Exported
from dtamer.runtime.encoders.encoder import Features, open_session
from dtamer.runtime.learners.interface import Array
from dtamer.runtime.learners.paper import Paper
from dtamer.runtime.specs import ContinuousActions, Frame, Observation, Vector
from dtamer.runtime.storage.legacy.kernel import Player
from dtamer.trainer.export.heads import ASKED, HISTORY, NEXT_HISTORY
from dtamer.trainer.export.policy_graph import CHOSEN, SEEN, STATE, VALUES, history_shape, waits

FEATURE_TOLERANCE = 2e-3  # two roundings of float16
TOLERANCE = 1e-4  # as a share of the largest feature or value, if that is over 1
RADIAL_TOLERANCE = 1e-2  # the same, for `episodic`, whose narrow units magnify rounding
GAMES, GAME_STEPS = 6, 10  # generated
SIZES = [(210, 160), (97, 131), (480, 640)]  # at, under and over the 160 a side that is kept


class Mismatch(Exception):
    """What differs."""


def check_whole(model: onnx.ModelProto, agent: Agent, games: Iterable[Iterable[Any]]) -> int:
    """Compare on each game's observations, and return how many there were."""
    policy = Exported(model.SerializeToString(), "the policy")
    inner = [CHOSEN, STATE, VALUES, *[SEEN] * _has_features(agent)]
    probe = _part(model, [each.name for each in model.graph.input], inner)
    count, rng = 0, np.random.default_rng(0)
    for game in games:
        policy, player, judge = policy.player(), agent.player(), agent.player()
        for observation in game:
            chosen, state, values, *seen = probe.run(inner, policy.inputs(observation))
            action, count = policy.act(observation, 0.0), count + 1
            player.act(observation, 0.0)
            wanted = agent.spec.idle if player.lost and waits(agent) else chosen
            if policy.lost != player.lost or np.any(action != wanted):
                raise Mismatch("actions")
            if seen:
                if not np.allclose(seen[0], player.features, FEATURE_TOLERANCE, FEATURE_TOLERANCE):
                    raise Mismatch("features")
                judge.act_on_features(seen[0], player.sensors, 0.0)  # as the file rounded them
            _compare(judged := judge if seen else player, chosen, state, values)
            points = [agent.spec.sample(rng)] if agent.spec.continuous else None
            gap = abs(policy.rewards(points) - judged.rewards(points)).max()
            if not gap <= 2 * _tolerance(judged):  # `episodic`'s are on twice its values' scale
                raise Mismatch("values")
    return count


def check_head(
    model: onnx.ModelProto, agent: Agent, steps: Iterable[tuple[Features, Vector]]
) -> int:
    """Compare all that follows the encoder on logged steps, and return how many there were."""
    if agent.sees_pixels:
        return 0
    numbers = SENSORS if agent.encoder else OBSERVATION
    names = [SEEN] * _has_features(agent) + [numbers] * bool(agent.sensor_count)
    names += [ASKED] * agent.spec.continuous
    history, player, count = history_shape(agent), agent.player(), 0
    names, outputs = names + [HISTORY] * bool(history), [CHOSEN, STATE, VALUES]
    head = _part(model, names, outputs + [NEXT_HISTORY] * bool(history))
    memory = np.zeros(history, np.float32)
    for features, sensors in steps:
        inputs = {SEEN: features.astype(np.float32), numbers: sensors, HISTORY: memory}
        inputs[ASKED] = np.zeros(len(agent.spec.names), np.float32)
        player.act_on_features(features, sensors, 0.0)
        fed = {each.name: inputs[each.name] for each in head.get_inputs()}
        action, state, values, *later = head.run(None, fed)
        if history:
            [memory] = later
        _compare(player, action, state, values)
        count += 1
    return count


def generate_games(agent: Agent) -> Iterator[list[Observation]]:
    """Blocks that drift over a background, and sensors spread as the agent has seen them."""
    rng, encoder, (mean, gain) = np.random.default_rng(0), agent.encoder, agent.scaler.terms
    spread = np.divide(1, gain, out=np.ones_like(gain), where=gain > 0)
    largest = np.finfo(np.float32).max
    for game in range(GAMES):
        noise = rng.normal(0, 1 + game / 2, (GAME_STEPS, len(mean)))
        vectors = (mean + spread * noise).clip(-largest, largest).astype(np.float32)
        if encoder is None:
            yield list(vectors)
            continue
        size = encoder.info["frame_shape"] if encoder.crop else SIZES[game % len(SIZES)]
        frames = [frame if game % 2 else frame[..., 1] for frame in _drift(rng, *size)]
        pairs = zip(frames, vectors, strict=True)
        yield [{"image": a, "sensors": b} for a, b in pairs] if len(mean) else list(frames)


def _drift(rng: np.random.Generator, height: int, width: int) -> Iterator[Frame]:
    """The blocks have every colour, so that some are what an encoder of places looks for."""
    side = max(min(height, width) // 4, 1)
    background = np.full((height, width, 3), rng.integers(0, 256, 3), np.uint8)
    blocks = rng.integers(0, 256, (6, side, side, 3), np.uint8)
    corners, speeds = rng.random((6, 2)), rng.normal(0, 0.02, (6, 2))
    for step in range(GAME_STEPS):
        frame, room = background.copy(), (height - side + 1, width - side + 1)
        for block, (y, x) in zip(blocks, (corners + step * speeds) % 1 * room, strict=True):
            frame[int(y) : int(y) + side, int(x) : int(x) + side] = block
        yield frame


def _compare(agent: Agent, action: Any, state: Array, values: Array) -> None:
    """The file's step against the one that `agent` has just taken."""
    spec, (chosen, wanted, _), tolerance = agent.spec, agent.choice, _tolerance(agent)
    if not np.abs(values - wanted).max() <= tolerance:
        raise Mismatch("values")
    if not isinstance(spec, ContinuousActions):
        scores = agent.learner.scores if isinstance(agent.learner, Player) else wanted
        loss = scores.max() - scores[int(action)]
        agent.override(int(action))  # so that after a tie both remember the same
    else:
        rounding = 2 * np.spacing(np.maximum(abs(spec.low), abs(spec.high))).astype(float)
        reach = (spec.high.astype(float) - spec.low) / 2
        loss = ((abs(action.astype(float) - chosen) - rounding) / reach).max()
        if isinstance(agent.learner, Paper):  # whose candidates, far apart, may tie
            scaled = state.astype(np.float16) * agent.learner.settings.feature_scale
            score = agent.learner.head.predict(np.append(scaled, spec.to_unit(action)))
            loss = min(loss, abs(wanted.max() - score.item()))
    if not loss <= 2 * tolerance:
        raise Mismatch("actions")


def _tolerance(agent: Agent) -> float:
    largest = max(np.abs(agent.features).max(initial=1), np.abs(agent.choice.values).max())
    return (RADIAL_TOLERANCE if history_shape(agent) else TOLERANCE) * float(largest)


def _part(model: onnx.ModelProto, inputs: list[str], outputs: list[str]) -> Any:
    return open_session(Extractor(model).extract_model(inputs, outputs).SerializeToString())


def _has_features(agent: Agent) -> bool:
    return bool(agent.encoder) and not agent.sees_pixels
