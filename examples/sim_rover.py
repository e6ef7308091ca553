"""A simulated two-wheeled robot in MuJoCo, to be taught to drive to a ball. See docs/robots.md.

`make` gives it the interface of a real robot, so it runs in real time, behind dtamer's camera
thread and watchdog. `make_fast` gives the same world as a Gymnasium task, which has a score and
can run in virtual time.
"""

import math
import os
import sys
import threading
import time
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import numpy as np
from numpy.typing import NDArray

from dtamer.runtime import InputError
from dtamer.runtime.feedback.simulated.trainer import Glancer

if sys.platform == "linux":
    os.environ.setdefault("MUJOCO_GL", "egl")  # needs no desktop; read when mujoco is imported

import mujoco

# Radians a second. The robot drives at about 0.25 m/s, and turns at about 30 degrees a second.
WHEELS = {"stop": (0, 0), "forward": (7, 7), "left": (-1, 1), "right": (1, -1)}
HEIGHT, WIDTH = 120, 160
HALF_VIEW = math.radians(43)
REACHED = 0.4  # metres between the centres of robot and ball; the ball is then put elsewhere
NOISE = 5.0  # grey levels
STEP_SECONDS, GAME_STEPS = 0.05, 2400
FRAME_SECONDS = 0.035  # about 30 frames a second, out of step with dtamer's 20


class Scene(NamedTuple):
    balls: int  # reached so far
    distance: float  # to the ball
    bearing: float  # of the ball, in radians to the left of straight ahead


class Room:
    """The physics and the camera. Only the thread that made it may take pictures."""

    def __init__(self) -> None:
        self._model = mujoco.MjModel.from_xml_path(str(Path(__file__).with_name("sim_rover.xml")))
        self._data = mujoco.MjData(self._model)
        try:
            self._renderer = mujoco.Renderer(self._model, HEIGHT, WIDTH)
        except Exception as error:  # each OpenGL library raises its own kinds
            raise InputError(
                f"MuJoCo cannot draw ({type(error).__name__}): on Debian or Ubuntu, "
                "install libegl1 and libgl1-mesa-dri, and leave MUJOCO_GL unset"
            ) from error

    def reset(self, rng: np.random.Generator) -> None:
        self._rng, self._balls = rng, 0
        self._phases = rng.uniform(0, math.tau, 3)
        mujoco.mj_resetData(self._model, self._data)
        pose, half_turn = self._data.joint("rover").qpos, rng.uniform(0, math.pi)
        pose[:2] = rng.uniform(-1, 1, 2)
        pose[3:] = math.cos(half_turn), 0, 0, math.sin(half_turn)
        self._place_ball()

    def advance(self, action: str, seconds: float) -> None:
        self._data.ctrl[:] = WHEELS[action]
        mujoco.mj_step(self._model, self._data, round(seconds / self._model.opt.timestep))
        if self.scene().distance < REACHED:
            self._balls += 1
            self._place_ball()

    def scene(self) -> Scene:
        x, y, _, w, _, _, z = self._data.joint("rover").qpos
        across, along = self._data.joint("ball").qpos[:2] - (x, y)
        bearing = math.remainder(math.atan2(along, across) - 2 * math.atan2(z, w), math.tau)
        return Scene(self._balls, math.hypot(across, along), bearing)

    def picture(self) -> NDArray[np.uint8]:
        """The lamp circles and dims, the exposure drifts by a quarter, and the sensor has noise."""
        turn, dimming, drift = self._phases + math.tau * self._data.time / np.array([97, 61, 23])
        lamp = self._model.light("lamp")
        lamp.dir[:] = 0.5 * math.cos(turn), 0.5 * math.sin(turn), -0.7
        lamp.diffuse[:] = 0.45 + 0.2 * math.sin(dimming)
        mujoco.mj_camlight(self._model, self._data)
        self._renderer.update_scene(self._data, "eye")
        exposed = self._renderer.render() * np.float32(1.2 * (1 + 0.25 * math.sin(drift)))
        exposed += NOISE * self._rng.standard_normal((HEIGHT, WIDTH, 1), np.float32)
        return exposed.clip(0, 255).astype(np.uint8)

    def close(self) -> None:
        self._renderer.close()

    def _place_ball(self) -> None:
        ball = self._data.joint("ball")
        ball.qpos[:2] = self._data.joint("rover").qpos[:2]
        while not 0.9 < self.scene().distance < 2:
            ball.qpos[:2] = self._rng.uniform(-1.1, 1.1, 2)
        ball.qvel[:] = 0
        mujoco.mj_forward(self._model, self._data)


