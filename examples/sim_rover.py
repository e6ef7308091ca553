"""A simulated two-wheeled robot in MuJoCo, to be taught to follow a line. See docs/robots.md.

`make` gives it the interface of a real robot, so it runs in real time, behind dtamer's camera
thread and watchdog. `make_fast` gives the same world as a Gymnasium task, which has a score and
can run in virtual time. Both take `cluttered=True` for a room with photographs and litter, and
`light="evening"` for other light.
"""

import cmath
import math
import os
import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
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
from sim_rover_clutter import clutter

# Radians a second. The robot drives at about 0.25 m/s, and turns at about 30 degrees a second.
WHEELS = {"stop": (0, 0), "forward": (7, 7), "left": (-1, 1), "right": (1, -1)}
HEIGHT, WIDTH = 120, 160
NOISE = 5.0  # grey levels
STEP_SECONDS, GAME_STEPS = 0.05, 2400
FRAME_SECONDS = 0.035  # about 30 frames a second, out of step with dtamer's 20


# A loop of tape, 6.6 m long, which bends both ways. A flag stands at every 20th of its points.
_ANGLES = np.linspace(0, math.tau, 120, endpoint=False)
TAPE = (1 + 0.15 * np.cos(3 * _ANGLES)) * np.exp(1j * _ANGLES)  # x + iy, in metres
FLAG_EVERY, AHEAD = 20, 5  # points
ASTRAY = 0.15  # metres. Further off, or facing back, the robot is carried to the last flag


class Light(NamedTuple):
    colour: tuple[float, float, float]
    height: float  # the lamp's: how steeply it shines down
    side: float | None  # the way that it shines, in radians; None for a lamp that circles


LIGHTS = {
    "day": Light((1, 1, 1), 0.7, None),
    "evening": Light((0.9, 0.72, 0.52), 0.3, 2.5),  # dimmer, warmer, and low on one side
}


class Progress(NamedTuple):
    flags: int  # passed so far
    rescues: int
    place: complex
    bearing: float  # of the tape a little way ahead, in radians to the left


class Room:
    """The physics and the camera. Only the thread that made it may take pictures."""

    def __init__(self, cluttered: bool = False, light: str = "day") -> None:
        if light not in LIGHTS:
            raise InputError(f"the room has no light {light!r}: choose {' or '.join(LIGHTS)}")
        self._light = LIGHTS[light]
        spec = mujoco.MjSpec.from_file(str(Path(__file__).with_name("sim_rover.xml")))
        if cluttered:
            clutter(spec)
        self._furnish(spec)
        self._model = spec.compile()
        self._model.vis.headlight.ambient *= self._light.colour
        self._model.vis.headlight.diffuse *= self._light.colour
        self._data = mujoco.MjData(self._model)
        try:
            self._renderer = mujoco.Renderer(self._model, HEIGHT, WIDTH)
        except Exception as error:  # each OpenGL library raises its own kinds
            raise InputError(
                f"MuJoCo cannot draw ({type(error).__name__}): on Debian or Ubuntu, "
                "install libegl1 and libgl1-mesa-dri, and leave MUJOCO_GL unset"
            ) from error

    def reset(self, rng: np.random.Generator) -> None:
        self._rng, self._flags, self._rescues = rng, 0, 0
        self._phases = rng.uniform(0, math.tau, 3)
        mujoco.mj_resetData(self._model, self._data)
        self._begin()

    def advance(self, action: str, seconds: float) -> None:
        self._data.ctrl[:] = WHEELS[action]
        mujoco.mj_step(self._model, self._data, round(seconds / self._model.opt.timestep))
        self._referee()

    def _furnish(self, spec: mujoco.MjSpec) -> None:
        for a, b in zip(TAPE, np.roll(TAPE, -1), strict=True):
            strip = spec.worldbody.add_geom(spec.find_default("furnishing"))
            strip.pos, strip.quat = (a.real, a.imag, 0), _facing(cmath.phase(b - a))
            strip.size, strip.rgba = (0.6 * abs(b - a), 0.025, 0.001), (0.95, 0.95, 0.9, 1)

    def _begin(self) -> None:
        self._route = np.roll(TAPE[:: self._rng.choice([1, -1])], self._rng.integers(len(TAPE)))
        self._put_down()

    def _referee(self) -> None:
        scene = self.scene()
        gaps = abs(self._route - scene.place)
        if gaps.min() > ASTRAY or abs(scene.bearing) > math.pi / 2:
            self._rescues += 1
            self._put_down()
        elif gaps.argmin() == FLAG_EVERY:
            self._flags += 1
            self._route = np.roll(self._route, -FLAG_EVERY)  # so that it starts at the last flag

    def scene(self) -> Progress:
        place, heading = self._pose()
        ahead = self._route.take(abs(self._route - place).argmin() + AHEAD, mode="wrap")
        bearing = math.remainder(cmath.phase(ahead - place) - heading, math.tau)
        return Progress(self._flags, self._rescues, place, bearing)

    def picture(self) -> NDArray[np.uint8]:
        """The lamp circles and dims, the exposure drifts by a quarter, and the sensor has noise."""
        turn, dimming, drift = self._phases + math.tau * self._data.time / np.array([97, 61, 23])
        colour, height, side = self._light
        turn = turn if side is None else side
        lamp = self._model.light("lamp")
        lamp.dir[:] = 0.5 * math.cos(turn), 0.5 * math.sin(turn), -height
        lamp.diffuse[:] = np.multiply(colour, 0.45 + 0.2 * math.sin(dimming))
        mujoco.mj_camlight(self._model, self._data)
        self._renderer.update_scene(self._data, "eye")
        exposed = self._renderer.render() * np.float32(1.2 * (1 + 0.25 * math.sin(drift)))
        exposed += NOISE * self._rng.standard_normal((HEIGHT, WIDTH, 1), np.float32)
        return exposed.clip(0, 255).astype(np.uint8)

    def close(self) -> None:
        self._renderer.close()

    def _put_down(self) -> None:
        """At the last flag, facing roughly the right way."""
        start, ahead = self._route[[0, AHEAD]]
        self._stand(start, cmath.phase(ahead - start) + self._rng.uniform(-0.5, 0.5))

    def _pose(self) -> tuple[complex, float]:
        x, y, _, w, _, _, z = self._data.joint("rover").qpos
        return complex(x, y), 2 * math.atan2(z, w)

    def _stand(self, place: complex, heading: float) -> None:
        self._data.joint("rover").qpos[:] = place.real, place.imag, 0.035, *_facing(heading)
        self._data.qvel[:] = 0
        mujoco.mj_forward(self._model, self._data)


