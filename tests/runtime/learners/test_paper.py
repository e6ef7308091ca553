"""The learner `paper` against Algorithm 1."""

from pathlib import Path

import numpy as np
import pytest

from dtamer.runtime import Agent
from dtamer.runtime.learners.interface import Setup
from dtamer.runtime.learners.paper import Paper, Settings


@pytest.fixture
def paper():
    return Paper(Setup(inputs=1, actions=3, delay=None, rng=np.random.default_rng(0)))


@pytest.fixture
def updates(paper, monkeypatch):
    """The (steps, actions, targets, weights) of each update. A step's state is its number."""
    seen, gradient = [], paper.head.gradient

    def spy(states, *rest):
        seen.append(((states[:, 0] / Settings.feature_scale).astype(int).tolist(), *rest))
        return gradient(states, *rest)

    monkeypatch.setattr(paper.head, "gradient", spy)
    return seen


def play(paper, steps, learn=True):
    return [paper.act(np.array([step], np.float16), step / 20, learn, learn) for step in steps]


def test_it_is_greedy_and_learns_nothing_without_presses(paper, updates):
    choices = play(paper, range(100))
    assert all(choice.action == choice.values.argmax() for choice in choices)
    assert not any(choice.exploring for choice in choices)
    assert updates == []


def test_a_press_updates_at_once_on_the_steps_it_credits(paper, updates):
    choices = play(paper, range(101))
    paper.feedback(-1.0, 5.02)  # so from 1.02 to 4.82 s
    [(steps, actions, targets, weights)] = updates
    assert steps == list(range(20, 97))
    assert list(actions) == [choice.action for choice in choices[20:97]]
    assert set(targets) == {-1.0}
    assert weights == pytest.approx(np.array([0.03, *[0.05] * 75, 0.02]) / 3.8)


def test_it_replays_whole_presses_every_ten_steps(paper, updates):
    play(paper, range(100))
    paper.feedback(1.0, 4.975)
    for step in range(100, 130):
        updates.clear()
        play(paper, [step])
        assert len(updates) == ((step + 1) % 10 == 0)
    assert updates[0][0] == list(range(19, 96)) * Settings.replay_presses


def test_an_undone_press_is_never_replayed(paper, updates):
    play(paper, range(100))
    paper.feedback(1.0, 4.0)
    paper.feedback(-1.0, 4.9)
    assert paper.undo()
    updates.clear()
    play(paper, range(100, 200))
    assert {target for _, _, targets, _ in updates for target in targets} == {1.0}
    assert paper.undo()
    assert not paper.undo()


def test_credit_goes_to_the_applied_action_and_crosses_episodes(paper, updates):
    for step in range(20):
        [choice] = play(paper, [step])
        paper.applied(other := (choice.action + 1) % 3, False, True)
    paper.new_episode()
    play(paper, range(20, 24))
    paper.feedback(1.0, 1.175)
    [(steps, actions, _, _)] = updates
    assert steps == list(range(20))
    assert actions[-1] == other


def test_with_learning_off_nothing_is_replayed(paper, updates):
    play(paper, range(100))
    paper.feedback(1.0, 4.9)
    play(paper, range(100, 200), learn=False)
    assert len(updates) == 1


def test_every_new_agent_has_the_same_settings_and_a_stored_one_its_own():
    for encoder in ("catch", "vector"):
        assert Agent(encoder, ["stay", "go"], learner="paper").learner.settings == Settings()
    first = Settings(step_size=1e-3, adam=True, tanh=False, replay_presses=8, feature_scale=1)
    for version in (1, 2):
        stored = Agent.load(Path(__file__).parents[2] / f"formats/agent-v{version}-paper.npz")
        assert stored.learner.settings == first != Settings()


@pytest.mark.parametrize("seed", range(10))
def test_it_does_not_settle_on_an_action_that_is_scolded(seed):
    """Before a picture that never changes, with one key in twenty wrong."""
    rng, last_minute = np.random.default_rng(seed), set()
    paper, state = Paper(Setup(100, 4, None, rng, rate=5)), rng.normal(size=100)
    for step in range(900):
        action = paper.act(state, step / 5, True, True).action
        last_minute |= {action} if step >= 600 else set()
        if step % 5 == 4:
            paper.feedback(1.0 if rng.random() < 0.05 else -1.0, step / 5)
    assert len(last_minute) > 2


def test_the_settings_scale_the_features():
    def values(state, **settings):
        setup = Setup(3, 2, None, np.random.default_rng(0), settings=settings)
        return Paper(setup).act(np.float16(state), 0, False, False).values

    plain = values([1, 2, 3], feature_scale=1)
    assert plain.all()
    assert np.allclose(values([0.25, 0.5, 0.75], feature_scale=4), plain)
