"""The episodic learner."""

import heapq

import numpy as np
import pytest

from dtamer.runtime import Agent, Axes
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
    assert agent.learner.state()["returns"][2] == pytest.approx(
        20 - agent.learner._horizon, abs=0.1
    )


@pytest.mark.parametrize("press", [(0, 1), (-1, 20), (100, 1)])
def test_undo_takes_back_just_the_last_press_of_any_kind(press):
    agent = Agent("vector", NAMES, learner="episodic")
    agent.act([0], 1)
    agent.feedback(0.1, 1)
    agent.feedback(*press)
    assert agent.undo()
    state = agent.learner.state()
    assert (state["presses"][["t", "value"]].tolist(), state["press_size"]) == ([(1, 0.1)], 0.1)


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


def gaussian_process(inputs, settings):
    return GaussianProcess(inputs, np.array([0, -0.5]), 1, np.asarray, settings)


def test_the_head_is_the_mean_of_a_gaussian_process_as_points_are_evicted_forgotten_and_moved():
    settings, rng, scale = Settings(capacity=30), np.random.default_rng(0), 1
    head = GaussianProcess(2, np.array([0, -0.5]), 1, lambda state: scale * state, settings)
    for t, point in enumerate(rng.normal(0, 0.5, (60, 2)).astype(np.float32)):
        action = np.arange(2) == t % 2
        head.visit(2.0 * t, point, action, action, float(point[0] + t % 2), 0, 0)
        head.improve(0, 1)
    head.forget(0, 109)
    scale = 1.5
    for index in range(30):
        head.relocate(index)
    while head.improve(0, 1):
        pass
    entries = head.entries[head.entries["visits"] > 0]
    points, actions = scale * entries["state"], entries["action"].argmax(1)
    assert len(entries) == 25
    squares = np.square(points[:, None] - points).sum(2)
    parts = zip(settings.amplitudes, settings.length_scales, strict=True)
    kernel = sum(height * (1 + squares / width**2) ** -4 for height, width in parts)
    kernel *= settings.shared + (actions[:, None] == actions)
    noise = np.diag(settings.least_variance + settings.variance / entries["visits"])
    prior, returns = -0.5 * actions, entries["returns"].sum(1) / entries["visits"]
    exact = prior + kernel @ np.linalg.solve(kernel + noise, returns - prior)
    found = [head.predict(point)[0][action] for point, action in zip(points, actions, strict=True)]
    assert np.allclose(found, exact, atol=0.1)
    assert np.ptp(exact) > 1


def test_the_radii_grow_where_no_state_comes_twice():
    rng, action = np.random.default_rng(0), np.array([True, False])
    head, stretches = gaussian_process(3, Settings(capacity=50)), []
    for sights in rng.normal(size=(20, 3)), rng.normal(size=(1000, 3)):
        for step in range(1000):
            head.visit(step / 20, np.float32(sights[step % len(sights)]), action, action, 0, 0, 0)
        stretches.append(head.stretch)
    assert stretches[0] == 1 < 2 < stretches[1]


@pytest.mark.slow
def test_undoing_a_minute_of_wrong_presses_mends_it_at_once(taught):
    agent, states = Agent.from_snapshot(taught.snapshot(), None), []
    count, slide = len(agent.learner.state()["presses"]), Slide(2)
    for step in range(480 * RATE, 540 * RATE):
        states.append(slide.state)
        if outcome := slide.apply(agent.act(slide.state, step / RATE)):
            agent.feedback(-5 * outcome, step / RATE + 0.2)
    assert successes(agent.player()) <= 15
    while len(agent.learner.state()["presses"]) > count:
        assert agent.undo()
    assert successes(agent.player()) == 20


@pytest.mark.slow
@pytest.mark.parametrize("actions", [NAMES, Axes({"x": (-1.0, 1.0)})])
@pytest.mark.parametrize("praised", [True, False])
def test_it_waits_only_if_it_is_praised_for_that(praised, actions, tmp_path):
    agent = Agent("vector", actions, 0, "episodic", rate=RATE)
    for step in range(120 * RATE):
        moved = np.any(agent.act([1, 2], step / RATE))
        if step % RATE == 0:
            agent.feedback(1 if praised and not moved else -1, step / RATE + 0.5)
    export_policy(agent, tmp_path / "policy.onnx")
    for player in agent.player(), Exported.open(tmp_path / "policy.onnx"):
        assert any(np.any(player.act([1, 2], 1e6)) for _ in range(20 * RATE)) != praised


