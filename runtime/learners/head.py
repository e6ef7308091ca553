"""The paper's head z: two hidden layers of 16 ReLUs and one output an action."""

from itertools import pairwise

import numpy as np

from dtamer.runtime.learners.interface import Array

HIDDEN = (16, 16)
BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8  # Adam's


class Head:
    """All weights live in the one vector `theta`; `layers` holds (W, b) views of it."""

    def __init__(
        self, inputs: int, actions: int, rng: np.random.Generator, step_size: float
    ) -> None:
        self._step_size = step_size
        self._shapes = list(pairwise((inputs, *HIDDEN, actions)))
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
        *inputs, output = self._forward(states)
        taken = np.arange(len(states)), actions
        error = np.zeros_like(output)
        error[taken] = 2 * weights * (output[taken] - targets)
        gradient = np.empty_like(self.theta)
        for depth, (d_weight, d_bias) in reversed(list(enumerate(self.split(gradient)))):
            d_weight[:], d_bias[:] = inputs[depth].T @ error, error.sum(0)
            if depth:
                error = (error @ self.layers[depth][0].T) * (inputs[depth] > 0)
        return gradient

    def descend(self, gradient: Array) -> None:
        self._updates += 1
        mean, square = self._moments
        mean += (1 - BETA1) * (gradient - mean)
        square += (1 - BETA2) * (gradient**2 - square)
        scale = np.sqrt(square / (1 - BETA2**self._updates)) + EPSILON
        self.theta -= self._step_size * mean / (1 - BETA1**self._updates) / scale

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
