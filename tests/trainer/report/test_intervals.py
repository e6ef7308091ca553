"""The statistics, against SciPy's tests and in simulated studies. `-s` prints the coverage."""

import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from dtamer.trainer.report.intervals import FEW, HIGH, LOW, estimates, holm, paired, unpaired

STUDIES = 10_000
# Each has a mean of 0.
SCORES = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "seven-point scale": lambda rng, shape: rng.binomial(6, 0.7, shape) - 4.2,
    "learns or fails": lambda rng, shape: rng.normal(rng.random(shape) < 0.7, 0.15) - 0.7,
    "skewed": lambda rng, shape: rng.exponential(size=shape) - 1,
}


def estimate(values):
    return tuple(estimates(pd.DataFrame({"one": values}, dtype=float)).loc["one"])


def coverage(low, high):
    """Of the intervals that are given, the percentage that hold 0."""
    low, high = np.array([low, high])
    return 100 * np.mean(((low <= 0) & (high >= 0))[np.isfinite(low)])


@pytest.mark.parametrize("runs", [3, 5, FEW])
@pytest.mark.parametrize("kind", SCORES)
def test_coverage(kind, runs):
    rng = np.random.default_rng(0)
    a, b = SCORES[kind](rng, (2, runs, STUDIES))
    subjects, steady = rng.normal(0, 3, a.shape), rng.normal(0, 0.1, a.shape)
    found = paired(a + subjects, b + subjects), unpaired(a, b), unpaired(a, steady)
    within, between, unlike = (coverage(each.low, each.high) for each in found)
    means = estimates(pd.DataFrame(a))
    mean = coverage(means[LOW], means[HIGH])
    print(
        f"\n{kind}, {runs} runs: mean {mean:.0f}, paired {within:.0f}, unpaired {between:.0f}, "
        f"against a steady condition {unlike:.0f}"
    )
    assert min(within, between) > 94
    if kind == "normal":
        assert [mean, within] == pytest.approx([95, 95], abs=0.8) and unlike > 93.5
    assert min(mean, unlike) > (89 if runs >= FEW else 80)


def test_coverage_of_a_few_scattered_runs_against_many():
    rng = np.random.default_rng(0)
    each = unpaired(rng.normal(0, 3, (3, STUDIES)), rng.normal(0, 1, (FEW, STUDIES)))
    found = coverage(each.low, each.high)
    print(f"\nnormal, 3 runs against {FEW} with a third of their spread: unpaired {found:.0f}")
    assert found > 92


def test_equal_conditions_seldom_have_any_clear_difference():
    runs = np.random.default_rng(0).normal(size=(5, 3, 2000))
    p = [paired(a, b).p for n, a in enumerate(runs) for b in runs[:n]]
    assert np.mean(np.min(p, 0) < 0.05) > 0.25
    assert 0.03 < np.mean([min(holm(study)) < 0.05 for study in np.transpose(p)]) < 0.055


@pytest.mark.parametrize("seed", range(5))
def test_they_are_the_usual_tests(seed):
    rng = np.random.default_rng(seed)
    (a, b), c = rng.normal(size=(2, seed + 2)), rng.normal(1, 5, 4)
    for found, usual in [
        (paired(a, b), stats.ttest_rel(a, b)),
        (unpaired(a, c), stats.ttest_ind(a, c, equal_var=False)),
    ]:
        assert found[1:] == pytest.approx((*usual.confidence_interval(), usual.pvalue))
    interval = stats.ttest_1samp(a, 0).confidence_interval()
    assert estimate([*a, math.nan]) == pytest.approx((len(a), a.mean(), *interval))


def test_holm_by_hand():
    found = holm([0.04, math.nan, 0.01, 0.03, 0.9])
    assert found == pytest.approx([0.09, math.nan, 0.04, 0.09, 0.9], nan_ok=True)
    assert holm([]) == [] and holm([0.6, 0.7]) == [1, 1]


def test_values_that_are_all_alike_claim_no_certainty():
    nan = math.nan
    for found, expected in [
        (estimate([]), (0, nan, nan, nan)),
        (estimate([3]), (1, 3, nan, nan)),
        (estimate([0.1] * 3), (3, 0.1, nan, nan)),
        (paired([2, 3, 4], [1, 2, 3]), (1, nan, nan, 0.25)),
        (paired([2, 3], [2, 3]), (0, nan, nan, 1)),
        (paired([2], [1]), (1, nan, nan, nan)),
        (unpaired([5] * 3, [0] * 3), (5, nan, nan, 0.1)),
        (unpaired([0.1] * 9, [0.1] * 3), (0, nan, nan, 1)),
        (unpaired([5], [0, 1, 2]), (4, nan, nan, nan)),
    ]:
        assert found == pytest.approx(expected, nan_ok=True)