def _facing(heading: float) -> tuple[float, ...]:
    return math.cos(heading / 2), 0, 0, math.sin(heading / 2)


class Onlooker(Glancer):
    """A simulated person. About once a second they judge the last quarter second of movement.

    They want the robot to drive while it faces along the tape, and otherwise to turn towards it.
    Their presses come about 0.6 s late; 15% are skipped, and 5% are the wrong key.
    """

    def see(self, game: "Rover | FastRover") -> Progress:
        return game.scene

    def judge(self, before: Progress, after: Progress) -> int:
        if after.rescues != before.rescues:
            return -1
        off = abs(after.bearing)
        if abs(after.place - before.place) > 0.02:
            good = off < math.radians(20)
        else:
            good = off > math.radians(5) and abs(before.bearing) - off > 0.05
        return 1 if good else -1


class Rover:
    """As a real one does, it keeps moving by itself until it is given another action."""

    actions = tuple(WHEELS)
    teach_goal = "Drive along the tape."
    simulated_trainer = Onlooker

    def __init__(self, make_room: Callable[[], Room] = Room) -> None:
        self._make_room = make_room
        self.scene = Progress(0, 0, 0j, 0.0)
        self._action, self._closed = "stop", threading.Event()
        self._frame: NDArray[np.uint8] | None = None
        self._error: Exception | None = None
        self._started = time.perf_counter()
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
            minutes = (time.perf_counter() - self._started) / 60
            print(f"Flags passed by the simulated rover: {self.scene.flags} in {minutes:.1f} min.")

    def _simulate(self) -> None:
        try:
            with closing(self._make_room()) as room:
                room.reset(np.random.default_rng())
                due = time.perf_counter()
                while not self._closed.wait(max(0.0, due - time.perf_counter())):
                    room.advance(self._action, FRAME_SECONDS)
                    self.scene, self._frame = room.scene(), room.picture()
                    due += FRAME_SECONDS
        except Exception as error:  # dtamer hears of it through the camera
            self._error = error


class FastRover(gymnasium.Env):
    """A game is two minutes, and scores 1 for each flag passed."""

    simulated_trainer = Onlooker
    teach_goal = Rover.teach_goal
    teach_rate = 1 / STEP_SECONDS

    def __init__(self, room: Room | None = None) -> None:
        self.observation_space = gymnasium.spaces.Box(0, 255, (HEIGHT, WIDTH, 3), np.uint8)
        self.action_space = gymnasium.spaces.Discrete(len(WHEELS))
        self._room = room or Room()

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
        self._room.advance(list(WHEELS)[action], 1 / self.teach_rate)
        before, self.scene = self.scene, self._room.scene()
        self._steps += 1
        passed = self.scene.flags - before.flags
        over = self._steps == round(GAME_STEPS * STEP_SECONDS * self.teach_rate)
        return self._room.picture(), passed, False, over, {}

    def close(self) -> None:
        self._room.close()


def make(cluttered: bool = False, light: str = "day") -> Rover:
    return Rover(partial(Room, cluttered, light))


def make_fast(cluttered: bool = False, light: str = "day") -> FastRover:
    return FastRover(Room(cluttered, light))
