"""A head of two hidden layers of ReLUs. With 16 units in each it is the paper's z."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from dtamer.runtime.learners.interface import Array

BETA2, EPSILON = 0.999, 1e-8  # Adam's, which without momentum is RMSProp


class Head:
    """All weights live in the one vector `theta`; `layers` holds (W, b) views of it."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        rng: np.random.Generator,
        step_size: float,
        hidden: int = 16,
        momentum: float = 0.9,
    ) -> None:
        self._step_size, self._momentum = step_size, momentum
        self._shapes = list(pairwise((inputs, hidden, hidden, outputs)))
        self.theta = np.zeros(sum((rows + 1) * columns for rows, columns in self._shapes))
        self.layers = self.split(self.theta)
        for weight, _ in self.layers:
            weight[:] = rng.uniform(-1, 1, weight.shape) / np.sqrt(len(weight))
        self._moments = np.zeros((2, len(self.theta)))
        self._updates = 0

    def split(self, vector: Array) -> list[tuple[Array, Array]]:
        layers, start = [], 0
        for rows, columns in self._shapes:
            block = vector[start : start + (rows + 1) * columns].reshape(rows + 1, columns)
            layers.append((block[:-1], block[-1]))
            start += block.size
        return layers

    def predict(self, states: Array) -> Array:
        return self._forward(states)[-1]

    def gradient(self, states: Array, actions: Array, targets: Array, weights: Array) -> Array:
        """∇ of the weighted squared loss, Σ w (Ĥ(s, a) − h)²."""
        weighted = 2 * weights[:, None] * np.eye(self._shapes[-1][1])[actions]
        return self.backward(states, lambda output: weighted * (output - targets[:, None]))

    def backward(self, states: Array, slopes: Callable[[Array], Array]) -> Array:
        """∇ of a loss that has these slopes at the outputs."""
        *inputs, output = self._forward(states)
        error = slopes(output)
        gradient = np.empty_like(self.theta)
        for depth, (d_weight, d_bias) in reversed(list(enumerate(self.split(gradient)))):
            d_weight[:], d_bias[:] = inputs[depth].T @ error, error.sum(0)
            if depth:
                error = (error @ self.layers[depth][0].T) * (inputs[depth] > 0)
        return gradient

    def descend(self, gradient: Array) -> None:
        self._updates += 1
        mean, square = self._moments
        mean += (1 - self._momentum) * (gradient - mean)
        square += (1 - BETA2) * (gradient**2 - square)
        scale = np.sqrt(square / (1 - BETA2**self._updates)) + EPSILON
        self.theta -= self._step_size * mean / (1 - self._momentum**self._updates) / scale

    def state(self) -> dict[str, Array]:
        return {
            "theta": self.theta.copy(),
            "moments": self._moments.copy(),
            "updates": np.array(self._updates),
        }

    def restore(self, state: dict[str, Array]) -> None:
        self.theta[:], self._moments[:] = state["theta"], state["moments"]
        self._updates = int(state["updates"])

    def _forward(self, states: Array) -> list[Array]:
        activations = [states.astype(np.float64)]
        for weight, bias in self.layers[:-1]:
            activations.append(np.maximum(activations[-1] @ weight + bias, 0))
        weight, bias = self.layers[-1]
        return [*activations, activations[-1] @ weight + bias]
