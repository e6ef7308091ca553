"""The Agent: observations and presses in, actions out."""

import math
import numbers
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from dtamer.runtime.agent.actor import Sight
from dtamer.runtime.agent.policy import NO_SENSORS, Policy
from dtamer.runtime.agent.snapshot import Snapshot
from dtamer.runtime.encoders.encoder import VECTOR, Encoder, Features
from dtamer.runtime.errors import InputError, raise_unless_damage
from dtamer.runtime.learners import FOR_WAY
from dtamer.runtime.learners.interface import Array, Choice, Learner
from dtamer.runtime.specs import (
    MAX_ACTIONS,
    USUAL_RATE,
    ActionSpec,
    Axes,
    ContinuousActions,
    Observation,
    Pace,
    Vector,
    action_spec,
    check_vector,
    read_actions,
)

MAX_PRESS = 100.0  # a stronger press counts as this
MAX_PRESS_RATE = 50.0  # presses a second, or one a step if that is more; the rest are ignored
MAX_PRESS_BURST = 1000.0
MAX_SECONDS = 1e12
TRIAL_STEPS = 12
BREAK_SECONDS = 60.0  # longer than any delay
# The keys of a header that say where it was taught.
ORIGIN = ("task", "task_settings", "options", "sensor_names")


class Agent:
    """Acts on observations and learns from presses. Use it from one thread.

    docs/api.md lists what is public. The rest serves dtamer's own loop.
    """

    def __init__(
        self,
        encoder: Encoder | None,
        actions: Sequence[str] | Axes | ActionSpec,
        seed: int = 0,
        learner: str = "judged",
        delay: str | None = None,
        *,
        rate: float = USUAL_RATE,
        idle: int | str | Sequence[float] | None = 0,
        _settings: Mapping[str, Any] | None = None,  # the learner's, as they were saved
        _version: int | None = None,  # the same
    ) -> None:
        self.spec = spec = action_spec(_check_actions(actions), idle)
        if not spec.continuous:
            _check_actions(spec.names)
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise InputError(f"the seed is {seed!r}: pass a whole number, 0 or more")
        self.rate = float(Pace(rate).rate)
        self.encoder = encoder
        self.actions = spec.axes if isinstance(spec, ContinuousActions) else list(spec.names)
        self.settings: dict[str, Any] = {"seed": int(seed), "learner": learner, "delay": delay}
        self.origin: dict[str, Any] = {}  # saved with it, and never shown to the learner
        self.learning = True
        self.explore = True
        self.ignored_presses = 0  # those past MAX_PRESS_RATE
        # These three are of the last step.
        features = self.encoder.info["features"] if self.encoder else 0
        self.features: Features = np.zeros(features, np.float16)
        self.sensors: Vector = NO_SENSORS
        self.choice = Choice(spec.rest, np.zeros(len(spec.names)))
        self._stream = self.encoder.bind() if self.encoder else None
        pixels = self._stream.pixels.size if self._stream else 0
        self.policy = Policy(
            spec, self.rate, features, pixels, _settings, _version, **self.settings
        )
        self.sees_pixels = self.policy.sees_pixels
        self._last_time: float | None = None  # on the caller's clock
        self._offset = 0.0  # the learner's clock less the caller's
        self._allowance = MAX_PRESS_BURST  # presses; the steps' clock refills it
        self._clock_may_restart = False
        self._step_was_learned = False

    @property
    def learner(self) -> Learner:
        return self.policy.learner

    @property
    def teach_by(self) -> str | None:
        """The way of teaching that its learner expects, if that has one."""
        ways = {name: way for way, name in FOR_WAY.items()}
        return ways.get(self.settings["learner"])

    @property
    def has_acted(self) -> bool:
        return self._last_time is not None

    @property
    def encoder_name(self) -> str:
        return Path(self.encoder.name).name if self.encoder else VECTOR

    @property
    def sight(self) -> Sight | None:
        if self.encoder is None or self._stream is None:
            return None
        return Sight(self.encoder.crop, self._stream.places())

    def act(self, frame: Observation | Sequence[float], t: float | None = None) -> Any:
        """Return the action for this observation, made at `t` seconds: an index, or a point.

        `frame` is a picture, a vector, or {"image": picture, "sensors": vector}.
        """
        now, (image, sensors) = self._step_time(t), self._split(frame)
        if self._stream is None:
            return self._choose(self.features, sensors, now)
        self.features = self._stream.encode(image)
        seen = self._stream.pixels.flatten() if self.sees_pixels else self.features
        return self._choose(seen, sensors, now)

    def act_on_features(self, features: Features, sensors: Vector, t: float) -> Any:
        """Take a logged step again. Not for a learner that `sees_pixels`."""
        now, self.features = self._step_time(t), features
        if self._stream:
            self._stream.previous = None
        return self._choose(features, sensors, now)

    def override(self, action: int | Sequence[float] | Vector, guided: bool = False) -> None:
        """Say that `action` was applied in place of the last one chosen, and is due the credit.

        `guided` means that a person chose it, as an example to follow.
        """
        checked = self.spec.check(action)
        if self._step_was_learned:
            self.policy.applied(checked, guided)
        elif self.has_acted:
            self.policy.overridden(checked)

    def feedback(self, value: float, t: float | None = None) -> None:
        """Learn from a press, positive for good, whose key went down at `t` on `act`'s clock."""
        value = min(max(_finite(value, "the feedback"), -MAX_PRESS), MAX_PRESS)
        pressed = _seconds(t)
        if not self.learning:
            return
        if self._allowance < 1:
            self.ignored_presses += 1
            return
        self._allowance -= 1
        self.learner.feedback(value, pressed + self._offset)

    def undo(self) -> bool:
        """Take back the last press. Return whether there was one."""
        return self.learning and self.learner.undo()

    def new_episode(self) -> None:
        """Say that the next observation does not follow from the last."""
        if self._stream:
            self._stream.previous = None
        self.learner.new_episode()

    def allow_new_clock(self) -> None:
        """Let the next step's time be earlier than the last one's."""
        self._clock_may_restart = True

    def player(self) -> Self:
        """A copy with learning off, at the start of a game."""
        copy = self._restore(self.encoder, self.snapshot())
        copy.learning = False
        copy.new_episode()
        return copy

    def begin_again(self) -> None:
        """Go on learning, in a new run whose clock starts at 0. No press reaches the old steps."""
        if self._last_time is not None:
            self._offset += self._last_time + BREAK_SECONDS
        self._last_time, self.learning, self.explore = None, True, True
        self._step_was_learned = False
        self.new_episode()

    def snapshot(self) -> Snapshot:
        header = {
            **self.origin,
            "encoder": self.encoder_name,
            **self.spec.describe(),
            "rate": self.policy.rate,
            "last_rate": self.rate,
            "settings": self.settings,
            **self.policy.describe(),
            "learning": bool(self.learning),
            "explore": bool(self.explore),
            "rng": self.policy.rng.bit_generator.state,
            "last_time": self._last_time,
            "step_was_learned": self._step_was_learned,
            "offset": self._offset,
            "allowance": self._allowance,
        }
        arrays = self.policy.state()
        if self.encoder:
            arrays["encoder"] = np.frombuffer(self.encoder.data, np.uint8)
        if self._stream and self._stream.previous is not None:
            arrays["previous"] = self._stream.previous
        return Snapshot(header, arrays)

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot, name: str = "the snapshot") -> Self:
        """Rebuild an agent, after a trial on a copy has shown that it acts and learns."""
        header, arrays = snapshot.header, snapshot.arrays
        try:
            encoder = None
            if "encoder" in arrays or header["encoder"] != VECTOR:
                encoder = Encoder(arrays["encoder"].tobytes(), str(header["encoder"]))
            copy = Snapshot(header, {key: array.copy() for key, array in arrays.items()})
            with np.errstate(all="ignore"):
                cls._restore(encoder, copy)._trial(arrays)
            del copy
            return cls._restore(encoder, snapshot)
        except InputError as error:
            raise InputError(f"{name} cannot be loaded: {error}") from error
        except Exception as error:  # a learner may fail in any way on arrays that are not its own
            raise_unless_damage(error, name)
            raise InputError(f"{name} is damaged ({error!r:.80}): use another copy") from error

    @classmethod
    def _restore(cls, encoder: Encoder | None, snapshot: Snapshot) -> Self:
        """What version 1 did not save was the same for all its agents."""
        header, arrays = snapshot.header, snapshot.arrays
        rate = header.get("rate", USUAL_RATE)
        saved = header["settings"] | saved_learner(header)
        agent = cls.__new__(cls)
        Agent.__init__(agent, encoder, read_actions(header), **saved, rate=rate)
        agent.policy.restore(header.get("sensors", 0), arrays)
        agent.rate = float(Pace(header.get("last_rate", rate)).rate)
        agent.origin = {key: header[key] for key in ORIGIN if key in header}
        agent.learning, agent.explore = bool(header["learning"]), bool(header["explore"])
        agent.policy.rng.bit_generator.state = header["rng"]
        if header["last_time"] is not None:
            agent._last_time = _seconds(header["last_time"])
        agent._step_was_learned = bool(header.get("step_was_learned"))
        agent._offset = _finite(header["offset"], "the clock's offset")
        agent._allowance = _finite(header["allowance"], "the allowance of presses")
        if agent._stream and "previous" in arrays:
            agent._stream.restore(arrays["previous"])
        agent.allow_new_clock()
        return agent

    def _trial(self, saved: dict[str, Array]) -> None:
        for name, array in self.snapshot().arrays.items():
            if name in saved and saved[name].shape != array.shape:
                raise ValueError(f"{name} has the wrong shape")
        for name, array in saved.items():
            columns = [array[field] for field in array.dtype.names or ()] or [array]
            if any(np.isnan(column).any() for column in columns):
                raise ValueError(f"{name} holds NaN")
        self.learning, start = True, self._last_time or 0.0
        seen = self._stream.pixels.flatten() if self._stream and self.sees_pixels else self.features
        sensors = np.ones(self.policy.sensors, np.float32)
        for step in range(1, TRIAL_STEPS + 1):
            now = start + step / self.rate
            if step == TRIAL_STEPS:
                self.learner.feedback(1.0, now + self._offset)
            action = self._choose(seen + 1, sensors, now)
            if not (np.isfinite(self.choice.values).all() and np.isfinite(action).all()):
                raise ValueError("it predicts NaN or infinity")

    def _split(self, observation: Any) -> tuple[Any, Vector]:
        """The picture, unchecked, and the sensors. The first step fixes how many those are."""
        image, sensors = (observation, None) if self.encoder else (None, observation)
        if type(observation) is not np.ndarray and isinstance(observation, Mapping):
            image, sensors = observation.get("image"), observation.get("sensors")
            if observation.keys() - {"image", "sensors"} or (image is None) == bool(self.encoder):
                form = '"image" and "sensors"' if self.encoder else "the vector alone"
                raise InputError(
                    f"the observation has the keys {[*observation]!r:.60}: pass {form}"
                )
        count = self.policy.sensors if self.has_acted else None
        if self.encoder and sensors is None:
            if count:
                raise InputError(
                    f"this agent also takes {count} sensors: "
                    'pass {"image": frame, "sensors": numbers}'
                )
            return image, NO_SENSORS
        if count == 0:
            raise InputError("this agent began without sensors: pass the frame alone")
        return image, check_vector(sensors, "the state vector", count)

    def _step_time(self, t: float | None) -> float:
        now = _seconds(t)
        if self._last_time is not None and now < self._last_time and not self._clock_may_restart:
            raise InputError(
                f"the clock ran backwards, from {self._last_time} to {now} s: use a monotonic one"
            )
        return now

    def _choose(self, seen: Array, sensors: Vector, now: float) -> Any:
        if self._last_time is None:
            self.policy.expect(len(sensors))
        passed = 0.0 if self._last_time is None else now - self._last_time
        if passed < 0:  # a loaded agent's new clock
            self._offset -= passed
            self.learner.new_episode()
        elif self._allowance < MAX_PRESS_BURST:
            earned = max(passed * MAX_PRESS_RATE, 1.0)
            self._allowance = min(self._allowance + earned, MAX_PRESS_BURST)
        self._last_time, self._clock_may_restart, self.sensors = now, False, sensors
        learn = self._step_was_learned = bool(self.learning)
        self.choice = self.policy.act(
            seen, sensors, now + self._offset, learn, learn and self.explore
        )
        return self.choice.action.copy() if self.spec.continuous else self.choice.action


def saved_learner(header: Mapping[str, Any]) -> dict[str, Any]:
    """Agent's arguments for the learner that an agent file or a run describes."""
    version, settings = header.get("learner_version", 1), header.get("learner_settings")
    return {"_version": version, "_settings": settings}


def _check_actions(actions: Any) -> Any:
    named = not isinstance(actions, str) and hasattr(actions, "__len__")
    if isinstance(actions, Axes | ActionSpec) or (named and 2 <= len(actions) <= MAX_ACTIONS):
        return actions
    raise InputError(
        f"the actions are {actions!r:.40}: list 2 to {MAX_ACTIONS} names, or give Axes"
    )


def _finite(number: object, what: str) -> float:
    try:
        # float is named too, because the test for an abstract class is slow
        if isinstance(number, (float, numbers.Real)) and math.isfinite(number):
            return float(number)
    except OverflowError:
        pass
    raise InputError(f"{what} is not a finite number: pass a float or an int")


def _seconds(t: float | None) -> float:
    seconds = time.monotonic() if t is None else _finite(t, "the time")
    if abs(seconds) > MAX_SECONDS:
        raise InputError(f"the time is {seconds:g}: pass seconds, within ±{MAX_SECONDS:g}")
    return seconds
