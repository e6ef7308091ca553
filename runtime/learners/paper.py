"""Deep TAMER, as the paper's Algorithm 1 gives it.

The paper has named actions only. For continuous ones, the head takes the action as an input beside
the state and has one output, Ĥ(s, a). The argmax is then over a fixed set of candidates.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from dtamer.runtime.learners.credit import parse_delay
from dtamer.runtime.learners.head import Head
from dtamer.runtime.learners.interface import Array, Choice, Setup
from dtamer.runtime.learners.settings import Range, StepSize
from dtamer.runtime.learners.table import Table
from dtamer.runtime.learners.timeline import PRESS, Timeline, credited

HIDDEN = 16


@dataclass(frozen=True)
class Settings:
    """The paper gives b, and says SGD. The rest were the best of a search on Bowling.

    It explores only where a scolded action falls below another. Small steps let the values settle
    with the action that it is stuck on at the top, so the steps are large.
    """

    replay_interval: Annotated[int, Range(1, 100_000)] = 10  # b, in steps
    step_size: StepSize = 0.05  # η
    adam: bool = False  # in place of SGD; it wants a step size of about 0.001
    tanh: bool = True  # the hidden units, which are otherwise ReLUs
    replay_presses: Annotated[int, Range(1, 256)] = 32  # whose credited steps are a replayed batch
    feature_scale: Annotated[float, Range(0.001, 100)] = 0.5  # by which a state is multiplied
    levels: Annotated[int, Range(2, 101)] = 9  # candidates on each axis, the others in the middle
    mixtures: Annotated[int, Range(0, 4096)] = 64  # random candidates, if there are several axes


class Paper:
    version, continuous, sees_pixels = 1, True, False
    defaults = Settings()
    attended, imitate = True, None

    def __init__(self, setup: Setup) -> None:
        self.settings = settings = Settings(**setup.settings)
        self._rng, self._standardise = setup.rng, setup.standardise
        axes = setup.actions if setup.continuous else 0
        sizes = setup.inputs + axes, HIDDEN, 1 if axes else setup.actions
        momentum = 0.9 if settings.adam else None
        self.head = Head(sizes, setup.rng, settings.step_size, momentum, settings.tanh)
        self._candidates = self._draw_candidates(axes) if axes else None
        self._timeline = Timeline(setup.delay or parse_delay("uniform"), axes)
        self._states = Table((setup.inputs,), np.float16)
        self._buffer = Table((), PRESS)  # D

    def act(self, state: Array, t: float, learn: bool, explore: bool) -> Choice:
        state = self._scale(state)
        choice = self._best(state)
        self._timeline.close(t)
        if learn:
            self._timeline.open(choice.action, t)
            self._states.append(state)
            if len(self._timeline) % self.settings.replay_interval == 0 and len(self._buffer):
                self._update(self._rng.choice(self._buffer.rows, self.settings.replay_presses))
        return choice

    def applied(self, action: int | Array, guided: bool, learn: bool) -> None:
        if learn:
            self._timeline.amend(action)

    def feedback(self, value: float, t: float) -> None:
        self._buffer.append((value, t, *self._timeline.window(t)))
        self._update(self._buffer.rows[-1:])

    def rewards(self, state: Array, points: Array | None) -> Array:
        state = self._scale(state)
        if points is None:
            return self.head.predict(state)
        states = np.broadcast_to(state, (len(points), len(state)))
        return self.head.predict(np.hstack([states, points]))[:, 0]

    def credit(self, starts: Array, ends: Array, t: float) -> Array:
        return self._timeline.delay.weights(starts, ends, t)

    def undo(self) -> bool:
        return self._buffer.pop()

    def new_episode(self) -> None:
        """Credit crosses the end of an episode, as the press for its last moment comes after."""

    def state(self) -> dict[str, Array]:
        memory = {"states": self._states.rows, "presses": self._buffer.rows.copy()}
        if self._candidates is not None:
            memory["candidates"] = self._candidates
        return self.head.state() | self._timeline.state() | memory

    def restore(self, state: dict[str, Array]) -> None:
        self.head.restore(state)
        self._timeline.restore(state)
        self._states.replace(state["states"])
        self._buffer.replace(state["presses"])
        if self._candidates is not None:
            self._candidates = state["candidates"].reshape(self._candidates.shape)

    def _scale(self, state: Array) -> Array:
        return self._standardise(state).astype(np.float16) * self.settings.feature_scale

    def _draw_candidates(self, axes: int) -> Array:
        levels = np.linspace(-1, 1, self.settings.levels)
        mixtures = self._rng.uniform(-1, 1, (self.settings.mixtures * (axes > 1), axes))
        return np.vstack([np.kron(np.eye(axes), levels[:, None]), mixtures]).astype(np.float32)

    def _best(self, state: Array) -> Choice:
        """argmax_a Ĥ(s, a)."""
        if self._candidates is None:
            values = self.head.predict(state)
            return Choice(int(values.argmax()), values)
        states = np.broadcast_to(state, (len(self._candidates), len(state)))
        scores = self.head.predict(np.hstack([states, self._candidates]))
        best = self._candidates[scores.argmax()]
        return Choice(best, np.full(len(best), scores.max()))

    def _update(self, presses: Array) -> None:
        """One gradient step on the union of these presses' D_j."""
        steps, paired = credited(presses)
        if len(steps):
            weights = self._timeline.weights(steps, paired["t"]) / len(presses)
            states, actions = self._states.rows[steps], self._timeline.actions.rows[steps]
            if self._candidates is not None:
                states, actions = np.hstack([states, actions]), np.zeros(len(steps), int)
            self.head.descend(self.head.gradient(states, actions, paired["value"], weights))
