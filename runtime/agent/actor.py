"""What the loop asks of whoever chooses the actions: an Agent, or something that does not learn."""

from collections.abc import Sequence
from typing import Any, NamedTuple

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
    Pace,
    Vector,
    action_spec,
)

MEAN_HOLD = 0.6  # seconds; a fresh random action at each step only jitters about the start


class Sight(NamedTuple):
    """What an encoder looked at in the last frame, and what it found there."""

    crop: Crop | None
    places: Vector  # a row for each kind of thing
    attention: Vector  # rows by columns over the crop, or empty


class Actor:
    """Each part means what it does in Agent. This one keeps to the idle action."""

    def __init__(self, actions: Sequence[str] | ActionSpec, rate: float = USUAL_RATE) -> None:
        self.spec, self.rate = action_spec(actions), float(Pace(rate).rate)
        self.actions: Any = getattr(self.spec, "axes", list(self.spec.names))
        self.learning = self.explore = False
        self.ignored_presses = 0  # those past the limit on their rate
        self.expected: float | None = None  # the last press as it was foreseen, from −1 to 1
        # These three are of the last step.
        self.features: Features = np.zeros(0, np.float16)
        self.sensors = NO_SENSORS
        self.choice = Choice(self.spec.rest, np.zeros(len(self.actions)))

    @property
    def sight(self) -> Sight | None:
        return None

    @property
    def lost(self) -> bool:
        return False

    @property
    def teach_by(self) -> str | None:
        return None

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


class StillActor(Actor):
    """Takes no action at all, so a robot moves only as a person carries or guides it."""

    def __init__(self, actions: ActionSpec, advice: str) -> None:
        super().__init__(actions)
        self.advice = advice  # for that person

    def act(self, frame: Observation, t: float) -> None:
        pass


class RandomActor(Actor):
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
