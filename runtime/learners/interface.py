"""What the Agent asks of a learner."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from dtamer.runtime.learners.credit import Delay
from dtamer.runtime.specs import USUAL_RATE

Array = NDArray[Any]


@dataclass(frozen=True)
class Setup:
    inputs: int  # the length of a state
    actions: int  # how many named actions, or axes
    delay: Delay | None  # None leaves the choice to the learner
    rng: np.random.Generator  # the only randomness allowed; the Agent saves and restores it
    idle: int | Array | None = 0  # the action that does nothing, if there is one
    rate: float = USUAL_RATE  # decisions a second, at the start
    continuous: bool = False  # an action is then a float32 array, each axis from −1 to 1
    sensors: int = 0  # how many of the inputs, the last ones, are the task's own numbers
    pixels: bool = False  # whether the others are pixels, and not an encoder's features
    standardise: Callable[[Array], Array] = np.asarray  # see Learner
    settings: Mapping[str, Any] = field(default_factory=dict)  # as saved with the agent
    version: int | None = None  # the learner's, as saved with the agent; None for a new one


class Choice(NamedTuple):
    action: Any  # an index, or a point
    values: Array  # the predicted feedback for each action; for axes, any number for each
    exploring: bool = False


class Learner(Protocol):
    """Built as `Class(setup)`. Times are seconds, and those given to `act` never go back.

    A state is float16, with the sensors standardised. These class attributes are optional:

    - `continuous`: it can serve axes.
    - `sees_pixels`: it gets the encoder's input, 0 to 255, in place of its features.
    - `standardises`: it gets float32, with the sensors as they came, and calls `setup.standardise`
      on a state or on rows of them. Steps that it replays are then on today's scale.
    - `attended`: while this is false, the sensors' scale is kept as it is.
    - `version`: it goes up if saved agents would otherwise act differently.
    - `credit(starts, ends, t)`: each step's weight in a press at time t, for `dtamer review`.
    - `overridden(action)`: as `applied`, for a step that was taken with learning off.

    A learner's `settings`, if it has them, are a dataclass, saved with the agent and given back in
    `setup.settings`. So a new default never changes an agent that was saved.
    """

    def act(self, state: Array, t: float, learn: bool, explore: bool) -> Choice:
        """Choose an action. With `learn`, also remember the step and do any updates now due."""

    def applied(self, action: Any, guided: bool) -> None:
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


def under(prefix: str, arrays: dict[str, Array]) -> dict[str, Array]:
    """The part of a saved state whose names begin so."""
    return {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}
