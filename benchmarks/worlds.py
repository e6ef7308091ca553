"""Two small tasks under a poor overhead camera, for grades.py."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete

SIDE, NOISE = 100, 5.0  # pixels; grey levels
ROWS, COLUMNS = np.mgrid[:SIDE, :SIDE]
GROUND = 120 + 25 * np.sin(ROWS[..., None] / [9, 13, 7]) * np.cos(COLUMNS[..., None] / [11, 6, 15])


class Table(gymnasium.Env):
    """Things on a patterned table, under a lamp that wanders. It scores each step near the goal."""

    observation_space = Box(0, 255, (SIDE, SIDE, 3), np.uint8)
    near, steps = 9, 120
    things: tuple[tuple[float, tuple[int, int, int]], ...]  # radius and colour: mover, goal, others

    def reset(self, *, seed: int | None = None, options: None = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.places = self.np_random.uniform(10, SIDE - 10, (len(self.things), 2))
        self._age, self._lamp = 0, self.np_random.uniform(0, 2 * np.pi)
        return self._photograph(), {}

    @property
    def gap(self) -> np.ndarray:
        """From the mover to the goal: down, and right."""
        return self.places[1] - self.places[0]

    def move(self, by: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict]:
        self.places[0] = (self.places[0] + by).clip(5, SIDE - 5)
        self._age, self._lamp = self._age + 1, self._lamp + 0.03
        reward = float(np.hypot(*self.gap) < self.near)
        return self._photograph(), reward, False, self._age == self.steps, {}

    def _photograph(self) -> np.ndarray:
        picture = GROUND.astype(np.float32)
        for (row, column), (radius, colour) in zip(self.places, self.things, strict=True):
            picture[(ROWS - row) ** 2 + (COLUMNS - column) ** 2 <= radius**2] = colour
        slope = np.cos(self._lamp) * ROWS + np.sin(self._lamp) * COLUMNS
        picture *= (1 + 0.3 * (slope - slope.mean()) / SIDE).astype(np.float32)[..., None]
        picture += NOISE * self.np_random.standard_normal(picture.shape, np.float32)
        return picture.clip(0, 255).astype(np.uint8)


class Park(Table):
    """Drive to a small green mark, not the red one, and stay there."""

    action_space, teach_rate = Discrete(5), 8
    things = ((5, (240, 220, 40)), (2.2, (20, 200, 60)), (2.2, (210, 30, 40)))

    def get_action_meanings(self) -> list[str]:
        return ["wait", "up", "down", "left", "right"]

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        return self.move(2 * np.array([(0, 0), (-1, 0), (1, 0), (0, -1), (0, 1)][action]))


class Chase(Table):
    """Two continuous axes: keep up with a small mark that drifts."""

    action_space, teach_rate, near = Box(-1, 1, (2,)), 5, 12
    things = ((4, (230, 60, 200)), (2.2, (20, 230, 240)))

    def get_action_meanings(self) -> list[str]:
        return ["down", "right"]

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict]:
        drift = 0.8 * np.array([np.cos(2 * self._lamp), np.sin(2 * self._lamp)])
        self.places[1] = (self.places[1] + drift).clip(10, SIDE - 10)
        return self.move(4 * action)
