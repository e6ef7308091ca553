"""A linear layer over kernel features, which is the mean of a Gaussian process.

A cell j is a state x_j, the action p_j taken just before it and the action a_j taken in it:

    Q(x, p, a) = −EFFORT [a ≠ 0] + Σ_j α_j κ(|x − x_j|) c(p, a; p_j, a_j)

α solves (K + noise) α = targets, where K holds κ c between cells.
"""

import numpy as np

from dtamer.runtime.learners.interface import Array

CELLS = 1200
RADIUS, SWITCH_RADIUS = 1.25, 0.55  # of a cell that goes on with an action, and one that changes it
WIDTHS, HEIGHTS = (0.7, 2.35, 6.0), (0.6, 1.0, 0.23)  # κ is the sum of three Gaussians,
EVERYWHERE = 0.06  # and of this, which lets a lesson reach states unlike any seen
SHARED = 1.0  # the part of c that all actions share: how good the state is
SHARED_ACROSS, OWN_ACROSS = 0.85, 0.6  # what is left of the two parts when p ≠ p_j
EFFORT = 0.5  # an untried action is taken to be this much worse than idling
NOISE_FLOOR, NOISE, SWITCH_NOISE = 0.1, 0.65, 1.2  # variances; the last two are of one step
INDEPENDENCE = 0.7  # n steps in a cell share presses, so they count as n to this power
SURENESS, FIRST_SIGHT = 1.1, 0.3  # how fast doubt falls, and what a try counts before any press
BLOCK = 16  # cells solved for at a time

_RATES = -0.5 / np.square(WIDTHS, dtype=np.float32)[:, None]
_HEIGHTS = np.array(HEIGHTS, np.float32)
_PEAK = sum(HEIGHTS) + EVERYWHERE
_ARRAYS = ("centres", "lengths", "pairs", "weights", "fitted", "evidence")


class KernelHead:
    def __init__(self, inputs: int, actions: int) -> None:
        self.size, self._actions = 0, actions
        self.centres = np.zeros((CELLS, inputs), np.float32)
        self.lengths = np.zeros(CELLS, np.float32)  # squared
        self.pairs = np.zeros(CELLS, np.int64)  # p_j × actions + a_j
        self.weights = np.zeros(CELLS, np.float32)  # α
        self.fitted = np.zeros(CELLS)  # K α
        self.evidence = np.zeros(CELLS, np.float32)
        before, action = np.divmod(np.arange(actions**2), actions)
        self._is_switch, self._prior = before != action, -EFFORT * (action != 0)
        # Tables by pair, and each cell's column of them, which makes a prediction one product.
        same = before[:, None] == before
        own = np.where(same, 1, OWN_ACROSS) * (action[:, None] == action)
        coupling = own + SHARED * np.where(same, 1, SHARED_ACROSS)
        self._tables = np.array([coupling, SURENESS * own**2 / _PEAK**4], np.float32)
        self._columns = np.zeros((2, actions**2, CELLS), np.float32)

    @property
    def switches(self) -> Array:
        """Whether each cell changes the action."""
        return self._is_switch[self.pairs[: self.size]]

    def compare(self, x: Array) -> tuple[Array, Array]:
        """The squared distance from x to each cell, and κ of it."""
        n = self.size
        distances = self.centres[:n] @ (-2 * x)
        distances += self.lengths[:n]
        distances += x @ x
        return distances, _kappa(distances)

    def predict(self, nearness: Array, before: int) -> tuple[Array, Array]:
        """Each action's value, and the doubt about it: 1 where it is untried, falling to 0."""
        n, pairs = self.size, slice(before * self._actions, (before + 1) * self._actions)
        values = self._columns[0, pairs, :n] @ (nearness * self.weights[:n])
        overlap = np.square(np.square(nearness))
        tries = self._columns[1, pairs, :n] @ (overlap * self.evidence[:n])
        return values + self._prior[pairs], (1 + tries) ** -0.5

    def find(self, distances: Array, before: int, action: int) -> int | None:
        """The cell that a step falls in, if any."""
        radius = RADIUS if action == before else SWITCH_RADIUS
        pair = before * self._actions + action
        [inside] = np.nonzero((distances < radius**2) & (self.pairs[: self.size] == pair))
        return int(inside[distances[inside].argmin()]) if len(inside) else None

    def place(self, cell: int, x: Array, nearness: Array, before: int, action: int) -> None:
        """Make a cell, as a new last one or in place of an old one."""
        n, pair = self.size, before * self._actions + action
        if self.weights[cell]:
            self.fitted[:n] -= self.weights[cell] * self._rows(np.array([cell]))[0]
            self.weights[cell] = 0
        self.fitted[cell] = (nearness * self._columns[0, pair, :n]) @ self.weights[:n]
        self.centres[cell], self.lengths[cell] = x, x @ x
        self.pairs[cell], self.evidence[cell] = pair, FIRST_SIGHT
        self._columns[..., cell] = self._tables[..., pair]
        self.size = max(n, cell + 1)

    def rescale(self, change: float) -> None:
        """Multiply all distances. The targets stand, and `improve` solves for them afresh."""
        self.centres *= change
        self.lengths *= change**2
        self.weights[:] = self.fitted[:] = 0

    def improve(self, targets: Array, counts: Array) -> None:
        """One step of block Gauss-Seidel: solve exactly for the cells that are most wrong."""
        n = self.size
        pairs = self.pairs[:n]
        worth = np.minimum(counts, counts**INDEPENDENCE) + 1e-4
        noise = NOISE_FLOOR + np.where(self.switches, SWITCH_NOISE, NOISE) / worth
        self.evidence[:n] = FIRST_SIGHT + 1 / noise
        errors = targets - self._prior[pairs] - self.fitted[:n] - noise * self.weights[:n]
        gains = errors**2 / (noise + _PEAK * (1 + SHARED))
        block = np.argpartition(-gains, min(BLOCK, n - 1))[:BLOCK]
        rows = self._rows(block)
        old = self.weights[block]
        self.weights[block] += np.linalg.solve(
            rows[:, block] + np.diag(noise[block]), errors[block]
        )
        self.fitted[:n] += (self.weights[block] - old) @ rows

    def state(self) -> dict[str, Array]:
        return {name: getattr(self, name)[: self.size].copy() for name in _ARRAYS}

    def restore(self, state: dict[str, Array]) -> None:
        self.size = len(state["centres"])
        for name in _ARRAYS:
            getattr(self, name)[: self.size] = state[name]
        self._columns[:] = self._tables[..., self.pairs]

    def _rows(self, cells: Array) -> Array:
        """These rows of K, which is never stored."""
        n = self.size
        distances = (-2 * self.centres[cells]) @ self.centres[:n].T
        distances += self.lengths[:n]
        distances += self.lengths[cells, None]
        return _kappa(distances.ravel()).reshape(-1, n) * self._columns[0, self.pairs[cells], :n]


def _kappa(distances: Array) -> Array:
    exponents = _RATES * distances
    np.maximum(exponents, -30, out=exponents)  # denormal numbers are slow
    return _HEIGHTS @ np.exp(exponents, out=exponents) + EVERYWHERE
