"""A LeRobot `Robot`, and any `Teleoperator` of it, as a robot of ours. See docs/connecting.md."""

import threading
import time
from contextlib import ExitStack, suppress
from typing import Any

import numpy as np

from dtamer.runtime.errors import InputError
from dtamer.runtime.specs import Axes, Frame, Vector
from dtamer.runtime.tasks.gym.pictures import side_by_side
from dtamer.runtime.tasks.robot.camera import Reading

RANGES = {"range_m100_100": (-100, 100), "range_0_100": (0, 100)}  # by LeRobot's MotorNormMode
STEPS = 4095  # in a turn, of the finest servo. A coarser one gets too narrow a range, not too wide
FRAME_SECONDS, BUS_SECONDS = 1 / 30, 0.1


class LeRobot:
    """What it lacks, such as `teach_rate`, is looked for on the `robot`."""

    teach_relative = True

    def __init__(self, robot: Any, leader: Any = None) -> None:
        self._robot, self._leader, self._joints = robot, leader, list(robot.action_features)
        shapes = sorted(robot.observation_features.items())  # as a data set's cameras are read
        self._cameras = [name for name, of in shapes if isinstance(of, tuple) and of[-1] == 3]
        self.camera = self._film if self._cameras else None
        self.teach_leader = leader and self._read_leader
        self._bus, self._moving = threading.Lock(), False
        self._pose: dict[str, float] = {}
        self._marks: list[object] = [None] * len(self._cameras)  # of the frames last given
        for joint in self._joints:
            if not joint.endswith(".pos"):
                raise InputError(
                    f"{joint} of {robot} is no position, so dtamer cannot tell how to stop it: "
                    "wrap it in a robot with apply and stop (docs/robots.md)"
                )
            modes = {_mode(robot, joint), _mode(leader, joint)} - {None}
            if leader and (joint not in leader.action_features or len(modes) > 1):
                raise InputError(
                    f"{leader} does not give {joint} in the units of {robot}: "
                    "use a leader arm with the same joints, and the same use_degrees"
                )
        for arm in (robot, *vars(robot).values()):  # as a pair of arms holds each
            if hasattr(getattr(arm, "config", None), "disable_torque_on_disconnect"):
                arm.config.disable_torque_on_disconnect = False  # or any ending would drop it
        with ExitStack() as undo:
            for device in filter(None, (robot, leader)):
                if not device.is_connected:
                    device.connect(calibrate=False)  # calibrating asks questions at a terminal
                undo.callback(device.disconnect)
                if not device.is_calibrated:
                    raise InputError(f"{device} is not calibrated: run lerobot-calibrate on its id")
            given = getattr(robot, "teach_bounds", {})
            for unknown in given.keys() - self._joints:
                raise InputError(f"teach_bounds names {unknown}: choose from {self._joints}")
            self.actions = Axes({j: given.get(j) or _bounds(robot, j) for j in self._joints})
            undo.callback(print, "The arm keeps its torque: hold it before you cut its power.")
            self.close = undo.pop_all().close

    def __getattr__(self, name: str) -> Any:
        return getattr(self._robot, name)

    def sensors(self) -> dict[str, float] | None:
        with self._bus:
            return self._observe() and self._pose

    def apply(self, pose: Vector) -> Any:
        with self._bus:
            self._moving = True
            return self._robot.send_action(dict(zip(self._joints, pose.tolist(), strict=True)))

    def stop(self) -> None:
        """A servo halts when its goal is where it is. Only once, or a sagging arm would sink."""
        with ExitStack() as turn:
            if has_bus := self._bus.acquire(timeout=BUS_SECONDS):
                turn.callback(self._bus.release)
            if self._moving:
                with suppress(Exception):  # with a dead camera, the last pose must do
                    self._observe()
                self._robot.send_action(dict(self._pose))
                self._moving = not has_bus  # else the call that hangs may yet move it

    def _observe(self) -> dict[str, Any] | None:
        try:
            seen = self._robot.get_observation()
        except TimeoutError:  # a camera's frame is old
            return None
        self._pose = {joint: seen[joint] for joint in self._joints}
        return seen

    def _film(self) -> Reading:
        """The cameras side by side, once each has a frame with a new stamp or new pixels."""
        time.sleep(FRAME_SECONDS)
        with self._bus:
            if (seen := self._observe()) is None:
                return None
        frames: list[Frame] = [seen[name] for name in self._cameras]
        sources = (getattr(self._robot, "cameras", {}).get(name) for name in self._cameras)
        stamps = (getattr(source, "latest_timestamp", None) for source in sources)
        marks: list[object] = [*zip(stamps, map(np.ndarray.tobytes, frames), strict=True)]
        if any(new == old for new, old in zip(marks, self._marks, strict=True)):
            return None
        self._marks = marks
        return side_by_side(frames), time.perf_counter()

    def _read_leader(self) -> list[float]:
        pose = self._leader.get_action()
        return [pose[joint] for joint in self._joints]


def _mode(device: Any, joint: str) -> str | None:
    motor = getattr(getattr(device, "bus", None), "motors", {}).get(joint.removesuffix(".pos"))
    return motor and motor.norm_mode.value


def _bounds(robot: Any, joint: str) -> tuple[float, float]:
    """A joint in degrees has 0 in the middle of its calibrated range."""
    motor, mode = joint.removesuffix(".pos"), _mode(robot, joint)
    if mode == "degrees" and (limits := robot.calibration[motor]).range_min >= 0:  # in steps
        half = (limits.range_max - limits.range_min) / 2 * 360 / STEPS
        return -half, half
    if mode not in RANGES:
        raise InputError(
            f"{robot} does not say how far {joint} can move: "
            f'give that, as in robot.teach_bounds = {{"{joint}": (-90, 90)}}'
        )
    return RANGES[mode]
