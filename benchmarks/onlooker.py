"""The simulated trainer of grades.py, who judges actions as they happen."""

from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from opinions import Wish

from dtamer.runtime.control.events import Inbox, Kind, Step, Watcher
from dtamer.runtime.feedback.simulated.trainer import Trainer
from dtamer.runtime.tasks.interface import Task

GLANCE = 0.3  # the seconds that an opinion is about
BETWEEN = (0.5, 1.1)  # seconds from one opinion to the next
DOUBT = 0.25  # a mean verdict nearer to zero than this gets no press


class Habits(NamedTuple):
    delay: float = Trainer.delay
    keys: tuple[int, ...] = (1, -1)  # those that are ever pressed
    wrong: float = Trainer.wrong


TRAINERS = {
    "plain": Habits(),
    "slow": Habits(delay=2 * Trainer.delay),
    "praising": Habits(keys=(1,)),
    "scolding": Habits(keys=(-1,)),
    "meaningless": Habits(wrong=0.5),
}


class Onlooker(Watcher, Trainer):
    """Like dtamer's other simulated trainers, it reacts late, skips some and gets some wrong."""

    def __init__(
        self, inbox: Inbox, task: Task, opinion: Callable[[Any], Wish], habits: Habits, seed: int
    ) -> None:
        Trainer.__init__(self, seed)
        self.delay, self._keys, self.wrong = habits
        self._inbox, self._task, self._opinion = inbox, task, opinion
        self._verdicts: deque[tuple[float, float]] = deque()
        self._wish: Wish = None
        self._due = 0.0

    def poll(self) -> None:
        """In virtual time this comes once before each step."""
        self.look(self._task.env.unwrapped, now := self._inbox.clock.now())
        for t, value in self.presses_until(now):
            if value in self._keys:
                self._inbox.put(Kind.PRESS, "simulated", value, t)

    def look(self, game: Any, t: float) -> None:
        self._wish = self._opinion(game)

    def on_step(self, step: Step) -> None:
        self._now = step.t
        self._verdicts.append((step.t, self._judge(step.applied)))
        while self._verdicts[0][0] < step.t - GLANCE:
            self._verdicts.popleft()
        if step.t >= self._due:
            self._due = step.t + self._random.uniform(*BETWEEN)
            mean = sum(verdict for _, verdict in self._verdicts) / len(self._verdicts)
            self._react(step.t, int(np.sign(mean)) if abs(mean) > DOUBT else 0)

    def _judge(self, action: Any) -> float:
        """For axes: 1 at the best point, and 0 at a quarter of their range from it."""
        actions = self._task.spec.actions
        if self._wish is None:
            return 0
        if not actions.continuous:
            return 1 if actions.names[action] in self._wish else -1
        miss = abs(actions.to_unit(action) - actions.to_unit(self._wish)).mean()
        return max(1 - 2 * miss, -1)
