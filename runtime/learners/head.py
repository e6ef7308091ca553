"""A head of two hidden layers. With 16 units in each it is the paper's z."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from dtamer.runtime.learners.interface import Array

BETA2, EPSILON = 0.999, 1e-8  # Adam's
TANH_GAIN = 2.0  # with smaller weights, tanh units begin all but linear, and learn slowly
MAX_GRADIENT = 10.0  # a longer one is cut to this, so that no step size makes plain SGD overflow


class Head:
    """All weights live in the one vector `theta`; `layers` holds (W, b) views of it.

    The units are ReLUs, unless `tanh`. It descends by plain SGD or, given a `momentum`, by Adam,
    which with a momentum of 0 is RMSProp.
    """

    def __init__(
        self,
        sizes: tuple[int, int, int],  # inputs, units in each hidden layer, and outputs
        rng: np.random.Generator,
        step_size: float,
        momentum: float | None,
        tanh: bool = False,
    ) -> None:
        self._step_size, self._momentum, self.tanh = step_size, momentum, tanh
        self._shapes = list(pairwise((*sizes[:2], *sizes[1:])))
        self.theta = np.zeros(sum((rows + 1) * columns for rows, columns in self._shapes))
        self.layers = self.split(self.theta)
        for weight, _ in self.layers:
            weight[:] = rng.uniform(-1, 1, weight.shape) / np.sqrt(len(weight))
        for weight, _ in self.layers[:-1] if tanh else ():
            weight *= TANH_GAIN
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
                slope = 1 - inputs[depth] ** 2 if self.tanh else inputs[depth] > 0
                error = (error @ self.layers[depth][0].T) * slope
        return gradient

    def descend(self, gradient: Array) -> None:
        self._updates += 1
        if self._momentum is None:
            self.theta -= (
                self._step_size * gradient / max(np.linalg.norm(gradient) / MAX_GRADIENT, 1)
            )
            return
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
            summed = activations[-1] @ weight + bias
            activations.append(np.tanh(summed) if self.tanh else np.maximum(summed, 0))
        weight, bias = self.layers[-1]
        return [*activations, activations[-1] @ weight + bias]