class Onlooker(Glancer):
    """A simulated person. About once a second they judge the last quarter second of movement.

    They want the robot to turn left until it can see the ball, then face it, then drive to it.
    Their presses come about 0.6 s late; 15% are skipped, and 5% are the wrong key.
    """

    def see(self, game: "Rover | FastRover") -> Scene:
        return game.scene

    def judge(self, before: Scene, after: Scene) -> int:
        if after.balls != before.balls:
            return 1
        turned_left = math.remainder(before.bearing - after.bearing, math.tau)
        approached = before.distance - after.distance > 0.02
        off = abs(after.bearing)
        if off > HALF_VIEW:
            good = turned_left > 0.05 and abs(after.distance - before.distance) < 0.02
        elif approached:
            good = off < math.radians(25)
        else:
            good = off > math.radians(10) and abs(before.bearing) - off > 0.05
        return 1 if good else -1


class Rover:
    """As a real one does, it keeps moving by itself until it is given another action."""

    actions = tuple(WHEELS)
    simulated_trainer = Onlooker

    def __init__(self) -> None:
        self.scene = Scene(0, 0.0, 0.0)
        self._action, self._closed = "stop", threading.Event()
        self._frame: NDArray[np.uint8] | None = None
        self._error: Exception | None = None
        self._started = time.monotonic()
        self._thread = threading.Thread(target=self._simulate, daemon=True)
        self._thread.start()

    def camera(self) -> NDArray[np.uint8] | None:
        if self._error is not None:
            raise self._error
        return self._frame

    def apply(self, action: str) -> None:
        self._action = action

    def stop(self) -> None:
        self._action = "stop"

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        if self._error is None:
            minutes = (time.monotonic() - self._started) / 60
            print(f"Balls reached by the simulated rover: {self.scene.balls} in {minutes:.1f} min.")

    def _simulate(self) -> None:
        try:
            with closing(Room()) as room:
                room.reset(np.random.default_rng())
                due = time.monotonic()
                while not self._closed.wait(max(0.0, due - time.monotonic())):
                    room.advance(self._action, FRAME_SECONDS)
                    self.scene, self._frame = room.scene(), room.picture()
                    due += FRAME_SECONDS
        except Exception as error:  # dtamer hears of it through the camera
            self._error = error


class FastRover(gymnasium.Env):
    """A game is two minutes, and scores 1 for each ball reached."""

    simulated_trainer = Onlooker

    def __init__(self) -> None:
        self.observation_space = gymnasium.spaces.Box(0, 255, (HEIGHT, WIDTH, 3), np.uint8)
        self.action_space = gymnasium.spaces.Discrete(len(WHEELS))
        self._room = Room()

    def get_action_meanings(self) -> list[str]:
        return list(WHEELS)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[np.uint8], dict[str, Any]]:
        super().reset(seed=seed)
        self._room.reset(self.np_random)
        self.scene, self._steps = self._room.scene(), 0
        return self._room.picture(), {}

    def step(self, action: int) -> tuple[NDArray[np.uint8], float, bool, bool, dict[str, Any]]:
        self._room.advance(list(WHEELS)[action], STEP_SECONDS)
        before, self.scene = self.scene, self._room.scene()
        self._steps += 1
        reached = self.scene.balls - before.balls
        return self._room.picture(), reached, False, self._steps == GAME_STEPS, {}

    def close(self) -> None:
        self._room.close()


def make() -> Rover:
    return Rover()


def make_fast() -> FastRover:
    return FastRover()
