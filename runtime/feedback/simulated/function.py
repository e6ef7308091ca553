"""The opinions of a user's own function."""

import inspect
import statistics
from collections.abc import Callable
from copy import deepcopy
from typing import Any

import gymnasium
import numpy as np

from dtamer.runtime.control.events import Step
from dtamer.runtime.errors import InputError
from dtamer.runtime.specs import Action, as_array
from dtamer.runtime.tasks.gym.task import GymTask
from dtamer.runtime.tasks.gym.wrappers import Inserted, layers
from dtamer.runtime.tasks.interface import Task
from dtamer.runtime.userscode import users_code

POINTS = 64  # that are tried, to find the best on axes


class Function:
    """It gets the observation and the action as its `holder` gives and takes them."""

    def __init__(self, task: Task, holder: Any, seed: int) -> None:
        self._task, self._function = task, _as_written(holder.simulated_trainer)
        self._rng = np.random.default_rng(seed)
        self.observation: Any = None
        self.verdicts: list[float] = []  # on a game's steps in this decision
        self._outside: list[Any] = []
        if isinstance(task, GymTask):
            every = layers(task.env)
            depth = min(every.index(holder), len(every) - 2)  # the last wrapper is our adapter
            self._outside, outer = every[:depth], [task, *every][depth]
            task.on_close.callback(setattr, outer, "env", outer.env)
            outer.env = _Judged(outer.env, _judge=self)

    def prepare(self, last: Step | None) -> None:
        self.verdicts = []
        if last and self._task.spec.robot:
            self.observation = last.observation

    def of(self, action: Action) -> float:
        return statistics.fmean(self.verdicts) if self.verdicts else self._imagine(action)

    def best(self) -> Action | None:
        """On axes, the middle of the best of some random points."""
        actions = self._task.spec.actions
        tried: list[Any] = list(range(len(actions.names)))
        if actions.continuous:
            tried = [actions.rest, *(actions.sample(self._rng) for _ in range(POINTS))]
        values = np.array([self._imagine(action) for action in tried])
        if not np.ptp(values):
            return None
        if not actions.continuous:
            return int(values.argmax())
        return np.array(tried)[values >= max(np.quantile(values, 0.9), values.mean())].mean(0)

    def ask(self, action: Any) -> float:
        with users_code(name := self._task.name):
            given = self._function(self.observation, action)
        value = as_array(0 if given is None else given)
        if value.dtype.kind not in "iuf" or value.size != 1 or not abs(value) <= 1:
            raise InputError(
                f"simulated_trainer of {name} returned {given!r:.40}: return +1, 0 or -1"
            )
        return float(value.item())

    def _imagine(self, action: Action) -> float:
        own, sticky = self._task.own_action(action), gymnasium.wrappers.StickyAction
        for layer in self._outside:
            if isinstance(layer, gymnasium.ActionWrapper) and not isinstance(layer, sticky):
                own = layer.action(own)
        return self.ask(own)


class _Judged(Inserted):
    """Asks before each step, so that a method finds its game as the observation shows it."""

    def reset(self, **given: Any) -> Any:
        return self._note(self.env.reset(**given))

    def step(self, action: Any) -> Any:
        self._judge.verdicts.append(self._judge.ask(action))
        return self._note(self.env.step(action))

    def _note(self, result: Any) -> Any:
        self._judge.observation = deepcopy(result[0])  # a wrapper may write to it
        return result


def _as_written(function: Callable[..., Any]) -> Callable[..., Any]:
    """Python makes a method of a plain function that is set on a class, though it has no self."""
    if inspect.ismethod(function):
        takes = inspect.signature(function.__func__).parameters.values()
        needed = [p.name for p in takes if p.default is p.empty and p.kind < p.VAR_POSITIONAL]
        if len(needed) == 2 and needed[0] != "self":
            return function.__func__
    return function
