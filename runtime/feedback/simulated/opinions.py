"""What a simulated trainer thinks of an action, and what it would do instead."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dtamer.runtime.agent.exported import Exported
from dtamer.runtime.control.events import Step
from dtamer.runtime.errors import InputError
from dtamer.runtime.feedback.simulated.function import Function
from dtamer.runtime.feedback.simulated.trainer import Wish
from dtamer.runtime.specs import Action, ActionSpec, ContinuousActions
from dtamer.runtime.tasks.gym.task import GymTask
from dtamer.runtime.tasks.interface import Task
from dtamer.runtime.userscode import users_code


class Wishes:
    """Goes by what the trainer would do itself."""

    def __init__(self, task: Task, wish: Callable[[Step | None], Wish]) -> None:
        self._name, self._actions, self._ask = task.name, task.spec.actions, wish
        self._wish: Any = None

    def prepare(self, last: Step | None) -> None:
        """See a game before its next step, or a robot as it was at the `last`."""
        with users_code(self._name):
            self._wish = self._ask(last)

    def of(self, action: Any) -> float:
        """From −1 to 1. For axes, 1 at the best point, and 0 a quarter of their range from it."""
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


Opinion = Wishes | Function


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
    if not same or own.describe().get("bounds") != actions.describe().get("bounds"):
        raise InputError(
            f"{path} has the actions {_listed(own)}, and {task.name} has {_listed(actions)}: "
            "give a policy of this task, or the same --actions and --relative"
        )
    if task.spec.robot and kind != task.spec.observation.kind:
        raise InputError(f"{path} sees {task.name} otherwise: teach with --observe {kind}")

    def wish(last: Any) -> Wish:
        if last and last.done:
            policy.new_episode()
        seen = task.observe_as(kind) if isinstance(task, GymTask) else last.observation
        action = policy.act(seen, 0.0)
        return None if policy.lost else action if own.continuous else [own.names[action]]

    return Wishes(task, wish)


def _listed(actions: ActionSpec) -> str:
    bounds = actions.describe().get("bounds")
    return ", ".join(actions.names) + f" within {bounds}" * bool(bounds)
