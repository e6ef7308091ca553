"""The Agent: frames and presses in, actions out."""

import math
import numbers
import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from dtamer.runtime.agent.snapshot import Snapshot
from dtamer.runtime.encoders.encoder import Encoder, Features
from dtamer.runtime.encoders.preprocess import SIZE, STACK, Frame
from dtamer.runtime.errors import InputError
from dtamer.runtime.learners import DEFAULT_LEARNER, find_learner
from dtamer.runtime.learners.credit import parse_delay
from dtamer.runtime.learners.interface import Array, Choice, Setup
from dtamer.runtime.specs import MAX_ACTIONS

MAX_PRESS = 100.0  # a stronger press counts as this
MAX_PRESS_RATE = 50.0  # presses a second, or one a step if that is more; the rest are ignored
MAX_PRESS_BURST = 1000.0
MAX_SECONDS = 1e12
MAX_FEATURE = 1000.0  # standard deviations; keeps a frame unlike any in training within float16
TRIAL_STEPS = 12


class Agent:
    """Acts on frames and learns from presses. Use it from one thread.

    Public: the constructor, `act`, `feedback`, `undo`, `override`, `new_episode`, `save`, `load`,
    and the attributes `actions`, `learning`, `explore` and `ignored_presses`. The rest serves
    dtamer's own loop.
    """

    def __init__(
        self,
        encoder: str | os.PathLike[str] | Encoder,
        actions: Sequence[str],
        seed: int = 0,
        learner: str = DEFAULT_LEARNER,
        delay: str | None = None,
    ) -> None:
        if isinstance(actions, str) or not 2 <= len(actions) <= MAX_ACTIONS:
            raise InputError(f"actions must list 2 to {MAX_ACTIONS} names, the idle one first")
        if not isinstance(seed, int | np.integer) or seed < 0:
            raise InputError(f"the seed is {seed!r}: pass a whole number, 0 or more")
        make_learner = find_learner(learner)
        parsed_delay = None if delay is None else parse_delay(delay)
        self.encoder = encoder if isinstance(encoder, Encoder) else Encoder.open(encoder)
        self.actions = [str(action) for action in actions]
        self.settings: dict[str, Any] = {"seed": int(seed), "learner": learner, "delay": delay}
        self.learning = True
        self.explore = True
        self.ignored_presses = 0  # those past MAX_PRESS_RATE
        self.sees_pixels: bool = getattr(make_learner, "sees_pixels", False)
        self.features: Features = np.zeros(self.encoder.info["features"], np.float16)
        self.choice = Choice(0, np.zeros(len(actions)))  # both are of the last step
        inputs = STACK * SIZE * SIZE if self.sees_pixels else len(self.features)
        self._rng = np.random.default_rng(seed)
        self.learner = make_learner(Setup(inputs, len(actions), parsed_delay, self._rng))
        self._bound = self.encoder.bind()
        self._previous: Frame | None = None
        self._last_time: float | None = None  # on the caller's clock
        self._offset = 0.0  # the learner's clock less the caller's
        self._allowance = MAX_PRESS_BURST  # presses; the steps' clock refills it
        self._clock_may_restart = False
        self._step_was_learned = False

    def act(self, frame: Frame, t: float | None = None) -> int:
        """Return the index of the action to take on this frame, seen at `t` seconds."""
        now = self._step_time(t)
        grey = self.encoder.prepare(frame)
        features = self._bound.encode(grey if self._previous is None else self._previous, grey)
        if not np.vdot(features, features) < MAX_FEATURE**2:  # one quick test for both troubles
            if not np.isfinite(features).all():
                name = self.encoder.name
                raise InputError(f"encoder {name} gives NaN or infinity: export it again")
            features = features.clip(-MAX_FEATURE, MAX_FEATURE)
        self._previous = grey
        # Learners get exactly what the run log keeps, so that a replay is exact.
        self.features = features.astype(np.float16)
        return self._choose(self._bound.stack.flatten() if self.sees_pixels else self.features, now)

    def act_on_features(self, features: Features, t: float) -> int:
        """Take a logged step again. Not for a learner that `sees_pixels`."""
        now = self._step_time(t)
        self._previous, self.features = None, features
        return self._choose(features, now)

    def override(self, action: int, guided: bool = False) -> None:
        """Say that `action` was applied in place of the last one chosen, and is due the credit.

        `guided` means that a person chose it, as an example to follow.
        """
        if not isinstance(action, int | np.integer) or not 0 <= action < len(self.actions):
            raise InputError(f"the action is {action!r}: pass 0 to {len(self.actions) - 1}")
        if self._step_was_learned:
            self.learner.applied(int(action), guided)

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
        """Say that the next frame does not follow from the last."""
        self._previous = None
        self.learner.new_episode()

    def allow_new_clock(self) -> None:
        """Let the next step's time be earlier than the last one's."""
        self._clock_may_restart = True

    def snapshot(self) -> Snapshot:
        header = {
            "encoder": Path(self.encoder.name).name,
            "actions": list(self.actions),
            "settings": self.settings,
            "learning": bool(self.learning),
            "explore": bool(self.explore),
            "rng": self._rng.bit_generator.state,
            "last_time": self._last_time,
            "offset": self._offset,
            "allowance": self._allowance,
        }
        arrays = {f"learner.{name}": array for name, array in self.learner.state().items()}
        arrays["encoder"] = np.frombuffer(self.encoder.data, np.uint8)
        if self._previous is not None:
            arrays["previous"] = self._previous
        return Snapshot(header, arrays)

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot, name: str = "the snapshot") -> Self:
        """Rebuild an agent, after a trial on a copy has shown that it acts and learns."""
        header, arrays = snapshot.header, snapshot.arrays
        try:
            encoder = Encoder(arrays["encoder"].tobytes(), str(header["encoder"]))
            copy = Snapshot(header, {key: array.copy() for key, array in arrays.items()})
            with np.errstate(all="ignore"):
                cls._restore(encoder, copy)._trial(arrays)
            del copy
            return cls._restore(encoder, snapshot)
        except InputError as error:
            raise InputError(f"{name} cannot be loaded: {error}") from error
        except Exception as error:  # a learner may fail in any way on arrays that are not its own
            raise InputError(f"{name} is damaged ({error!r:.80}): use another copy") from error

    @classmethod
    def _restore(cls, encoder: Encoder, snapshot: Snapshot) -> Self:
        header, arrays = snapshot.header, snapshot.arrays
        agent = cls(encoder, header["actions"], **header["settings"])
        learned = (name for name in arrays if name.startswith("learner."))
        agent.learner.restore({name.removeprefix("learner."): arrays[name] for name in learned})
        agent.learning, agent.explore = bool(header["learning"]), bool(header["explore"])
        agent._rng.bit_generator.state = header["rng"]
        if header["last_time"] is not None:
            agent._last_time = _seconds(header["last_time"])
        agent._offset = _finite(header["offset"], "the clock's offset")
        agent._allowance = _finite(header["allowance"], "the allowance of presses")
        if "previous" in arrays:
            agent._previous = arrays["previous"].astype(np.uint8, casting="no").reshape(SIZE, SIZE)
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
        state = np.ones(STACK * SIZE * SIZE, np.uint8) if self.sees_pixels else self.features + 1
        for step in range(1, TRIAL_STEPS + 1):
            now = start + step / 20
            if step == TRIAL_STEPS:
                self.learner.feedback(1.0, now + self._offset)
            self._choose(state, now)
            if not np.isfinite(self.choice.values).all():
                raise ValueError("it predicts NaN or infinity")

    def _step_time(self, t: float | None) -> float:
        now = _seconds(t)
        if self._last_time is not None and now < self._last_time and not self._clock_may_restart:
            raise InputError(
                f"the clock ran backwards, from {self._last_time} to {now} s: use a monotonic one"
            )
        return now

    def _choose(self, state: Array, now: float) -> int:
        passed = 0.0 if self._last_time is None else now - self._last_time
        if passed < 0:  # a loaded agent's new clock
            self._offset -= passed
            self.learner.new_episode()
        elif self._allowance < MAX_PRESS_BURST:
            earned = max(passed * MAX_PRESS_RATE, 1.0)
            self._allowance = min(self._allowance + earned, MAX_PRESS_BURST)
        self._last_time, self._clock_may_restart = now, False
        learn = self._step_was_learned = bool(self.learning)
        self.choice = self.learner.act(state, now + self._offset, learn, learn and self.explore)
        return self.choice.action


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
