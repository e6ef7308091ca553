"""A user's robot behind the Task interface."""

import atexit
import inspect
import math
import sys
import time
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any

from dtamer.runtime.errors import InputError
from dtamer.runtime.signals import like_ctrl_c
from dtamer.runtime.specs import MAX_ACTIONS, Action, Axes, Observation, check_vector
from dtamer.runtime.tasks.controls import UNSAID, Controls, find_positions, pick_actions, pick_axes
from dtamer.runtime.tasks.interface import HOLD_RATE, LONGEST_MOVE, Outcome, Task, View, join
from dtamer.runtime.tasks.motion import SPEED, Motion, Point
from dtamer.runtime.tasks.options import Options
from dtamer.runtime.tasks.robot.brake import Brake
from dtamer.runtime.tasks.robot.camera import Camera
from dtamer.runtime.tasks.robot.deadline import MAY_MOVE, Deadline
from dtamer.runtime.tasks.robot.sensors import Sensors
from dtamer.runtime.tasks.robot.watchdog import STALL_SECONDS, Watchdog
from dtamer.runtime.userscode import describe, users_code

STALE_SECONDS = 0.5
GIVE_UP_SECONDS = 10.0  # of staleness in a row
STALE_CAMERA = "the camera's picture has not changed for 10 s: check its cable and its lens"
STALE_SENSORS = "sensors() has returned None for 10 s: check their cables"
CLOSE_TIMES = 6  # as long as another call: an arm may have to park


