"""The episodic learner's head: a sparse Gaussian process, fitted one inducing point at a time."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np

from dtamer.runtime.learners.change import contradicted
from dtamer.runtime.learners.interface import Array
from dtamer.runtime.learners.settings import Positive, Range, Share, Weight

VISIT = 1.0  # seconds; the steps near a point within this are one visit
MEMORY = 16  # visits that a point keeps
NEVER = -1e18  # the time of a visit that has not been made
TOLERANCE = 0.05  # standard deviations, within which a point is fitted
DRIFT = 0.02  # the distance within which a point is where its state now belongs

Parts = Annotated[list[float], Range(0.001, 100)]  # a number for each of κ's


@dataclass(frozen=True)
class Settings:
    """A distance is the root mean square of the inputs' differences. A value is in units."""

    capacity: Annotated[int, Range(16, 8192)] = 1024  # inducing points
    radius: Weight = 0.065  # within which a step that goes on with the last action visits one,
    switch_radius: Weight = 0.027  # and a step that changes the action
    length_scales: Parts = field(default_factory=lambda: [0.08, 0.54, 1.7])
    amplitudes: Parts = field(default_factory=lambda: [0.41, 0.54, 0.65])
    crowding: Share = 0.45  # every length is multiplied by (2 / inputs) to this
    shared: Weight = 0.88  # the part of a lesson that is about the state, whatever the action
    least_variance: Positive = 0.08  # of a point's mean return,
    variance: Weight = 1.9  # plus this over its visits,
    switch_variance: Weight = 3.0  # or this
    evidence: Weight = 0.88  # for a point's action, of one visit,
    evidence_power: Share = 0.65  # which grows as this power of its visits
    evidence_scale: Positive = 0.069  # the length scale over which that counts
    priority_seconds: Positive = 400.0  # by which a switch, or three visits, put off an eviction
    least_lifetime: Positive = 90.0  # seconds; the radii grow while points are evicted sooner


