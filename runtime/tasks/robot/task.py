"""A user's robot behind the Task interface."""

import atexit
import time
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, Protocol

from dtamer.runtime.encoders.preprocess import Crop, Frame
from dtamer.runtime.errors import InputError
from dtamer.runtime.specs import MAX_ACTIONS
from dtamer.runtime.tasks.factory import users_code
from dtamer.runtime.tasks.interface import Outcome
from dtamer.runtime.tasks.robot.camera import Camera, Source
from dtamer.runtime.tasks.robot.watchdog import Watchdog

STALE_SECONDS = 0.5
MAX_STALE_STEPS = 200  # ten seconds in a row


class Robot(Protocol):
    """What a user writes. It may also have a `close()`."""

    @property
    def actions(self) -> Sequence[str]:
        """The idle one first."""

    @property
    def camera(self) -> Source: ...

    def apply(self, action: str) -> str | None:
        """Start an action and return at once, with the name of another if that was taken."""

    def stop(self) -> None:
        """Cut the motors. Any thread may call this, at any time."""


class RobotTask:
    """One endless game with no score, which goes on in real time whether it is stepped or not."""

    crop: Crop | None = None

    def __init__(self, name: str, robot: Robot) -> None:
        self.name, self.robot = name, robot
        self.settings: dict[str, Any] = {"robot": True}
        self._stale_steps = 0
        with users_code(name), ExitStack() as undo:
            undo.callback(getattr(robot, "close", lambda: None))
            self.actions = _checked_actions(name, robot)
            robot.stop()
            self._camera = Camera(robot.camera)
            undo.callback(self._camera.close)
            self._shot = self._camera.newest()
            self._watchdog = Watchdog(robot.stop)
            undo.callback(self._watchdog.close)
            undo.callback(self.stop)
            self._undo = undo.pop_all()
        atexit.register(self.close)

    def reset(self) -> None:
        """Only a person can put a robot back."""

    def observe(self) -> Frame:
        with users_code(self.name):
            self._shot = self._camera.newest()
        return self._shot.frame

    def apply(self, action: int) -> Outcome:
        """An action chosen on a frame that is stale by now, for whatever cause, is not taken."""
        if time.monotonic() - self._shot.taken > STALE_SECONDS:
            return self._stay_idle()
        self._stale_steps = 0
        self._watchdog.feed()
        with users_code(self.name):
            taken = self.robot.apply(self.actions[action])
        if not isinstance(taken, str):
            return Outcome(action)
        if taken not in self.actions:
            raise InputError(
                f"apply in {self.name} returned {taken!r}: return nothing, or the action taken"
            )
        return Outcome(self.actions.index(taken))

    def stop(self) -> None:
        with users_code(self.name):
            self.robot.stop()
        self._watchdog.rest()

    def close(self) -> None:
        atexit.unregister(self.close)
        with users_code(self.name):
            self._undo.close()

    def _stay_idle(self) -> Outcome:
        self.stop()
        self._stale_steps += 1
        if self._stale_steps >= MAX_STALE_STEPS:
            raise InputError(
                "the camera's picture has not changed for 10 s: check its cable and its lens"
            )
        return Outcome(0, stale=True)


def _checked_actions(name: str, robot: Robot) -> list[str]:
    for part in ("actions", "camera", "apply", "stop"):
        if not hasattr(robot, part):
            raise InputError(
                f"{name} returned a {type(robot).__name__}, which has no {part}: return a robot "
                "with actions, camera, apply(action) and stop(), or a Gymnasium environment"
            )
    actions = list(robot.actions)
    if (
        isinstance(robot.actions, str | set)
        or not all(isinstance(action, str) for action in actions)
        or not 1 <= len(actions) == len(set(actions)) <= MAX_ACTIONS
    ):
        raise InputError(
            f"the actions of {name} are {robot.actions!r:.60}: "
            f"list up to {MAX_ACTIONS} different names, the idle one first"
        )
    return actions
