"""From actions to the commands of a task's axes: positions by speeds, and nothing by a jump."""

import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtamer.runtime.errors import InputError

Point = NDArray[np.float64]  # on all of a task's axes, in its own units

SPEED, MAX_SPEED = 0.5, 1000  # of an axis's range, a second
# These are shares of an axis's range too.
LEAD = 0.08  # a command is driven no further from the pose, so a blocked joint does not wind up
MOVED = 0.15  # a pose that is further from its command is no sag: someone has moved the joint
NOISE, FAR = 0.01, 0.25  # beyond a bound: a reading that is at it, and one in other units


@dataclass
class Motion:
    """The action of a `relative` axis is a speed from −1 to 1, and that of any other a target.

    Speeds are added to the last command, and not to the pose, which would follow an arm's sag to
    the floor. The fields are JSON, and an exported policy has them in its metadata.
    """

    bounds: list[tuple[float, float]]
    relative: list[bool]
    pose_at: list[int | None]  # which number of the state vector reads each axis
    rest: list[float]  # where an axis that none reads begins
    speed: float  # the task's `teach_speed`
    seconds: float  # of one step of the task

    def __post_init__(self) -> None:
        if not (isinstance(self.speed, numbers.Real) and 0 < self.speed <= MAX_SPEED):
            raise InputError(
                f"teach_speed is {self.speed!r:.40}: give the share of its range that an axis may "
                f"cross in a second, such as {SPEED}, and up to {MAX_SPEED}"
            )
        self.speed = float(self.speed)
        self._low: Point = np.array(self.bounds)[:, 0]
        self._high: Point = np.array(self.bounds)[:, 1]
        self._range: Point = self._high - self._low
        self.positions: list[bool] = self.relative  # and any whose agent was taught targets
        self.command: Point | None = None  # the last one; None to begin again from the pose

    @property
    def sensed(self) -> bool:
        return any(at is not None for at in self.pose_at)

    def read(self, state: Any) -> Point:
        """The pose in a state vector, with NaN for what that does not say."""
        return np.array([np.nan if at is None else state[at] for at in self.pose_at], float)

    def has_jumped(self, pose: Point, seconds: float) -> bool:
        """Whether a joint is further from its command than sag or a step so long explains."""
        most = (MOVED + 2 * max(self.speed * seconds - LEAD, 0)) * self._range
        return self.command is not None and any((abs(pose - self.command) > most) & self.relative)

    def advance(self, action: Any, pose: Point, seconds: float) -> Point:
        """The command for so long after the last. The first is the present pose."""
        pose = pose if self.command is None else np.where(np.isnan(pose), self.command, pose)
        if self.command is None or self.has_jumped(pose, seconds):
            self.command = self._start(pose)
            return self.command
        last, step = self.command, self.speed * seconds * self._range
        lead = np.maximum(LEAD * self._range, step)
        reach = np.minimum(last, pose - lead), np.maximum(last, pose + lead)
        driven = (last + step * action).clip(*reach)
        wanted = np.where(self.relative, driven, action).clip(self._low, self._high)
        self.command = wanted.clip(last - step, last + step)
        return self.command

    def taken(self, action: Any, answer: Any, seconds: float, ahead: float) -> Point:
        """The action that the last `advance` amounts to, if it is held for `ahead` seconds more.

        `answer` is what the robot made of that command. A position goes on from there.
        """
        assert self.command is not None
        sent, rate = self.command, self.speed * self._range
        vetoed = abs(answer - sent) > 1e-6 * self._range
        speeds = action + vetoed * (answer - sent) / (rate * seconds)
        reached = np.clip(action, sent - rate * ahead, sent + rate * ahead)
        self.command = np.where(vetoed & self.relative, answer, sent)
        return np.where(self.relative, speeds, np.where(vetoed, answer, reached))

    def towards(self, target: Any, start: Any, seconds: float) -> Point:
        """The action that would bring the command from `start` to `target` in this time."""
        speeds = (np.asarray(target, float) - start) / (self.speed * seconds * self._range)
        return np.where(self.relative, speeds, target)

    def origin(self, pose: Point) -> Point:
        """What the next command goes on from."""
        return self._start(pose) if self.command is None else self.command

    def _start(self, pose: Point) -> Point:
        """An arm that rests a little outside its bounds is led in from there."""
        inside = pose.clip(self._low, self._high)
        beyond = abs(pose - inside) / self._range
        for axis in np.flatnonzero((beyond > FAR) & self.positions):
            raise InputError(
                f"a position reads {pose[axis]:g}, far outside its axis's {self._low[axis]:g} to "
                f"{self._high[axis]:g}: give the two in the same units, or move it in by hand"
            )
        near = np.where((beyond > NOISE) & self.positions, pose, inside)
        return np.where(beyond <= FAR, near, self.rest)
