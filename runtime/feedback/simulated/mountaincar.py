"""A simulated person who watches MountainCar."""

from typing import Any, NamedTuple

from dtamer.runtime.feedback.simulated.trainer import Trainer

VALLEY = -0.52  # positions run from −1.2 to the flag at 0.5
FLAG = 0.5
VISIBLE = 0.03  # ten pixels
JUMP = 0.08  # no step goes this far, so a new game has begun


class Turn(NamedTuple):
    t: float
    reach: float  # from the valley's floor


class MountainCarTrainer(Trainer):
    """At the top of each swing, praises it if it went higher than the last, and scolds it if not.

    Cheers the flag. The push itself does not show on the screen, so it is never judged.
    """

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self._x, self._heading, self._turn = VALLEY, 0.0, Turn(0.0, 0.0)

    def look(self, game: Any, t: float) -> None:
        x = float(game.state[0])
        moved, self._x, self._now = x - self._x, x, t
        reach = abs(x - VALLEY)
        if x >= FLAG:
            self._react(t, 3)
        elif abs(moved) > JUMP:
            self._turn, moved = Turn(t, reach), 0.0
        elif t - self._turn.t >= (0.8 if moved * self._heading < 0 else 3.0):
            self._react(t, 1 if reach > self._turn.reach + VISIBLE else -1)
            self._turn = Turn(t, reach)
        self._heading = moved
