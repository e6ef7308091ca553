"""Simulated trainers, which stand in for a person. No learner may import them."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np

from dtamer.runtime.control.events import Inbox, Kind, Step, Watcher
from dtamer.runtime.errors import InputError
from dtamer.runtime.feedback.simulated.bowling import Adaptive, Coach, Judge, Novice
from dtamer.runtime.feedback.simulated.critic import Critic, Hand
from dtamer.runtime.feedback.simulated.function import Function
from dtamer.runtime.feedback.simulated.games import (
    CatchTrainer,
    Closer,
    FreewayTrainer,
    MountainCarTrainer,
)
from dtamer.runtime.feedback.simulated.habits import read_habits, split_name
from dtamer.runtime.feedback.simulated.opinions import Opinion, Wishes, oracle
from dtamer.runtime.feedback.simulated.trainer import Glancer, Trainer, Wish
from dtamer.runtime.specs import Action, same_action
from dtamer.runtime.tasks.gym.task import GymTask
from dtamer.runtime.tasks.gym.wrappers import layers, own
from dtamer.runtime.tasks.interface import Task
from dtamer.runtime.userscode import users_code

SOURCE = "simulated"
GLIMPSE = 0.05  # seconds from an action until its outcome has been seen

# By task and style. A task's first style is its default.
TRAINERS: dict[str, dict[str, type[Trainer]]] = {
    "ALE/Bowling-v5": {"novice": Novice, "coach": Coach, "judge": Judge, "adaptive": Adaptive},
    "ALE/Freeway-v5": {"novice": FreewayTrainer},
    "MountainCar-v0": {"novice": MountainCarTrainer},
    "dtamer/Catch-v0": {"novice": CatchTrainer},
    "dtamer/EasyCatch-v0": {"novice": Closer},
}


def styles_of(task: Task) -> dict[str, Any]:
    """Each is a class, a function or a policy's path. A user's task may bring its own."""
    if not (styles := _styles(task)):
        raise InputError(
            f"{task.name} has no simulated trainer: give it a simulated_trainer(observation, "
            "action), name an oracle with --feedback simulated:POLICY.onnx, or teach it yourself"
        )
    return styles


def way_of(task: Task, name: str = "") -> str | None:
    """How the simulated trainer of that name teaches, if it says. An oracle judges actions."""
    style = split_name(name)[0]
    found = style if style.endswith(".onnx") else _styles(task).get(style or "novice")
    return "actions" if isinstance(found, str | os.PathLike) else getattr(found, "teach_by", None)


def _styles(task: Task) -> dict[str, Any]:
    holder = _holder(task)
    return TRAINERS.get(task.name, {}) if holder is None else {"novice": holder.simulated_trainer}


def _holder(task: Task) -> Any:
    """The robot, or the outermost layer of the environment, that brings a trainer."""
    holders: list[Any] = layers(task.env) if isinstance(task, GymTask) else [_game(task)]
    return next((each for each in holders if own([each], "simulated_trainer") is not None), None)


def _game(task: Task) -> Any:
    return task.env.unwrapped if isinstance(task, GymTask) else getattr(task, "robot", None)


def _open(task: Task, seed: int, style: str) -> tuple[Trainer, Opinion | None]:
    styles = {style: style} if style.endswith(".onnx") else styles_of(task)
    if style and style not in styles:
        known = ", ".join(f"simulated:{known}" for known in [*styles, "POLICY.onnx"])
        raise InputError(f"{task.name} has no simulated trainer {style!r}: choose from {known}")
    match styles[style or "novice"]:
        case type() as kind:
            with users_code(task.name):
                trainer: Any = kind(seed)
            return trainer, _wishes(task, getattr(trainer, "wish", None))
        case str() | os.PathLike() as path:
            return Critic(seed), oracle(task, os.fspath(path))
        case function if callable(function):
            return Critic(seed), Function(task, _holder(task), seed)
    raise InputError(
        f"simulated_trainer of {task.name} is no function, class or path: "
        "make it a function of the observation and the action"
    )


def _wishes(task: Task, wish: Callable[[Any], Wish] | None) -> Wishes | None:
    return Wishes(task, lambda last: wish(_game(task))) if wish else None


class Simulated(Watcher):
    """Shows a trainer each step, and passes on its presses and takeovers as they fall due.

    `name` is what follows `simulated:`. Given a `wish` of the game, the trainer judges by that.
    """

    def __init__(
        self,
        inbox: Inbox,
        task: Task,
        seed: int,
        name: str = "",
        wish: Callable[[Any], Wish] | None = None,
    ) -> None:
        style, written = split_name(name)
        trainer, opinion = (Critic(seed), _wishes(task, wish)) if wish else _open(task, seed, style)
        if written and not isinstance(trainer, Trainer):
            raise InputError(f"the trainer of {task.name} has no habits: derive it from Trainer")
        vars(trainer).update(read_habits(written, seed))
        self._hand = None
        if getattr(trainer, "takeovers", 0):
            if opinion is None:
                raise InputError(
                    f"the trainer of {task.name} does not know what to do, so it cannot take over: "
                    "give it a method wish(game), or leave out takeovers"
                )
            self._hand = Hand(trainer, opinion, seed)
        self._inbox, self._task, self._trainer = inbox, task, trainer
        self._opinion = opinion if self._hand or isinstance(trainer, Critic) else None
        self._last: Step | None = None
        self._held: Action | None = None
        self._prepared = task.spec.robot

    def on_step(self, step: Step) -> None:
        trainer, verdict = self._trainer, 0.0
        self._last, self._prepared = step, False
        if self._task.spec.robot:  # which moves on between steps, so only this one shows it
            self._prepare()
        if self._opinion and step.applied is not None and not step.guided:
            verdict = self._opinion.of(step.applied)
        if self._hand:
            seen = trainer.verdict if isinstance(trainer, Glancer) else 0
            self._hand.watch(min(verdict, seen), step.t)
        if isinstance(trainer, Critic):
            trainer.verdict = verdict
        with users_code(self._task.name):
            trainer.look(_game(self._task), (round(step.t / GLIMPSE) + 1) * GLIMPSE)

    def poll(self) -> None:
        if not self._prepared:
            self._prepare()
        for t, value in self._trainer.presses_until(self._inbox.clock.now()):
            self._inbox.put(Kind.PRESS, SOURCE, value, t)

    def _prepare(self) -> None:
        self._prepared = True
        if self._opinion:
            self._opinion.prepare(self._last)
        action = self._hand.holds(self._inbox.clock.now()) if self._hand else None
        if self._hand and not same_action(action, self._held):
            point = action if isinstance(action, np.ndarray) else None
            which = -1 if action is None else 0 if point is not None else int(action)
            self._inbox.put(Kind.GUIDE, SOURCE, which, point=point)
        self._held = action
