"""Means and differences with 95% intervals, by Student's t.

Each function works down the columns of its tables, or on one list. NaN is for no value. Values
that are all alike say nothing of their spread, and get no interval.
"""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from dtamer.runtime.learners.credit import Floats

LEVEL = 0.95
FEW = 10  # with fewer runs than this, an interval rests on their being normally distributed
ROUNDING = 1e-9  # of a mean: a smaller spread is the arithmetic's


class Estimate(NamedTuple):
    runs: int
    mean: float
    low: float
    high: float


class Difference(NamedTuple):
    """`p` is two-sided, and of this difference alone."""

    mean: float
    low: float
    high: float
    p: float


def estimates(table: ArrayLike) -> list[Estimate]:
    with _allowing_nan():
        runs, mean, deviation = _moments(table)
        low, high, _ = _student(mean, deviation / np.sqrt(runs), runs - 1)
    return list(map(Estimate, runs.tolist(), mean.tolist(), low.tolist(), high.tolist()))


def estimate(values: Sequence[float] | Floats) -> Estimate:
    return estimates(np.reshape(values, (-1, 1)))[0]


def paired(first: ArrayLike, second: ArrayLike) -> list[Difference]:
    """Row by row. If every pair differs by the same, `p` is the sign test's."""
    with _allowing_nan():
        pairs, mean, deviation = _moments(np.subtract(first, second))
        low, high, p = _student(mean, deviation / np.sqrt(pairs), pairs - 1)
    return _differences(mean, low, high, np.where(deviation == 0, 2 * 0.5**pairs, p))


def unpaired(first: ArrayLike, second: ArrayLike) -> list[Difference]:
    """Welch's, for spreads that may differ. If neither has any, `p` is the permutation test's."""
    with _allowing_nan():
        (n, mean_a, deviation_a), (m, mean_b, deviation_b) = _moments(first), _moments(second)
        a, b, mean = deviation_a**2 / n, deviation_b**2 / m, mean_a - mean_b
        freedom = (a + b) ** 2 / (a**2 / (n - 1) + b**2 / (m - 1))
        low, high, p = _student(mean, np.sqrt(a + b), freedom)
        exact = np.minimum(2 * stats.hypergeom.pmf(n, n + m, n, n), 1)
    alike = np.isclose(mean_a, mean_b, rtol=ROUNDING, atol=0)
    return _differences(np.where(alike, 0, mean), low, high, np.where(a + b == 0, exact, p))


def holm(p: Sequence[float]) -> list[float]:
    """Adjusted so that the chance of any false finding among them all is at most that of one."""
    order = np.argsort(p)[: sum(not math.isnan(each) for each in p)]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.maximum.accumulate(np.take(p, order) * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1).tolist()


def _moments(table: ArrayLike) -> tuple[Any, Any, Any]:
    values = np.array(table, float)
    values = values[:, None] if values.ndim == 1 else values
    mean, deviation = np.nanmean(values, 0), np.nanstd(values, 0, ddof=1)
    deviation[deviation <= ROUNDING * abs(mean)] = 0
    return np.isfinite(values).sum(0), mean, deviation


def _student(mean: Floats, error: Floats, freedom: Floats) -> tuple[Floats, Floats, Floats]:
    """The interval's ends, and p."""
    error = np.where(error > 0, error, np.nan)
    margin = error * stats.t.ppf((1 + LEVEL) / 2, freedom)
    return mean - margin, mean + margin, 2 * stats.t.sf(abs(mean) / error, freedom)


def _differences(mean: Floats, low: Floats, high: Floats, p: Floats) -> list[Difference]:
    p = np.where((mean == 0) & np.isfinite(p), 1, p)
    return list(map(Difference, mean.tolist(), low.tolist(), high.tolist(), p.tolist()))


@contextmanager
def _allowing_nan() -> Iterator[None]:
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        yield
