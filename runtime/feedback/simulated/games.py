"""Simulated people who watch Catch, Freeway and MountainCar."""

from typing import Any, NamedTuple

from dtamer.runtime.feedback.simulated.trainer import Glancer, Trainer, Wish
from dtamer.runtime.tasks.catch import HALF_BASKET, Catch

HEIGHT, SCORE = 14, 103  # addresses in Freeway's RAM

VALLEY, FLAG = -0.52, 0.5  # MountainCar's positions run from −1.2 to the flag
VISIBLE = 0.03  # ten pixels
JUMP = 0.08  # no step goes this far, so a new game has begun


class Basket(NamedTuple):
    ball: int  # which ball of the game
    gap: int  # pixels across, from the basket's middle to the ball


class CatchTrainer(Glancer):
    """Praises a basket that is under the ball or heading there, and scolds any other."""

    def wish(self, game: Catch) -> Wish:
        gap = game.ball_x - game.basket_x
        return ["stay"] * (abs(gap) <= HALF_BASKET / 2) + ["right" if gap > 0 else "left"]

    def see(self, game: Catch) -> Basket:
        return Basket(game.landed, abs(game.ball_x - game.basket_x))

    def judge(self, before: Basket, after: Basket) -> int:
        if after.ball != before.ball:
            return 0
        if after.gap != before.gap and after.gap > HALF_BASKET / 2:
            return 1 if after.gap < before.gap else -1
        return 1 if after.gap <= HALF_BASKET else -1


class Closer(CatchTrainer):
    """Knows only whether the basket got closer to the ball, by more than a pixel."""

    def judge(self, before: Basket, after: Basket) -> int:
        closer = (after.gap < before.gap - 1) - (after.gap > before.gap + 1)
        return closer * (after.ball == before.ball)


class Chicken(NamedTuple):
    height: int  # 6 at the kerb
    score: int


class FreewayTrainer(Glancer):
    """Praises a chicken that gains ground or gets across, and scolds one that waits or loses it."""

    def wish(self, game: Any) -> Wish:
        return ["up"]

    def see(self, game: Any) -> Chicken:
        ram = game.ale.getRAM()
        return Chicken(int(ram[HEIGHT]), int(ram[SCORE]))

    def judge(self, before: Chicken, after: Chicken) -> int:
        return 1 if after.score > before.score or after.height > before.height else -1


class Turn(NamedTuple):
    t: float
    amplitude: float  # from the valley's floor


class MountainCarTrainer(Trainer):
    """At the top of each swing, praises it if it went higher than the last, and scolds it if not.

    Cheers the flag. The push itself does not show on the screen, so it is never judged.
    """

    teach_by = "outcomes"

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self._x, self._heading, self._turn = VALLEY, 0.0, Turn(0.0, 0.0)

    def wish(self, game: Any) -> Wish:
        return ["left" if game.state[1] < 0 else "right"]

    def look(self, game: Any, t: float) -> None:
        x = float(game.state[0])
        moved, self._x, self._now = x - self._x, x, t
        amplitude = abs(x - VALLEY)
        if x >= FLAG:
            self._react(t, 3)
        elif abs(moved) > JUMP:
            self._turn, moved = Turn(t, amplitude), 0.0
        elif t - self._turn.t >= (0.8 if moved * self._heading < 0 else 3.0):
            self._react(t, 1 if amplitude > self._turn.amplitude + VISIBLE else -1)
            self._turn = Turn(t, amplitude)
        self._heading = moved
