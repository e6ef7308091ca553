"""A linear layer over kernel features, which is the mean of a Gaussian process.

A cell j is a state x_j, the action p_j taken just before it and the action a_j taken in it:

    Q(x, p, a) = −EFFORT [a ≠ idle] + Σ_j α_j κ(|x − x_j|) c(p, a; p_j, a_j)

α solves (K + noise) α = targets, where K holds κ c between cells.
"""

import numpy as np

from dtamer.runtime.learners.interface import Array
from dtamer.runtime.learners.kernel.points import Point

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
_LEAST = -30  # exponent, as denormal numbers are slow
_ALL_LEAST = np.full((len(WIDTHS), CELLS), _LEAST, np.float32)  # thrice as fast to compare with
_UNUSED = 1e9  # the squared distance to a cell that is not in use
_HEIGHTS = np.array(HEIGHTS, np.float32)
_PEAK = sum(HEIGHTS) + EVERYWHERE
_ARRAYS = ("centres", "lengths", "pairs", "weights", "fitted", "evidence")


class KernelHead:
    """A step works on all CELLS, in use or not: numpy's cost is by the call more than the size."""

    def __init__(self, inputs: int, actions: int, idle: int = 0) -> None:
        self.size, self._actions = 0, actions
        self._points = np.zeros((inputs + 2, CELLS), np.float32)  # a column is a Point's `kept`
        self._points[-2], self._points[-1] = _UNUSED, 1
        self.centres, self.lengths = self._points[:-2].T, self._points[-2]
        self.pairs = np.zeros(CELLS, np.int64)  # p_j × actions + a_j
        self.weights = np.zeros(CELLS, np.float32)  # α
        self.fitted = np.zeros(CELLS)  # K α
        self.evidence = np.zeros(CELLS, np.float32)
        before, action = np.divmod(np.arange(actions**2), actions)
        self._is_switch, self._prior = before != action, -EFFORT * (action != idle)
        # Tables by pair, and each cell's column of them, which makes a prediction one product.
        same = before[:, None] == before
        own = np.where(same, 1, OWN_ACROSS) * (action[:, None] == action)
        coupling = own + SHARED * np.where(same, 1, SHARED_ACROSS)
        apart = _UNUSED * (1 - np.eye(actions**2))  # puts another pair's cells out of `find`'s way
        self._tables = np.array([coupling, SURENESS * own**2 / _PEAK**4, apart], np.float32)
        self._columns = np.zeros((3, actions**2, CELLS), np.float32)

    @property
    def switches(self) -> Array:
        """Whether each cell changes the action."""
        return self._is_switch[self.pairs[: self.size]]

    def compare(self, point: Point) -> tuple[Array, Array]:
        """The squared distance to each cell, and κ of it."""
        distances = point.probe.dot(self._points)
        return distances, _kappa(distances, _ALL_LEAST)

    def predict(self, nearness: Array, before: int) -> tuple[list[float], list[float]]:
        """Each action's value, and the doubt about it: 1 where it is untried, falling to 0."""
        pairs = slice(before * self._actions, (before + 1) * self._actions)
        values = self._columns[0, pairs].dot(nearness * self.weights)
        overlap = nearness * nearness
        tries = self._columns[1, pairs].dot(overlap * overlap * self.evidence)
        doubts = [(1 + count) ** -0.5 for count in tries.tolist()]
        return (values + self._prior[pairs]).tolist(), doubts

    def find(self, distances: Array, before: int, action: int) -> int | None:
        """The cell that a step falls in, if any."""
        radius = RADIUS if action == before else SWITCH_RADIUS
        alike = distances + self._columns[2, before * self._actions + action]
        cell = int(alike.argmin())
        return cell if alike[cell] < radius**2 else None

    def place(self, cell: int, point: Point, nearness: Array, before: int, action: int) -> None:
        """Make a cell, as a new last one or in place of an old one."""
        pair = before * self._actions + action
        if self.weights[cell]:
            row = self.compare(Point(self.centres[cell]))[1] * self._columns[0, self.pairs[cell]]
            self.fitted -= self.weights[cell] * row
            self.weights[cell] = 0
        self.fitted[cell] = (nearness * self._columns[0, pair]).dot(self.weights)
        self._points[:, cell] = point.kept
        self.pairs[cell], self.evidence[cell] = pair, FIRST_SIGHT
        self._columns[..., cell] = self._tables[..., pair]
        self.size = max(self.size, cell + 1)

    def rescale(self, change: float) -> None:
        """Multiply all distances. The targets stand, and `improve` solves for them afresh."""
        self.centres *= change
        self.lengths[: self.size] *= change**2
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
        if (self.evidence < 0).any():
            raise ValueError("a cell's evidence is out of range")

    def _rows(self, cells: Array) -> Array:
        """These rows of K, which is never stored."""
        n, probes = self.size, -2 * self._points[:, cells]
        probes[-2], probes[-1] = 1, self.lengths[cells]
        nearness = _kappa((probes.T @ self._points[:, :n]).ravel(), _LEAST).reshape(-1, n)
        return nearness * self._columns[0, self.pairs[cells], :n]


def _kappa(distances: Array, least: Array | float) -> Array:
    exponents = _RATES.dot(distances[None])
    np.maximum(exponents, least, out=exponents)
    return _HEIGHTS.dot(np.exp(exponents, out=exponents)) + EVERYWHERE