@pytest.mark.slow
@pytest.mark.parametrize("size", [0.1, 10])
def test_one_stray_press_does_not_teach_it_to_wait(size, tmp_path):
    agent = Agent("vector", NAMES, 0, "episodic", rate=RATE)
    for step in range(14 * RATE):
        agent.act([1, 2], step / RATE)
        agent.override(0)
        if step == 3 * RATE:
            agent.feedback(size, step / RATE)
    assert agent.learner.head.waiting.sum() > 0
    export_policy(agent, tmp_path / "policy.onnx")
    for player in agent.player(), Exported.open(tmp_path / "policy.onnx"):
        assert all(any(player.act([1, 2], 1e6) for _ in range(4 * RATE)) for _ in range(3))


def taught_to_steer(seed):
    axes, rng = Axes({"x": (-1.0, 1.0), "y": (-1.0, 1.0)}), np.random.default_rng(seed)
    agent, gaps = Agent("vector", axes, seed, rate=RATE, teach_by="outcomes"), []
    for step in range(600 * RATE):
        if step % 50 == 0:
            place = rng.uniform(-1, 1, 2)
            agent.new_episode()
        place = (place + 0.05 * agent.act(place, step / RATE)).clip(-1, 1)
        gaps.append(np.hypot(*place))
        if step % 50 >= 7 and step % 7 == 0:
            agent.feedback(1 if gaps[-1] < max(gaps[-8], 0.2) else -1, step / RATE + 0.5)
    return agent


def gap_after_steering(player, place):
    player.new_episode()
    for _ in range(30):
        place = (place + 0.05 * player.act(place, 1e6)).clip(-1, 1)
    return np.hypot(*place)


@pytest.mark.slow
def test_it_steers_two_axes_by_whether_it_got_closer_a_second_and_a_half_ago(tmp_path):
    """One run's gap has a standard deviation of 0.2, so this takes the mean of four."""
    gaps, rewards = [], []
    for seed in range(4):
        export_policy(agent := taught_to_steer(seed), policy := tmp_path / f"{seed}.onnx")
        players = agent.player(), Exported.open(policy)
        for corner in np.array([(1, 1), (-1, 1), (1, -1), (-1, -1)]):
            gaps.append([gap_after_steering(player, 0.8 * corner) for player in players])
            agent.act(0.8 * corner, 1e6)
            rewards.append(agent.rewards([-corner, (0, 0), corner]))
    assert np.mean(gaps, 0).max() < 0.75  # from 1.13
    towards, still, away = np.mean(rewards, 0)
    assert towards > max(still, away)


@pytest.mark.slow
def test_a_change_of_mind_about_one_side_is_obeyed_and_can_be_undone():
    agent, rng = Agent("vector", NAMES, 0, "episodic", rate=RATE), np.random.default_rng(0)

    def teach(seconds, wanted):
        for step in range(seconds.start * RATE, seconds.stop * RATE):
            if step % 10 == 0:
                state = [rng.choice(list(wanted)), rng.uniform(-1, 1)]
            action = agent.act(state, step / RATE)
            if step % 10 in (2, 6):
                agent.feedback(1 if action == wanted[state[0]] else -1, step / RATE + 0.5)

    def usual_actions():
        actions = [[agent.player().act([side, y], 1e6) for y in (-0.6, 0, 0.6)] for side in (-1, 1)]
        return [np.bincount(each).argmax() for each in actions]

    teach(range(360), {-1: 1, 1: 1})
    assert usual_actions() == [1, 1]
    teach(range(360, 480), {1: 2})
    assert usual_actions() == [1, 2]
    for _ in range(120):
        agent.undo()
    assert usual_actions() == [1, 1]


def test_an_undo_leaves_later_examples_on_their_scale():
    agent = Agent("vector", NAMES, 0, "episodic", rate=RATE)
    for step in range(300):
        agent.act([step % 10], step / RATE)
        agent.override(step % 10 // 5, guided=True)
        if step == 3:
            agent.feedback(1, 0.6)
    before = agent.rewards()
    assert agent.undo()
    assert agent.rewards() == pytest.approx(before, abs=0.3)
