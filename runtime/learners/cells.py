"""The episodic learner's head: a layer of radial units, and a linear layer over them."""

from dataclasses import dataclass, field

import numpy as np

from dtamer.runtime.learners.interface import Array

VISIT = 1.0  # seconds; the steps in a cell within this are one visit
CELL = np.dtype(
    [(name, "i4") for name in ("before", "action", "visits")] + [("visited", "f8"), ("echo", "f4")]
)


@dataclass(frozen=True)
class Settings:
    """A distance is the root mean square of the inputs' differences. A value is in units."""

    cells: int = 1024
    radius: float = 0.066  # of a cell that goes on with the last action,
    switch_radius: float = 0.028  # and of one that changes it
    widths: list[float] = field(default_factory=lambda: [0.072, 0.35, 0.84])  # of κ's parts
    heights: list[float] = field(default_factory=lambda: [0.5, 1.0, 0.36])
    shared: float = 0.65  # the part of a lesson that is about the state, whatever the action
    effort: float = 0.5  # an untried action is taken to be this much worse than the idle one
    least_noise: float = 0.14  # the variance of a cell's mean return,
    noise: float = 0.29  # plus this over its visits,
    switch_noise: float = 2.1  # or this
    memory: int = 10  # visits, after which the older ones fade
    evidence: float = 1.3  # for a cell's action, of one visit
    evidence_width: float = 0.043
    tenure: float = 400.0  # seconds by which a switch, or three visits, put off a cell's reuse
    span: float = 90.0  # seconds; cells widen while any is reused sooner than this


