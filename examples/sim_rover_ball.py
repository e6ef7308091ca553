"""The simulated rover's second task: find a small ball in its room, and drive to it.

dtamer pretrain --env examples/sim_rover_ball.py --minutes 1
"""

import cmath
import math

from sim_rover import FastRover, Onlooker, Progress, Room, mujoco

RADIUS, REACHED, FLOOR = 0.06, 0.25, 1.2  # metres; FLOOR is half the side of the part in use
IN_VIEW = math.radians(40)  # to either side


class BallRoom(Room):
    """The rover starts anywhere, facing any way. A ball that it reaches is put elsewhere."""

    def scene(self) -> Progress:
        """A ball that is out of view is to be looked for by turning left."""
        place, heading = self._pose()
        bearing = (cmath.phase(self._ball - place) - heading + IN_VIEW) % math.tau - IN_VIEW
        return Progress(self._flags, 0, place, bearing)

    def _furnish(self, spec: mujoco.MjSpec) -> None:
        ball = spec.worldbody.add_body(mocap=True).add_geom(spec.find_default("furnishing"))
        ball.type, ball.size, ball.rgba = (
            mujoco.mjtGeom.mjGEOM_SPHERE,
            [RADIUS] * 3,
            (1, 0.2, 0.1, 1),
        )

    def _begin(self) -> None:
        self._stand(self._anywhere(), self._rng.uniform(0, math.tau))
        self._move_ball()

    def _referee(self) -> None:
        if abs(self._ball - self._pose()[0]) < REACHED:
            self._flags += 1
            self._move_ball()

    def _move_ball(self) -> None:
        self._ball = place = self._pose()[0]
        while abs(self._ball - place) < 3 * REACHED:
            self._ball = self._anywhere()
        self._data.mocap_pos[0] = self._ball.real, self._ball.imag, RADIUS
        mujoco.mj_forward(self._model, self._data)

    def _anywhere(self) -> complex:
        return complex(*self._rng.uniform(-FLOOR, FLOOR, 2))


class Cheerer(Onlooker):
    """As for the line, and praises each ball that is reached."""

    def judge(self, before: Progress, after: Progress) -> int:
        return 1 if after.flags > before.flags else super().judge(before, after)


class BallRover(FastRover):
    """A game is two minutes, and scores 1 for each ball reached."""

    simulated_trainer = Cheerer
    teach_goal = "Find the ball, and drive to it."
    teach_rate = 5.0


def make(cluttered: bool = False, light: str = "day") -> BallRover:
    return BallRover(BallRoom(cluttered, light))
