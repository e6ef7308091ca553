"""The episodic learner's head: a sparse Gaussian process, fitted one inducing point at a time."""

from dataclasses import dataclass, field

import numpy as np

from dtamer.runtime.learners.interface import Array

VISIT = 1.0  # seconds; the steps near a point within this are one visit
ENTRY = np.dtype([("before", "i4"), ("action", "i4"), ("visits", "i4"), ("visited", "f8")])


@dataclass(frozen=True)
class Settings:
    """A distance is the root mean square of the inputs' differences. A value is in units."""

    capacity: int = 1024  # inducing points
    radius: float = 0.066  # within which a step that goes on with the last action visits one,
    switch_radius: float = 0.028  # and a step that changes the action
    length_scales: list[float] = field(default_factory=lambda: [0.072, 0.35, 0.84])  # of κ's parts
    amplitudes: list[float] = field(default_factory=lambda: [0.5, 1.0, 0.36])
    shared: float = 0.65  # the part of a lesson that is about the state, whatever the action
    action_cost: float = 0.5  # an untried action is taken to be this much worse than the idle one
    least_variance: float = 0.14  # of a point's mean return,
    variance: float = 0.29  # plus this over its visits,
    switch_variance: float = 2.1  # or this
    memory: int = 10  # visits, after which the older ones fade
    evidence: float = 1.3  # for a point's action, of one visit
    evidence_scale: float = 0.043  # the length scale over which that counts
    priority_seconds: float = 400.0  # by which a switch, or three visits, put off an eviction
    least_lifetime: float = 90.0  # seconds; the radii grow while points are evicted sooner


