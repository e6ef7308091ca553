"""Deep COACH (Arumugam et al., 2019): a press is the advantage of what the policy has just done.

Each press keeps a window of the steps before it. An update replays a batch of windows, and climbs

    mean of h Σ_k λ^k π(a_k | s_k) / p_k  +  β entropy of π(· | the present state),

where k counts back from the human delay d, and p_k is the chance that a_k had when it was taken.
Its gradient is the paper's eligibility trace. The paper counts in steps and has named actions only.
Here times are seconds, so that the settings suit every rate, and each axis is a choice of levels.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from dtamer.runtime.errors import InputError
from dtamer.runtime.learners.credit import PAUSE, Delay
from dtamer.runtime.learners.head import Head
from dtamer.runtime.learners.interface import Array, Choice, Setup
from dtamer.runtime.learners.settings import Range, StepSize, Weight
from dtamer.runtime.learners.table import Table
from dtamer.runtime.learners.timeline import PRESS, Timeline, credited

TINY = 1e-300  # keeps a logarithm finite
TRACE = "delay", "decay", "window"  # the settings that --delay replaces
Seconds = Annotated[float, Range(0.01, 15)]


@dataclass(frozen=True)
class Settings:
    """The best of a search, which docs/results.md describes."""

    delay: Annotated[float, Range(0, 15)] = 0.3  # d
    decay: Seconds = 0.3  # in which the trace falls by a factor of e, which gives λ
    window: Seconds = 2.0  # L
    entropy: Weight = 0.12  # β
    step_size: StepSize = 1.4e-3  # RMSProp's
    batch: Annotated[int, Range(1, 256)] = 14  # m, in windows
    updates: Annotated[float, Range(0.1, 100)] = 5.7  # a second
    hidden: Annotated[int, Range(1, 256)] = 30  # units in each of two layers
    feature_scale: Annotated[float, Range(0.001, 100)] = 0.5  # by which a state is multiplied
    levels: Annotated[int, Range(2, 101)] = 5  # on each axis; an odd number has the middle


class DeepCoach:
    version, continuous, sees_pixels = 1, True, False
    defaults = Settings()
    attended, imitate = True, None

    def __init__(self, setup: Setup) -> None:
        self.settings = settings = Settings(**setup.settings)
        self._rng, self._standardise = setup.rng, setup.standardise
        self._axes = axes = setup.actions if setup.continuous else 0
        self.levels = np.linspace(-1, 1, settings.levels, dtype=np.float32)
        self.shape = (axes, settings.levels) if axes else (1, setup.actions)  # a softmax a row
        sizes = setup.inputs, settings.hidden, self.shape[0] * self.shape[1]
        self.head = Head(sizes, setup.rng, settings.step_size, momentum=0)
        if setup.delay and any(getattr(settings, k) != getattr(self.defaults, k) for k in TRACE):
            raise InputError(f"--delay replaces deep-coach's {', '.join(TRACE)}: leave out one")
        ages = np.linspace(0, settings.window, 256)
        trace = Delay("trace", settings.delay + ages, 1 - np.exp(-ages / settings.decay))
        self._timeline = Timeline(setup.delay or trace, self.shape[0])
        self._states, self._chances = Table((setup.inputs,), np.float16), Table((), np.float64)
        self._buffer = Table((), PRESS)

    def act(self, state: Array, t: float, learn: bool, explore: bool) -> Choice:
        """It takes the likeliest action. Only the entropy makes it try another."""
        state = self._scale(state)
        policy = self._softmax(self.head.predict(state))
        chosen, chances = policy.argmax(1), policy.max(1)
        began = self._timeline.close(t)
        if learn:
            self._timeline.open(chosen, t)
            self._states.append(state)
            self._chances.append(chances.prod())
            rate = self.settings.updates if len(self._buffer) else 0
            for _ in range(int(t * rate) - int(max(began, t - PAUSE) * rate)):
                self._update(state)
        if self._axes:
            return Choice(self.levels[chosen], chances)
        return Choice(int(chosen[0]), policy[0])

    def applied(self, action: int | Array, guided: bool, learn: bool) -> None:
        """An action that was not its own was certain to be taken."""
        chosen = self._nearest(action) if self._axes else action
        if learn and (chosen != self._timeline.actions.rows[-1]).any():
            self._timeline.amend(chosen)
            self._chances.rows[-1] = 1

    def feedback(self, value: float, t: float) -> None:
        """A window begins where the last one ended, but keeps one step at least."""
        first, stop = self._timeline.window(t)
        if len(self._buffer):
            first = max(first, min(self._buffer.rows[-1]["stop"], stop - 1))
        self._buffer.append((value, t, first, stop))

    def rewards(self, state: Array, points: Array | None) -> Array:
        """It predicts no feedback, so this is the chance of each action, or the mean over axes."""
        policy = self._softmax(self.head.predict(self._scale(state)))
        if points is None:
            return policy[0]
        return policy[np.arange(self._axes), self._nearest(points)].mean(1)

    def credit(self, starts: Array, ends: Array, t: float) -> Array:
        """Of the last press, whose window may have been cut short by the one before."""
        weights = self._timeline.delay.weights(starts, ends, t)
        if len(self._buffer):
            since = len(self._timeline) - self._buffer.rows[-1]["first"]
            weights[: max(len(starts) - since, 0)] = 0
        return weights

    def undo(self) -> bool:
        return self._buffer.pop()

    def new_episode(self) -> None:
        """Credit crosses the end of an episode, as the press for its last moment comes after."""

    def state(self) -> dict[str, Array]:
        memory = {"states": self._states.rows, "chances": self._chances.rows.copy()}
        memory["presses"] = self._buffer.rows.copy()
        return self.head.state() | self._timeline.state() | memory

    def restore(self, state: dict[str, Array]) -> None:
        self.head.restore(state)
        self._timeline.restore(state)
        self._states.replace(state["states"])
        self._chances.replace(state["chances"])
        self._buffer.replace(state["presses"])

    def _scale(self, state: Array) -> Array:
        return self._standardise(state).astype(np.float16) * self.settings.feature_scale

    def _nearest(self, points: int | Array) -> Array:
        return np.rint((points + 1) * ((len(self.levels) - 1) / 2)).astype(int)

    def _softmax(self, outputs: Array) -> Array:
        logits = outputs.reshape(*outputs.shape[:-1], *self.shape)
        odds = np.exp(logits - logits.max(-1, keepdims=True))
        return odds / odds.sum(-1, keepdims=True)

    def _update(self, present: Array) -> None:
        steps, paired = credited(self._rng.choice(self._buffer.rows, self.settings.batch))
        taken = self._timeline.actions.rows[steps, :, None] == np.arange(self.shape[1])
        weights = paired["value"] * self._timeline.weights(steps, paired["t"]) / self.settings.batch

        def slopes(outputs: Array) -> Array:
            replayed, now = np.split(self._softmax(outputs), [-1])
            ratios = (replayed * taken).sum(2).prod(1) / self._chances.rows[steps]
            traces = (weights * ratios)[:, None, None] * (taken - replayed)
            surprise = -np.log(now + TINY)
            entropy = now * (surprise - (now * surprise).sum(2, keepdims=True))
            return -np.vstack([traces, self.settings.entropy * entropy]).reshape(outputs.shape)

        self.head.descend(
            self.head.backward(np.vstack([self._states.rows[steps], present]), slopes)
        )
