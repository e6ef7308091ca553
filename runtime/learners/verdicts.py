"""What a person has said, and the steps that each verdict may be about."""

from collections import deque
from typing import Any

import numpy as np

from dtamer.runtime.learners.interface import Array, Setup
from dtamer.runtime.learners.table import Table

PRESS, SILENCE, EXAMPLE = range(3)  # the sources of a verdict
MAX_VERDICTS, MAX_BYTES = 3000, 64e6  # past either, a new verdict takes the oldest one's place
MAX_WEIGHT = 3.0  # of one press, in mean presses
MAX_LATENESS = 10.0  # seconds from a press to its arrival

# A verdict keeps one step for each bin of lags, the seconds from a step's start to the verdict.
BINS = 24
EDGES = np.geomspace(0.12, 4.0, BINS + 1)
LOG_LAGS = np.log(EDGES[:-1] * EDGES[1:]) / 2
# The delay is log-normal. Its median is one of MEDIANS, with a log-normal prior.
LOG_MEDIANS, DELAY_SIGMA = np.log(np.geomspace(0.35, 2.2, 15)), 0.38
LOG_PRIOR = -0.5 * ((LOG_MEDIANS - np.log(0.75)) / 0.35) ** 2
DENSITIES = np.exp(-0.5 * ((LOG_LAGS - LOG_MEDIANS[:, None]) / DELAY_SIGMA) ** 2 - LOG_LAGS)