class RobotTask(Task):
    """One endless game with no score, which goes on in real time whether it is stepped or not.

    `robot` is what a user writes, as docs/robots.md has it.
    """

    def __init__(self, name: str, robot: Any, options: Options | None = None) -> None:
        self.name, self.robot, self.options = name, robot, options or Options()
        self.settings, self.notes = {"robot": True}, []
        self.remedies = {"image": "give it a camera", "state": "give it a method sensors()"}
        self._stale_checks, self._jumped_at = 0, -math.inf
        self._held: tuple[Action, Action] | None = None  # what was asked for, and what was taken
        self._camera: Camera | None = None
        self._sensors: Sensors | None = None
        self._unstopped: str | None = None  # why the last stop failed
        self._brake = Brake(lambda: robot.stop())
        with users_code(name), ExitStack() as undo:
            undo.enter_context(like_ctrl_c())
            self._deadline = Deadline(name, self._brake.engage)
            undo.callback(self._deadline.close)
            undo.callback(self._close_robot)
            self._describe()
            self._watchdog = Watchdog(self._brake.tap)
            undo.callback(self._watchdog.close)
            self.stop()
            if self.spec.actions.continuous:
                self._find_motion()
            if "image" in self.offers:
                self._camera = Camera(robot.camera)
                undo.callback(self._camera.close)
                self._shot = self._camera.newest()
            self.select(self.options.observe or self.offers[0])
            undo.callback(self.stop)
            self._undo = undo.pop_all()
        atexit.register(self.close)

    @property
    def stale(self) -> bool:
        """The camera counts even if only the person looks through it.

        A pose that has jumped may be a false reading, so it is not believed for a while.
        """
        since = time.perf_counter() - STALE_SECONDS
        return self._jumped_at > since or any(taken < since for taken in self._ages().values())

    def observe(self) -> Observation:
        with users_code(self.name):
            sensors = self._sensors.read() if self._sensors else None
            if self._camera:
                self._shot = self._camera.newest()
        if self.motion and self.motion.has_jumped(self.pose(), LONGEST_MOVE):
            self._jumped_at = time.perf_counter()
        seen = self.spec.observation
        return join(self._shot.frame if seen.image else None, sensors if seen.sensors else None)

    def pose(self) -> Point:
        assert self.motion is not None
        return self.motion.read(self._sensors and self._sensors.last)

    def show(self) -> View:
        return self._sensors.last if self._sensors and not self._camera else self._shot.frame

    def apply(self, action: Any, film: bool = False) -> Outcome:
        """An action chosen on a frame that is stale by now, for whatever cause, is not taken."""
        views = [self.show()] if film else []
        if self.stale:
            self._stay_idle()
            return Outcome(self.spec.actions.idle, stale=True, views=views)
        self._stale_checks, seconds = 0, self._watchdog.feed()
        taken = self._move(self.motion, action, seconds) if self.motion else self._take(action)
        self._held = action, taken
        return Outcome(taken, views=views)

    def hold(self) -> bool:
        """Going idle, moving again and a new veto each call for a decision, to be credited."""
        self.observe()
        if self._held is None:
            if stale := self.stale:
                self._stay_idle()
            return stale
        asked, taken = self._held
        outcome = self.apply(asked)
        return not outcome.stale and (self.spec.actions.continuous or outcome.applied == taken)

    def stop(self) -> None:
        """If the robot's stop() cannot be brought to return, the watchdog goes on trying."""
        self._held, self._unstopped = None, "stop() was interrupted"
        if self.motion:
            self.motion.command = None
        if not self._brake.engage():
            self._unstopped = f"stop() in {self.name} does not return"
            if self._brake.error is not None:
                self._unstopped = f"stop() keeps raising {describe(self._brake.error, self.name)}"
            raise InputError(self._unstopped)
        self._unstopped = None
        self._watchdog.rest()

    def close(self) -> None:
        """However the command has ended, its last words say if the robot may be moving."""
        atexit.unregister(self.close)
        earlier = sys.exception()
        try:
            with users_code(self.name):
                self._undo.close()
        except BaseException as error:
            if self._unstopped is None:
                raise
            earlier = earlier or error
        if self._unstopped is not None:
            causes = [str(earlier)] if isinstance(earlier, InputError) else []
            causes += [self._unstopped] * (self._unstopped not in "".join(causes))
            self._unstopped = None
            raise InputError("; ".join([*causes, MAY_MOVE])) from earlier

    def _close_robot(self) -> None:
        with self._deadline.limit("close", 1 if self._unstopped else CLOSE_TIMES):
            getattr(self.robot, "close", lambda: None)()

    def _choose_sensors(self, wanted: bool) -> tuple[str, ...]:
        """Those that read its pose are kept, whatever the agent observes."""
        with users_code(self.name):
            read = self._read_sensors if wanted or (self.motion and self.motion.sensed) else None
            self._sensors = read and (self._sensors or Sensors(self.name, read))
        return self._sensors.names if self._sensors and wanted else ()

    def _find_motion(self) -> None:
        """What it declares a position is one even to an agent that was taught targets."""
        axes, read = list(self.controls.axes), self._choose_sensors(self.has_vector)
        alike = {axis.casefold(): axis for axis in axes if axis not in read}
        names = [alike.get(name.casefold(), name) for name in read]
        flag, declared = self.options.relative, getattr(self.robot, "teach_relative", None)
        positions = find_positions(self.name, axes, flag or None, declared)
        for axis, is_position in zip(axes, positions, strict=True):
            if flag is None and declared is None and axis in names:
                raise InputError(
                    f"is {axis} of {self.name}, which a sensor reads, a position? If so, give "
                    "--relative or set teach_relative = True; if not, as with a wheel's speed, "
                    "give --no-relative or set teach_relative = False"
                )
            if is_position and axis not in names:
                raise InputError(
                    f"no sensor reads {axis} of {self.name}: have sensors() return a dict with "
                    "that name, or list the axes that are positions in teach_relative"
                )
        speed = getattr(self.robot, "teach_speed", SPEED)
        self.notes.append(self._limit(speed, 1 / self.spec.pace.rate, names, "its sensors"))
        assert self.motion is not None
        self.motion.positions = positions

    def _read_sensors(self) -> Any:
        with self._deadline.limit("sensors"):
            return self.robot.sensors()

    def _describe(self) -> None:
        robot = self.robot
        self.has_vector = callable(getattr(robot, "sensors", None))
        blind = self.has_vector and getattr(robot, "camera", None) is None
        has = {"image": hasattr(robot, "camera") and not blind, "state": self.has_vector}
        self.offers = tuple(part for part in has if has[part])
        for part in ("actions", "camera", "apply", "stop"):
            if not (self.offers if part == "camera" else hasattr(robot, part)):
                raise InputError(
                    f"{self.name} returned a {type(robot).__name__}, which has no {part}: return a "
                    "robot with actions, camera or sensors(), apply(action) and stop(), "
                    "or a Gymnasium environment"
                )
        for part in ("apply", "stop", "sensors", "close"):
            method = getattr(robot, part, None)
            if inspect.iscoroutinefunction(method) or inspect.isgeneratorfunction(method):
                raise InputError(
                    f"{part} in {self.name} is async or yields, so a call does nothing: "
                    "make it a plain function, which may use asyncio.run_coroutine_threadsafe"
                )
        self.controls = _read_controls(self.name, robot, self.options)
        self._declare(partial(getattr, robot), None, robot=True)
        if self.spec.pace.repeat != 1:
            raise InputError(
                f"{self.name} is a robot, which has no steps to repeat: "
                "give --repeat 1, and a lower --rate to hold each action for longer"
            )

    def _ages(self) -> dict[str, float]:
        """When each input was last fresh, by what to say if it stays stale."""
        ages = {}
        if self._camera:
            ages[STALE_CAMERA] = self._shot.taken
        if self._sensors:
            ages[STALE_SENSORS] = self._sensors.taken
        return ages

    def _stay_idle(self) -> None:
        self.stop()
        self._stale_checks += 1
        if self._stale_checks >= GIVE_UP_SECONDS * max(self.spec.pace.rate, HOLD_RATE):
            ages = self._ages()
            raise InputError(min(ages, key=ages.__getitem__))

    def _send(self, code: Any) -> Any:
        with self._deadline.limit("apply"), users_code(self.name):
            return self.robot.apply(self._typed(code))

    def _move(self, motion: Motion, asked: Action, seconds: float) -> Action:
        """Send a point, so long after the last. Return what it comes to by the next decision."""
        controls: Any = self.controls
        if seconds >= STALL_SECONDS:  # the watchdog has stopped it
            motion.command = None
        action, seconds = controls.code(asked), min(max(seconds, 1e-9), LONGEST_MOVE)
        command = motion.advance(action, self.pose(), seconds)
        if isinstance(answer := self._send(command), Mapping):
            answer = [answer.get(name) for name in controls.axes]
        what = f"what apply in {self.name} returned"
        took = command if answer is None else check_vector(answer, what, len(command))
        taken = motion.taken(action, took, seconds, max(motion.seconds - 1 / HOLD_RATE, 0))
        return controls.spec.clip(taken[controls.codes])

    def _take(self, asked: Action) -> Action:
        """Return what `apply` says that it did. Anything but a name means what was asked."""
        answer, codes = self._send(self.controls.code(asked)), self.controls.codes
        if not isinstance(answer, str):
            return asked
        if answer not in self.robot.actions:
            raise InputError(
                f"apply in {self.name} returned {answer!r}: return nothing, or the action taken"
            )
        if answer not in codes:
            raise InputError(f"{self.name} took the action {answer!r}: add that to --actions")
        return codes.index(answer)


def _read_controls(name: str, robot: Any, options: Options) -> Controls:
    idle = getattr(robot, "teach_idle", UNSAID)
    if isinstance(robot.actions, Axes):
        return pick_axes(name, robot.actions, options, idle, getattr(robot, "teach_relative", None))
    names = list(robot.actions)
    if (
        isinstance(robot.actions, str | set)
        or not all(isinstance(action, str) for action in names)
        or not 1 <= len(names) == len(set(names)) <= MAX_ACTIONS
    ):
        raise InputError(
            f"the actions of {name} are {robot.actions!r:.60}: "
            f"list up to {MAX_ACTIONS} different names, or give Axes"
        )

    by_number = {str(number): each for number, each in enumerate(names)}
    return pick_actions(name, {each: each for each in names}, options, idle, by_number.get, True)