class GaussianProcess:
    """Inducing point j is a state x_j, the action a_j taken there, and the mean return y_j since.

        Q(x, a) = prior_a + Σ_j α_j κ(|x − x_j|) (shared + [a = a_j])

    α solves (K + variance) α = y − prior, so Q is the posterior mean. A step works on every
    point, in use or not, as numpy's cost is by the call more than by the size.
    """

    def __init__(self, inputs: int, actions: int, idle: int | None, settings: Settings) -> None:
        self._settings, count = settings, settings.capacity
        self.size = 0
        self.prior = -settings.action_cost * (np.arange(actions) != idle)
        self.amplitudes = np.array(settings.amplitudes, np.float32)
        self.points = np.zeros((inputs, count), np.float32)
        self.lengths = np.zeros(count, np.float32)  # squared
        self.weights = np.zeros(count, np.float32)  # α
        self.coupling = np.zeros((actions, count), np.float32)  # shared + [a = a_j]
        self.evidence = np.zeros((actions, count), np.float32)
        self.variances = np.zeros(count)
        self._entries = np.zeros(count, ENTRY)
        self._returns, self._fitted = np.zeros((2, count))  # y, and prior + K α
        self._precondition = np.zeros(count)  # 1 / √(K_jj + variance_j)
        self._diagonal = float(self.amplitudes.sum()) * (1 + settings.shared)
        self._set_stretch(1.0)

    def distances(self, point: Array) -> Array:
        """Squared, to every inducing point."""
        return np.maximum((-2 * point).dot(self.points) + self.lengths + point.dot(point), 0)

    def kernel(self, distances: Array) -> tuple[Array, Array]:
        """κ = Σ amplitude × (1 + d² / scale²)⁻⁴, and the same curve at the evidence's scale."""
        parts = 1 / (1 + self.rates * distances)
        parts *= parts
        parts *= parts
        return self.amplitudes.dot(parts[:-1]), parts[-1]

    def predict(self, point: Array) -> tuple[Array, Array]:
        """Each action's Q, and the evidence for it."""
        kernel, near = self.kernel(self.distances(point))
        return self.prior + self.coupling.dot(kernel * self.weights), self.evidence.dot(near)

    def visit(self, t: float, point: Array, before: int, action: int, value: float) -> None:
        """Take in the return of a step, which followed the action `before`."""
        settings, entries, distances = self._settings, self._entries, self.distances(point)
        radius = self.stretch * (settings.radius if action == before else settings.switch_radius)
        near = np.flatnonzero(distances[: self.size] < radius**2)
        near = near[(entries["action"][near] == action) & (entries["before"][near] == before)]
        if len(near):
            index = int(near[distances[near].argmin()])
        else:
            index = self._vacate(t)
            entries[index], distances[index] = (before, action, 0, -np.inf), 0
            self._place(index, point)
            row = self.kernel(distances)[0] * self.coupling[action]
            self._fitted[index] = self.prior[action] + row.dot(self.weights)
        *_, visits, visited = entries[index].item()
        if t - visited > VISIT:
            share = 1 / min(visits + 1, settings.memory)
            self._returns[index] += share * (value - self._returns[index])
            entries[index] = before, action, visits + 1, t
            self._weigh(index)

    def improve(self, mean: float, unit: float) -> None:
        """One Gauss-Seidel step on the largest residual, with y measured from `mean` in `unit`s."""
        errors = (self._returns - mean) / unit - self._fitted - self.variances * self.weights
        errors *= self._precondition
        index = int(abs(errors).argmax())
        if abs(errors[index]) > 0.05:
            self._add(index, errors[index] * self._precondition[index])

    def state(self) -> dict[str, Array]:
        arrays = {"points": self.points.T, "entries": self._entries, "weights": self.weights}
        arrays |= {"returns": self._returns, "fitted": self._fitted}
        used = {name: array[: self.size].copy() for name, array in arrays.items()}
        return used | {"stretch": np.array(self.stretch)}

    def restore(self, state: dict[str, Array]) -> None:
        self.size = size = len(state["entries"])
        self._entries[:size], self.weights[:size] = state["entries"], state["weights"]
        self._returns[:size], self._fitted[:size] = state["returns"], state["fitted"]
        if not (state["stretch"] >= 1 and (self._entries["visits"][:size] > 0).all()):
            raise ValueError("an inducing point is out of range")
        self._set_stretch(float(state["stretch"]))
        for index, point in zip(range(size), state["points"], strict=True):
            self._place(index, point)
            self._weigh(index)

    def _vacate(self, t: float) -> int:
        """A free place, or else that of the point with the lowest priority.

        Where no state comes twice, as before a camera, the radii grow so that points last.
        """
        settings, entries = self._settings, self._entries
        if self.size < len(entries):
            self.size += 1
            return self.size - 1
        priority = 0.3 * np.minimum(entries["visits"], settings.memory)
        priority += entries["action"] != entries["before"]
        index = int((entries["visited"] + settings.priority_seconds * priority).argmin())
        early = t - entries["visited"][index] < settings.least_lifetime
        self._set_stretch(max(self.stretch * (1.001 if early else 1 / 1.001), 1))
        self._add(index, -self.weights[index])
        return index

    def _set_stretch(self, stretch: float) -> None:
        """It multiplies the radii and the evidence's length scale."""
        scales = *self._settings.length_scales, self._settings.evidence_scale * stretch
        self.stretch, self.rates = stretch, 1 / np.square(scales, dtype=np.float32)[:, None]

    def _place(self, index: int, point: Array) -> None:
        self.points[:, index], self.lengths[index] = point, np.square(point, dtype=float).sum()
        self.coupling[:, index], self.evidence[:, index] = self._settings.shared, 0
        self.coupling[self._entries["action"][index], index] += 1

    def _weigh(self, index: int) -> None:
        """Bring a point's variance and evidence into line with its visits."""
        settings, (before, action, visits, _) = self._settings, self._entries[index].item()
        variance = settings.variance if action == before else settings.switch_variance
        variance = settings.least_variance + variance / min(visits, settings.memory)
        self.variances[index] = variance
        self._precondition[index] = (self._diagonal + variance) ** -0.5
        self.evidence[action, index] = settings.evidence * visits**0.5

    def _add(self, index: int, weight: float) -> None:
        """Add to one α, and keep K α in step."""
        kernel = self.kernel(self.distances(self.points[:, index].copy()))[0]
        self._fitted += weight * kernel * self.coupling[self._entries["action"][index]]
        self.weights[index] += weight
