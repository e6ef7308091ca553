import math

import numpy as np
import pytest

from dtamer.runtime import InputError
from dtamer.runtime.learners.credit import parse_delay


def weight(delay, start, end, pressed):
    return parse_delay(delay).weights(np.array([start]), np.array([end]), pressed)[0]


@pytest.mark.parametrize(
    ("start", "end", "expected"),
    [
        (8.0, 8.05, 0.05 / 3.8),  # wholly within 0.2 to 4 s before the press
        (9.78, 9.83, 0.02 / 3.8),  # partly too recent
        (5.99, 6.04, 0.04 / 3.8),  # partly too old
        (9.8, 9.85, 0),
        (5.95, 6.0, 0),
        (10.5, 10.55, 0),  # after the press
        (0, 10, 1),
    ],
)
def test_uniform_weights_of_a_press_at_ten_seconds(start, end, expected):
    assert weight("uniform", start, end, 10.0) == pytest.approx(expected, abs=1e-12)


def test_gamma_weights_follow_the_closed_form():
    # For shape 2, the chance of a delay over x scales is (1 + x) e^-x.
    assert weight("gamma", 9.72, 10.0, 10.0) == pytest.approx(1 - 2 / math.e, abs=1e-6)
    assert weight("gamma", 9.44, 9.72, 10.0) == pytest.approx(2 / math.e - 3 / math.e**2, abs=1e-6)


def test_a_user_may_give_the_numbers():
    assert weight("uniform:1,2", 8.5, 8.75, 10.0) == pytest.approx(0.25)
    assert weight("gamma:1,0.5", 9.5, 10.0, 10.0) == pytest.approx(1 - 1 / math.e, abs=1e-6)


@pytest.mark.parametrize("delay", ["uniform", "gamma", "gamma:7.5,0.1", "uniform:0,30"])
def test_a_press_is_shared_out_in_full(delay):
    starts = np.arange(800) * 0.05
    weights = parse_delay(delay).weights(starts, starts + 0.05, 39.013)
    assert weights.min() >= 0
    assert weights.sum() == pytest.approx(1, abs=2e-4)


@pytest.mark.parametrize(
    "delay", ["normal", "uniform:1", "uniform:2,1", "uniform:nan,1", "gamma:0,1", "gamma:2,inf"]
)
def test_a_bad_delay_is_refused(delay):
    with pytest.raises(InputError, match=delay):
        parse_delay(delay)
