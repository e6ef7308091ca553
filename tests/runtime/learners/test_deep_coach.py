import math

import numpy as np
import pytest
import torch

from dtamer.runtime import Agent, InputError
from dtamer.runtime.learners.deep_coach import DeepCoach
from dtamer.runtime.learners.interface import Setup

SETTINGS = {"delay": 1.0, "decay": 2.0, "window": 3.0, "entropy": 0.7, "feature_scale": 1.0}


def coach(axes=False, **settings):
    rng = np.random.default_rng(0)
    return DeepCoach(Setup(5, 3, None, rng, continuous=axes, settings=SETTINGS | settings))


def states(count):
    return np.random.default_rng(1).normal(size=(count, 5)).astype(np.float16).astype(np.float32)


def policy(learner, theta, state):
    x, start = torch.tensor(state, dtype=torch.float64), 0
    for weight, _ in learner.head.layers:
        rows, columns = weight.shape
        block = theta[start : (start := start + (rows + 1) * columns)].view(rows + 1, columns)
        x = (out := x @ block[:-1] + block[-1]).relu()
    return torch.distributions.Categorical(logits=out.view(learner.shape))


@pytest.mark.parametrize("axes", [False, True])
def test_an_update_is_the_papers_eligibility_trace_and_entropy(axes, monkeypatch):
    learner, seen, steps = coach(axes, updates=1.0), states(7), []
    for t, state in enumerate(seen[:6]):
        learner.act(state, float(t), True, True)
        then = policy(learner, torch.tensor(learner.head.theta), state)
        steps.append((state, action := then.probs.argmax(1), then.log_prob(action).sum().exp()))
    learner.feedback(-2.0, 6.0)  # so the window is the steps from 2 s to 5 s
    learner.head.theta += np.random.default_rng(2).normal(0, 0.1, learner.head.theta.shape)
    theta, descended = torch.tensor(learner.head.theta, requires_grad=True), []
    monkeypatch.setattr(learner.head, "descend", descended.append)
    learner.act(seen[6], 6.0, True, True)

    decay, trace = math.exp(-1 / 2), 0
    for state, action, chance in steps[2:5]:
        log = policy(learner, theta, state).log_prob(action).sum()
        trace = decay * trace + (log.exp() / chance).item() * torch.autograd.grad(log, theta)[0]
    [entropy] = torch.autograd.grad(policy(learner, theta, seen[6]).entropy().sum(), theta)
    [gradient] = descended
    np.testing.assert_allclose(-gradient, -2 * (1 - decay) * trace + 0.7 * entropy, atol=1e-5)


def test_windows_do_not_overlap_but_a_quick_second_press_still_counts():
    learner = coach()
    for t, state in enumerate(states(8)):
        learner.act(state, float(t), True, True)
    for t in 5.0, 7.0, 7.0:
        learner.feedback(1.0, t)
    assert learner.state()["presses"][["first", "stop"]].tolist() == [(1, 4), (4, 6), (5, 6)]
    assert [learner.undo() for _ in range(4)] == [True, True, True, False]


@pytest.mark.parametrize("rate", [1, 20, 100])
def test_it_updates_as_often_at_any_rate_and_not_for_a_break(rate):
    learner, state = coach(updates=4.0), states(1)[0]
    learner.feedback(1.0, 0.0)
    for step in range(10 * rate + 1):
        learner.act(state, step / rate, True, True)
    assert learner.state()["updates"] == 40
    learner.act(state, 20.0, False, False)
    learner.act(state, 3600.0, True, True)
    assert learner.state()["updates"] == 40


def test_scolding_alone_makes_it_try_every_action():
    learner, state, tried = coach(delay=0.0, decay=0.2), states(1)[0], set()
    for step in range(60):
        tried.add(learner.act(state, float(step), True, True).action)
        learner.feedback(-1.0, step + 0.9)
    assert tried == {0, 1, 2}


def test_a_review_credits_only_the_steps_of_a_presss_window():
    learner, starts = coach(), np.arange(8.0)
    for t, state in zip(starts, states(8), strict=True):
        learner.act(state, t, True, True)
    for t, window in (5.0, [1, 2, 3]), (7.0, [4, 5]):
        learner.feedback(1.0, t)
        assert np.flatnonzero(learner.credit(starts, starts + 1, t)).tolist() == window


def test_a_setting_that_the_delay_replaces_is_refused():
    with pytest.raises(InputError, match="--delay replaces"):
        Agent("vector", ["a", "b"], learner="deep-coach", delay="gamma", settings={"decay": 1})
