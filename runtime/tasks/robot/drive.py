"""Sending points to a robot with axes, no faster than its limit by the real clock."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from itertools import compress
from typing import Any

from dtamer.runtime.errors import InputError
from dtamer.runtime.specs import check_vector
from dtamer.runtime.tasks.controls import Controls
from dtamer.runtime.tasks.interface import HOLD_RATE, LONGEST_MOVE
from dtamer.runtime.tasks.motion import Motion, Point
from dtamer.runtime.tasks.robot.watchdog import STALL_SECONDS


class Drive:
    def __init__(self, task: str, axes: list[str], motion: Motion) -> None:
        self._what, self._axes, self._motion = f"what apply in {task} returned", axes, motion
        self._sent = -math.inf  # when

    def move(self, action: Point, pose: Point, send: Callable[[Point], Any]) -> Point:
        """Send one point. Return the action that this comes to by the next decision."""
        motion, now = self._motion, time.perf_counter()
        if now - self._sent >= STALL_SECONDS:  # so the watchdog has stopped it
            motion.command = None
        seconds, self._sent = min(max(now - self._sent, 1e-9), LONGEST_MOVE), now
        command = motion.advance(action, pose, seconds)
        if isinstance(answer := send(command), Mapping):
            answer = [answer.get(name) for name in self._axes]
        took = command if answer is None else check_vector(answer, self._what, len(self._axes))
        return motion.taken(action, took, seconds, max(motion.seconds - 1 / HOLD_RATE, 0))


def check_positions(task: str, controls: Controls, sensors: Sequence[str], declared: bool) -> None:
    """`declared` is whether the robot or the user has said if its axes are positions."""
    for axis in controls.axes:
        if axis in sensors and not declared:
            raise InputError(
                f"is {axis} of {task}, which a sensor reads, a position? If its axes are "
                "positions, give --relative or set teach_relative = True; if they are not, as with "
                "a wheel's speed, give --no-relative or set teach_relative = False"
            )
    for axis in compress(controls.axes, controls.relative):
        if axis not in sensors:
            raise InputError(
                f"no sensor reads {axis} of {task}, so it cannot be moved from where it is: "
                "have sensors() return a dict with that name, or list the axes that are "
                "positions in teach_relative"
            )
