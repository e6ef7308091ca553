"""What each axis does to the state, by linear regression on the agent's own steps."""

import numpy as np

from dtamer.runtime.learners.interface import Array

CAPACITY = 2000  # steps
MAX_CAUSES = 64  # inputs that A has rows for, which bounds the cost of a fit


class Dynamics:
    """dx/dt ≈ x A + a B + c. `effects` is B. A and c only keep the task's own motion out of it."""

    def __init__(self, inputs: int, axes: int) -> None:
        self.effects = np.zeros((axes, inputs), np.float32)
        self.steps = np.zeros((CAPACITY, axes + min(inputs, MAX_CAUSES) + inputs), np.float32)
        self.count = 0

    def add(self, point: Array, action: Array, velocity: Array) -> None:
        self.steps[self.count % CAPACITY] = np.concatenate([action, point[:MAX_CAUSES], velocity])
        self.count += 1

    def fit(self) -> None:
        axes, inputs = self.effects.shape
        steps = self.steps[: self.count] - self.steps[: self.count].mean(0)
        causes, velocities = steps[:, :-inputs], steps[:, -inputs:]
        ridge = np.diag([1.0] * axes + [1e-3 * len(steps) / inputs] * min(inputs, MAX_CAUSES))
        self.effects[:] = np.linalg.solve(causes.T @ causes + ridge, causes.T @ velocities)[:axes]
