"""What all simulated trainers share: they react late, skip events and press wrong keys."""

import heapq
import math
import random
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any


class Trainer(ABC):
    """Judges only what the screen shows, never the agent's actions.

    For convenience it reads that from the game's state, not from the pixels.
    """

    delay = 0.6  # median seconds from event to press, log-normal
    skip = 0.15
    wrong = 0.05
    teach_by: str | None = None  # its way of teaching, if that is not the task's

    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)
        self._presses: list[tuple[float, float]] = []
        self._now = 0.0

    @abstractmethod
    def look(self, game: Any, t: float) -> None:
        """See the unwrapped environment as it is at time t. Called after every step."""

    def presses_until(self, t: float) -> Iterator[tuple[float, float]]:
        """Yield (time, value) for each press made by time t."""
        while self._presses and self._presses[0][0] <= t:
            yield heapq.heappop(self._presses)

    def _react(self, event_time: float, presses: int) -> None:
        """Answer an event with a signed number of presses."""
        if presses == 0 or self._random.random() < self.skip:
            return
        value = math.copysign(1, -presses if self._random.random() < self.wrong else presses)
        t = max(self._now, event_time + self.delay * self._random.lognormvariate(0, 0.35))
        for k in range(abs(presses)):
            heapq.heappush(self._presses, (t + 0.2 * k, value))


class Glancer(Trainer):
    """Forms an opinion about once a second, on what changed in the moment before."""

    between = (0.7, 1.1)  # seconds from one opinion to the next
    moment = 0.25  # the seconds of movement that an opinion is about

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self._due = 0.0
        self._before: Any = None

    @abstractmethod
    def see(self, game: Any) -> Any:
        """What matters on the screen."""

    @abstractmethod
    def judge(self, before: Any, after: Any) -> int:
        """+1, −1 or, for no opinion, 0."""

    def look(self, game: Any, t: float) -> None:
        self._now = t
        if self._before is None:
            if t >= self._due - self.moment:
                self._before, self._due = self.see(game), t + self.moment - 1e-6
        elif t >= self._due:
            self._react(t, self.judge(self._before, self.see(game)))
            self._before, self._due = None, t + self._random.uniform(*self.between)
