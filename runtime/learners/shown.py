"""The steps of demonstrations, which an agent keeps apart from its presses."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dtamer.runtime.learners.scaler import Scaler

Array = NDArray[Any]

MAX_STEPS, MAX_NUMBERS = 16_000, 2_000_000  # past either, they are thinned evenly
STILL = 0.01  # standard deviations, the root mean square within which a state has not changed
RESTING = 0.02  # from the idle point, on an axis from −1 to 1


class Shown:
    """Rows of states, as a learner is given them, and the action that was shown in each."""

    def __init__(self) -> None:
        self.states: Array = np.zeros((0, 0), np.float32)
        self.actions: Array = np.zeros(0, int)

    def __len__(self) -> int:
        return len(self.actions)

    def add(self, steps: Iterable[tuple[Array, Any]], idle: Any, standardise: Scaler) -> None:
        """Take in any number of steps, in bounded memory."""
        kept, every = [], 1
        for index, step in enumerate(steps):
            if not index % every:
                kept.append(step)
            if len(kept) > _capacity(step[0]):
                kept, every = kept[::2], 2 * every
        states, actions = map(np.array, zip(*kept, strict=True))
        if idle is not None:
            actions = _without_hesitation(standardise(states), actions, idle)
        if len(self):
            states = np.concatenate([self.states, states])
            actions = np.concatenate([self.actions, actions])
        every = 1 + (len(states) > _capacity(states[0]))
        self.restore({"states": states[::every], "actions": actions[::every]})

    def replace(self, wrong: Array, state: Array, action: Any) -> None:
        """Drop those rows, and add this one if there is room."""
        most = _capacity(state)
        states = np.concatenate([self.states[~wrong], [state]])[:most]
        actions = np.concatenate([self.actions[~wrong], [action]])[:most]
        self.restore({"states": states, "actions": actions})

    def sample(self, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        """Half are drawn by how much the action has just changed, as those few steps decide."""
        rows = self._odds.searchsorted(rng.random(count) * self._odds[-1])
        return self.states[rows], self.actions[rows]

    def state(self) -> dict[str, Array]:
        return {"states": self.states, "actions": self.actions} if len(self) else {}

    def restore(self, state: Mapping[str, Array]) -> None:
        if state:
            self.states, self.actions = state["states"], state["actions"]
            changes = abs(np.diff(self.actions, axis=0, prepend=self.actions[:1]))
            changes = changes.reshape(len(self), -1).max(1).clip(0, 1).astype(float)
            self._odds = np.cumsum(changes + max(changes.mean(), 1e-9))


def _capacity(state: Array) -> int:
    return min(MAX_STEPS, MAX_NUMBERS // len(state))


def _without_hesitation(points: Array, actions: Array, idle: Any) -> Array:
    """Waiting while nothing changes stands for what came next, or the agent would wait for ever."""
    resting = (abs(actions - idle) < RESTING).reshape(len(actions), -1).all(1)
    still = np.square(np.diff(points, axis=0)).mean(1) < STILL**2
    ends = np.flatnonzero(~(resting & np.append(still, False)))
    return actions[ends[ends.searchsorted(np.arange(len(actions)))]]
