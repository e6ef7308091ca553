"""Means and differences with 95% intervals, by Student's t.

Values that are all alike say nothing of their spread, and get no interval.
"""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api.typing import SeriesGroupBy
from scipy import stats

LEVEL = 0.95
LOW, HIGH = "Low (95%)", "High (95%)"
FEW = 10  # with fewer runs than this, an interval rests on their being normally distributed
ROUNDING = 1e-9  # of a mean: a smaller spread is the arithmetic's


class Difference(NamedTuple):
    """Of two lists, or of each column of two tables. `p` is two-sided, and of this one alone."""

    mean: Any
    low: Any
    high: Any
    p: Any


def estimates(values: pd.DataFrame | SeriesGroupBy) -> pd.DataFrame:
    """A row for each column of a table, or for each group. NaN is for no value."""
    runs, mean = values.count(), values.mean()
    error = values.sem().where(values.std() > ROUNDING * mean.abs())
    low, high = stats.t.interval(LEVEL, runs - 1, mean, error)
    return pd.DataFrame({"Runs": runs, "Mean": mean, LOW: low, HIGH: high})


def paired(first: ArrayLike, second: ArrayLike) -> Difference:
    """If every pair differs by the same, `p` is the sign test's."""
    gains = np.subtract(first, second, dtype=float)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # of too few values
        test = stats.ttest_1samp(gains, 0)
        return _difference(gains.mean(0), test, _is_constant(gains), 2 * 0.5 ** len(gains))


def unpaired(first: ArrayLike, second: ArrayLike) -> Difference:
    """Welch's, for spreads that may differ. If neither has any, `p` is the permutation test's."""
    a, b = np.asarray(first, float), np.asarray(second, float)
    is_tie = np.isclose(a.mean(0), b.mean(0), rtol=ROUNDING, atol=0)
    mean = np.where(is_tie, 0, a.mean(0) - b.mean(0))
    exact = min(2 * stats.hypergeom.pmf(len(a), len(a) + len(b), len(a), len(a)), 1)
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        test = stats.ttest_ind(a, b, equal_var=False)
        return _difference(mean, test, _is_constant(a) & _is_constant(b), exact)


def holm(p: Sequence[float]) -> list[float]:
    """Adjusted so that the chance of any false finding among them all is at most that of one."""
    order = np.argsort(p)[: np.isfinite(p).sum()]
    adjusted = np.full(len(p), np.nan)
    adjusted[order] = np.maximum.accumulate(np.take(p, order) * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1).tolist()


def _is_constant(values: np.ndarray) -> np.ndarray:
    return values.std(0, ddof=1) <= ROUNDING * abs(values.mean(0))


def _difference(mean: np.ndarray, test: Any, is_constant: np.ndarray, exact: float) -> Difference:
    """The t test's, or where nothing varies, no interval and the `exact` p."""
    low, high = np.where(is_constant, np.nan, test.confidence_interval(LEVEL))
    p = np.where(is_constant, np.where(mean == 0, 1, exact), test.pvalue)
    return Difference(mean.tolist(), low.tolist(), high.tolist(), p.tolist())
