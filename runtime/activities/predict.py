"""Playing games through `predict`, as Stable-Baselines3 calls it."""

from typing import Any

import numpy as np

from dtamer.runtime.activities.interface import Interface, Taught
from dtamer.runtime.errors import InputError
from dtamer.runtime.specs import Observation
from dtamer.runtime.tasks.gym.wrappers import watch_normalisers


class Player:
    """A copy of the agent in one game. It holds an action for as many steps as it was taught to."""

    def __init__(self, agent: Taught, interface: Interface) -> None:
        self._agent, self._repeat, self._steps = agent.player(), interface.repeat, 0
        self.of, self.interface, self._motion = agent, interface, interface.motion()
        self._check = watch_normalisers() if interface.normalised else None

    def act(self, seen: Observation) -> Any:
        """The environment's own action."""
        observation, state = self.interface.split(seen)
        if self._check and self._steps == 1:
            self._check(state)
        decisions, since = divmod(self._steps, self._repeat)
        if not since:
            self._action = self._agent.act(observation, decisions / self._agent.rate)
        self._steps += 1
        return self.interface.action(self._action, self._motion, state)


def predict(
    agent: Taught, observation: Any, state: Any, episode_start: Any, last: tuple[Player, ...]
) -> tuple[Any, tuple[Player, ...]]:
    """See Agent.predict. With no `state`, the games of the `last` go on if there are as many."""
    going = state if isinstance(state, tuple) else last
    known = (each.interface for each in going if isinstance(each, Player) and each.of is agent)
    interface = next(known, None) or Interface(agent)
    seen, batched = interface.read(observation, episode_start)
    count, starts = len(seen), np.ravel(False if episode_start is None else episode_start)
    players = state if state is not None else last if len(last) == count else [None] * count
    if not isinstance(players, tuple | list) or len(players) != count:
        raise InputError(f"the state is not of {count} games: pass the last one given, or None")
    if starts.size not in (1, count):
        raise InputError(f"episode_start has {starts.size} flags: pass {count}, or None")
    players = tuple(
        player if isinstance(player, Player) and not start else Player(agent, interface)
        for player, start in zip(players, np.broadcast_to(starts, count), strict=True)
    )
    actions = [player.act(one) for player, one in zip(players, seen, strict=True)]
    return np.array(actions) if batched else actions[0], players
