"""A simulated person who watches Catch."""

from typing import NamedTuple

from dtamer.runtime.feedback.simulated.trainer import Glancer
from dtamer.runtime.tasks.catch import HALF_BASKET, Catch


class Scene(NamedTuple):
    ball: int  # which ball of the game
    gap: int  # pixels across, from the basket's middle to the ball


class CatchTrainer(Glancer):
    """Praises a basket that is under the ball or heading there, and scolds any other."""

    def see(self, game: Catch) -> Scene:
        return Scene(game.landed, abs(game.ball_x - game.basket_x))

    def judge(self, before: Scene, after: Scene) -> int:
        if after.ball != before.ball:
            return 0
        if after.gap != before.gap and after.gap > HALF_BASKET / 2:
            return 1 if after.gap < before.gap else -1
        return 1 if after.gap <= HALF_BASKET else -1
