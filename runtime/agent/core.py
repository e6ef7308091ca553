"""The Agent: observations and presses in, actions out."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from dtamer.runtime.agent import checks
from dtamer.runtime.agent.actor import Actor, Sight
from dtamer.runtime.agent.snapshot import ORIGIN, Retired, Snapshot
from dtamer.runtime.agent.timing import Timing
from dtamer.runtime.encoders.encoder import VECTOR, Encoder, Features
from dtamer.runtime.errors import InputError
from dtamer.runtime.learners import FOR_WAY, LEARNERS, find_learner
from dtamer.runtime.learners.credit import parse_delay
from dtamer.runtime.learners.interface import Array, Learner, Setup, prefixed, under
from dtamer.runtime.learners.scaler import Scaler
from dtamer.runtime.learners.settings import check_settings, defaults_of, spell
from dtamer.runtime.learners.shown import Shown
from dtamer.runtime.specs import (
    MAX_SENSORS,
    USUAL_RATE,
    Action,
    ActionSpec,
    Axes,
    ContinuousActions,
    Frame,
    Observation,
    Pace,
    Vector,
    read_actions,
)

MAX_PRESS = 100.0  # a stronger press counts as this


class Agent(Actor):
    """Joins an encoder to a learner. docs/api.md lists what is public; the rest serves the loop.

    `saved` is what `describe_learner` gave for an agent file or a run. The learner's `settings`
    are laid over those, and so a new default changes no saved agent.
    """

    def __init__(
        self,
        encoder: Encoder | None,
        actions: Sequence[str] | Axes | ActionSpec,
        seed: int,
        learner: str,
        delay: str | None = None,
        rate: float = USUAL_RATE,
        idle: object = 0,
        saved: Mapping[str, Any] | None = None,
        retired: Retired | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(spec := checks.check_actions(actions, idle), rate)
        self._axes = axes = spec if isinstance(spec, ContinuousActions) else None
        self.settings: dict[str, Any] = {"seed": checks.check_seed(seed)}
        self.settings |= {"learner": learner, "delay": delay}
        self.encoder, self._stream = encoder, encoder.bind() if encoder else None
        self.origin: dict[str, Any] = {}  # saved with it, and never shown to the learner
        self.learning = self.explore = True
        self.timing, self.retired = Timing(), retired
        self.games: tuple[Any, ...] = ()  # the copies of it with which `predict` is playing
        self.features = np.zeros(encoder.info["features"] if encoder else 0, np.float16)
        self._state, self._step_was_learned = checks.NO_SENSORS, False  # of the last step

        kind = None if retired else find_learner(learner, spec.continuous)
        self._make: Any = retired.player if retired else kind
        self.sees_pixels = bool(encoder and kind and kind.sees_pixels)
        self._setup = Setup(
            inputs=len(self._seen()),
            actions=len(spec.names),
            delay=None if delay is None else parse_delay(delay),
            rng=np.random.default_rng(seed),
            idle=axes.to_unit(spec.idle) if axes and spec.idle is not None else spec.idle,
            rate=self.rate,
            continuous=spec.continuous,
            pixels=self.sees_pixels,
            settings=_settings(learner, kind, saved, settings) if kind else {},
        )
        # Until the first step, a picture has no sensors beside it, and a vector has one.
        self._build((saved or {}).get("sensors", 0 if encoder else 1))

    @property
    def teach_by(self) -> str | None:
        """The way of teaching that its learner expects, if that has one."""
        ways = {LEARNERS[name]: way for way, name in FOR_WAY.items()}
        return ways.get(type(self.learner))

    @property
    def changed(self) -> dict[str, Any]:
        """Those of its learner's settings that are not the defaults."""
        defaults = {} if self.retired else defaults_of(self.learner)
        return dict(pair for pair in self._setup.settings.items() if pair not in defaults.items())

    @property
    def learner_name(self) -> str:
        return f"{self.settings['learner']} ({spell(self.changed)})".removesuffix(" ()")

    @property
    def has_acted(self) -> bool:
        return self.timing.last is not None

    @property
    def encoder_name(self) -> str:
        return Path(self.encoder.name).name if self.encoder else VECTOR

    @property
    def sight(self) -> Sight | None:
        if self.encoder is None or self._stream is None:
            return None
        return Sight(self.encoder.crop, self._stream.places(), self._stream.attention())

    @property
    def lost(self) -> bool:
        """Whether its last frames were unlike those that its encoder was trained on."""
        return self._stream is not None and self._stream.lost

    def act(self, frame: Observation | Sequence[float], t: float | None = None) -> Any:
        """Return the action for this observation, made at `t` seconds: an index, or a point.

        `frame` is a picture, a vector, or {"image": picture, "sensors": vector}.
        """
        count = self.sensor_count if self.has_acted else None
        image, sensors = checks.split_observation(frame, self.encoder is not None, count)
        now = self._begin_step(t)
        if self._stream:
            self.features = self._stream.encode(image)
        return self._choose(sensors, now)

    def act_on_features(self, features: Features, sensors: Vector, t: float) -> Any:
        """Take a logged step again. A learner that `sees_pixels` sees the last ones."""
        now, self.features = self._begin_step(t), features
        if self._stream:
            self._stream.previous = None
        return self._choose(sensors, now)

    def see(self, image: Frame | None, sensors: Vector) -> Array:
        """The state for the next observation of a demonstration."""
        if self._stream and image is not None:
            self.features = self._stream.encode(image)
        return np.concatenate([self.features, sensors], dtype=np.float32)

    def imitate(self, steps: Iterable[tuple[Array, Action, bool]]) -> None:
        """Learn from states, the action shown in each, and whether an episode ends with it."""
        learn = self.check_imitates()

        def examples() -> Iterator[tuple[Array, Action]]:
            for state, action, last in steps:
                if self.sensor_count:
                    self.scaler.update(state[-self.sensor_count :])
                if last:
                    self.new_episode()
                yield state, self._to_unit(action)

        self._shown.add(examples(), self._setup.idle, self.scaler)
        self.new_episode()
        learn()

    def check_imitates(self) -> Callable[[], None]:
        if self.learner.imitate is None:
            raise InputError(
                f"learner {self.settings['learner']} learns only from presses: to begin from "
                "demonstrations, take judged or episodic"
            )
        return self.learner.imitate

    def rewards(self, points: Any = None) -> Vector:
        """The feedback that it predicts for the last observation given to `act`. Higher is better.

        There is a value for each named action, or for each row of `points` on its axes.
        """
        if not len(self._state):
            raise InputError("rewards are for the last observation: call act first")
        rows = checks.check_points(points, self._axes)
        if (values := self.learner.rewards(self._state, rows)) is None and self._axes:
            raise InputError(
                f"learner {self.settings['learner']} does not value points: take judged"
            )
        return np.array(self.choice.values if values is None else values, np.float32)

    def override(self, action: int | Sequence[float] | Vector, guided: bool = False) -> None:
        """Say that `action` was applied in place of the last one chosen, and is due the credit.

        `guided` means that a person chose it, as an example to follow.
        """
        checked = self.spec.check(action)
        if self.has_acted:
            self.learner.applied(self._to_unit(checked), guided, self._step_was_learned)

    def feedback(self, value: float, t: float | None = None) -> None:
        """Learn from a press, positive for good, whose key went down at `t` on `act`'s clock."""
        value = min(max(checks.check_number(value, "the feedback"), -MAX_PRESS), MAX_PRESS)
        pressed = checks.check_time(t)
        self.expected = None
        if not self._learns():
            return
        if self.timing.admit_press():
            self.expected = self.learner.feedback(value, pressed + self.timing.offset)
        else:
            self.ignored_presses += 1

    def undo(self) -> bool:
        """Take back the last press. Return whether there was one."""
        return self._learns() and self.learner.undo()

    def new_episode(self) -> None:
        """Say that the next observation does not follow from the last."""
        if self._stream:
            self._stream.previous = None
        self.learner.new_episode()
        self.games = ()

    def expect(self, sensors: int) -> None:
        """Before the first step, say how many sensors there are."""
        if sensors != self.sensor_count:
            self.teach_on()
            self._build(sensors)

    def teach_on(self, learner: str | None = None) -> None:
        """Move from a retired learner to this one of today's, or else to the nearest."""
        if self.retired:
            stored = self._stored.header
            kept = {"learning": self.learning, "origin": self.origin, "_state": self._state}
            if self.explore != stored["explore"]:  # else the successor may know of a later change
                kept["explore"] = self.explore
            self._restore(self.retired.successor(learner), self.encoder)
            vars(self).update(kept)

    def begin_again(self) -> None:
        """Go on learning, in a new run whose clock starts at 0."""
        self.teach_on()
        self.timing.take_break()
        self.learning, self.explore, self._step_was_learned = True, True, False
        self.new_episode()

    def player(self) -> Self:
        """A copy with learning off, at the start of a game."""
        copy = self.from_snapshot(self.snapshot(), self.encoder)
        copy.learning = False
        copy.new_episode()
        return copy

    def describe_learner(self) -> dict[str, Any]:
        """With the learner's name, this decides what its saved arrays mean."""
        if self.retired:
            return {
                key: self._stored.header[key] for key in ("learner_version", "learner_settings")
            }
        settings = dict(self._setup.settings)
        described = {"learner_version": self.learner.version, "learner_settings": settings}
        return described | ({"changed_settings": changed} if (changed := self.changed) else {})

    def snapshot(self) -> Snapshot:
        header = {
            **self.origin,
            "encoder": self.encoder_name,
            **self.spec.describe(),
            "sensors": self.sensor_count,
            "rate": self._setup.rate,
            "last_rate": self.rate,
            "settings": self.settings,
            **self.describe_learner(),
            "learning": bool(self.learning),
            "explore": bool(self.explore),
            "rng": self._rng.bit_generator.state,
            "step_was_learned": self._step_was_learned,
            **self.timing.describe(),
        }
        arrays = {"encoder": np.frombuffer(self.encoder.data, np.uint8)} if self.encoder else {}
        if self.retired:  # which has learned nothing since
            return Snapshot(header, self._stored.arrays | arrays, retired=self.retired)
        arrays |= prefixed("learner.", self.learner.state())
        arrays |= prefixed("shown.", self._shown.state())
        if self.sensor_count:
            arrays |= prefixed("scaler.", self.scaler.state())
        if self._stream and self._stream.previous is not None:
            arrays["previous"] = self._stream.previous
        return Snapshot(header, arrays)

    @classmethod
    def from_snapshot(cls, snapshot: Snapshot, encoder: Encoder | None) -> Self:
        """`encoder` is the one that the snapshot holds, opened."""
        agent = cls.__new__(cls)
        agent._restore(snapshot, encoder)
        return agent

    def _restore(self, snapshot: Snapshot, encoder: Encoder | None) -> None:
        header, arrays, retired = snapshot.header, snapshot.arrays, snapshot.retired
        if not 0 <= header["sensors"] <= MAX_SENSORS:
            raise ValueError("an impossible number of sensors")
        saved = header["settings"] | {"rate": header["rate"], "saved": header, "retired": retired}
        Agent.__init__(self, encoder, read_actions(header), **saved)
        if retired:
            self._stored: Snapshot = snapshot
        else:
            self._shown.restore(under("shown.", arrays))
            self.learner.restore(under("learner.", arrays))
            self._step_was_learned = bool(header["step_was_learned"])
        if self.sensor_count:
            self.scaler.restore(under("scaler.", arrays))
        if self._stream and "previous" in arrays:
            self._stream.restore(arrays["previous"])
        self.timing.restore(header)
        self._rng.bit_generator.state = header["rng"]
        self.rate = float(Pace(header["last_rate"]).rate)
        self.origin = {key: header[key] for key in ORIGIN if key in header}
        self.learning, self.explore = bool(header["learning"]), bool(header["explore"])

    def _build(self, sensors: int) -> None:
        rng, scaler = np.random.default_rng(self.settings["seed"]), Scaler(sensors)
        setup = replace(self._setup, inputs=self._setup.inputs + sensors, sensors=sensors)
        self._shown = Shown()
        self.learner = self._make(replace(setup, rng=rng, standardise=scaler, shown=self._shown))
        self._rng, self.scaler, self.sensor_count = rng, scaler, sensors

    def _to_unit(self, action: Action) -> Action:
        return self._axes.to_unit(action) if self._axes else action

    def _learns(self) -> bool:
        if self.learning:
            self.teach_on()
            self.games = ()
        return bool(self.learning)

    def _begin_step(self, t: float | None) -> float:
        now = self.timing.check(t)
        self._learns()
        return now

    def _seen(self) -> Array:
        return self._stream.pixels.ravel() if self._stream and self.sees_pixels else self.features

    def _choose(self, sensors: Vector, now: float) -> Any:
        if not self.has_acted:
            self.expect(len(sensors))
        if self.timing.step(now):
            self.learner.new_episode()
        learn = self._step_was_learned = bool(self.learning)
        if self.sensor_count and learn and self.learner.attended:
            self.scaler.update(sensors)
        self._state = state = np.concatenate([self._seen(), sensors], dtype=np.float32)
        self.sensors = sensors
        choice = self.learner.act(state, now + self.timing.offset, learn, learn and self.explore)
        if self._axes:
            choice = choice._replace(action=self._axes.from_unit(choice.action))
        self.choice = choice
        return choice.action.copy() if self._axes else choice.action


def _settings(
    name: str, kind: type[Learner], saved: Mapping[str, Any] | None, given: Mapping[str, Any] | None
) -> dict[str, Any]:
    """Of an earlier version's, only those that were not its defaults are kept."""
    kept = {}
    if saved and (version := saved["learner_version"]) > kind.version:
        raise InputError(
            f"its learner, {name} version {version}, is from a newer "
            f"{'module' if ':' in name else 'dtamer'}: upgrade it"
        )
    if saved:
        kept = saved.get("learner_settings" if version == kind.version else "changed_settings", {})
    return defaults_of(kind) | kept | check_settings(name, kind, {} if given is None else given)
