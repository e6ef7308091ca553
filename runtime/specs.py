"""What a task offers: observations, actions and a pace. No other module assumes any of them."""

import inspect
import math
import numbers
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtamer.runtime.errors import InputError

Frame = NDArray[np.uint8]  # H×W×3 RGB, or H×W grey
Vector = NDArray[np.float32]
Observation = Frame | Vector | Mapping[str, Any]  # a mapping has "image" and "sensors"
Action = int | Vector
Crop = tuple[int, int, int, int]  # top, bottom, left, right; bottom and right are exclusive

MAX_SIDE, MAX_SENSORS, MAX_ACTIONS = 8192, 1024, 32
MIN_RATE, USUAL_RATE, MAX_RATE = 0.2, 20.0, 100.0  # decisions a second
MAX_REPEAT, MAX_BETWEEN_GAMES = 1000, 60.0
MAX_GOAL = 10_000  # characters
WAYS = "actions", "outcomes"  # of teaching: what a person's presses are about
_LARGEST = float(np.finfo(np.float32).max)


def check_frame(frame: object) -> Frame:
    if not isinstance(frame, np.ndarray) or frame.dtype != np.uint8:
        kind = frame.dtype if isinstance(frame, np.ndarray) else type(frame).__name__
        raise InputError(f"the frame is {kind}: pass a numpy array of uint8")
    if frame.ndim < 2 or frame.shape[2:] not in ((), (3,)) or frame.size == 0:
        raise InputError(f"the frame has shape {frame.shape}: pass H×W×3 RGB or H×W grey")
    if max(frame.shape) > MAX_SIDE:
        raise InputError(
            f"the frame has shape {frame.shape}: scale it to {MAX_SIDE} a side or less"
        )
    return frame


def as_array(given: object) -> NDArray[Any]:
    try:
        return np.asarray(given)
    except ValueError:  # rows of unlike lengths
        return np.asarray(None)


def check_vector(given: object, what: str, length: int | None = None) -> Vector:
    """A new float32 array of 1 to MAX_SENSORS finite numbers."""
    array = as_array(given)
    if array.dtype.kind not in "biuf":
        raise InputError(f"{what} is not all numbers: pass a 1-D array or a list of numbers")
    if array.ndim != 1 or not 1 <= len(array) <= MAX_SENSORS:
        raise InputError(
            f"{what} has shape {array.shape}: pass a 1-D array of 1 to {MAX_SENSORS} numbers"
        )
    if length is not None and len(array) != length:
        raise InputError(f"{what} has {len(array)} numbers, not {length}: always pass {length}")
    if not (usable := np.abs(array, dtype=float) <= _LARGEST).all():
        index = int(usable.argmin())
        raise InputError(
            f"{what} has {array[index]} at index {index}: put a finite float32 in its place"
        )
    return array.astype(np.float32)


def check_way(teach_by: object) -> str | None:
    if teach_by is None or (isinstance(teach_by, str) and teach_by in WAYS):
        return teach_by
    raise InputError(f"there is no teaching by {teach_by!r:.40}: choose {' or '.join(WAYS)}")


def check_goal(goal: object) -> str:
    """Without a docstring's indents, and without the characters that command a terminal."""
    if not isinstance(goal, str | None) or len(goal or "") > MAX_GOAL:
        raise InputError(f"teach_goal is {goal!r:.40}: give text of up to {MAX_GOAL:,} characters")
    lines = inspect.cleandoc("\n".join((goal or "").splitlines()))
    return re.sub(r"[\0-\t\v-\x1f\x7f-\x9f\ud800-\udfff]", "", lines).strip()


def check_crop(crop: Sequence[int], shape: Sequence[int] = (MAX_SIDE, MAX_SIDE)) -> Crop:
    if len(crop) != 4 or any(type(side) is not int for side in crop):
        raise InputError(f"the crop is {crop!r:.40}: give TOP,BOTTOM,LEFT,RIGHT, in whole pixels")
    top, bottom, left, right = crop
    if not (0 <= top < bottom <= shape[0] and 0 <= left < right <= shape[1]):
        raise InputError(
            f"the crop {top},{bottom},{left},{right} is empty or outside the picture: give "
            f"TOP,BOTTOM,LEFT,RIGHT with TOP < BOTTOM <= {shape[0]} and LEFT < RIGHT <= {shape[1]}"
        )
    return top, bottom, left, right


