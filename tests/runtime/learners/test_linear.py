import numpy as np
import pytest

from dtamer.runtime.learners.credit import parse_delay
from dtamer.runtime.learners.interface import Setup
from dtamer.runtime.learners.linear import Linear

LEFT_LIT, RIGHT_LIT = np.array([255, 0], np.uint8), np.array([0, 255], np.uint8)


@pytest.fixture
def linear():
    """After a second of action 0 on one picture, and three of action 1 on the other."""
    learner = Linear(Setup(2, 2, parse_delay("uniform:0,4"), np.random.default_rng(0), pixels=True))
    learner.act(LEFT_LIT, 0.0, True, True)
    learner.act(RIGHT_LIT, 1.0, True, True)
    learner.applied(1, False, True)
    return learner


def test_a_press_descends_the_loss_on_the_weighted_sum(linear):
    summed = np.array([[0.25, 0], [0, 0.75]])
    rate = 0.5 / (1 + 0.625)
    linear.feedback(1.0, 4.0)
    assert linear.theta == pytest.approx(rate * summed)
    linear.feedback(1.0, 4.0)  # one error for the whole window, not one a step
    assert linear.theta == pytest.approx((rate + rate * (1 - rate * 0.625)) * summed)
    assert linear.act(LEFT_LIT, 4.0, True, True).action == 0
    assert linear.act(RIGHT_LIT, 4.05, True, True).action == 1


def test_there_is_no_replay(linear):
    linear.feedback(1.0, 4.0)
    theta = linear.theta.copy()
    for step in range(80, 200):
        linear.act(LEFT_LIT, step / 20, True, True)
    assert np.array_equal(linear.theta, theta)


def test_undo_restores_the_weights(linear):
    linear.feedback(-1.0, 4.0)
    assert linear.theta.any()
    assert linear.undo()
    assert not linear.theta.any()
    assert not linear.undo()
