import itertools
import signal
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import torch
from stable_baselines3.common.type_aliases import ReplayBufferSamples

from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.tasks import open_task
from dtamer.trainer.experiments import baseline, scoring
from dtamer.trainer.experiments.baseline import DoubleDQN
from dtamer.trainer.experiments.taskenv import TaskEnv

CATCH = "--env", "dtamer/Catch-v0", "--out", "run"


@pytest.mark.slow
@pytest.mark.parametrize(("name", "copies"), [("dqn", 1), ("ddqn", 1), ("a2c", 16)])
def test_it_trains_until_the_clock_says(name, copies, dtamer, short_games, monkeypatch):
    algorithm, _, options = baseline.ALGORITHMS[name]
    if name != "a2c":
        monkeypatch.setitem(options, "learning_starts", 20)
    updates, train = [], algorithm.train
    monkeypatch.setattr(algorithm, "train", lambda *a, **k: updates.append(train(*a, **k)))
    monkeypatch.setattr(baseline, "perf_counter", itertools.count().__next__)  # a second a step
    said = dtamer("baseline", name, *CATCH, "--minutes", 0.6)
    assert updates
    assert {"ddqn": "Double DQN (on "}.get(name, f"{name.upper()} (") + "Stable-Baselines3" in said
    with Run("run") as run:
        assert run.seconds == 36 and run.sittings()[0]["steps"] == 36 * copies
        assert [game.t for game in run.games()] == [30] * copies
    assert 0 <= scoring.score(Path("run"), play=pytest.fail) <= 10


def test_double_dqn_picks_with_one_network_and_values_with_the_other(monkeypatch):
    model = DoubleDQN("MlpPolicy", "CartPole-v1", gamma=0.5, buffer_size=10)
    model.learn(2)
    model.q_net.forward = lambda states: torch.tensor([[1.0, 0.0], [1.0, 0.0]], requires_grad=True)
    model.q_net_target.forward = lambda states: torch.tensor([[4.0, 100.0], [4.0, 100.0]])
    ended, rewards, targets = torch.tensor([[0.0], [1.0]]), torch.ones(2, 1), []
    batch = ReplayBufferSamples(None, torch.zeros(2, 1), None, ended, rewards)
    model.replay_buffer.sample = lambda *_, **__: batch
    monkeypatch.setattr(
        torch.nn.functional, "smooth_l1_loss", lambda q, to: targets.append(to.tolist()) or q.sum()
    )
    model.train(1)
    assert targets == [[[3], [1]]]


def test_ctrl_c_keeps_the_games_so_far(dtamer, short_games, monkeypatch):
    def clock():
        yield from range(40)
        signal.raise_signal(signal.SIGINT)
        yield from itertools.count(40)

    monkeypatch.setattr(baseline, "perf_counter", clock().__next__)
    dtamer("baseline", "dqn", *CATCH)
    with Run("run") as run:
        assert len(run.games()) == 1
        assert run.sittings()[0]["reason"] == "quit by SIGINT"


def test_the_network_sees_the_last_four_frames():
    pixels = TaskEnv(open_task("dtamer/Catch-v0", 0))
    first, _ = pixels.reset()
    second, *_ = pixels.step(1)
    assert second in pixels.observation_space
    assert np.array_equal(second[:3], first[1:]) and not np.array_equal(second[3], first[3])


@pytest.mark.parametrize("observe", ["state", "both"])
def test_it_takes_a_state_and_axes(observe, dtamer, monkeypatch):
    monkeypatch.setattr(baseline, "perf_counter", iter(np.arange(0, 99, 0.1)).__next__)
    monkeypatch.setitem(baseline.ALGORITHMS, "a2c", (baseline.ALGORITHMS["a2c"][0], 1, {}))
    task = "--env", "Pendulum-v1", "--env-arg", "max_episode_steps=4", "--observe", observe
    assert "the state vector" in dtamer("baseline", "a2c", *task, "--minutes", 0.02, "--out", "run")
    with Run("run") as run:
        assert len(run.games()) == 2 and all(row.applied.shape == (1,) for _, row in run.steps())


@pytest.mark.parametrize(
    ("task", "options", "kind"),
    [
        ("CartPole-v1", None, "state"),
        ("CartPole-v1", {"observe": "image"}, "image"),
        ("CartPole-v1", {"crop": [0, 200, 0, 200]}, "image"),
        ("dtamer/Catch-v0", None, "image"),
    ],
)
def test_it_observes_what_a_taught_agent_would(task, options, kind):
    with closing(baseline.Baseline("a3c", task, 0, 1, options).open(0)) as opened:
        assert opened.spec.observation.kind == kind


def test_refusals(refused, robot, tmp_path):
    assert "use a2c" in refused("baseline", "dqn", "--env", "Pendulum-v1")
    assert "use a2c" in refused("baseline", "ddqn", "--env", "Pendulum-v1")
    assert "is a robot" in refused("baseline", "dqn", "--env", robot)
    assert "give over 0" in refused("baseline", "dqn", *CATCH, "--minutes", "nan")
    assert "'dqn', 'ddqn', 'a2c', 'a3c'" in refused("baseline", "ppo")
    assert not list(tmp_path.glob("run*"))


def test_a_kept_baseline_opens(kept):
    with Run(kept("baseline-v1")) as run:
        assert [game.score for game in run.games()[:3]] == [5, 4, 3]
        assert run.settings["baseline"]["label"] == "DQN (Stable-Baselines3 2.9.2)"
