"""What the loop asks of a game or a robot."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from dtamer.runtime.errors import InputError
from dtamer.runtime.specs import Action, Frame, Observation, TaskSpec, Vector
from dtamer.runtime.tasks.options import Options

HOLD_RATE = 20.0  # times a second that a robot is checked and its action applied, at least

View = Frame | Vector  # what the person is shown: a picture or, with none, the numbers


class Outcome(NamedTuple):
    applied: Action | None  # the action really taken; None if stale, with no idle action
    reward: float = 0.0
    done: bool = False
    stale: bool = False  # the observation was too old to act on
    views: Sequence[View] = ()  # if filmed, what came of it, evenly spaced in time
    timed_out: bool = False  # done, but only because a limit was reached


class Task:
    """A part that is not overridden does nothing, as a robot has no games and a game no motors."""

    name: str  # canonical, so that it can be compared with an encoder's task
    spec: TaskSpec
    options: Options  # which open it in the same way again
    settings: dict[str, Any]  # what else shapes a run, such as the frame skip, as JSON for the log
    offers: tuple[str, ...]  # "image", "state", or the two
    has_vector: bool  # whether that state is more than the pixels of a small picture
    notes: list[str]  # how its observations and actions were read, where there was a choice
    remedies: dict[str, str]  # how this kind of task would come by an image, and by a state
    succeeded: bool | None = None  # what it last said of this game

    @property
    def stale(self) -> bool:
        """Whether the last observation is too old to act on."""
        return False

    def select(self, observe: str, picture: str | None = None) -> None:
        """Before the first step, choose what the agent observes. See Options."""
        for part, noun in (("image", "picture"), ("state", "state vector")):
            if observe in (part, "both") and part not in self.offers:
                other = "".join(f", or teach it with --observe {other}" for other in self.offers)
                raise InputError(f"{self.name} has no {noun}: {self.remedies[part]}{other}")
        sensors = self._choose_sensors(observe != "image")
        observation = replace(self.spec.observation, image=observe != "state", sensors=sensors)
        self.spec = replace(self.spec, observation=observation)
        self.options = replace(self.options, observe=observe)

    def reset(self) -> None:
        """Start a game."""

    def reseed(self, seed: int) -> None:
        """Let the next game be the first of that seed."""

    def observe(self) -> Observation:
        raise NotImplementedError

    def observe_as(self, kind: str) -> Observation:
        """What an agent with that `ObservationSpec.kind` would be given now."""
        if kind != self.spec.observation.kind:
            raise InputError(f"the oracle needs more of {self.name}: teach with --observe {kind}")
        return self.observe()

    def own_observation(self) -> Any:
        """As the user's code gave it."""
        return self.observe()

    def own_action(self, action: Action) -> Any:
        """As the user's code takes it."""
        raise NotImplementedError

    def show(self) -> View:
        raise NotImplementedError

    def apply(self, action: Any, film: bool = False) -> Outcome:
        """Carry out one decision."""
        raise NotImplementedError

    def hold(self) -> bool:
        """Between decisions, keep a robot going. False if it needs a new decision now."""
        return True

    def stop(self) -> None:
        """Go idle until the next `apply`."""

    def close(self) -> None:
        """Let go of all that it holds."""

    def _choose_sensors(self, wanted: bool) -> tuple[str, ...]:
        """Begin or cease to give the state vector, and return its numbers' names."""
        raise NotImplementedError


def join(image: Frame | None, sensors: Vector | None) -> Observation:
    """As Agent.act takes them."""
    if sensors is None:
        assert image is not None
        return image
    return sensors if image is None else {"image": image, "sensors": sensors}
