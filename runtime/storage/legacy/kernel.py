"""Stored agents of the retired learner `kernel`, a Gaussian process on what followed an action.

Cell j is a state x_j, the action p_j taken just before it, and the action a_j taken in it:

    Q(x, p, a) = −ACTION_COST [a ≠ idle] + Σ_j α_j κ(|x − x_j|) c(p, a; p_j, a_j)

The stored agents depend on every constant here.
"""

import math

import numpy as np

from dtamer.runtime.learners.interface import Array, Choice, Setup

DELAY = "uniform:0.3,0.8"
LENGTH, MAX_LENGTH = 10.0, 200.0  # of a state of standardised inputs; and at most
RATES = -0.5 / np.square([0.7, 2.35, 6.0], dtype=np.float32)[:, None]  # κ is three Gaussians,
AMPLITUDES, FLOOR = np.array([0.6, 1.0, 0.23], np.float32), 0.06  # and a constant
PEAK, LEAST_EXPONENT = 1.89, -30.0  # κ(0); and where denormal numbers, which are slow, would begin
ACTION_COST, PERSISTENCE, PESSIMISM = 0.5, 0.26, 0.95
WINDOW, LAG, SAME = 80, 5, 0.3  # a repetition is so many steps back, and within this distance
STUCK, RELAPSE = 1e6, 200  # its final penalty; and the steps within which a way out has failed
PENALTIES = np.array([min(0.32 * n, 1.45) if n <= 65 else STUCK for n in range(WINDOW + 1)])


class Player:
    """Acts as the learner did with learning off. Version 1 ignored overrides and new games."""

    def __init__(self, setup: Setup, saved: dict[str, Array], version: int) -> None:
        self._standardise, self._version, count = setup.standardise, version, setup.actions
        self._idle, every = -1 if setup.idle is None else int(setup.idle), np.arange(count)
        self.zoom, self.average = float(saved["zoom"]), float(saved["average"])
        self.scale = LENGTH / math.sqrt(setup.inputs)
        self.centres, self.lengths = saved["centres"], saved["lengths"]
        self.untaught = None if saved["lessons"] > 0 else saved["untaught"]
        self.prior = -ACTION_COST * (every != self._idle)
        # Tables by p, a and j.
        before, action = np.divmod(saved["pairs"], count)
        same = (every[:, None] == before)[:, None]
        own = np.where(same, 1, 0.6) * (every[:, None] == action)
        coupling = own + np.where(same, 1, 0.85)
        weights = saved["weights"]
        if saved["unsettled"]:  # it was saved as it solved for these afresh, after a zoom
            weights = self._solve(saved, coupling[before, action], before, action)
        self.weights = (coupling * weights).astype(np.float32)
        self.evidence = (1.1 * own**2 / PEAK**4 * saved["evidence"]).astype(np.float32)
        # This game's last steps, newest first: the state, and the action counted from 1.
        self.history = np.column_stack([saved["recent_states"], saved["recent_actions"] + 1])
        self.history = self.history.astype(np.float32).reshape(WINDOW, setup.inputs + 1)
        self.history[int(saved["fresh"]) :] = 0
        self.exits = saved["exits"].astype(int).reshape(count)  # steps since each was a way out
        _, self.before, self.last, _ = saved["mind"].item()
        self.scores = np.zeros(count)  # of the last step, by which its action was the best

    def act(self, state: Array, t: float, learn: bool, explore: bool) -> Choice:
        x, last = self._standardise(state).astype(np.float16).astype(np.float32), self.last
        x *= self.zoom * min(self.scale, MAX_LENGTH / (math.sqrt(x.dot(x)) or 1))
        near = self._kernel(x)
        values = self.prior + self.weights[last].dot(near)
        if self.untaught is not None:
            values = self.untaught @ x
        earlier = self.history[LAG - 1 :]
        taken = earlier[np.square(earlier[:, :-1] - x).sum(1) < SAME**2, -1].astype(int)
        scores = values - PENALTIES[np.bincount(taken, minlength=len(values) + 1)[1:]]
        scores -= PESSIMISM * (1 + self.evidence[last].dot(np.square(near * near))) ** -0.5
        scores[last] += PERSISTENCE
        self.scores = scores = self._escape(scores)
        if last != self.before:  # a new action is held for two steps
            scores[last] = STUCK
        self.before, self.last = last, int(scores.argmax())
        self.history[1:] = self.history[:-1]
        self.history[0, :-1], self.history[0, -1] = x, self.last + 1
        return Choice(self.last, values + self.average)

    def applied(self, action: int, guided: bool, learn: bool) -> None:
        if self._version > 1:
            self.last, self.history[0, -1] = action, action + 1

    def rewards(self, state: Array, points: Array | None) -> None:
        return None

    def new_episode(self) -> None:
        self.history[:] = 0
        if self._version > 1:
            self.before = self.last = max(self._idle, 0)

    def _kernel(self, x: Array) -> Array:
        distances = self.centres.dot(-2 * x) + self.lengths + x.dot(x)
        return AMPLITUDES.dot(np.exp(np.maximum(RATES * distances, LEAST_EXPONENT))) + FLOOR

    def _escape(self, scores: Array) -> Array:
        """When stuck, rule out the ways out that have just been tried, unless all have."""
        self.exits += 1
        if not (free := scores > -STUCK / 2).all():
            if (untried := free & (self.exits > RELAPSE)).any():
                scores = np.where(untried, scores, -2 * STUCK)
            else:
                self.exits[:] = RELAPSE + 1
            self.exits[scores.argmax()] = 0
        return scores

    def _solve(
        self, saved: dict[str, Array], coupling: Array, before: Array, action: Array
    ) -> Array:
        targets, counts, _ = _targets(saved)
        worth = np.minimum(counts, counts**0.7) + 1e-4
        variances = 0.1 + np.where(before != action, 1.2, 0.65) / worth
        covariances = np.array([self._kernel(centre) for centre in self.centres]) * coupling
        return np.linalg.solve(covariances + np.diag(variances), targets - self.prior[action])


def as_episodic(saved: dict[str, Array]) -> dict[str, Array]:
    """Each cell that the person was there to judge, as an inducing point of version 1."""
    targets, counts, unit = _targets(saved)
    cells, zoom = np.flatnonzero((counts > 0.1) & (saved["lessons"] > 0)), float(saved["zoom"])
    before, action = np.divmod(saved["pairs"][cells], len(saved["untaught"]))
    visits = (saved["visits"][cells] % 1000).clip(1)  # each reuse of a cell added 1000
    columns = before, action, visits, saved["visited"][cells]
    returns, shares = (
        (targets[cells] + saved["average"]) * unit,
        counts[cells] / counts[cells].sum(),
    )
    return {
        "points": saved["centres"][cells] / (LENGTH * zoom),
        "entries": np.rec.fromarrays(
            columns, formats="i4,i4,i4,f8", names="before,action,visits,visited"
        ),
        "returns": returns,
        "stretch": np.array(1 / zoom),
        "taught": saved["attention"] * bool(len(cells)),
        "press_size": np.array(unit),
        "mean": shares @ returns,
        "square": shares @ returns**2,
    }


def _targets(saved: dict[str, Array]) -> tuple[Array, Array, float]:
    """Each cell's mean feedback less the average, in typical presses; its count; and that unit."""
    unit = max(float(saved["loudness"] / saved["lessons"]), 1e-6) if saved["lessons"] else 1.0
    sums, counts = (saved[name][: len(saved["centres"])] for name in ("sums", "counts"))
    return (sums / unit - saved["average"] * counts) / np.maximum(counts, 1), counts, unit
