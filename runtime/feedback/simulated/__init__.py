"""Simulated trainers, which stand in for a person. No learner may import them."""

from typing import Any

from dtamer.runtime.control.events import Inbox, Kind, Step, Watcher
from dtamer.runtime.errors import InputError
from dtamer.runtime.feedback.simulated.bowling import Adaptive, Coach, Judge, Novice
from dtamer.runtime.feedback.simulated.games import CatchTrainer, FreewayTrainer, MountainCarTrainer
from dtamer.runtime.feedback.simulated.trainer import Trainer
from dtamer.runtime.tasks.gym.task import GymTask
from dtamer.runtime.tasks.interface import Task

GLIMPSE = 0.05  # seconds from an action until its outcome has been seen

# By task and style. A task's first style is its default.
TRAINERS: dict[str, dict[str, type[Trainer]]] = {
    "ALE/Bowling-v5": {"novice": Novice, "coach": Coach, "judge": Judge, "adaptive": Adaptive},
    "ALE/Freeway-v5": {"novice": FreewayTrainer},
    "MountainCar-v0": {"novice": MountainCarTrainer},
    "dtamer/Catch-v0": {"novice": CatchTrainer},
}


def styles_of(task: Task) -> dict[str, type[Trainer]]:
    """A user's simulation may bring a trainer of its own."""
    if own := getattr(_game(task), "simulated_trainer", None):
        return {"novice": own}
    if task.name not in TRAINERS:
        raise InputError(
            f"{task.name} has no simulated trainer: use --feedback keyboard, "
            f"or one of {', '.join(TRAINERS)}"
        )
    return TRAINERS[task.name]


def way_of(task: Task) -> str | None:
    """How the task's simulated trainers teach, if they say."""
    own = getattr(_game(task), "simulated_trainer", None)
    return getattr(own or TRAINERS.get(task.name, {}).get("novice"), "teach_by", None)


def _game(task: Task) -> Any:
    return task.env.unwrapped if isinstance(task, GymTask) else getattr(task, "robot", None)


class Simulated(Watcher):
    """Shows a trainer each step's outcome, and passes on its presses as they fall due."""

    def __init__(self, inbox: Inbox, task: Task, seed: int, style: str | None = None) -> None:
        game, styles = _game(task), styles_of(task)
        style = next(iter(styles)) if style is None else style
        if style not in styles:
            known = ", ".join(f"simulated:{known}" for known in styles)
            raise InputError(f"{task.name} has no simulated trainer {style!r}: choose from {known}")
        self._inbox, self._game, self._trainer = inbox, game, styles[style](seed)

    def on_step(self, step: Step) -> None:
        next_tick = round(step.t / GLIMPSE) + 1
        self._trainer.look(self._game, next_tick * GLIMPSE)

    def poll(self) -> None:
        for t, value in self._trainer.presses_until(self._inbox.clock.now()):
            self._inbox.put(Kind.PRESS, "simulated", value, t)
