"""Brings a task's own numbers, which may differ in scale by many orders, to one scale."""

import numpy as np

from dtamer.runtime.learners.interface import Array

LIMIT = 5.0  # standard deviations


class Scaler:
    """z = (x − μ) / σ on the last `sensors` columns, by the running μ and σ of what it has seen.

    A number that has never changed gives 0.
    """

    def __init__(self, sensors: int) -> None:
        self._count = 0
        self._mean, self._squares, self._gain = np.zeros((3, sensors))

    @property
    def terms(self) -> tuple[Array, Array]:
        """μ and 1 / σ."""
        return self._mean, self._gain

    def update(self, sensors: Array) -> None:
        """Welford's rule, which a large mean does not upset."""
        self._count += 1
        deviation = sensors - self._mean
        self._mean = self._mean + deviation / self._count
        self._squares = self._squares + deviation * (sensors - self._mean)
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
        return {"count": np.array(self._count), "mean": self._mean, "squares": self._squares}

    def restore(self, state: dict[str, Array]) -> None:
        self._count = int(state["count"])
        self._mean = state["mean"].astype(float).reshape(self._mean.shape)
        self._squares = state["squares"].astype(float).reshape(self._mean.shape)
        self._find_gain()

    def _find_gain(self) -> None:
        spread = np.sqrt(self._squares / max(self._count, 1))
        self._gain = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
