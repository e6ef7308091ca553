"""What a person has taught, as the reward of a Gymnasium environment."""

import warnings
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from dtamer.runtime.activities.interface import Interface, Taught
from dtamer.runtime.errors import InputError
from dtamer.runtime.tasks.gym.wrappers import switch_off_statistics


class TaughtReward(gymnasium.Wrapper, gymnasium.utils.RecordConstructorArgs):
    """`player` gives a copy of the agent at the start of a game. docs/api.md has the rules."""

    def __init__(self, env: gymnasium.Env, player: Callable[[], Taught]) -> None:
        if not isinstance(env, gymnasium.Env):
            raise InputError(f"{env!r:.60} is not a Gymnasium environment: wrap each of a batch")
        gymnasium.utils.RecordConstructorArgs.__init__(self, player=player)
        super().__init__(env)
        self._player, self._interface = player, Interface(player())
        self._interface.check(env)
        for note in switch_off_statistics(str(env), env) if self._interface.normalised else ():
            warnings.warn(note, stacklevel=3)
        # Motion was measured across a whole repeat, so that many copies take the steps in turn.
        self._stride = self._interface.repeat if self._interface.observe != "state" else 1
        self._players: list[Taught] = []
        self._steps = 0

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._players, self._steps, self._motion = [], 0, self._interface.motion()
        self._see(observation)
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not self._players:
            raise InputError("the game has not begun: call reset before step")
        reward = self._value(self._players[self._steps % self._stride], np.ravel(action))
        observation, own, ended, cut_short, info = self.env.step(action)
        self._steps += 1
        self._see(observation)
        return observation, reward, ended, cut_short, info | {"task_reward": own}

    def _see(self, observation: Any) -> None:
        if len(self._players) < self._stride:
            self._players.append(self._player())
        player = self._players[self._steps % self._stride]
        seen, self._state = self._interface.split(self._interface.read_one(observation, self.env))
        player.act(seen, self._steps // self._stride / player.rate)

    def _value(self, player: Taught, action: Any) -> float:
        codes = self._interface.controls.codes
        if motion := self._motion:  # a pose is worth what the speeds towards it are
            pose = motion.read(self._state)
            action = motion.towards(action, motion.origin(pose), motion.seconds)
            motion.advance(action, pose, motion.seconds)
        if player.spec.continuous:
            return float(player.rewards([action[codes]])[0])
        values, taken = player.rewards(), [np.array_equal(np.ravel(c), action) for c in codes]
        return float(values[taken.index(True)] if any(taken) else values.min())