class Cells:
    """Cell j is a point x_j, the action a_j taken there, and the mean y_j of the returns since.

        Q(x, a) = prior_a + Σ_j α_j κ(|x − x_j|) (shared + [a = a_j])

    α solves (K + noise) α = y − prior, so Q is the mean of a Gaussian process. A step works on
    every cell, in use or not, as numpy's cost is by the call more than by the size.
    """

    def __init__(self, inputs: int, actions: int, idle: int | None, settings: Settings) -> None:
        self._settings, count = settings, settings.cells
        self.size, self.reach = 0, 1.0  # which multiplies the radii and the evidence's width
        self.prior = -settings.effort * (np.arange(actions) != idle)
        self.heights = np.array(settings.heights, np.float32)
        self.points = np.zeros((inputs, count), np.float32)
        self.lengths = np.zeros(count, np.float32)  # squared
        self.weights = np.zeros(count, np.float32)  # α
        self.coupling = np.zeros((actions, count), np.float32)  # shared + [a = a_j]
        # Each action's evidence; then each cell's visits, and those times its mean echo.
        self.tallies = np.zeros((actions + 2, count), np.float32)
        self._rows = np.zeros(count, CELL)
        self._returns, self._fitted = np.zeros((2, count))  # y, and prior + K α
        self._noise, self._ease = np.zeros((2, count))  # ease is 1 / √(K_jj + noise_j)
        self._peak = float(self.heights.sum()) * (1 + settings.shared)
        self._widen(1.0)

    def distances(self, point: Array) -> Array:
        """Squared, to every cell."""
        return np.maximum((-2 * point).dot(self.points) + self.lengths + point.dot(point), 0)

    def nearness(self, distances: Array) -> tuple[Array, Array]:
        """κ = Σ height × (1 + d² / width²)⁻⁴, and the same curve at the evidence's width."""
        parts = 1 / (1 + self.rates * distances)
        parts *= parts
        parts *= parts
        return self.heights.dot(parts[:-1]), parts[-1]

    def recall(self, point: Array) -> tuple[Array, Array, float]:
        """Each action's Q and evidence, and the echo that usually follows such a point."""
        kernel, near = self.nearness(self.distances(point))
        tallies = self.tallies.dot(near)
        values = self.prior + self.coupling.dot(kernel * self.weights)
        return values, tallies[:-2], float(tallies[-1]) / (float(tallies[-2]) + 0.01)

    def visit(
        self, t: float, point: Array, before: int, action: int, value: float, echo: float
    ) -> None:
        """Take in the return and the echo of a step, which followed the action `before`."""
        settings, rows, distances = self._settings, self._rows, self.distances(point)
        radius = self.reach * (settings.radius if action == before else settings.switch_radius)
        near = np.flatnonzero(distances[: self.size] < radius**2)
        near = near[(rows["action"][near] == action) & (rows["before"][near] == before)]
        if len(near):
            cell = int(near[distances[near].argmin()])
        else:
            cell = self._vacate(t)
            rows[cell], distances[cell] = (before, action, 0, -np.inf, 0), 0
            self._place(cell, point)
            row = self.nearness(distances)[0] * self.coupling[action]
            self._fitted[cell] = self.prior[action] + row.dot(self.weights)
        *_, visits, visited, old_echo = rows[cell].item()
        if t - visited > VISIT:
            share = 1 / min(visits + 1, settings.memory)
            self._returns[cell] += share * (value - self._returns[cell])
            rows[cell] = before, action, visits + 1, t, old_echo + share * (echo - old_echo)
            self._tally(cell)

    def improve(self, mean: float, unit: float) -> None:
        """Solve for the cell that is most wrong, with y measured from `mean` in `unit`s."""
        errors = (self._returns - mean) / unit - self._fitted - self._noise * self.weights
        errors *= self._ease
        cell = int(abs(errors).argmax())
        if abs(errors[cell]) > 0.05:
            self._add(cell, errors[cell] * self._ease[cell])

    def state(self) -> dict[str, Array]:
        arrays = {"points": self.points.T, "cells": self._rows, "weights": self.weights}
        arrays |= {"returns": self._returns, "fitted": self._fitted}
        used = {name: array[: self.size].copy() for name, array in arrays.items()}
        return used | {"reach": np.array(self.reach)}

    def restore(self, state: dict[str, Array]) -> None:
        self.size = size = len(state["cells"])
        self._rows[:size], self.weights[:size] = state["cells"], state["weights"]
        self._returns[:size], self._fitted[:size] = state["returns"], state["fitted"]
        if not (state["reach"] >= 1 and (self._rows["visits"][:size] > 0).all()):
            raise ValueError("a cell is out of range")
        self._widen(float(state["reach"]))
        for cell, point in zip(range(size), state["points"], strict=True):
            self._place(cell, point)
            self._tally(cell)

    def _vacate(self, t: float) -> int:
        """A free cell, or else the one least worth keeping.

        Where no sight comes twice, as before a camera, cells widen so that they last.
        """
        settings, rows = self._settings, self._rows
        if self.size < len(rows):
            self.size += 1
            return self.size - 1
        merit = 0.3 * np.minimum(rows["visits"], settings.memory)
        merit += rows["action"] != rows["before"]
        cell = int((rows["visited"] + settings.tenure * merit).argmin())
        hasty = t - rows["visited"][cell] < settings.span
        self._widen(max(self.reach * (1.001 if hasty else 1 / 1.001), 1))
        self._add(cell, -self.weights[cell])
        return cell

    def _widen(self, reach: float) -> None:
        self.reach, widths = reach, (*self._settings.widths, self._settings.evidence_width * reach)
        self.rates = 1 / np.square(widths, dtype=np.float32)[:, None]

    def _place(self, cell: int, point: Array) -> None:
        self.points[:, cell], self.lengths[cell] = point, np.square(point, dtype=float).sum()
        self.coupling[:, cell], self.tallies[:, cell] = self._settings.shared, 0
        self.coupling[self._rows["action"][cell], cell] += 1

    def _tally(self, cell: int) -> None:
        settings, (before, action, visits, _, echo) = self._settings, self._rows[cell].item()
        recent = min(visits, settings.memory)
        noise = settings.noise if action == before else settings.switch_noise
        self._noise[cell] = noise = settings.least_noise + noise / recent
        self._ease[cell] = (self._peak + noise) ** -0.5
        self.tallies[action, cell] = settings.evidence * visits**0.5
        self.tallies[-2:, cell] = recent, recent * echo

    def _add(self, cell: int, weight: float) -> None:
        """Add to one α, and keep K α in step."""
        kernel = self.nearness(self.distances(self.points[:, cell].copy()))[0]
        self._fitted += weight * kernel * self.coupling[self._rows["action"][cell]]
        self.weights[cell] += weight