@dataclass(frozen=True)
class ObservationSpec:
    """What the agent is given. What the person is shown is the task's own affair."""

    image: bool = True
    sensors: tuple[str, ...] = ()  # a name for each number of the state vector
    crop: Crop | None = None  # the part of the picture that a new encoder is to see

    @property
    def kind(self) -> str:
        return "state" if not self.image else "both" if self.sensors else "image"


@dataclass(frozen=True)
class Pace:
    rate: float = USUAL_RATE  # decisions a second
    repeat: int = 1  # task steps for each decision
    between_games: float = 0.0  # seconds

    def __post_init__(self) -> None:
        if not _is_within(self.rate, MIN_RATE, MAX_RATE):
            raise InputError(
                f"the rate is {self.rate!r:.40}: give {MIN_RATE} to {MAX_RATE:g} decisions a second"
            )
        if type(self.repeat) is not int or not 1 <= self.repeat <= MAX_REPEAT:
            raise InputError(
                f"the repeat is {self.repeat!r:.40}: give 1 to {MAX_REPEAT} steps a decision"
            )
        if not _is_within(self.between_games, 0, MAX_BETWEEN_GAMES):
            raise InputError(
                f"the pause between games is {self.between_games!r:.40}: "
                f"give 0 to {MAX_BETWEEN_GAMES:g} seconds"
            )


class Axes(dict[str, tuple[float, float]]):
    """Continuous actions, each with its bounds: `Axes({"lift": (-2.0, 2.0), "grip": (0, 1)})`."""

    _widest = 1e9  # bounds that are this far apart, as float32's own are, stand for none

    def __init__(self, bounds: Mapping[str, tuple[float, float]]) -> None:
        if not isinstance(bounds, Mapping) or not 1 <= len(bounds) <= MAX_ACTIONS:
            raise InputError(
                f'the axes are {bounds!r:.40}: give 1 to {MAX_ACTIONS}, as in {{"lift": (-2, 2)}}'
            )
        super().__init__({str(name): self._check(name, pair) for name, pair in bounds.items()})

    def __repr__(self) -> str:
        return f"Axes({dict(self)})"

    def _check(self, name: object, pair: Any) -> tuple[float, float]:
        try:
            low, high = pair
        except (TypeError, ValueError):
            low = high = math.nan
        finite = _is_within(low, -_LARGEST, _LARGEST) and _is_within(high, -_LARGEST, _LARGEST)
        usable = finite and np.float32(low) < np.float32(high)
        if not (usable and float(high) - float(low) < self._widest):
            raise InputError(
                f"the bounds of axis {name!r} are {pair!r:.60}: "
                f"give two finite numbers, lower first and under {Axes._widest:g} apart"
            )
        return float(low), float(high)


class SavedAxes(Axes):
    """An earlier release took any finite bounds."""

    _widest = math.inf


class DiscreteActions:
    """Named actions. An action is an index, and `idle` is the one that does nothing, if any."""

    continuous = False

    def __init__(self, names: Sequence[str], idle: object = 0) -> None:
        self.names = self.guides = [str(name) for name in names]
        self.idle: int | None = None
        if isinstance(idle, str) and idle in self.names:
            self.idle = self.names.index(idle)
        elif isinstance(idle, int | np.integer) and 0 <= idle < len(self.names):
            self.idle = int(idle)
        elif idle is not None:
            raise InputError(
                f"there is no action {idle!r:.40} to be the idle one: "
                f"choose from {', '.join(self.names)}, or none (None, in Python)"
            )
        self.rest = self.idle or 0  # what to show or take when nothing has been chosen

    def check(self, action: object) -> int:
        if not isinstance(action, int | np.integer) or not 0 <= action < len(self.names):
            raise InputError(f"the action is {action!r:.40}: pass 0 to {len(self.names) - 1}")
        return int(action)

    def guide(self, held: Sequence[int]) -> int:
        """The action that a person means by holding these `guides`: the last of them."""
        return held[-1]

    def label(self, action: Any) -> str:
        return self.names[action]

    def sample(self, rng: np.random.Generator) -> int:
        return int(rng.integers(len(self.names)))

    def describe(self) -> dict[str, Any]:
        return {"actions": self.names, "idle": self.idle}


