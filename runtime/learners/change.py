"""Noticing that the person has changed their mind, and about what."""

import math

import numpy as np

from dtamer.runtime.learners.interface import Array

FIELDS = [("miss", "f4"), ("doubt", "f4")]  # a miss is the chance that it gave the other key
LEAST_PRESSES = 40  # from which the usual miss is known
ALLOWANCE = 0.15  # by which a miss may exceed that
REACH = 0.15  # the share of the earlier states that one contradiction puts out of date


def expected(value: float, miss: float) -> float:
    """The press that was foreseen, from −1 to 1."""
    return round(math.copysign(1, value) * (1 - 2 * float(miss)), 3)


def doubt_after(presses: Array, miss: float, limit: float) -> tuple[float, float]:
    """A CUSUM of the misses beyond the usual, and the time before which this press casts doubt.

    That is when the sum began to rise, if it is past `limit` and this press was not foreseen.
    """
    if len(presses) < LEAST_PRESSES:
        return 0, -math.inf
    doubt = presses["doubt"][-1] + miss - presses["miss"][-200:-20].mean() - ALLOWANCE
    rose = presses["t"][presses["doubt"] == 0].max(initial=-math.inf)
    return min(max(doubt, 0), limit + 1), rose if doubt > limit and miss > 0.5 else -math.inf


def contradicted(earlier: Array, state: Array) -> Array:
    """Which of these rows of standardised states are the most like this one.

    None are if it is unlike them all: the head was then wrong about a place that is new to it.
    """
    if not len(earlier):
        return np.zeros(0, bool)
    gaps, some = np.square(earlier - state).sum(1), earlier[:: len(earlier) // 60 + 1]
    usual = np.quantile(np.square(some[:, None] - some).sum(2), REACH)
    return gaps <= min(np.quantile(gaps, REACH), usual)
