"""An agent in Gymnasium's terms: an environment's own observations in, and its own actions out."""

import re
from typing import Any

import numpy as np

from dtamer.runtime.activities.taught import describe_taught
from dtamer.runtime.agent.core import Agent
from dtamer.runtime.errors import InputError
from dtamer.runtime.specs import Observation
from dtamer.runtime.tasks.controls import Controls
from dtamer.runtime.tasks.gym.actions import ACTIONS, to_space
from dtamer.runtime.tasks.gym.batches import read_plain, read_taught
from dtamer.runtime.tasks.gym.spaces import read_space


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
    agent: Agent, observation: Any, state: Any, episode_start: Any
) -> tuple[Any, tuple[Player, ...]]:
    """See Agent.predict."""
    taught, spaces = describe_taught(agent), agent.origin.get("task_settings", {}).get("spaces")
    starts = np.ravel(False if episode_start is None else episode_start)
    if spaces is None:
        whole = isinstance(observation, np.ndarray) and observation.dtype.kind in "iu"
        if whole and observation.shape == np.shape(episode_start):  # from a Discrete space
            observation = observation[..., None]
        observations, batched = read_plain(observation, bool(agent.encoder), starts.size)
    else:
        space = read_space(spaces["observation"])
        rendered = taught["options"].get("picture") == "rendering"
        observations, batched = read_taught(
            observation, taught["task"], space, taught["observe"], rendered
        )
    count = len(observations)
    players = [None] * count if state is None else state
    if not isinstance(players, tuple | list) or len(players) != count:
        raise InputError(f"the state is not of {count} games: pass the last one given, or None")
    if starts.size not in (1, count):
        raise InputError(f"episode_start has {starts.size} flags: pass {count}, or None")
    repeat = taught["options"].get("repeat", 1)
    players = tuple(
        player if isinstance(player, Player) and not start else Player(agent, repeat)
        for player, start in zip(players, np.broadcast_to(starts, count), strict=True)
    )
    code = taught_controls(agent).code
    actions = [code(player.act(seen)) for player, seen in zip(players, observations, strict=True)]
    if spaces is not None:
        space = read_space(spaces["action"])
        actions = [to_space(action, space) for action in actions]
    return np.array(actions) if batched else actions[0], players


def taught_controls(agent: Agent) -> Controls:
    """What the task calls each action. An agent that does not say is known by its names."""
    spec, settings = agent.spec, agent.origin.get("task_settings", {})
    task = agent.origin.get("task", agent.encoder and agent.encoder.info["task"])
    named = ACTIONS.get(re.sub(r"-v\d+$", "", str(task)), {})
    codes = list(named.values() if list(named) == spec.names else range(len(spec.names)))
    held = settings.get("held_axes") or np.zeros(len(codes))
    others = np.array(held, np.float32) if spec.continuous else None
    return Controls(spec, settings.get("action_codes", codes), others)
