"""A simulated arm in MuJoCo, like an SO-101, to be taught to reach a ball. See docs/arms.md.

`make` gives it the interface of a real robot, so it runs in real time. `make_fast` gives the same
world as a Gymnasium task, which has a score and can run in virtual time. Both take
`camera="front"` for a camera across the table in place of the one on the wrist, and
`ball=False` for sensors that read the joints alone.
"""

import math
import os
import sys
import threading
import time
from contextlib import closing
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict
from numpy.typing import NDArray

from dtamer.runtime import Axes, InputError
from dtamer.runtime.feedback.simulated.trainer import Glancer

if sys.platform == "linux":
    os.environ.setdefault("MUJOCO_GL", "egl")  # needs no desktop; read when mujoco is imported

import mujoco

Array = NDArray[Any]

MODEL = mujoco.MjModel.from_xml_path(str(Path(__file__).with_suffix(".xml")))
JOINTS = {MODEL.joint(k).name: np.degrees(MODEL.jnt_range[k]).round() for k in range(MODEL.njnt)}
LOW, HIGH = np.transpose(list(JOINTS.values()))
HOME, SCATTER = np.array([0, -20, 5, 85, 0, 20]), np.array([15, 10, 10, 10, 10, 10])  # degrees
BEARINGS, DISTANCES = (-45, 45), (0.17, 0.30)  # of the ball from the base, in degrees and metres
NEAR = 0.03  # metres from the fingertip to the ball's centre, which is 1 cm from its skin
STEP_SECONDS, FRAME_SECONDS, TRY_SECONDS = 0.1, 0.035, 10.0
HEIGHT, WIDTH, NOISE = 96, 128, 3.0  # pixels, and grey levels
SPEED = 0.25  # of a joint's range a second: slow enough for a person to steer
GOAL = "Touch the red ball with the blue fingers."


class Table:
    """The physics and the camera. Only the thread that took its first picture may take others."""

    def __init__(self, camera: str = "wrist", ball: bool = True) -> None:
        if camera not in ("wrist", "front"):
            raise InputError(f"the arm has no camera {camera!r}: choose wrist or front")
        self._camera, self._senses_ball, self._data = camera, ball, mujoco.MjData(MODEL)
        self._renderer: mujoco.Renderer | None = None
        self._rng, self._noise = np.random.default_rng(), np.random.default_rng(0)
        self.reset(self._rng)

    @property
    def pose(self) -> Array:
        return np.degrees(self._data.qpos)

    @property
    def offset(self) -> Array:
        """From the fingertip to the ball, in metres."""
        return self._data.mocap_pos[0] - self._data.site("tip").xpos

    @property
    def touches(self) -> bool:
        return bool(np.linalg.norm(self.offset) < NEAR)

    def reset(self, rng: np.random.Generator) -> None:
        self._rng = rng
        mujoco.mj_resetData(MODEL, self._data)
        self._data.qpos[:] = self._data.ctrl[:] = np.radians(rng.uniform(-1, 1, 6) * SCATTER + HOME)
        self.place_ball()

    def place_ball(self) -> None:
        bearing, far = math.radians(self._rng.uniform(*BEARINGS)), self._rng.uniform(*DISTANCES)
        self._data.mocap_pos[0] = far * math.cos(bearing), far * math.sin(bearing), 0.02
        mujoco.mj_forward(MODEL, self._data)

    def advance(self, command: Array | None, seconds: float) -> None:
        """With no command, the servos keep their last."""
        if command is not None:
            self._data.ctrl[:] = np.radians(command)
        mujoco.mj_step(MODEL, self._data, round(seconds / MODEL.opt.timestep))

    def readings(self) -> dict[str, float]:
        joints = dict(zip(JOINTS, self.pose.tolist(), strict=True))
        x, y, _ = self._data.mocap_pos[0].tolist()
        return joints | {"ball_x": x, "ball_y": y} if self._senses_ball else joints

    def way_to_ball(self) -> Array:
        """The joints' speeds, each −1 to 1, that take the fingertip straight there."""
        jacobian = np.zeros((3, MODEL.nv))
        mujoco.mj_jacSite(MODEL, self._data, jacobian, None, MODEL.site("tip").id)
        reach = jacobian[:, :3] * np.radians(HIGH - LOW)[:3]  # the wrist and fingers keep still
        speeds = reach.T @ np.linalg.solve(reach @ reach.T + 0.01 * np.eye(3), 4 * self.offset)
        return np.r_[speeds / max(1, abs(speeds).max()), 0, 0, 0]

    def picture(self) -> NDArray[np.uint8]:
        try:
            self._renderer = self._renderer or mujoco.Renderer(MODEL, HEIGHT, WIDTH)
        except Exception as error:  # each OpenGL library raises its own kinds
            raise InputError(
                f"MuJoCo cannot draw ({type(error).__name__}): on Debian or Ubuntu, "
                "install libegl1 and libgl1-mesa-dri, and leave MUJOCO_GL unset"
            ) from error
        self._renderer.update_scene(self._data, self._camera)
        noise = NOISE * self._noise.standard_normal((HEIGHT, WIDTH, 1), np.float32)
        return (self._renderer.render() + noise).clip(0, 255).astype(np.uint8)

    def close(self) -> None:
        if self._renderer:
            self._renderer.close()


