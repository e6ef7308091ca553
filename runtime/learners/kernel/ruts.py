"""Noticing that an action gets nowhere: it was taken in this very state a moment ago."""

import numpy as np

from dtamer.runtime.learners.interface import Array

WINDOW, LAG = 80, 5  # steps remembered; the newest are left out, as an action needs time to show
SAME = 0.3  # states closer than this are one
PENALTY, MAX_PENALTY = 0.32, 1.45  # for each earlier time, and in all: praise can outweigh it
STUCK, STUCK_PENALTY = 65, 1e6  # after this many times, nothing can
RELAPSE = 200  # steps; stuck again within these, the last way out led back here

_COSTS = np.minimum(PENALTY * np.arange(WINDOW + 1), MAX_PENALTY)
_COSTS[STUCK + 1 :] = STUCK_PENALTY


class Ruts:
    def __init__(self, inputs: int, actions: int) -> None:
        self._choices = actions
        self.states = np.zeros((WINDOW, inputs), np.float32)  # newest first
        self.actions = np.full(WINDOW, actions)  # which marks an empty place
        self._fresh = 0  # how many of them are of this episode
        self._exits = np.full(actions, RELAPSE)  # steps since each action was taken to get unstuck

    def penalties(self, x: Array) -> Array:
        steps = slice(LAG - 1, self._fresh)
        gaps = self.states[steps] - x
        same = np.vecdot(gaps, gaps) < SAME**2
        times = np.bincount(self.actions[steps][same], minlength=self._choices + 1)
        return _COSTS[times[:-1]]

    def choose(self, scores: Array) -> int:
        """The best action or, when stuck, the best way out that has not just been tried."""
        self._exits += 1
        free = scores > -STUCK_PENALTY / 2
        if free.all():
            return int(scores.argmax())
        if not (free & (self._exits > RELAPSE)).any():
            self._exits[:] = RELAPSE + 1
        action = int(np.where(self._exits > RELAPSE, scores, -np.inf).argmax())
        self._exits[action] = 0
        return action

    def add(self, x: Array, action: int) -> None:
        self.states[1:], self.actions[1:] = self.states[:-1], self.actions[:-1]
        self.states[0], self.actions[0] = x, action
        self._fresh = min(self._fresh + 1, WINDOW)

    def amend(self, action: int) -> Array:
        """Change the last action, and return the state that it was taken in."""
        self.actions[0] = action
        return self.states[0]

    def clear(self) -> None:
        self._fresh = 0

    def state(self) -> dict[str, Array]:
        recent = {"recent_states": self.states.copy(), "recent_actions": self.actions.copy()}
        return recent | {"fresh": np.array(self._fresh), "exits": self._exits.copy()}

    def restore(self, state: dict[str, Array]) -> None:
        self.states[:], self.actions[:] = state["recent_states"], state["recent_actions"]
        self._fresh, self._exits[:] = int(state["fresh"]), state["exits"]
