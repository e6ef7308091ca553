"""Fitting the scale of distances to the task.

In a video game the same pictures come round again, and fine differences matter. Before a camera no
picture comes twice, and at that fine scale no lesson would ever be used. So where states do not
recur, distances shrink until the typical state is well within reach of a known cell.
"""

import numpy as np

from dtamer.runtime.learners.interface import Array
from dtamer.runtime.learners.kernel.head import CELLS

REVIEW = 1200  # steps
OLD = 40  # steps. A newer cell is near only because the picture has not moved on
AGAIN, RARE = 0.3, 0.06  # a state this near an old cell recurs; a share of recent steps
FADE = 1 - 1 / 1800  # of that share at each step, so that a still start is soon forgotten
SETTLING = 100  # steps of extra solving after a change, with learning on or off
TOO_FAR, WANTED = 1.5, 0.65  # the last minute's median distance to the nearest old cell


class Zoom:
    def __init__(self) -> None:
        self.factor = 1.0
        self.born = np.zeros(CELLS, np.int64)  # the step at which each cell was made
        self._gaps = np.zeros(REVIEW, np.float32)  # squared
        self._recurred = 0.0
        self.unsettled = 0  # steps

    def review(self, step: int, distances: Array, watched: bool) -> float:
        """Take a step's squared distance to each cell. Return the change of scale, mostly 1."""
        old = distances[self.born < step - OLD]
        self._gaps[step % REVIEW] = gap = min(float(old[old.argmin()]), 1e4) if len(old) else 1e4
        self._recurred = FADE * self._recurred + (1 - FADE) * int(gap < AGAIN**2)
        # Half-way through a minute, so that the head has settled when a lesson ends.
        if not watched or step < REVIEW or step % REVIEW != REVIEW // 2:
            return 1.0
        recurring = self._recurred / (1 - FADE**step) >= RARE
        if recurring or (median := float(np.median(self._gaps))) < TOO_FAR**2:
            return 1.0
        self.factor *= (change := WANTED / median**0.5)
        self.unsettled = SETTLING
        return change

    def state(self) -> dict[str, Array]:
        numbers = {"zoom": self.factor, "recurred": self._recurred, "unsettled": self.unsettled}
        arrays = {"born": self.born, "gaps": self._gaps}
        return {name: np.array(value) for name, value in (numbers | arrays).items()}

    def restore(self, state: dict[str, Array]) -> None:
        self.factor, self._recurred = float(state["zoom"]), float(state["recurred"])
        self.unsettled = int(state["unsettled"])
        self.born[:], self._gaps[:] = state["born"], state["gaps"]
        if not 0 < self.factor <= 1:
            raise ValueError("the zoom is out of range")
