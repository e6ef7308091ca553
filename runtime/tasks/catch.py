"""Catch, the built-in task, and its easy form: move a basket under a slowly falling ball."""

from typing import Any

import gymnasium
import numpy as np

SIDE = 160  # all lengths are pixels, and all speeds pixels a step
LANES = (30, 80, 130)
BALLS = 10  # a game
RADIUS, FALL = 10, 1
HALF_BASKET, BASKET_TOP, BASKET_BOTTOM, SPEED = 22, 140, 152, 1
SCATTER = 10  # the basket starts each ball within this of the middle
MOVES = {"stay": 0, "left": -SPEED, "right": SPEED}

SKY, BEAM, BALL, BASKET = (22, 30, 52), (62, 76, 116), (255, 206, 84), (110, 200, 255)
_SPAN = np.arange(-RADIUS, RADIUS) + 0.5
_DISC = np.hypot(_SPAN[:, None], _SPAN) <= RADIUS
_EMPTY = np.full((SIDE, SIDE, 3), SKY, np.uint8)
_LIT = np.full((2 * HALF_BASKET, 3), BEAM, np.uint8)  # rows, as numpy is slow to spread a colour
_WICKER = np.full_like(_LIT, BASKET)
_BALL = np.where(_DISC[..., None], BALL, BEAM).astype(np.uint8)


class Catch(gymnasium.Env):
    """A ball falls down a lit lane for six seconds, and scores 1 if it lands in the basket.

    The pace is a person's: a move lasts seconds, so a press that comes late is still about it.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 20}  # noqa: RUF012
    teach_goal = "Move the basket under the falling ball, and keep it there."
    moves = MOVES

    def __init__(self, render_mode: str | None = None) -> None:
        self.render_mode = render_mode
        self.basket_x = self.ball_x = self.ball_y = self.landed = 0
        self.observation_space = gymnasium.spaces.Box(0, 255, _EMPTY.shape, np.uint8)
        self.action_space = gymnasium.spaces.Discrete(len(self.moves))

    def get_action_meanings(self) -> list[str]:
        return list(self.moves)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self.landed = 0
        self._drop()
        return self._observe(), {}

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        moved = self.basket_x + list(self.moves.values())[action]
        self.basket_x = min(max(moved, LANES[0]), LANES[-1])
        self.ball_y += FALL
        caught = False
        if self.ball_y + RADIUS >= BASKET_TOP:
            caught = abs(self.ball_x - self.basket_x) <= HALF_BASKET
            self.landed += 1
            self._drop()
        return self._observe(), float(caught), self.landed == BALLS, False, {}

    def render(self) -> Any:
        frame, x, y = _EMPTY.copy(), self.ball_x, self.ball_y
        frame[:, x - HALF_BASKET : x + HALF_BASKET] = _LIT
        frame[y - RADIUS : y + RADIUS, x - RADIUS : x + RADIUS] = _BALL
        left, right = self.basket_x - HALF_BASKET, self.basket_x + HALF_BASKET
        frame[BASKET_TOP:BASKET_BOTTOM, left:right] = _WICKER
        return frame

    def _observe(self) -> Any:
        return self.render()

    def _drop(self) -> None:
        self.ball_x, self.ball_y = int(self.np_random.choice(LANES)), RADIUS
        self.basket_x = SIDE // 2 + int(self.np_random.integers(-SCATTER, SCATTER + 1))


class EasyCatch(Catch):
    """A first lesson. The basket always moves, and the agent is told how far off the ball is."""

    teach_goal = "Catch the ball. Press good when the basket gets closer to it, and bad when not."
    moves = {"left": -SPEED, "right": SPEED}  # noqa: RUF012
    teach_rate = 10

    def __init__(self, render_mode: str | None = None) -> None:
        super().__init__(render_mode)
        self.observation_space = gymnasium.spaces.Dict(gap=gymnasium.spaces.Box(-SIDE, SIDE))

    def _observe(self) -> Any:
        return {"gap": np.array([self.ball_x - self.basket_x], np.float32)}
