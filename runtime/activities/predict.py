"""An agent in Gymnasium's terms: an environment's own observations in, and its own actions out."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from dtamer.runtime.activities.taught import describe_taught
from dtamer.runtime.agent.core import Agent
from dtamer.runtime.errors import InputError
from dtamer.runtime.specs import Observation, as_array
from dtamer.runtime.tasks.controls import Controls
from dtamer.runtime.tasks.gym.actions import ACTIONS, to_space
from dtamer.runtime.tasks.gym.observations import ObservationReader, Part
from dtamer.runtime.tasks.gym.pictures import read_rendering
from dtamer.runtime.tasks.interface import join

RENDERED = "pixels"  # where gymnasium.wrappers.AddRenderObservation puts the rendering

Batch = tuple[list[Any], bool]  # a value for each environment, and whether there was a batch


class Player:
    """A copy of the agent in one game. It holds an action for as many steps as it was taught to."""

    def __init__(self, agent: Agent, repeat: int) -> None:
        self._agent, self._repeat, self._steps = agent.player(), repeat, 0

    def act(self, observation: Observation) -> Any:
        decisions, since = divmod(self._steps, self._repeat)
        if not since:
            self._action = self._agent.act(observation, decisions / self._agent.rate)
        self._steps += 1
        return self._action


def predict(
    agent: Agent, observation: Any, state: Any, episode_start: Any, last: tuple[Player, ...]
) -> tuple[Any, tuple[Player, ...]]:
    """See Agent.predict. With no `state`, the games of the `last` go on if there are as many."""
    taught, spaces = describe_taught(agent), _settings(agent).get("spaces")
    if spaces is None:
        batches = _read_plain(observation, bool(agent.encoder), episode_start)
    else:
        batches = _read_taught(observation, taught, spaces)
    if len(counts := {len(values) for values, _ in batches}) > 1:
        raise InputError("the observation's parts are of unlike batches: pass as many of each")
    count, starts = counts.pop(), np.ravel(False if episode_start is None else episode_start)
    players = state if state is not None else last if len(last) == count else [None] * count
    if not isinstance(players, tuple | list) or len(players) != count:
        raise InputError(f"the state is not of {count} games: pass the last one given, or None")
    if starts.size not in (1, count):
        raise InputError(f"episode_start has {starts.size} flags: pass {count}, or None")
    repeat, code = taught["options"].get("repeat", 1), _controls(agent).code
    players = tuple(
        player if isinstance(player, Player) and not start else Player(agent, repeat)
        for player, start in zip(players, np.broadcast_to(starts, count), strict=True)
    )
    seen = batches[0][0] if len(batches) == 1 else map(join, batches[0][0], batches[1][0])
    actions = [code(player.act(one)) for player, one in zip(players, seen, strict=True)]
    actions = [to_space(action, spaces["action"]) if spaces else action for action in actions]
    return np.array(actions) if batches[-1][1] else actions[0], players


def describe_interface(agent: Agent) -> dict[str, Any]:
    """What a program with no dtamer needs to meet the task as `predict` does."""
    controls, spaces = _controls(agent), _settings(agent).get("spaces")
    held = None if controls.others is None else controls.others.tolist()
    described: dict[str, Any] = {"codes": controls.codes, "held": held}
    if spaces:
        reader = ObservationReader("", spaces)
        described["pictures"] = [
            {"path": part.path, "shape": part.shape, "layout": part.layout, "range": part.range}
            for part in reader.pictures
        ]
        numbers = reader.flat if agent.sensor_count else []
        described["numbers"] = [{"path": part.path, "choices": part.choices} for part in numbers]
    return described


def _settings(agent: Agent) -> dict[str, Any]:
    return agent.origin.get("task_settings", {})


def _controls(agent: Agent) -> Controls:
    """What the task calls each action. An agent that does not say is known by its names."""
    spec, settings = agent.spec, _settings(agent)
    named = ACTIONS.get(re.sub(r"-v\d+$", "", str(describe_taught(agent)["task"])), {})
    codes = list(named.values() if list(named) == spec.names else range(len(spec.names)))
    held = np.array(settings.get("held_axes") or np.zeros(len(codes), np.float32))
    return Controls(spec, settings.get("action_codes", codes), held if spec.continuous else None)


def _read_taught(observation: Any, taught: dict[str, Any], spaces: dict[str, Any]) -> list[Batch]:
    """The pictures, the vectors or both, as the task gave them to the agent."""
    reader, observe, batches = ObservationReader(taught["task"], spaces), taught["observe"], []
    if observe != "state" and taught["options"].get("picture") == "rendering":
        rendering, shape = observation, tuple(spaces["observation"].get("shape", [None]))
        given = as_array(observation).shape
        if isinstance(observation, Mapping) and RENDERED in observation:
            rendering = observation[RENDERED]
            observation = (
                observation if "keys" in spaces["observation"] else observation.get("state")
            )
        elif observe == "both" or len(given) < 3 or given[-len(shape) :] == shape:
            raise InputError(
                f"the agent was taught on the rendering of {taught['task']}: wrap the environment "
                f"in gymnasium.wrappers.AddRenderObservation(env, render_only={observe == 'image'})"
            )
        batches.append(_pictures(rendering, 1))
    elif observe != "state":
        batches.append(_unbatch(partial(reader.picture, observation), reader.pictures, observation))
    if observe != "image":
        batches.append(_unbatch(partial(reader.vector, observation), reader.flat, observation))
    return batches


def _read_plain(observation: Any, image: bool, episode_start: Any) -> list[Batch]:
    """As `act` takes them, or a batch of those. A picture may also be of floats, or transposed."""
    parts, batches = observation, []
    if not isinstance(observation, Mapping):
        parts = {"image" if image else "sensors": observation}
    if not parts or parts.keys() - {"image", "sensors"}:
        raise InputError(
            f"the observation has the keys {[*parts]!r:.60}, and the agent does not know its "
            "environment's spaces: pass what act takes, or teach it with dtamer train"
        )
    if "image" in parts:
        pixels = as_array(parts["image"])
        real = pixels.dtype.kind == "f" and ((pixels >= 0) & (pixels <= 1)).all()
        if not (pixels.ndim >= 2 and pixels.size and (real or pixels.dtype == np.uint8)):
            raise InputError(
                f"the observation, {pixels.dtype} of shape {pixels.shape}, is not a picture: "
                "pass uint8, or floats from 0 to 1, with the channels first or last"
            )
        batches.append(_pictures(pixels, np.size(episode_start)))
    if "sensors" in parts:
        numbers = as_array(parts["sensors"])
        if numbers.dtype.kind in "iu" and numbers.shape == np.shape(episode_start):
            numbers = numbers[..., None]  # from a Discrete space
        batches.append((list(numbers), True) if numbers.ndim == 2 else ([numbers], False))
    return batches


def _unbatch(read: Callable[[int | None], Any], parts: list[Part], observation: Any) -> Batch:
    counts = {part.batch_size(part.of(observation)) for part in parts}
    count = counts.pop() if len(counts) == 1 else 0
    return [read(game) for game in range(count) or [None]], bool(count)


def _pictures(given: Any, games: int) -> Batch:
    """Which no space declares. 3×H×W is one in colour, unless there are three `games`."""
    pixels = as_array(given)
    batched = pixels.ndim > 3 or (pixels.ndim == 3 and pixels.shape[2] > 4)
    batched &= not (pixels.ndim == 3 and len(pixels) == 3 != games)
    return list(map(read_rendering, pixels if batched else [pixels])), batched
