"""How late a person's presses and hand are, learned from where they fit the head's predictions."""

import numpy as np

from dtamer.runtime.learners.credit import Delay
from dtamer.runtime.learners.interface import Array

# A press's lag, from the start of the step that it is about, is log-normal. Its median and its
# sigma are one of these pairs.
MEDIANS, SIGMAS = np.reshape(np.meshgrid(np.geomspace(0.35, 3, 14), [0.25, 0.38, 0.55]), (2, -1))
LOG_PRIOR = -0.5 * (np.log(MEDIANS / 0.75) / 0.35) ** 2 - 0.5 * ((SIGMAS - 0.38) / 0.12) ** 2
TICK, LONGEST = 0.02, 6.0  # seconds
LAGS = np.arange(TICK / 2, LONGEST, TICK)
DENSITIES = np.exp(-0.5 * (np.log(LAGS / MEDIANS[:, None]) / SIGMAS[:, None]) ** 2) / LAGS
DENSITIES /= SIGMAS[:, None] * np.sqrt(2 * np.pi)
SLOW_STEP = 0.4  # seconds, beyond which it shows how long after a step's start the presses come

# A guiding hand answers what the person saw this many seconds before.
HAND_LAGS = np.arange(6) / 10
HAND_PRIOR = np.log([0.2, 0.15, 0.3, 0.2, 0.1, 0.05])


class PressDelay:
    """The posterior mean of the lag's density, unless the user has given a delay."""

    def __init__(self, given: Delay | None) -> None:
        self._given = given
        self.weigh(np.zeros(len(MEDIANS)))

    @property
    def longest(self) -> float:
        return self._given.longest if self._given else LONGEST

    def credit(self, starts: Array, ends: Array, pressed: Array | float) -> Array:
        """Each step's chance of being what the press is about, up to a factor."""
        if self._given:
            return self._given.weights(starts, ends, pressed)
        ticks = np.ceil((pressed - starts) / TICK).clip(0, len(LAGS) + 1)
        return self._density[ticks.astype(int)]

    def evidence(self, lags: Array, seconds: Array, chances: Array) -> Array:
        """A press's log likelihood under each pair, from the steps before it.

        `chances` is that of its key, if it is about each step, as foreseen when the step was taken.
        """
        credit = DENSITIES[:, (lags / TICK).astype(int).clip(0, len(LAGS) - 1)] + 1e-3
        credit *= lags < max(LONGEST, lags.min() + TICK)
        timing = np.log(credit @ seconds + 0.05) / 2 * (seconds.mean() > SLOW_STEP)
        return 0.7 * np.log(credit @ chances / credit.sum(1)) + timing

    def weigh(self, evidence: Array) -> None:
        """Take in the sum of every press's `evidence`."""
        posterior = np.exp(LOG_PRIOR + evidence - (LOG_PRIOR + evidence).max())
        posterior /= posterior.sum()
        density = posterior @ DENSITIES
        self._density = np.pad(density + 1e-5, 1)
        self.median = float(np.exp(posterior @ np.log(MEDIANS)))  # seconds
        self.horizon = float(np.interp(0.98, density.cumsum() * TICK, LAGS))  # of nearly all lags
        if self._given:
            self.horizon = self._given.longest
