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
AGAIN, RARE = 0.3, 0.06  # a state this near an old cell recurs; a share of all steps
TOO_FAR, WANTED = 1.5, 0.65  # the last minute's median distance to the nearest old cell


class Zoom:
    def __init__(self) -> None:
        self.factor = 1.0
        self.born = np.zeros(CELLS, np.int64)  # the step at which each cell was made
        self._gaps = np.zeros(REVIEW, np.float32)  # squared
        self._recurred = 0

    def review(self, step: int, distances: Array) -> float:
        """Take a step's squared distance to each cell. Return the change of scale, mostly 1."""
        old = self.born[: len(distances)] < step - OLD
        self._gaps[step % REVIEW] = gap = distances[old].min(initial=1e4)
        self._recurred += int(gap < AGAIN**2)
        # Half-way through a minute, so that the head has settled when a lesson ends.
        due = step > REVIEW and step % REVIEW == REVIEW // 2 and self._recurred < RARE * step
        if not due or (median := float(np.median(self._gaps))) < TOO_FAR**2:
            return 1.0
        self.factor *= (change := WANTED / median**0.5)
        return change

    def state(self) -> dict[str, Array]:
        numbers = {"zoom": np.array(self.factor), "recurred": np.array(self._recurred)}
        return numbers | {"born": self.born.copy(), "gaps": self._gaps.copy()}

    def restore(self, state: dict[str, Array]) -> None:
        self.factor, self._recurred = float(state["zoom"]), int(state["recurred"])
        self.born[:], self._gaps[:] = state["born"], state["gaps"]
