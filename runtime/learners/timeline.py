"""The steps that a press may be about."""

import numpy as np

from dtamer.runtime.learners.credit import Delay
from dtamer.runtime.learners.interface import Array
from dtamer.runtime.learners.table import Table

# A press y_j = (h, t_f), with the range of steps that makes its D_j.
PRESS = np.dtype([("value", "f8"), ("t", "f8"), ("first", "i8"), ("stop", "i8")])


def credited(presses: Array) -> tuple[Array, Array]:
    """The steps of each of these presses in turn, and beside each step its press."""
    steps = np.concatenate([np.arange(press["first"], press["stop"]) for press in presses])
    return steps, presses.repeat(presses["stop"] - presses["first"])


class Timeline:
    """The (a_i, t_i, t_i+1) of the paper's x_i. The newest step lasts until it is closed."""

    def __init__(self, delay: Delay, axes: int = 0) -> None:
        self.delay = delay
        self.actions = Table((axes,), np.float32) if axes else Table((), np.int16)
        self._starts = Table((), np.float64)
        self._ends = Table((), np.float64)

    def __len__(self) -> int:
        return len(self.actions)

    def close(self, t: float) -> float:
        """Return when the step that this ends began, or t if there is none."""
        if not (len(self) and self._ends.rows[-1] == np.inf):
            return t
        self._ends.rows[-1] = t
        return float(self._starts.rows[-1])

    def open(self, action: int | Array, t: float) -> None:
        self.actions.append(action)
        self._starts.append(t)
        self._ends.append(np.inf)

    def amend(self, action: int | Array) -> None:
        self.actions.rows[-1] = action

    def window(self, pressed: float) -> tuple[int, int]:
        """The range of steps whose weight is not zero."""
        first = np.searchsorted(self._ends.rows, pressed - self.delay.longest, "right")
        stop = np.searchsorted(self._starts.rows, pressed - self.delay.shortest, "left")
        return int(first), int(max(first, stop))

    def weights(self, steps: Array, pressed: float | Array) -> Array:
        return self.delay.weights(self._starts.rows[steps], self._ends.rows[steps], pressed)

    def state(self) -> dict[str, Array]:
        return {name: table.rows.copy() for name, table in self._tables().items()}

    def restore(self, state: dict[str, Array]) -> None:
        for name, table in self._tables().items():
            table.replace(state[name])

    def _tables(self) -> dict[str, Table]:
        return {"actions": self.actions, "starts": self._starts, "ends": self._ends}
