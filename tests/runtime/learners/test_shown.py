"""Learners that begin from demonstrations."""

import numpy as np
import pytest

from dtamer.runtime import Agent, Axes
from dtamer.runtime.learners import judged, shown, verdicts
from dtamer.runtime.learners.scaler import Scaler

AXES, NAMES = Axes({"push": (-2, 2)}), ["wait", "left", "right"]


@pytest.fixture(autouse=True)
def short_fit(monkeypatch):
    monkeypatch.setattr(judged, "FIT_UPDATES", 300)


def wanted(agent, state):
    """A gentle push, where the learner can give one."""
    if not agent.spec.continuous:
        return 1 + int(state[0] > 0)
    return np.float32([np.sign(state[0]) * 2 if agent.teach_by == "outcomes" else state[0]])


def states(seed, count):
    return np.random.default_rng(seed).uniform(-1, 1, (count, 2)).astype("f4")


def begun(learner, actions, sign=1):
    agent = Agent("vector", actions, 0, learner, rate=5)
    agent.expect(2)
    agent.imitate((state, wanted(agent, sign * state), False) for state in states(0, 400))
    return agent


def follows(agent, start=0.0):
    """The share of new states in which it does as it was shown."""
    steps = enumerate(states(1, 200))
    return np.mean([abs(agent.act(s, start + k / 5) - wanted(agent, s)) < 0.2 for k, s in steps])


@pytest.mark.parametrize("actions", [NAMES, AXES], ids=["named", "axes"])
@pytest.mark.parametrize("learner", ["judged", "episodic"])
def test_it_does_what_was_shown_from_the_first_step_though_it_may_explore(learner, actions):
    agent = begun(learner, actions)
    assert agent.learning and agent.explore and follows(agent) > 0.9


@pytest.mark.parametrize("learner", ["judged", "episodic"])
def test_being_left_alone_in_other_states_changes_nothing(learner):
    agent = begun(learner, NAMES)
    for step, state in enumerate(states(2, 1000)):
        agent.act(state + 3, step / 5)
    assert follows(agent, 200) > 0.9


@pytest.mark.slow
def test_presses_elsewhere_a_full_buffer_and_undoing_them_all_lose_nothing(monkeypatch):
    monkeypatch.setattr(verdicts, "MAX_STEPS", 100)
    agent = begun("judged", NAMES)
    for step, state in enumerate(states(2, 80).repeat(5, 0)):
        action = agent.act(state + np.float32([0, 4]), step / 5)
        if step % 5 == 4:
            agent.feedback(1 if action == 0 else -1, step / 5)
    assert follows(agent.player()) > 0.9
    while agent.undo():
        pass
    assert follows(agent.player()) > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("actions", [NAMES, AXES], ids=["named", "axes"])
@pytest.mark.parametrize("learner", ["judged", "episodic"])
def test_guidance_corrects_what_was_shown_wrongly(learner, actions):
    agent = begun(learner, actions, sign=-1)
    assert follows(agent.player()) < 0.2
    for step, state in enumerate(states(2, 150).repeat(5, 0)):
        agent.act(state, step / 5)
        agent.override(wanted(agent, state), guided=True)
    assert follows(agent.player()) > 0.8


def test_a_wait_in_which_nothing_changes_stands_for_what_came_next():
    places, actions = [0, 0, 0, 1, 2, 3, 3, 3], [0, 0, 2, 0, 1, 0, 0, 0]
    kept = shown.Shown()
    kept.add(zip(np.float32(places)[:, None], actions, strict=True), 0, Scaler(0))
    assert kept.actions.tolist() == [2, 2, 2, 0, 1, 0, 0, 0]


@pytest.mark.parametrize("count", np.random.default_rng(0).integers(1, 3000, 6))
def test_any_number_of_steps_is_thinned_evenly(monkeypatch, count):
    monkeypatch.setattr(shown, "MAX_STEPS", 100)
    kept = shown.Shown()
    kept.add(((np.float32([step]), 0) for step in range(count)), None, Scaler(0))
    [gap] = set(np.diff(kept.states[:, 0]))
    assert min(count, 50) <= len(kept) <= 100 and kept.states[-1, 0] + gap >= count
