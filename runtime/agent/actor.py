"""What the loop asks of whoever chooses the actions: an Agent, or something that does not learn."""

from typing import Protocol

import numpy as np

from dtamer.runtime.encoders.encoder import Features
from dtamer.runtime.encoders.preprocess import Frame
from dtamer.runtime.learners.interface import Choice

MEAN_HOLD = 12  # steps; a fresh random action at each step only jitters about the start


class Actor(Protocol):
    """Each part means what it does in Agent."""

    actions: list[str]
    learning: bool
    explore: bool
    ignored_presses: int
    features: Features
    choice: Choice

    def act(self, frame: Frame, t: float) -> int: ...

    def override(self, action: int, guided: bool) -> None: ...

    def feedback(self, value: float, t: float) -> None: ...

    def undo(self) -> bool: ...

    def new_episode(self) -> None: ...


class IdleActor:
    """Takes the idle action, and learns nothing."""

    def __init__(self, actions: list[str]) -> None:
        self.actions, self.learning, self.explore, self.ignored_presses = actions, False, False, 0
        self.features: Features = np.zeros(0, np.float16)
        self.choice = Choice(0, np.zeros(len(actions)))

    def act(self, frame: Frame, t: float) -> int:
        return self.choice.action

    def override(self, action: int, guided: bool) -> None:
        pass

    def feedback(self, value: float, t: float) -> None:
        pass

    def undo(self) -> bool:
        return False

    def new_episode(self) -> None:
        pass


class RandomActor(IdleActor):
    """Holds each random action for a random time."""

    def __init__(self, actions: list[str], seed: int) -> None:
        super().__init__(actions)
        self.choice = self.choice._replace(exploring=True)
        self._rng = np.random.default_rng(seed)

    def act(self, frame: Frame, t: float) -> int:
        if self._rng.random() < 1 / MEAN_HOLD:
            self.choice = self.choice._replace(action=int(self._rng.integers(len(self.actions))))
        return self.choice.action
