"""What all simulated trainers share: a person's habits of pressing."""

import heapq
import math
import random
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

from dtamer.runtime.specs import Vector

Wish = list[str] | Vector | None  # the good actions, best first; the best point; or no opinion

REPEAT = 0.2  # seconds from one press of a burst to the next
AWAY = 11.0, 27.0  # seconds, of one absence


class Trainer(ABC):
    """Judges what the screen shows, which for convenience it reads from the game's state.

    docs/simulated.md says what each habit means. One with a method `wish(game)` can take over.
    """

    delay, spread = 0.6, 0.35
    rate: float | None = None
    skip, wrong = 0.15, 0.05
    bias = bursts = absence = takeovers = 0.0
    teach_by: str | None = None  # its way of teaching, if that is not the task's

    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)
        self._presses: list[tuple[float, float]] = []
        self._now = self._leaves = self._returns = self._rested = 0.0

    @abstractmethod
    def look(self, game: Any, t: float) -> None:
        """See the unwrapped environment as it is at time t. Called after every step."""

    def presses_until(self, t: float) -> Iterator[tuple[float, float]]:
        """Yield (time, value) for each press made by time t."""
        while self._presses and self._presses[0][0] <= t:
            yield heapq.heappop(self._presses)

    def is_away(self, t: float) -> bool:
        while self.absence and t >= self._returns:
            watches = sum(AWAY) / 2 * (1 / self.absence - 1)
            self._leaves = self._returns + watches * self._random.uniform(0.5, 1.5)
            self._returns = self._leaves + self._random.uniform(*AWAY)
        return self._leaves <= t < self._returns

    def _gap(self, between: tuple[float, float]) -> float:
        """The seconds until a next opinion: within `between`, or in proportion to suit `rate`."""
        gap = self._random.uniform(*between)
        return gap * 120 * (1 - self.skip) / self.rate / sum(between) if self.rate else gap

    def _react(self, event_time: float, presses: int) -> None:
        """Answer an event with a signed number of presses."""
        draw = self._random.random
        if presses == 0 or draw() < self.skip or self.is_away(event_time):
            return
        if self.rate:
            if event_time < self._rested - 180 / self.rate:  # it is three answers ahead of its rate
                return
            self._rested = max(self._rested, event_time) + 60 / self.rate
        value = math.copysign(1, -presses if draw() < self.wrong else presses)
        if value * self.bias < 0 and draw() < abs(self.bias):
            return
        count = abs(presses)
        while self.bursts and draw() < self.bursts:
            count += 1
        t = max(self._now, event_time + self.delay * self._random.lognormvariate(0, self.spread))
        for k in range(count):
            heapq.heappush(self._presses, (t + REPEAT * k, value))


class Glancer(Trainer):
    """Forms an opinion about once a second, on what changed in the moment before."""

    between = (0.7, 1.1)  # seconds from one opinion to the next
    moment = 0.25  # the seconds of movement that an opinion is about
    verdict = 0  # its last opinion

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
            self.verdict = self.judge(self._before, self.see(game))
            self._react(t, self.verdict)
            self._before, self._due = None, t + self._gap(self.between)