class Verdicts:
    """The replay buffer, and the estimate of the person's delay."""

    def __init__(self, setup: Setup, learn_delay: bool) -> None:
        self._delay, self._learn_delay = setup.delay, learn_delay
        self._horizon = setup.delay.longest if setup.delay else EDGES[-1]
        point, kind = ((setup.actions,), "f4") if setup.continuous else ((), "i4")
        self._step = np.dtype(
            [("t", "f8"), ("state", "f4", (setup.inputs,)), ("action", kind, point)]
        )
        verdict = np.dtype(
            [
                ("value", "f4"),
                ("source", "i4"),
                ("states", "f4", (BINS, setup.inputs)),
                ("actions", kind, (BINS, *point)),
                ("mass", "f4", (BINS,)),  # of the steps that each bin stands for
                ("evidence", "f4", (len(LOG_MEDIANS),)),
            ]
        )
        self._capacity = min(MAX_VERDICTS, int(MAX_BYTES / verdict.itemsize))
        self._table, self._added = Table((), verdict), 0
        self.recent: deque[tuple[float, Array, Any]] = deque()  # (t, state, action)
        self._weigh()

    def observe(self, t: float, state: Array, action: Any) -> None:
        self.recent.append((t, state.copy(), action))
        while len(self.recent) > 1 and self.recent[1][0] < t - self._horizon - MAX_LATENESS:
            self.recent.popleft()

    def window(self, t: float, end: float) -> Array:
        """A blank verdict on the steps in reach of time t. The last step ends at `end`."""
        starts = np.array([step[0] for step in self.recent])
        lags = t - starts
        if self._delay:
            ends = np.append(starts[1:], end)[: len(starts)]
            masses = self._delay.weights(starts, ends, t)
            bins = np.interp(lags, self._delay.seconds, self._delay.cdf) * BINS
        else:
            masses = 1.0 * ((lags > 0) & (lags < self._horizon))
            if not masses.any() and t - self._horizon < end:  # one long step
                masses[np.flatnonzero(lags > 0)[-1:]] = 1
            bins = np.searchsorted(EDGES, lags) - 1
        steps = np.flatnonzero(masses > 0)
        bins = bins[steps].astype(int).clip(0, BINS - 1)
        verdict = np.zeros((), self._table.rows.dtype)
        verdict["mass"] = np.bincount(bins, masses[steps], BINS)
        for index, first, count in zip(*np.unique(bins, True, False, True), strict=True):
            middle = self.recent[steps[first + count // 2]]
            _, verdict["states"][index], verdict["actions"][index] = middle
        return verdict

    def credit(self, starts: Array, ends: Array, t: float) -> Array:
        """Each step's w_i for a press at time t, up to a factor."""
        if self._delay:
            return self._delay.weights(starts, ends, t)
        lags = t - starts
        bins = (np.searchsorted(EDGES, lags) - 1).clip(0, BINS - 1)
        return self._density[bins] * ((lags > 0) & (lags < self._horizon))

    def example(self, action: Any) -> Array:
        """A blank verdict on this action in the last state alone."""
        verdict = np.zeros((), self._table.rows.dtype)
        verdict["states"][:], verdict["actions"][:] = self.recent[-1][1], action
        verdict["mass"][BINS // 2] = 1
        return verdict

    def add(self, verdict: Array, value: float, source: int, fits: Array | None = None) -> None:
        """`fits` is f_i, the chance of this verdict if it is about step i, before it is learned.

        It is evidence for each median m of the delay, by a matched filter: log P(m) grows in step
        with Σ_i w_i(m) (f_i − mean f) / ‖w(m)‖. The likelihood itself, Σ_i w_i f_i, would favour
        long delays, whose wide credit hedges a head that is too sure.
        """
        verdict["value"], verdict["source"] = value * verdict["mass"].any(), source
        if fits is not None and self._learn_delay and not self._delay:
            mass = verdict["mass"]
            credit = DENSITIES / (DENSITIES @ mass)[:, None]
            norms, surprise = np.sqrt(credit**2 @ mass), fits - fits @ mass / mass.sum()
            verdict["evidence"] = 2 * credit @ (mass * surprise) * norms.mean() / norms
        if self._added < self._capacity:
            self._table.append(verdict)
        else:
            self._table.rows[self._added % self._capacity] = verdict
        self._added += 1
        self._weigh()

    def undo(self) -> bool:
        rows = self._table.rows
        presses = np.flatnonzero(rows["source"] == PRESS)
        if not len(presses):
            return False
        last = presses[((presses - self._added) % len(rows)).argmax()]
        rows["value"][last], rows["source"][last], rows["evidence"][last] = 0, EXAMPLE, 0
        self._weigh()
        return True

    def sample(self, rng: np.random.Generator, count: int) -> tuple[Array, ...]:
        """Draw verdicts by weight: (signs, sources), and for their steps (verdict, w, s, a)."""
        rows = self._table.rows
        picks = self._cumulative.searchsorted((1 - rng.random(count)) * self.total)
        credit = rows["mass"][picks] * self._density
        credit /= credit.sum(1, keepdims=True)
        owner, bins = np.nonzero(credit > 0.025)
        at = picks[owner], bins
        about = owner, credit[owner, bins], rows["states"][at], rows["actions"][at]
        return np.sign(rows["value"][picks]), rows["source"][picks], *about

    def state(self) -> dict[str, Array]:
        recent = np.array(list(self.recent), self._step)
        return {
            "verdicts": self._table.rows.copy(),
            "added": np.array(self._added),
            "recent": recent,
        }

    def restore(self, state: dict[str, Array]) -> None:
        self._table.replace(state["verdicts"])
        self._added = int(state["added"])
        self.recent = deque(map(tuple, state["recent"].astype(self._step)))
        self._weigh()

    def _weigh(self) -> None:
        """Find each verdict's weight, and the posterior mean of the delay's density.

        `bias` is the mean sign of the presses. From ±0.5 on, silence counts as the other key, with
        the weight (2 |bias| − 1)².
        """
        rows = self._table.rows
        values, sources = rows["value"].astype(float), rows["source"]
        weights, pressed = np.abs(values), (sources == PRESS) & (values != 0)
        self.bias = float(np.sign(values[pressed]).sum() / (pressed.sum() + 1))
        if pressed.any():
            weights[pressed] = np.minimum(weights[pressed] / weights[pressed].mean(), MAX_WEIGHT)
        silent = sources == SILENCE
        weights[silent] = np.maximum(-2 * self.bias * values[silent] - 1, 0) ** 2
        self._cumulative = weights.cumsum()
        self.total = float(self._cumulative[-1]) if len(rows) else 0.0
        log_posterior = LOG_PRIOR + rows["evidence"].sum(0, float)
        posterior = np.exp(log_posterior - log_posterior.max())
        posterior /= posterior.sum()
        self.median = float(np.exp(posterior @ LOG_MEDIANS))  # of the delay, in seconds
        self._density = (np.ones(BINS) if self._delay else posterior @ DENSITIES).astype(np.float32)
