"""A leader arm, which guides from when it is moved until it has been still for a while."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from dtamer.runtime.control.events import Inbox, Kind, Watcher
from dtamer.runtime.display.status import Status
from dtamer.runtime.specs import Vector, check_vector
from dtamer.runtime.tasks.interface import Task
from dtamer.runtime.userscode import users_code

SOURCE = "leader"
NUDGE = 0.02  # of a joint's range: less is a tremor
STILL_SECONDS = 2.0  # in which a joint crosses its whole range at the usual speed


class Leader(Watcher):
    """`read` gives its pose. Moving it while the robot is stopped or paused takes nothing over."""

    def __init__(
        self, read: Callable[[], object], inbox: Inbox, task: Task, status: Status
    ) -> None:
        self._read, self._inbox, self._task, self._status = read, inbox, task, status
        self._nudge = NUDGE * np.ptp([*task.controls.axes.values()], axis=1)
        self._anchor = self._pose()  # where it was when it last moved
        self._until = -math.inf
        self._point: Any = None
        print(f"Move the leader to take over. Keep it still for {STILL_SECONDS:g} s to let go.")

    def poll(self) -> None:
        pose, now = self._pose(), self._inbox.clock.now()
        if self._status.stopped or self._status.paused:
            self._anchor, self._until = pose, -math.inf
        elif (abs(pose - self._anchor) > self._nudge).any():
            self._anchor, self._until = pose, now + STILL_SECONDS
        point: Any = self._task.towards(pose).round(2) if now < self._until else None
        if not np.array_equal(point, self._point):
            self._point = point
            self._inbox.put(Kind.GUIDE, SOURCE, -1 if point is None else 0, point=point)

    def _pose(self) -> Vector:
        with users_code(self._task.name):
            return check_vector(self._read(), "the leader's pose")
