"""What the Agent asks of a learner."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from dtamer.runtime.learners.credit import Delay

Array = NDArray[Any]


@dataclass(frozen=True)
class Setup:
    inputs: int  # the length of a state vector
    actions: int  # action 0 is the idle one
    delay: Delay | None  # None leaves the choice to the learner
    rng: np.random.Generator  # the only randomness allowed; the Agent saves and restores it


class Choice(NamedTuple):
    action: int
    values: Array  # the predicted feedback for each action
    exploring: bool = False


class Learner(Protocol):
    """Built as `Class(setup)`. Times are seconds, and those given to `act` never go back."""

    def act(self, state: Array, t: float, learn: bool, explore: bool) -> Choice:
        """Choose an action. With `learn`, also remember the step and do any updates now due."""

    def applied(self, action: int, guided: bool) -> None:
        """The last step took this action instead; `guided` if a person chose it."""

    def feedback(self, value: float, t: float) -> None:
        """Learn from a press made at time t."""

    def undo(self) -> bool:
        """Take back the last press; False if there is none to take back."""

    def new_episode(self) -> None:
        """The next state does not follow from the last."""

    def state(self) -> dict[str, Array]:
        """All that is needed to go on exactly, in arrays that later steps leave unchanged."""

    def restore(self, state: dict[str, Array]) -> None:
        """Go on from `state`, on a learner just built with the same setup."""
