"""Three quick presses of "bad" mean "not that again": the next time round, it does something else.

The ledger averages over about ten visits, so that a wrong key does no lasting harm. That is too
slow for a person who has changed their mind. An objection acts at once, and is then spent.
"""

import numpy as np

from dtamer.runtime.learners.interface import Array

PRESSES, BURST = 3, 1.5  # this many in a row, within these seconds
REACH = range(4, 30)  # the steps objected to, counted back from the first press
STEPS_A_SECOND = 20
NEAR = 1.25
PATIENCE, HEED = 1200, 40  # steps for which it waits to be needed, and for which it then holds


class Objection:
    def __init__(self, inputs: int, actions: int) -> None:
        self._choices = actions
        self._states = np.zeros((len(REACH), inputs), np.float32)
        self._actions = np.full(len(REACH), actions)  # which marks an empty place
        self._burst = np.zeros(0)  # the times of the last bad presses
        self._left = 0  # steps
        self._later = 0  # presses since it was made

    def hear(self, value: float, t: float, now: float, states: Array, actions: list[int]) -> None:
        """Take a press, given the recent steps, newest first."""
        self._burst = np.append(self._burst[1 - PRESSES :], t) if value < 0 else np.zeros(0)
        self._later += 1
        if len(self._burst) == PRESSES and np.ptp(self._burst) <= BURST:
            since = round(np.clip((now - self._burst.min()) * STEPS_A_SECOND, 0, len(states)))
            steps = np.add(REACH, since)
            self._states[:] = states.take(steps, 0, mode="clip")
            self._actions[:] = np.append(actions, self._choices).take(steps, mode="clip")
            self._burst, self._left, self._later = np.zeros(0), PATIENCE, 0

    def undo(self) -> None:
        if self._later:
            self._burst, self._later = self._burst[:-1], self._later - 1
        else:
            self.withdraw()

    def withdraw(self) -> None:
        self._burst, self._left = np.zeros(0), 0

    def against(self, x: Array) -> set[int]:
        """The actions objected to in this step."""
        if not self._left:
            return set()
        self._left -= 1
        gaps = self._states - x
        objected = set(self._actions[np.vecdot(gaps, gaps) < NEAR**2].tolist()) - {self._choices}
        if objected:
            self._left = min(self._left, HEED)
        return objected

    def state(self) -> dict[str, Array]:
        return {
            "objected_states": self._states.copy(),
            "objected_actions": self._actions.copy(),
            "objection": np.array([self._left, self._later]),
            "burst": self._burst,
        }

    def restore(self, state: dict[str, Array]) -> None:
        self._states[:], self._actions[:] = state["objected_states"], state["objected_actions"]
        (self._left, self._later), self._burst = state["objection"].tolist(), state["burst"]
        if not np.isin(self._actions, range(self._choices + 1)).all():
            raise ValueError("an objected action is out of range")
