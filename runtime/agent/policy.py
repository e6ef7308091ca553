"""A learner, fitted to a task: its inputs put together, and its actions in the task's units."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from dtamer.runtime.errors import InputError
from dtamer.runtime.learners import check_serves, find_learner
from dtamer.runtime.learners.credit import parse_delay
from dtamer.runtime.learners.interface import Array, Choice, Setup, under
from dtamer.runtime.learners.scaler import Scaler
from dtamer.runtime.specs import MAX_SENSORS, Action, ActionSpec, ContinuousActions, Vector

NO_SENSORS: Vector = np.zeros(0, np.float32)
WHITE = 255  # sensors that stand beside pixels are brought to their scale


class Policy:
    """Until `expect` says otherwise, a picture has no sensors beside it, and a vector has one.

    So there is a learner from the start: it can refuse the task, and the agent can be saved.
    """

    def __init__(
        self,
        actions: ActionSpec,
        rate: float,
        features: int,
        pixels: int,
        settings: Mapping[str, Any] | None,
        version: int | None,
        seed: int,
        learner: str,
        delay: str | None,
    ) -> None:
        check_serves(learner, actions.continuous)
        self._make, self._seed = find_learner(learner), seed
        self._axes = actions if isinstance(actions, ContinuousActions) else None
        self.rate = rate
        self._standardises: bool = getattr(self._make, "standardises", False)
        self.sees_pixels = bool(pixels) and getattr(self._make, "sees_pixels", False)
        idle = actions.idle
        self._setup = Setup(
            inputs=pixels if self.sees_pixels else features,
            actions=len(actions.names),
            delay=None if delay is None else parse_delay(delay),
            rng=np.random.default_rng(seed),
            idle=self._axes.to_unit(idle) if self._axes and idle is not None else idle,
            rate=rate,
            continuous=actions.continuous,
            pixels=self.sees_pixels,
            settings=dict(settings or {}),
            version=version,
        )
        if version is not None and version > getattr(self._make, "version", 1):
            owner = "module" if ":" in learner else "dtamer"
            raise InputError(
                f"its learner, {learner} version {version}, is from a newer {owner}: upgrade it"
            )
        self._build(0 if features else 1)

    def expect(self, sensors: int) -> None:
        """Before the first step, say how many sensors there are."""
        if sensors != self.sensors:
            self._build(sensors)

    def act(self, seen: Array, sensors: Vector, t: float, learn: bool, explore: bool) -> Choice:
        """`seen` is the encoder's features, or its input for a learner that `sees_pixels`."""
        if self.sensors and learn and getattr(self.learner, "attended", True):
            self.scaler.update(sensors)
        if self._standardises:
            seen = np.concatenate([seen, sensors], dtype=np.float32)
        elif self.sensors:
            scaled = self.scaler(sensors) * (WHITE if self.sees_pixels else 1)
            seen = np.concatenate([seen, scaled], dtype=np.float16)
        choice = self.learner.act(seen, t, learn, explore)
        return choice._replace(action=self._axes.from_unit(choice.action)) if self._axes else choice

    def applied(self, action: Action, guided: bool) -> None:
        self.learner.applied(self._axes.to_unit(action) if self._axes else action, guided)

    def overridden(self, action: Action) -> None:
        if tell := getattr(self.learner, "overridden", None):
            tell(self._axes.to_unit(action) if self._axes else action)

    def describe(self) -> dict[str, Any]:
        """With the learner's name, this decides what its saved arrays mean."""
        settings = getattr(self.learner, "settings", None)
        return {
            "sensors": self.sensors,
            "learner_version": getattr(self.learner, "version", 1),
            "learner_settings": asdict(settings) if settings else {},
        }

    def state(self) -> dict[str, Array]:
        arrays = {f"learner.{name}": array for name, array in self.learner.state().items()}
        if self.sensors:
            arrays |= {f"scaler.{name}": array for name, array in self.scaler.state().items()}
        return arrays

    def restore(self, sensors: int, arrays: dict[str, Array]) -> None:
        if not 0 <= sensors <= MAX_SENSORS:
            raise ValueError("an impossible number of sensors")
        self.expect(sensors)
        self.learner.restore(under("learner.", arrays))
        if sensors:
            self.scaler.restore(under("scaler.", arrays))

    def _build(self, sensors: int) -> None:
        rng, scaler, inputs = np.random.default_rng(self._seed), Scaler(sensors), self._setup.inputs
        setup = replace(self._setup, inputs=inputs + sensors, sensors=sensors)
        self.learner = self._make(replace(setup, rng=rng, standardise=scaler))
        self.rng, self.scaler, self.sensors = rng, scaler, sensors
