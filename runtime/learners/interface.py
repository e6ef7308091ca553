"""What the Agent asks of a learner."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from dtamer.runtime.learners.credit import Delay
from dtamer.runtime.learners.scaler import Scaler
from dtamer.runtime.learners.shown import Shown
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
    standardise: Scaler = field(default_factory=lambda: Scaler(0))  # see Learner
    shown: Shown = field(default_factory=Shown)  # the Agent fills it, and saves it
    settings: Mapping[str, Any] = field(default_factory=dict)  # the defaults, and the user's


class Choice(NamedTuple):
    action: Any  # an index, or a point
    values: Array  # the predicted feedback for each action; for axes, any number for each
    exploring: bool = False


class Learner(Protocol):
    """Times are seconds, and those given to `act` never go back.

    A state is float32: the encoder's features, and then the sensors as they came. A learner calls
    `setup.standardise` on a state, or on rows of them, so old steps can be put on today's scale.
    """

    version: int  # it goes up if saved agents would otherwise act differently
    continuous: bool  # whether it can serve axes
    sees_pixels: bool  # whether it takes the encoder's input in place of its features
    defaults: Any  # a dataclass or a dict of its settings; with None, any may be given

    def __init__(self, setup: Setup) -> None: ...

    @property
    def attended(self) -> bool:
        """While this is false, the sensors' scale is kept as it is."""

    @property
    def imitate(self) -> Callable[[], None] | None:
        """What learns all of `setup.shown`, once that has grown; None if it cannot."""

    def act(self, state: Array, t: float, learn: bool, explore: bool) -> Choice:
        """Choose an action. With `learn`, also remember the step and do any updates now due."""

    def applied(self, action: Any, guided: bool, learn: bool) -> None:
        """The last step took this action instead; `guided` if a person chose it."""

    def feedback(self, value: float, t: float) -> float | None:
        """Learn from a press made at time t. Return what it expected, −1 to 1, if it can say."""

    def rewards(self, state: Array, points: Array | None) -> Array | None:
        """The predicted feedback for each named action, or for each of these rows of points.

        None leaves it to the `values` of the last step, which say nothing of points.
        """

    def credit(self, starts: Array, ends: Array, t: float) -> Array | None:
        """Each step's weight in a press at time t, up to a factor. None if it does not say."""

    def undo(self) -> bool:
        """Take back the last press; False if there is none to take back."""

    def new_episode(self) -> None:
        """The next state does not follow from the last."""

    def state(self) -> dict[str, Array]:
        """All that is needed to go on exactly, in arrays that later steps leave unchanged."""

    def restore(self, state: dict[str, Array]) -> None:
        """Go on from `state`, on a learner just built with the same setup."""


def save_attributes(owner: object, names: Iterable[str]) -> dict[str, Array]:
    """Copies of these arrays and numbers, for `state`."""
    return {name.lstrip("_"): np.array(getattr(owner, name)) for name in names}


def restore_attributes(owner: object, names: Iterable[str], state: Mapping[str, Array]) -> None:
    """Arrays are filled in place, as they may have views."""
    for name in names:
        if isinstance(own := getattr(owner, name), np.ndarray):
            own[:] = state[name.lstrip("_")]
        else:
            setattr(owner, name, state[name.lstrip("_")].item())


def prefixed(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    return {prefix + name: array for name, array in arrays.items()}


def under(prefix: str, arrays: Mapping[str, Array]) -> dict[str, Array]:
    """The reverse of `prefixed`: the part of a saved state whose names begin so."""
    return {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}
