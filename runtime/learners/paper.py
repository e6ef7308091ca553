"""Deep TAMER, as the paper's Algorithm 1 gives it."""

import numpy as np

from dtamer.runtime.learners.credit import parse_delay
from dtamer.runtime.learners.head import Head
from dtamer.runtime.learners.interface import Array, Choice, Setup
from dtamer.runtime.learners.table import Table
from dtamer.runtime.learners.timeline import Timeline

REPLAY_INTERVAL = 10  # b, in steps
REPLAY_PRESSES = 8  # a replayed batch is every credited step of this many presses

# A press y_j = (h, t_f), with the range of steps that makes its D_j.
PRESS = np.dtype([("value", "f8"), ("t", "f8"), ("first", "i8"), ("stop", "i8")])


class Paper:
    def __init__(self, setup: Setup) -> None:
        self._rng = setup.rng
        self.head = Head(setup.inputs, setup.actions, setup.rng)
        self._timeline = Timeline(setup.delay or parse_delay("uniform"))
        self._states = Table((setup.inputs,), np.float16)
        self._buffer = Table((), PRESS)  # D

    def act(self, state: Array, t: float, learn: bool, explore: bool) -> Choice:
        values = self.head.predict(state)
        action = int(values.argmax())
        self._timeline.close(t)
        if learn:
            self._timeline.open(action, t)
            self._states.append(state)
            if len(self._timeline) % REPLAY_INTERVAL == 0 and len(self._buffer):
                self._update(self._rng.choice(self._buffer.rows, REPLAY_PRESSES))
        return Choice(action, values)

    def applied(self, action: int, guided: bool) -> None:
        self._timeline.amend(action)

    def feedback(self, value: float, t: float) -> None:
        self._buffer.append((value, t, *self._timeline.window(t)))
        self._update(self._buffer.rows[-1:])

    def undo(self) -> bool:
        if not len(self._buffer):
            return False
        self._buffer.pop()
        return True

    def new_episode(self) -> None:
        """Credit crosses the end of an episode, as the press for its last moment comes after."""

    def state(self) -> dict[str, Array]:
        memory = {"states": self._states.rows, "presses": self._buffer.rows.copy()}
        return self.head.state() | self._timeline.state() | memory

    def restore(self, state: dict[str, Array]) -> None:
        self.head.restore(state)
        self._timeline.restore(state)
        self._states.replace(state["states"])
        self._buffer.replace(state["presses"])

    def _update(self, presses: Array) -> None:
        """One gradient step on the union of these presses' D_j."""
        steps = np.concatenate([np.arange(press["first"], press["stop"]) for press in presses])
        if len(steps):
            paired = presses.repeat(presses["stop"] - presses["first"])
            weights = self._timeline.weights(steps, paired["t"]) / len(presses)
            states, actions = self._states.rows[steps], self._timeline.actions.rows[steps]
            self.head.descend(self.head.gradient(states, actions, paired["value"], weights))
