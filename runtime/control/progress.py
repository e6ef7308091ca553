"""How teaching goes, told from the person's own input and never from a score."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from dtamer.runtime.control.events import Event, Kind, Step, Watcher
from dtamer.runtime.learners.credit import BURST

HALF_LIFE = 40  # presses, of each one's weight in the level
LEAST, EACH_KEY = 10, 2  # presses before there is a level
PRAISE = 3.0  # the level is at most this many times the share of praise
RECENT = 20  # presses
TAKEOVERS, RESTED = 120.0, 1.0  # seconds for which one counts, and that must part it from the last
PLATEAU, GAIN = 120.0, 0.05  # seconds in which the level has gained less than this
GOOD, POOR = 0.7, 0.3  # levels


class Sign(NamedTuple):
    level: float | None = None  # from 0 to 1, once there are enough presses
    foreseen: int = 0  # of the last `presses`; both are 0 with a learner that does not say
    presses: int = 0
    takeovers: int = 0  # in the last two minutes
    advice: str = ""


class Press(NamedTuple):
    t: float
    value: float
    expected: float | None  # by the learner, from −1 to 1
    repeats: bool  # the one before, in a burst

    @property
    def foreseen(self) -> bool:
        """A learner that does not say is taken to expect praise for what it does."""
        return self.value * (1 if self.expected is None else self.expected) > 0


class Progress(Watcher):
    def __init__(self, paced: bool = True) -> None:
        self._hint = "It seems stuck: guide it" + " or slow it down" * paced
        self._presses: deque[Press] = deque(maxlen=20 * HALF_LIFE)
        self._takeovers: deque[float] = deque()
        self._guided = self._best = self._rose = -math.inf
        self.sign = Sign()

    def on_step(self, step: Step) -> None:
        self.step(step.t, step.guided)

    def on_event(self, event: Event) -> None:
        if event.kind == Kind.PRESS:
            self.press(event.t, event.value, (event.detail or {}).get("expected"))
        elif event.kind == Kind.UNDO and event.value:
            self.undo()

    def step(self, t: float, guided: bool) -> None:
        if guided and t > self._guided + RESTED:
            self._takeovers.append(t)
        if guided or self._guided == math.inf:
            self._guided = math.inf if guided else t
        while self._takeovers and self._takeovers[0] < t - TAKEOVERS:
            self._takeovers.popleft()
        if len(self._takeovers) != self.sign.takeovers:
            self.sign = self.sign._replace(takeovers=len(self._takeovers))

    def press(self, t: float, value: float, expected: float | None) -> None:
        last = self._presses[-1] if self._presses else None
        repeats = last is not None and last.value * value > 0 and t - last.t < BURST
        self._presses.append(Press(t, value, expected, repeats or not value))
        self._update()

    def undo(self) -> None:
        if self._presses:
            self._presses.pop()
            self._update()

    def _update(self) -> None:
        presses = [press for press in self._presses if not press.repeats]
        recent = [press.foreseen for press in presses if press.expected is not None][-RECENT:]
        level, advice = _level(presses), ""
        if level is None:
            advice = "Use both good and bad, to see its progress" * (len(presses) >= 3 * LEAST)
        elif level >= GOOD and len(self._takeovers) <= 1:
            advice = "It has learned: more teaching adds little"
        elif level > self._best + GAIN:
            self._best, self._rose = level, presses[-1].t
        elif self._rose < min(presses[-1].t - PLATEAU, presses[-RECENT:][0].t):
            advice = self._hint if level < POOR else "More teaching has stopped helping"
            self._best = min(self._best, level + 3 * GAIN)  # so that a clear recovery counts
        self.sign = Sign(level, sum(recent), len(recent), len(self._takeovers), advice)


def _level(presses: list[Press]) -> float | None:
    """The share of presses that it foresaw, less the share that it did not. The newest count most.

    That tells nothing if the person keeps to one key, or if all that it foresees is a scolding.
    """
    good = np.array([press.value > 0 for press in presses])
    if len(good) < LEAST or not EACH_KEY <= good.sum() <= len(good) - EACH_KEY:
        return None
    weights = 0.5 ** (np.arange(len(good))[::-1] / HALF_LIFE)
    weights /= weights.sum() + LEAST / 2  # so that a few lucky presses make little of it
    margin = weights @ [1 if press.foreseen else -1 for press in presses]
    return float(np.clip(margin, 0, PRAISE * weights @ good))
