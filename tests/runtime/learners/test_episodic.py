"""The episodic learner."""

import heapq

import numpy as np
import pytest

from dtamer.runtime import Agent
from dtamer.runtime.agent.exported import Exported
from dtamer.runtime.learners.gaussian_process import GaussianProcess, Settings
from dtamer.trainer.export.policy import export_policy

NAMES, RATE, ROUND = ["wait", "left", "right"], 5, 25


class Slide:
    """A side is shown, and the first move picks one. Three seconds later the outcome shows."""

    def __init__(self, seed):
        self._rng, self.step = np.random.default_rng(seed), 0
        self._begin()

    def _begin(self):
        self.wanted, self.picked = self._rng.integers(1, 3), 0

    @property
    def state(self):
        age, sides = self.step % ROUND, [0, -1, 1]
        outcome = (age >= 18) * (1 if self.picked == self.wanted else -1)
        return np.array([age / ROUND, sides[self.wanted], sides[self.picked], outcome])

    def apply(self, action):
        """The outcome, at the moment when it shows."""
        if self.step % ROUND < 3:
            self.picked = self.picked or action
        self.step += 1
        if self.step % ROUND == 0:
            self._begin()
        return self.state[3] * (self.step % ROUND == 18)


def teach_by_outcomes(agent, seconds=480, size=1.0, delay=0.6):
    slide, rng, presses = Slide(0), np.random.default_rng(0), []
    for step in range(seconds * RATE):
        t = step / RATE
        if outcome := slide.apply(agent.act(slide.state, t)):
            heapq.heappush(presses, (t + 0.2 + delay + rng.uniform(-0.15, 0.15), size * outcome))
        while presses and presses[0][0] < t + 1 / RATE:
            agent.feedback(*heapq.heappop(presses)[::-1])
    return agent


def successes(player):
    slide = Slide(1)
    return [slide.apply(player.act(slide.state, 1e6)) for _ in range(20 * ROUND)].count(1)


@pytest.fixture(scope="module")
def taught():
    return teach_by_outcomes(Agent("vector", NAMES, rate=RATE, teach_by="outcomes"))


@pytest.mark.slow
def test_it_learns_from_outcomes_that_show_seconds_after_their_cause(taught):
    assert successes(taught.player()) == 20
    assert successes(Agent("vector", NAMES, rate=RATE, teach_by="outcomes").player()) < 12


@pytest.mark.slow
def test_it_goes_on_from_a_file_as_it_would_have(taught, tmp_path):
    taught.save(tmp_path / "agent.npz")
    one, other = (Agent.from_snapshot(taught.snapshot(), None), Agent.load(tmp_path / "agent.npz"))
    states = np.random.default_rng(0).normal(size=(50, 4))
    wanted = [taught.learner.head.predict(np.float32(state))[0] for state in states]
    found = [other.learner.head.predict(np.float32(state))[0] for state in states]
    assert np.array_equal(wanted, found)
    for agent in one, other:
        agent.begin_again()
    assert successes(teach_by_outcomes(one, 20)) == successes(teach_by_outcomes(other, 20))


@pytest.mark.slow
def test_its_exported_policy_plays_as_well_and_also_tires_of_repeating_itself(taught, tmp_path):
    export_policy(taught, tmp_path / "policy.onnx")
    policy, player = Exported.open(tmp_path / "policy.onnx"), taught.player()
    assert successes(policy) == 20
    policy.new_episode()
    actions = [[each.act([0.5, 1, 1, 0], 1e6) for _ in range(60)] for each in (policy, player)]
    assert actions[0] == actions[1]
    assert len(set(actions[0])) > 1


@pytest.mark.slow
def test_at_twenty_steps_a_second_a_new_action_lasts_two_in_the_file_too(tmp_path):
    agent, states = Agent("vector", NAMES, 0, "episodic"), np.random.default_rng(0).random((400, 2))
    actions = []
    for step, state in enumerate(states):
        actions.append(agent.act(state, step / 20))
        if step % 7 == 0:
            agent.feedback(-1 if step % 3 else 1, step / 20)
    assert np.diff(np.flatnonzero(np.diff(actions))).min() == 2
    assert export_policy(agent, tmp_path / "policy.onnx", games=[states]).observations > 400


