"""Pressing about actions, and taking over, by an opinion of each one."""

import math
import random
import statistics
from collections import deque
from typing import Any

from dtamer.runtime.feedback.simulated.opinions import Opinion
from dtamer.runtime.feedback.simulated.trainer import Trainer
from dtamer.runtime.specs import Action

BETWEEN = 0.5, 1.1  # seconds from one opinion to the next
MOMENT = 0.3  # the seconds that an opinion is about
DOUBT = 0.25  # a mean verdict nearer to zero than this gets no press
PATIENCE, HOLD, REST = 0.75, (1.0, 3.0), 2.0  # seconds before a takeover, of it, and after it
LAG = 0.2  # seconds by which a hand follows the eye, unless the steps are longer


class Critic(Trainer):
    """About once a second, judges the last moment's actions, or the next that it has a view on."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.verdict, self._due = 0.0, 0.0  # of the last action
        self._verdicts: deque[tuple[float, float]] = deque()

    def look(self, game: Any, t: float) -> None:
        self._now = t
        self._verdicts.append((t, self.verdict))
        while self._verdicts[0][0] < t - MOMENT:
            self._verdicts.popleft()
        if t >= self._due and (verdicts := [each for _, each in self._verdicts if each]):
            self._due, mean = t + self._gap(BETWEEN), statistics.fmean(verdicts)
            self._react(t, (mean > DOUBT) - (mean < -DOUBT))


class Hand:
    """Takes over from an agent that has gone wrong for a moment."""

    def __init__(self, trainer: Trainer, opinion: Opinion, seed: int) -> None:
        self._trainer, self._opinion = trainer, opinion
        self._random = random.Random(f"hand {seed}")
        self._wanted: deque[tuple[float, Action | None]] = deque()
        self._wrong_since, self._lets_go = math.inf, -REST

    def watch(self, verdict: float, t: float) -> None:
        """See how good the action at time t was."""
        wrong = verdict < 0 and t >= self._lets_go and not self._trainer.is_away(t)
        self._wrong_since = min(self._wrong_since, t) if wrong else math.inf

    def holds(self, t: float) -> Action | None:
        """The action for a step at time t, if it guides that."""
        if t >= max(self._wrong_since + PATIENCE, self._lets_go + REST):
            self._wanted.clear()
            takes = self._random.random() < self._trainer.takeovers
            self._lets_go = t + takes * self._random.uniform(*HOLD)
        if t >= self._lets_go:
            return None
        self._wanted.append((t, self._opinion.best()))
        while self._wanted[0][0] < t - LAG - 1e-6:
            self._wanted.popleft()
        return self._wanted[0][1]
