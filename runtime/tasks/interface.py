"""What the loop asks of a game or a robot."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from dtamer.runtime.errors import InputError
from dtamer.runtime.specs import (
    Action,
    ContinuousActions,
    Crop,
    Frame,
    Observation,
    ObservationSpec,
    SavedAxes,
    TaskSpec,
    Vector,
    check_goal,
    check_vector,
    check_way,
)
from dtamer.runtime.tasks.controls import Controls
from dtamer.runtime.tasks.motion import Motion, Point
from dtamer.runtime.tasks.options import Options

HOLD_RATE = 20.0  # times a second that a robot is checked and its action applied, at least
LONGEST_MOVE = 2 / HOLD_RATE  # seconds that one command may make up for, so a stall gives no jump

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
    successes: Sequence[bool | None] = ()  # what it last said of each game, if anything
    controls: Controls
    motion: Motion | None = None  # for a robot's axes, and a game's positions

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

    def own_action(self, action: Action) -> Any:
        """As the user's code takes it. For positions, that is where it leads from the pose."""
        code = self.controls.code(action)
        if self.options.relative and self.motion:
            motion = replace(self.motion)
            motion.command = motion.origin(self.pose())
            code = motion.advance(code, self.pose(), motion.seconds)
        return self._typed(code)

    def pose(self) -> Point:
        """Where its `motion`'s axes were last seen."""
        raise NotImplementedError

    def towards(self, target: Any, start: Any = None, seconds: float | None = None) -> Vector:
        """The action that leads to `target`, a point on all the task's axes in its own units.

        It leads there from the last command, or from `start`, which was so many `seconds` before:
        by default one decision.
        """
        actions: Any = self.controls.spec
        point: Any = check_vector(target, "the pose", len(self.controls.axes))
        if motion := self.motion:
            if start is None:
                start = motion.origin(self.pose())
                seconds = LONGEST_MOVE if self.spec.robot else None
            point = motion.towards(point, start, seconds or motion.seconds * self.spec.pace.repeat)
        return actions.clip(point[self.controls.codes])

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

    def _typed(self, code: Any) -> Any:
        """A code of its `controls`, as the user's code takes it."""
        return code.astype(np.float32) if self.motion else code

    def _declare(self, said: Callable[[str, Any], Any], crop: Crop | None, robot: bool) -> None:
        """Make the spec. `said(name, default)` gives an attribute of the user's task."""
        pace = self.options.pace(said("teach_rate", None))
        way, goal = check_way(said("teach_by", None)), check_goal(said("teach_goal", None))
        seen = ObservationSpec(crop=self.options.crop or crop)
        self.spec = TaskSpec(self.controls.spec, seen, pace, robot, way, goal)

    def _limit(self, speed: float, seconds: float, state: Sequence[str], source: str) -> str:
        """Make the `motion`, and return a note on it. `state` names the numbers of `source`."""
        axes, relative = self.controls.axes, list(self.controls.relative)
        whole = ContinuousActions(SavedAxes(axes))
        bounds = np.transpose([whole.low, whole.high]).astype(float)
        rest = np.where(relative, bounds.mean(1), np.asarray(self.controls.others)).tolist()
        pose_at = [state.index(name) if name in state else None for name in axes]
        self.motion = motion = Motion(bounds.tolist(), relative, pose_at, rest, speed, seconds)
        if any(relative):
            self.options = replace(self.options, relative=True)
            self.settings["relative"] = asdict(motion)
        names = ", ".join(compress(axes, relative))
        limit = f"No axis crosses more than {100 * motion.speed:g}% of its range in a second."
        speeds = f"The actions for {names} are speeds, and their positions are read from {source}. "
        return speeds * bool(names) + limit

    def _choose_sensors(self, wanted: bool) -> tuple[str, ...]:
        """Begin or cease to give the state vector, and return its numbers' names."""
        raise NotImplementedError


def split(observation: Any) -> tuple[Frame | None, Vector]:
    """The reverse of `join`, with no numbers for no sensors."""
    if isinstance(observation, dict):
        return observation["image"], observation["sensors"]
    return (None, observation) if observation.ndim == 1 else (observation, np.zeros(0, np.float32))


def join(image: Frame | None, sensors: Vector | None) -> Observation:
    """As Agent.act takes them."""
    if sensors is None:
        assert image is not None
        return image
    return sensors if image is None else {"image": image, "sensors": sensors}
