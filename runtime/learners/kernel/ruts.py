"""Noticing that an action gets nowhere: it was taken in this very state a moment ago."""

from itertools import compress

import numpy as np

from dtamer.runtime.learners.interface import Array
from dtamer.runtime.learners.kernel.points import Point

WINDOW, LAG = 80, 5  # steps remembered; the newest are left out, as an action needs time to show
SAME = 0.3  # states closer than this are one
PENALTY, MAX_PENALTY = 0.32, 1.45  # for each earlier time, and in all: praise can outweigh it
STUCK, STUCK_PENALTY = 65, 1e6  # after this many times, nothing can
RELAPSE = 200  # steps; stuck again within these, the last way out led back here

_COSTS = [min(PENALTY * n, MAX_PENALTY) if n <= STUCK else STUCK_PENALTY for n in range(WINDOW + 1)]


class Ruts:
    def __init__(self, inputs: int, actions: int) -> None:
        self._choices = actions
        self._points = np.zeros((2 * WINDOW, inputs + 2), np.float32)  # a row is a Point's `kept`
        self._newest = WINDOW  # the window slides towards row 0
        self.actions = [actions] * WINDOW  # newest first; this number marks an empty place
        self._fresh = 0  # how many of them are of this episode
        self._exits = [RELAPSE] * actions  # steps since each action was taken to get unstuck

    @property
    def states(self) -> Array:
        """Newest first."""
        return self._points[self._newest : self._newest + WINDOW, :-2]

    def penalties(self, point: Point) -> list[float]:
        earlier = self._points[self._newest + LAG - 1 : self._newest + self._fresh]
        same = earlier.dot(point.probe) < SAME**2
        taken = list(compress(self.actions[LAG - 1 :], same.tolist()))
        return [_COSTS[taken.count(action)] for action in range(self._choices)]

    def choose(self, scores: list[float]) -> int:
        """The best action or, when stuck, the best way out that has not just been tried."""
        self._exits = [steps + 1 for steps in self._exits]
        if min(scores) > -STUCK_PENALTY / 2:
            return scores.index(max(scores))
        free = [action for action, score in enumerate(scores) if score > -STUCK_PENALTY / 2]
        untried = [action for action in free if self._exits[action] > RELAPSE]
        if not untried:
            self._exits = [RELAPSE + 1] * self._choices
        action = max(untried or range(self._choices), key=scores.__getitem__)
        self._exits[action] = 0
        return action

    def add(self, point: Point, action: int) -> None:
        if not self._newest:
            self._points[WINDOW:], self._newest = self._points[:WINDOW], WINDOW
        self._newest -= 1
        self._points[self._newest], self.actions = point.kept, [action, *self.actions[:-1]]
        self._fresh = min(self._fresh + 1, WINDOW)

    def amend(self, action: int) -> Point:
        """Change the last action, and return the state that it was taken in."""
        self.actions[0] = action
        return Point(self.states[0])

    def rescale(self, change: float) -> None:
        self._set(self.states * change)

    def clear(self) -> None:
        self._fresh = 0

    def state(self) -> dict[str, Array]:
        recent = {"recent_states": self.states.copy(), "recent_actions": np.array(self.actions)}
        return recent | {"fresh": np.array(self._fresh), "exits": np.array(self._exits)}

    def restore(self, state: dict[str, Array]) -> None:
        self._set(state["recent_states"])
        self.actions = state["recent_actions"].reshape(WINDOW).tolist()
        self._fresh, self._exits = (
            int(state["fresh"]),
            state["exits"].astype(int).reshape(self._choices).tolist(),
        )
        if not np.isin(self.actions, range(self._choices + 1)).all():
            raise ValueError("a recent action is out of range")

    def _set(self, states: Array) -> None:
        self._points[WINDOW:], self._newest = [Point(state).kept for state in states], WINDOW