class GaussianProcess:
    """Inducing point j is a state x_j, the action a_j taken there, and the mean return y_j since.

        Q(x, a) = prior · a + Σ_j α_j κ(|x − x_j|) (shared + a · a_j / ‖a‖²)

    An action is one-hot, or has a one for the level of each axis. α solves (K + variance) α = y −
    prior, so Q is the posterior mean. A step works on every point, in use or not, as numpy's cost
    is by the call more than by the size. `locate` gives a state's x, on today's scale.
    """

    def __init__(
        self,
        inputs: int,
        prior: Array,
        ones: int,
        locate: Callable[[Array], Array],
        settings: Settings,
    ) -> None:
        self._settings, self._ones, self._locate, count = settings, ones, locate, settings.capacity
        self.size, self.prior = 0, prior.astype(np.float32)
        self.amplitudes = np.array(settings.amplitudes, np.float32)
        self.entries = np.zeros(
            count,
            [
                ("state", "f4", (inputs,)),
                ("before", "?", (len(prior),)),  # the action of the step before
                ("action", "?", (len(prior),)),
                ("visits", "i4"),
                ("outdated", "f8"),  # when a press showed a change of mind about it
                ("times", "f8", (MEMORY,)),  # of the latest, in any order
                ("returns", "f4", (MEMORY,)),
                ("examples", "f4", (MEMORY,)),  # what is added to each for having been shown
                ("waiting", "f4", (MEMORY,)),  # the presses for having stayed there
            ],
        )
        self.entries["times"], self.entries["outdated"] = NEVER, NEVER
        self.points = np.zeros((inputs, count), np.float32)
        self.lengths = np.zeros(count, np.float32)  # squared
        self.weights = np.zeros(count, np.float32)  # α
        self.coupling, self.evidence, self.waiting = np.zeros((3, len(prior), count), np.float32)
        self._returns, self._fitted = np.zeros((2, count))  # y, and prior + K α
        self._variances, self._priorities = np.zeros((2, count))
        self._precondition = np.zeros(count)  # 1 / √(K_jj + variance_j), or 0 with no visits
        self.mean_coupling = settings.shared + ones / len(prior)
        self._diagonal = float(self.amplitudes.sum()) * (1 + settings.shared)
        # Of many inputs only a few change at once, which a root mean square makes little of.
        self._narrowing = (2 / max(inputs, 2)) ** settings.crowding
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

    def predict(self, point: Array) -> tuple[Array, Array, Array]:
        """Each action's Q, or each level's; the evidence for it; and κ."""
        kernel, near = self.kernel(self.distances(point))
        values = self.prior + self.coupling.dot(kernel * self.weights)
        return values, self.evidence.dot(near), kernel

    def slope(self, point: Array) -> Array:
        """∇ₓ of the mean Q, without κ's narrowest part."""
        rates = self.rates[1:-1]
        pulls = (8 * self.amplitudes[1:]).dot(rates * (1 + rates * self.distances(point)) ** -5)
        pulls *= self.weights * self.mean_coupling
        return self.points.dot(pulls) - point * pulls.sum()

    def visit(self, t: float, state: Array, before: Array, action: Array, *outcome: float) -> None:
        """Take in a step's return, what is added for an example, and the presses for waiting."""
        settings, entries, point = self._settings, self.entries, self._locate(state)
        goes_on, distances = before.tobytes() == action.tobytes(), self.distances(point)
        radius = self.stretch * (settings.radius if goes_on else settings.switch_radius)
        near = np.flatnonzero(distances[: self.size] < (self._narrowing * radius) ** 2)
        same = (entries["action"][near] == action) & (entries["before"][near] == before)
        if len(near := near[same.all(1) & (entries["outdated"][near] == NEVER)]):
            index = int(near[distances[near].argmin()])
        else:
            index = self._vacate(t)
            entries[index], distances[index] = (state, before, action, 0, NEVER, NEVER, 0, 0, 0), 0
            self._place(index, point)
            self._fit(index, distances)
        times = entries["times"][index]
        if t - times.max() > VISIT:
            entries["visits"][index] += 1
            at = index, times.argmin()
            for name, value in zip(_OF_A_VISIT, (t, *outcome), strict=True):
                entries[name][at] = value
            self._weigh(index)
        elif outcome[-1]:
            entries["waiting"][index, times.argmax()] += outcome[-1]
            self._weigh(index)

    def outdate(self, before: float, point: Array, t: float) -> None:
        """At time t, set aside the points like this one that were last visited before then."""
        entries = self.entries[: self.size]
        old = np.flatnonzero(entries["times"].max(1) < before)
        near = old[contradicted(self.points.T[old], point)]
        entries["outdated"][near := near[entries["outdated"][near] == NEVER]] = t
        self._reweigh(near)

    def forget(self, t: float, since: float) -> None:
        """Take back a press of time t, and what it may have said of visits. Examples stay."""
        entries = self.entries
        later, revived = entries["times"] > since, entries["outdated"] == t
        dropped = later & (entries["examples"] == 0)
        entries["returns"][later], entries["waiting"][later] = 0, 0
        entries["times"][dropped], entries["outdated"][revived] = NEVER, NEVER
        entries["visits"] -= dropped.sum(1)
        self._reweigh(np.flatnonzero(later.any(1) | revived))

    def improve(self, mean: float, unit: float) -> bool:
        """One Gauss-Seidel step on the largest residual, with y measured from `mean` in `unit`s.

        Return whether there was any to make.
        """
        errors = (self._returns - mean) / unit - self._fitted - self._variances * self.weights
        errors *= self._precondition
        index = int(abs(errors).argmax())
        if unfit := bool(abs(errors[index]) > TOLERANCE):
            self._add(index, errors[index] * self._precondition[index])
        return unfit

    def relocate(self, index: int) -> None:
        """Move a point that a change of the sensors' scale has left behind."""
        point, weight = self._locate(self.entries["state"][index]), float(self.weights[index])
        if np.square(point - self.points[:, index]).sum() > DRIFT**2:
            self._add(index, -weight)
            self._place(index, point)
            self._fit(index, self.distances(point))
            self._add(index, weight)

    def state(self) -> dict[str, Array]:
        arrays = {"points": self.points.T, "entries": self.entries, "weights": self.weights}
        arrays["fitted"] = self._fitted
        used = {name: array[: self.size].copy() for name, array in arrays.items()}
        return used | {"stretch": np.array(self.stretch)}

    def restore(self, state: dict[str, Array]) -> None:
        self.size = size = len(state["entries"])
        self.entries[:size], self.weights[:size] = state["entries"], state["weights"]
        self._fitted[:size] = state["fitted"]
        if not (state["stretch"] >= 1 and (self.entries["visits"] >= 0).all()):
            raise ValueError("an inducing point is out of range")
        self._set_stretch(float(state["stretch"]))
        for index, point in zip(range(size), state["points"], strict=True):
            self._place(index, point)
            self._weigh(index)

    def _vacate(self, t: float) -> int:
        """A free place, or else that of the point with the lowest priority.

        Where no state comes twice, as before a camera, the radii grow so that points last.
        """
        settings = self._settings
        if self.size < len(self.entries):
            self.size += 1
            return self.size - 1
        index = int(self._priorities.argmin())
        early = t - self.entries["times"][index].max() < settings.least_lifetime
        self._set_stretch(max(self.stretch * (1.001 if early else 1 / 1.001), 1))
        self._add(index, -self.weights[index])
        return index

    def _set_stretch(self, stretch: float) -> None:
        """It multiplies the radii and the evidence's length scale."""
        scales = np.array([*self._settings.length_scales, self._settings.evidence_scale * stretch])
        scales *= self._narrowing
        self.stretch, self.rates = stretch, 1 / np.square(scales, dtype=np.float32)[:, None]

    def _place(self, index: int, point: Array) -> None:
        self.points[:, index], self.lengths[index] = point, np.square(point, dtype=float).sum()
        self.coupling[:, index] = self._settings.shared + self.entries["action"][index]

    def _fit(self, index: int, distances: Array) -> None:
        prior = self.entries["action"][index].dot(self.prior) / self._ones
        self._fitted[index] = prior + self._row(index, distances).dot(self.weights)

    def _reweigh(self, indices: Array) -> None:
        for index in indices.tolist():
            self._weigh(index)
            if not self._precondition[index]:
                self._add(index, -self.weights[index])

    def _weigh(self, index: int) -> None:
        """Bring all that follows from a point's visits into line with them."""
        settings, entry = self._settings, self.entries[index].item()
        _, before, action, visits, outdated, times, returns, examples, waiting = entry
        kept, switched = int((times > NEVER).sum()), before.tobytes() != action.tobytes()
        variance = settings.switch_variance if switched else settings.variance
        self._variances[index] = variance = settings.least_variance + variance / max(kept, 1)
        self._returns[index] = (returns + examples).sum() / max(kept, 1)
        holds = kept > 0 and outdated == NEVER
        self._precondition[index] = holds * (self._diagonal + variance) ** -0.5
        self._priorities[index] = times.max() + settings.priority_seconds * (0.3 * kept + switched)
        evidence = settings.evidence * visits**settings.evidence_power
        self.evidence[:, index] = action * (holds * evidence)
        self.waiting[:, index] = action * (holds * waiting.sum())

    def _row(self, index: int, distances: Array) -> Array:
        """Of K."""
        likeness = self.entries["action"][index].dot(self.coupling) / self._ones
        return self.kernel(distances)[0] * likeness

    def _add(self, index: int, weight: float) -> None:
        """Add to one α, and keep K α in step."""
        self._fitted += weight * self._row(index, self.distances(self.points[:, index].copy()))
        self.weights[index] += weight


_OF_A_VISIT = "times", "returns", "examples", "waiting"
