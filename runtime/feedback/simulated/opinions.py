"""What a simulated trainer thinks of an action, and what it would do instead."""

import copy
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from dtamer.runtime.agent.exported import Exported
from dtamer.runtime.control.events import Step
from dtamer.runtime.errors import InputError
from dtamer.runtime.feedback.simulated.trainer import Wish
from dtamer.runtime.specs import Action, ContinuousActions, as_array
from dtamer.runtime.tasks.interface import Task
from dtamer.runtime.userscode import users_code

POINTS = 64  # that are tried, to find the best on axes


class Opinion(Protocol):
    def prepare(self, last: Step | None) -> None:
        """See the task before a step."""

    def of(self, action: Action) -> float:
        """From −1 to 1."""

    def best(self) -> Action | None: ...


class Wishes:
    """Goes by what the trainer would do itself."""

    def __init__(self, task: Task, wish: Callable[[Step | None], Wish]) -> None:
        self._name, self._actions, self._ask = task.name, task.spec.actions, wish
        self._wish: Any = None

    def prepare(self, last: Step | None) -> None:
        with users_code(self._name):
            self._wish = self._ask(last)

    def of(self, action: Any) -> float:
        """For axes: 1 at the best point, and 0 at a quarter of their range from it."""
        actions = self._actions
        if self._wish is None:
            return 0
        if not isinstance(actions, ContinuousActions):
            return 1 if actions.names[action] in self._wish else -1
        return max(1 - 2 * abs(actions.to_unit(action) - actions.to_unit(self._wish)).mean(), -1)

    def best(self) -> Action | None:
        actions = self._actions
        if self._wish is None:
            return None
        if isinstance(actions, ContinuousActions):
            return actions.clip(np.asarray(self._wish))
        return next((actions.names.index(n) for n in self._wish if n in actions.names), None)


class Function:
    """A user's function of the observation and the action, as the task gives and takes them."""

    def __init__(self, task: Task, function: Callable[[Any, Any], Any], seed: int) -> None:
        self._task, self._function, self._rng = task, function, np.random.default_rng(seed)

    def prepare(self, last: Step | None) -> None:
        self._observation = copy.deepcopy(self._task.own_observation())  # its array may be reused
        self._own = self._task.own_actions()

    def of(self, action: Action) -> float:
        task = self._task
        with users_code(task.name):
            given = self._function(self._observation, self._own(action))
        value = as_array(0 if given is None else given)
        if value.dtype.kind not in "if" or value.size != 1 or not abs(value) <= 1:
            raise InputError(
                f"simulated_trainer of {task.name} returned {given!r:.40}: return +1, 0 or -1"
            )
        return float(value.item())

    def best(self) -> Action | None:
        """On axes, the middle of the best of some random points."""
        actions = self._task.spec.actions
        tried: list[Any] = list(range(len(actions.names)))
        if actions.continuous:
            tried = [actions.rest, *(actions.sample(self._rng) for _ in range(POINTS))]
        values = np.array([self.of(action) for action in tried])
        if not np.ptp(values):
            return None
        if not actions.continuous:
            return int(values.argmax())
        return np.array(tried)[values >= max(np.quantile(values, 0.9), values.mean())].mean(0)


def oracle(task: Task, path: str) -> Wishes:
    """Wants what an exported policy would do. That may see the state while the agent cannot."""
    try:
        policy, actions = Exported.open(path), task.spec.actions
    except OSError as error:
        raise InputError(
            f"cannot read {path} ({error.strerror}): give a policy from dtamer export RUN"
        ) from error
    own, kind = policy.spec, policy.info["observe"]
    same = own.names == actions.names if own.continuous else set(own.names) <= set(actions.names)
    if not same or own.continuous != actions.continuous:
        raise InputError(
            f"{path} has the actions {', '.join(own.names)}, and {task.name} has "
            f"{', '.join(actions.names)}: give a policy of this task, or the same --actions"
        )

    def wish(last: Step | None) -> Wish:
        if last and last.done:
            policy.new_episode()
        action = policy.act(task.observe_as(kind), 0.0)
        return None if policy.lost else action if own.continuous else [own.names[action]]

    return Wishes(task, wish)