class Onlooker(Glancer):
    """A simulated person, who wants the fingertip to come nearer to the ball."""

    def see(self, game: "Arm | FastArm") -> tuple[int, float]:
        return game.tries, float(np.linalg.norm(game.table.offset))

    def judge(self, before: tuple[int, float], after: tuple[int, float]) -> int:
        if after[0] != before[0]:
            return 0
        return 1 if after[1] < before[1] - 0.005 else -1

    def wish(self, game: "Arm | FastArm") -> Array:
        return game.table.way_to_ball()


class Arm:
    """As a real one does, it holds its last pose. A ball that it touches is put elsewhere."""

    actions = Axes(JOINTS)
    teach_relative, teach_speed = True, SPEED
    teach_goal, teach_rate = GOAL, 1 / STEP_SECONDS
    simulated_trainer = Onlooker

    def __init__(self, table: Table) -> None:
        self.table, self.tries = table, 0
        self._command: Array | None = None
        self._frame: NDArray[np.uint8] | None = None
        self._readings = table.readings()
        self._error: Exception | None = None
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._simulate, daemon=True)
        self._thread.start()

    def camera(self) -> NDArray[np.uint8] | None:
        if self._error is not None:
            raise self._error
        return self._frame

    def sensors(self) -> dict[str, float]:
        return self._readings

    def apply(self, pose: Array) -> None:
        self._command = pose

    def stop(self) -> None:
        self._command = None

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        if self._error is None:
            print(f"Balls reached by the simulated arm: {self.tries}.")

    def _simulate(self) -> None:
        try:
            with closing(self.table) as table:
                due = time.perf_counter()
                while not self._closed.wait(max(0.0, due - time.perf_counter())):
                    table.advance(self._command, FRAME_SECONDS)
                    if table.touches:
                        self.tries += 1
                        table.place_ball()
                    self._readings, self._frame = table.readings(), table.picture()
                    due += FRAME_SECONDS
        except Exception as error:  # dtamer hears of it through the camera
            self._error = error


class FastArm(gymnasium.Env):
    """A game is one ball, from a raised pose. It scores 1 if that is touched within ten seconds."""

    teach_relative, teach_speed = True, SPEED
    teach_goal, teach_rate = GOAL, 1 / STEP_SECONDS
    simulated_trainer = Onlooker
    render_mode = "rgb_array"

    def __init__(self, table: Table) -> None:
        self.table, self.tries = table, 0
        self.action_space = Box(LOW, HIGH, dtype=float)
        self.observation_space = Dict([(n, Box(-np.inf, np.inf, ())) for n in table.readings()])

    def get_action_meanings(self) -> list[str]:
        return list(JOINTS)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, float], dict[str, Any]]:
        super().reset(seed=seed)
        self.table.reset(self.np_random)
        self.tries, self._steps = self.tries + 1, 0
        return self.table.readings(), {}

    def step(self, action: Array) -> tuple[dict[str, float], float, bool, bool, dict[str, Any]]:
        self.table.advance(action, STEP_SECONDS)
        self._steps += 1
        touches, over = self.table.touches, self._steps == round(TRY_SECONDS / STEP_SECONDS)
        return self.table.readings(), float(touches), touches, over, {}

    def render(self) -> Any:
        return self.table.picture()

    def close(self) -> None:
        self.table.close()


def make(camera: str = "wrist", ball: bool = True) -> Arm:
    return Arm(Table(camera, ball))


def make_fast(camera: str = "wrist", ball: bool = True) -> FastArm:
    return FastArm(Table(camera, ball))
