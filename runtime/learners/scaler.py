"""Brings a task's own numbers, which may differ in scale by many orders, to one scale."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

LIMIT, REACH = 5.0, 6.0  # standard deviations: of z, and of a reading's pull on μ and σ
SETTLED = 20  # readings, before which σ is too unsure to limit that


class Scaler:
    """z = (x − μ) / σ on the last `sensors` columns, by the running μ and σ of what it has seen.

    A number that has never changed gives 0. So that a sensor's glitch changes little, the least
    and the greatest reading are held out until others pass them, and none counts beyond REACH.
    """

    def __init__(self, sensors: int) -> None:
        self._count = 0
        self._mean, self._squares, self._gain = np.zeros((3, sensors))
        self._extremes = np.full((2, sensors), [[np.inf], [-np.inf]])

    @property
    def terms(self) -> tuple[Array, Array]:
        """μ and 1 / σ."""
        return self._mean, self._gain

    def update(self, sensors: Array) -> None:
        """Welford's rule, which a large mean does not upset."""
        least, greatest = self._extremes
        self._extremes = np.array([np.minimum(least, sensors), np.maximum(greatest, sensors)])
        if least[0] == np.inf:
            return
        self._count += 1
        deviation = np.minimum(np.maximum(sensors, least), greatest) - self._mean
        if self._count == 1:  # of two readings, the smaller is the less likely to be a glitch
            deviation = np.where(abs(sensors) < abs(least), sensors, least)
            self._extremes[:] = deviation
        elif self._count > SETTLED:
            deviation /= np.maximum(abs(deviation) * self._gain / REACH, 1)
        self._mean = self._mean + deviation / self._count
        self._squares = self._squares + deviation**2 * (1 - 1 / self._count)
        self._find_gain()

    def __call__(self, states: Array) -> Array:
        """One state or rows of them, as float32."""
        if not (sensors := len(self._mean)):
            return states.astype(np.float32, copy=False)
        scaled = states.astype(np.float32)
        raw = states[..., -sensors:]
        scaled[..., -sensors:] = ((raw - self._mean) * self._gain).clip(-LIMIT, LIMIT)
        return scaled

    def state(self) -> dict[str, Array]:
        sums = {"count": np.array(self._count), "mean": self._mean, "squares": self._squares}
        return sums | {"extremes": self._extremes}

    def restore(self, state: dict[str, Array]) -> None:
        self._count = int(state["count"])
        self._mean = state["mean"].astype(float).reshape(self._mean.shape)
        self._squares = state["squares"].astype(float).reshape(self._mean.shape)
        self._extremes = state["extremes"].astype(float).reshape(self._extremes.shape)
        self._find_gain()

    def _find_gain(self) -> None:
        spread = np.sqrt(self._squares / max(self._count, 1))
        self._gain = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