class ContinuousActions:
    """Axes with bounds. An action is a float32 point; learners see each axis from −1 to 1."""

    continuous = True

    def __init__(self, axes: Axes, idle: object = 0) -> None:
        self.axes, self.names = axes, list(axes)
        self.guides = ["rest", *(f"{name} {end}" for name in axes for end in "-+")]
        low, high = np.array(list(axes.values())).T
        self._middle, self._half_range = (low + high) / 2, (high - low) / 2
        self.low, self.high = _inwards(low, high), _inwards(high, low)
        self.rest: Vector = np.zeros_like(self.low).clip(self.low, self.high)
        if isinstance(idle, Mapping) and set(idle) == set(axes):
            idle = [idle[name] for name in axes]
        if idle is not None and not (isinstance(idle, numbers.Real) and idle == 0):
            point = [idle] * len(axes) if isinstance(idle, numbers.Real) else idle
            self.rest = self.check(point, "the idle action")
        self.idle: Vector | None = None if idle is None else self.rest

    def check(self, action: object, what: str = "the action") -> Vector:
        point = check_vector(action, what, len(self.names))
        if (outside := abs(point - self.clip(point)) > 1e-6 * self._half_range).any():
            name = self.names[index := int(outside.argmax())]
            low, high = self.axes[name]
            raise InputError(f"{what} has {name} at {point[index]:g}: keep it {low:g} to {high:g}")
        return self.clip(point)

    def clip(self, point: NDArray[Any]) -> Vector:
        return point.clip(self.low, self.high).astype(np.float32)

    def to_unit(self, point: Any) -> Vector:
        return ((point - self._middle) / self._half_range).clip(-1, 1).astype(np.float32)

    def from_unit(self, unit: Any) -> Vector:
        return self.clip(self._middle + self._half_range * unit)

    def lean(self, shares: NDArray[Any]) -> Vector:
        """From rest towards each axis's low end (−1) or high end (1), as a stick does."""
        ends = np.where(shares < 0, self.low, self.high).astype(float)
        return self.clip(self.rest + abs(shares) * (ends - self.rest))

    def guide(self, held: Sequence[int]) -> Vector:
        """Each held end of an axis, with the other axes at rest."""
        shares = np.zeros(len(self.names))
        for index in filter(None, held):
            shares[(index - 1) // 2] = -1 if index % 2 else 1
        return self.lean(shares)

    def label(self, action: Any) -> str:
        return ", ".join(f"{name}={x:.3g}" for name, x in zip(self.names, action, strict=True))

    def sample(self, rng: np.random.Generator) -> Vector:
        return self.from_unit(rng.uniform(-1, 1, len(self.names)))

    def describe(self) -> dict[str, Any]:
        idle = None if self.idle is None else self.idle.tolist()
        bounds = [list(pair) for pair in self.axes.values()]
        return {"actions": self.names, "idle": idle, "bounds": bounds}


ActionSpec = DiscreteActions | ContinuousActions


def action_spec(actions: Sequence[str] | Axes | ActionSpec, idle: object = 0) -> ActionSpec:
    """`idle` is an index, a name, a point or None. For axes, 0 is the point nearest zero."""
    if isinstance(actions, ActionSpec):
        return actions
    if isinstance(actions, Axes):
        return ContinuousActions(actions, idle)
    return DiscreteActions(actions, idle)


def read_actions(described: Mapping[str, Any]) -> ActionSpec:
    """The reverse of `describe`."""
    actions = described["actions"]
    if "bounds" in described:
        actions = SavedAxes(dict(zip(actions, described["bounds"], strict=True)))
    return action_spec(actions, described["idle"])


def same_action(one: Action | None, other: Action | None) -> bool:
    return np.array_equal(np.asarray(one), np.asarray(other))


@dataclass(frozen=True)
class TaskSpec:
    actions: ActionSpec
    observation: ObservationSpec = ObservationSpec()
    pace: Pace = field(default_factory=Pace)
    robot: bool = False  # it moves in real time, so it must never be stepped in virtual time
    teach_by: str | None = None  # the one of WAYS that suits it, if it says
    goal: str = ""  # what the person is to teach it, if it says


def _is_within(number: object, low: float, high: float) -> bool:
    return isinstance(number, numbers.Real) and low <= number <= high  # type: ignore[operator]


def _inwards(bound: NDArray[Any], other: NDArray[Any]) -> Vector:
    """The nearest float32 that is not beyond the bound."""
    rounded = bound.astype(np.float32)
    beyond = (rounded - bound) * (other - bound) < 0
    return np.where(beyond, np.nextafter(rounded, other.astype(np.float32)), rounded)
