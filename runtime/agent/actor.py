"""What the loop asks of whoever chooses the actions: an Agent, or something that does not learn."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from dtamer.runtime.agent.checks import NO_SENSORS
from dtamer.runtime.encoders.encoder import Features
from dtamer.runtime.learners.interface import Choice
from dtamer.runtime.specs import (
    USUAL_RATE,
    Action,
    ActionSpec,
    Crop,
    Observation,
    Vector,
    action_spec,
)

MEAN_HOLD = 0.6  # seconds; a fresh random action at each step only jitters about the start


class Sight(NamedTuple):
    """What an encoder looked at in the last frame, and what it found there."""

    crop: Crop | None
    places: Vector  # a row for each kind of thing
    attention: Vector  # rows by columns over the crop, or empty


class Actor(Protocol):
    """Each part means what it does in Agent."""

    rate: float
    learning: bool
    explore: bool
    ignored_presses: int
    features: Features
    sensors: Vector
    choice: Choice

    @property
    def sight(self) -> Sight | None: ...

    @property
    def lost(self) -> bool: ...

    @property
    def teach_by(self) -> str | None: ...

    def act(self, frame: Observation, t: float) -> Any: ...

    def override(self, action: Action, guided: bool) -> None: ...

    def feedback(self, value: float, t: float) -> None: ...

    def undo(self) -> bool: ...

    def new_episode(self) -> None: ...


class IdleActor:
    """Takes the idle action, and learns nothing."""

    sight: Sight | None = None
    teach_by: str | None = None
    lost = False

    def __init__(self, actions: Sequence[str] | ActionSpec) -> None:
        self.spec = action_spec(actions)
        self.actions, self.rate = self.spec.names, USUAL_RATE
        self.learning, self.explore, self.ignored_presses = False, False, 0
        self.features: Features = np.zeros(0, np.float16)
        self.sensors = NO_SENSORS
        self.choice = Choice(self.spec.rest, np.zeros(len(self.actions)))

    def act(self, frame: Observation, t: float) -> Any:
        return self.choice.action

    def override(self, action: Action, guided: bool) -> None:
        pass

    def feedback(self, value: float, t: float) -> None:
        pass

    def undo(self) -> bool:
        return False

    def new_episode(self) -> None:
        pass


class StillActor(IdleActor):
    """Takes no action at all, so a robot moves only as a person carries or guides it."""

    def __init__(self, actions: ActionSpec, advice: str) -> None:
        super().__init__(actions)
        self.advice = advice  # for that person

    def act(self, frame: Observation, t: float) -> None:
        pass


class RandomActor(IdleActor):
    """Holds each random action for a random time."""

    def __init__(
        self, actions: Sequence[str] | ActionSpec, seed: int, rate: float = USUAL_RATE
    ) -> None:
        super().__init__(actions)
        self.choice = self.choice._replace(exploring=True)
        self._rng, self._hold = np.random.default_rng(seed), MEAN_HOLD * rate

    def act(self, frame: Observation, t: float) -> Any:
        if self._rng.random() < 1 / self._hold:
            self.choice = self.choice._replace(action=self.spec.sample(self._rng))
        return self.choice.action