@pytest.mark.slow
def test_a_stated_delay_is_allowed_for_and_tiny_presses_count():
    agent = Agent("vector", NAMES, delay="uniform:2.5,3", rate=RATE, teach_by="outcomes")
    assert successes(teach_by_outcomes(agent, size=1e-7, delay=2.5).player()) >= 18


def test_one_slow_step_counts_for_its_own_length():
    agent = Agent("vector", NAMES, learner="episodic")
    for step in range(300):
        agent.act([step % 7], step / 20)
        if step % 20 == 0:
            agent.feedback(1, step / 20)
    agent.act([0], 20)
    assert agent.learner.state()["taught"] == pytest.approx(10, abs=0.1)


@pytest.mark.parametrize("press", [(0, 1), (-1, 20), (100, 1)])
def test_undo_takes_back_just_the_last_press_of_any_kind(press):
    agent = Agent("vector", NAMES, learner="episodic")
    agent.act([0], 1)
    agent.feedback(0.1, 1)
    agent.feedback(*press)
    assert agent.undo()
    state = agent.learner.state()
    assert (state["presses"].tolist(), state["press_size"]) == ([[1, 0.1]], 0.1)


@pytest.mark.slow
def test_rounding_in_many_inputs_does_not_stop_an_export(tmp_path):
    agent = Agent("vector", NAMES, 0, "episodic", rate=10)
    states = np.random.default_rng(0).normal(size=(8, 512))
    for step in range(400):
        action = agent.act(states[step % 8], step / 10)
        if step % 9 == 0:
            agent.feedback(1 if action == 1 else -1, step / 10)
    assert export_policy(agent, tmp_path / "policy.onnx", games=[states]).observations > 8


def test_the_size_of_a_persons_presses_does_not_matter():
    small, large = (
        teach_by_outcomes(Agent("vector", NAMES, 0, "episodic", rate=RATE), 60, size)
        for size in (1 / 8, 8)
    )
    assert np.allclose(small.choice.values, large.choice.values, atol=1e-4)
    assert small.learner.head.weights.any()


def test_an_undone_press_teaches_nothing_and_guidance_does():
    def lesson(act):
        agent = Agent("vector", NAMES, 0, "episodic", rate=RATE)
        for step in range(100):
            agent.act([step % 10], step / RATE)
            act(agent, step)
        return agent

    def press_and_undo(agent, step):
        if step == 5:
            agent.feedback(1, 1)
            assert agent.undo()

    assert lesson(press_and_undo).learner.head.size == 0
    guided = lesson(lambda agent, step: step % 10 < 5 and agent.override(2, guided=True))
    assert guided.player().act([2], 1e6) == 2


def test_the_head_is_the_mean_of_a_gaussian_process_even_as_points_are_evicted():
    settings, rng = Settings(capacity=30), np.random.default_rng(0)
    head = GaussianProcess(2, 2, 0, settings)
    for t, point in enumerate(rng.normal(0, 0.5, (60, 2)).astype(np.float32)):
        head.visit(2.0 * t, point, t % 2, t % 2, float(point[0] + t % 2))
        head.improve(0, 1)
    for _ in range(2000):
        head.improve(0, 1)
    state = head.state()
    points, actions = state["points"], state["entries"]["action"]
    squares = np.square(points[:, None] - points).sum(2)
    parts = zip(settings.amplitudes, settings.length_scales, strict=True)
    kernel = sum(height * (1 + squares / width**2) ** -4 for height, width in parts)
    kernel *= settings.shared + (actions[:, None] == actions)
    noise = np.diag(settings.least_variance + settings.variance / state["entries"]["visits"])
    prior = -settings.action_cost * actions
    exact = prior + kernel @ np.linalg.solve(kernel + noise, state["returns"] - prior)
    found = [head.predict(point)[0][action] for point, action in zip(points, actions, strict=True)]
    assert np.allclose(found, exact, atol=0.1)
    assert np.ptp(exact) > 1


def test_the_radii_grow_where_no_state_comes_twice():
    settings, rng = Settings(capacity=50), np.random.default_rng(0)
    head, stretches = GaussianProcess(3, 2, 0, settings), []
    for sights in rng.normal(size=(20, 3)), rng.normal(size=(1000, 3)):
        for step in range(1000):
            head.visit(step / 20, np.float32(sights[step % len(sights)]), 0, 0, 0)
        stretches.append(head.stretch)
    assert stretches[0] == 1 < 2 < stretches[1]
