"""The judged learner's head: a few small networks, whose outputs are averaged."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from dtamer.runtime.learners.interface import Array
from dtamer.runtime.learners.settings import Range, Share, StepSize, Weight

BETA1, BETA2, EPSILON = 0.9, 0.99, 1e-8  # Adam
MANY = 24  # inputs. Past this the priors grow no stronger, and the steps shrink as 1 / √inputs
SMALL = 0.1  # the squared norm under which the sparse priors are Gaussian
PRIOR_VERDICTS, SPARSE_VERDICTS = 10, 200  # added to the count, so that no prior rules at first


@dataclass(frozen=True)
class Settings:
    members: Annotated[int, Range(1, 16)] = 4
    rank: Annotated[int, Range(1, 64)] = 16  # linear mixtures of the inputs
    hidden: Annotated[int, Range(1, 256)] = 32  # ReLUs
    decay: Weight = 0.3  # the Gaussian prior's precision, at 12 inputs
    sparsity: Weight = 2.7  # and the weight of the prior that few of those matter
    step_size: StepSize = 0.04  # up to MANY inputs
    averaging: Share = 0.98  # an update, of the weights that act when learning is off


class Ensemble:
    """Each member is z = x P, h = relu(z W + b) and y = (h U + z L) × scale + c.

    All weights live in one vector, `theta`, and `average` is its running mean. `offset_decay` is
    the prior's precision for each c, and `steadiness` the weight of the prior that few outputs
    depend on x at all.
    """

    def __init__(
        self,
        inputs: int,
        scale: Array,
        offset_decay: Array,
        steadiness: float,
        settings: Settings,
        rng: np.random.Generator,
    ) -> None:
        self.scale = scale.astype(np.float32)
        self._steadiness, self._settings = steadiness, settings
        rank, hidden, outputs = settings.rank, settings.hidden, len(scale)
        shapes = (inputs, rank), (rank, hidden), (1, hidden), (hidden, outputs), (rank, outputs)
        self._shapes = [(settings.members, *shape) for shape in (*shapes, (1, outputs))]
        vectors = np.zeros((5, sum(map(math.prod, self._shapes))), np.float32)
        self.theta, self.average, self._decay, self.momentum, self.square = vectors
        self.layers, self.averaged_layers = self.split(self.theta), self.split(self.average)
        spreads = 0.5 / math.sqrt(max(inputs, 10)), 1 / math.sqrt(rank), 0.3
        for layer, spread in zip(self.layers[:3], spreads, strict=True):
            layer[:] = rng.normal(0, spread, layer.shape)
        crowd = min(inputs, MANY) / 12  # the more inputs, the smaller the share that matter
        self._decay[:], self._sparsity = settings.decay * crowd**0.4, settings.sparsity * crowd
        self.split(self._decay)[-1][:] = offset_decay
        self._step_size, self.updates = settings.step_size * math.sqrt(MANY / max(inputs, MANY)), 0

    def split(self, vector: Array) -> list[Array]:
        """Views of P, W, b, U, L and c, each with the members on its first axis."""
        parts = np.split(vector, np.cumsum([math.prod(shape) for shape in self._shapes[:-1]]))
        return [part.reshape(shape) for part, shape in zip(parts, self._shapes, strict=True)]

    def forward(self, layers: list[Array], inputs: Array) -> tuple[Array, Array, Array]:
        """z, h and y of each member, for rows of inputs."""
        projection, weight, bias, top, skip, offset = layers
        mixed = inputs @ projection
        hidden = np.maximum(mixed @ weight + bias, 0)
        return mixed, hidden, (hidden @ top + mixed @ skip) * self.scale + offset

    def gradient(
        self, inputs: Array, mixed: Array, hidden: Array, error: Array, verdicts: float
    ) -> Array:
        """∇ of the negative log posterior for each of so many verdicts, from ∂ loss / ∂ y.

        The prior is Σ decay × θ²/2 + Σ_inputs sparsity × log(‖P_j‖² + SMALL) / 2, and the same
        with `steadiness` for each output's columns of U and L.
        """
        projection, weight, _, top, skip, _ = self.layers
        d_top = error * self.scale
        d_hidden = (d_top @ top.swapaxes(1, 2)) * (hidden > 0)
        d_mixed = d_hidden @ weight.swapaxes(1, 2) + d_top @ skip.swapaxes(1, 2)
        sparse, across = 1 / (verdicts + SPARSE_VERDICTS), mixed.swapaxes(1, 2)
        rows = sparse * self._sparsity / (np.square(projection).sum(2)[..., None] + SMALL)
        sizes = np.square(top).sum(1) + np.square(skip).sum(1) + SMALL
        columns = sparse * self._steadiness / sizes[:, None]
        parts = (
            *(inputs.T @ d_mixed + rows * projection, across @ d_hidden, d_hidden.sum(1)),
            *(hidden.swapaxes(1, 2) @ d_top + columns * top, across @ d_top + columns * skip),
            error.sum(1),
        )
        return np.concatenate(parts, None) + self._decay * self.theta / (verdicts + PRIOR_VERDICTS)

    def descend(self, gradient: Array, pace: float = 1) -> None:
        self.updates += 1
        self.momentum += (1 - BETA1) * (gradient - self.momentum)
        self.square += (1 - BETA2) * (gradient**2 - self.square)
        unbias = math.sqrt(1 - BETA2**self.updates) / (1 - BETA1**self.updates)
        step = pace * self._step_size * unbias
        self.theta -= step * self.momentum / (np.sqrt(self.square) + EPSILON)
        share = max(1 - self._settings.averaging, 5 / (self.updates + 4))
        self.average += share * (self.theta - self.average)

    def begin_at(self, weights: Array) -> None:
        self.theta[:], self.average[:], self.momentum[:] = weights, weights, 0
