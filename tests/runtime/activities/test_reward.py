"""Agent.reward_env, of an agent and of its exported policy."""

import runpy
from copy import deepcopy
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from stable_baselines3.common.env_checker import check_env as check_for_sb3

from dtamer.runtime import Agent, Axes, InputError, teach
from dtamer.runtime.tasks import open_task
from dtamer.runtime.tasks.options import Options
from dtamer.trainer.export.policy import export_policy

TESTS = Path(__file__).parents[2]
ENCODER, zoo = TESTS / "formats/encoder-v2.onnx", runpy.run_path(str(TESTS / "contract/zoo.py"))


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def taught(env, **options):
    """With weights by which its rewards turn on its sensors and on how the picture has changed."""
    agent = teach(env, "simulated", 0.01, **options)
    head, rng = agent.learner.head, np.random.default_rng(1)
    head.average[:] = rng.normal(0, 0.1, head.average.shape)
    return agent


def rewards(env, actions, seed=0):
    env.reset(seed=seed)
    return [env.step(action)[1] for action in actions]


@pytest.mark.parametrize(
    "observations, actions, options",
    [
        ("vector", "discrete", {"actions": "c=3,a=1"}),
        ("discrete", "multidiscrete", {}),
        ("tuple", "many buttons", {}),
        ("vector", "axes", {"actions": "last=3,second=1"}),
        ("picture", "axis", {"encoder": ENCODER}),
        ("dict", "discrete", {"encoder": ENCODER, "observe": "both"}),
    ],
)
def test_the_reward_is_what_the_agent_predicts_in_dtamers_own_loop(observations, actions, options):
    def make():
        return deepcopy(zoo["make"](observations, actions))

    agent, rng = taught(make(), **options), np.random.default_rng(0)
    export_policy(agent, Path("policy.onnx"))
    before = agent.snapshot()
    envs = [each.reward_env(make()) for each in (agent, agent, Agent.load("policy.onnx"))]
    task = open_task(env := make(), 0, Options.read(agent.origin["options"]))
    for seed in (3, 4):
        task.reseed(seed), task.reset()
        player, wanted = agent.player(), []
        for t in range(8):
            player.act(task.observe(), t / 20)
            action = agent.spec.sample(rng)
            axes = agent.spec.continuous
            wanted.append(player.rewards([action])[0] if axes else player.rewards()[action])
            task.apply(action)
        assert np.ptp(wanted) > 0.02
        for each in envs:
            each.reset(seed=seed)
        given = [[each.step(action)[1] for each in envs] for action in env.taken[-8:]]
        np.testing.assert_allclose(given, np.transpose([wanted] * 3), atol=1e-3)
    assert agent.snapshot().header == before.header and agent.learning
    np.testing.assert_equal(agent.snapshot().arrays, before.arrays)


def test_an_action_that_was_not_taught_is_worth_the_least_and_the_tasks_reward_is_kept():
    agent = taught("MountainCar-v0", actions="right,left", teach_by="actions")
    env = agent.reward_env(gymnasium.make("MountainCar-v0"))
    (player := agent.player()).act(env.reset(seed=0)[0])
    right, left = player.rewards()
    assert [rewards(env, [action])[0] for action in range(3)] == [left, min(left, right), right]
    assert env.step(0)[4]["task_reward"] == -1


def test_motion_is_measured_across_the_repeat_that_was_taught():
    agent = taught(zoo["make"]("picture"), encoder=ENCODER, repeat=3)
    env, player = zoo["make"]("picture"), agent.player()
    given, wanted, (seen, _) = rewards(agent.reward_env(env), [2] * 9), [], env.reset(seed=0)
    for t in range(3):
        player.act(seen, t / 20)
        wanted.append(player.rewards()[1])
        seen = [env.step(2)[0] for _ in range(3)][-1]
    assert given[::3] == wanted


def test_an_agent_that_saw_the_rendering_is_given_it():
    agent = taught("MountainCar-v0", encoder="general", teach_by="actions")
    with pytest.raises(InputError, match="render_mode"):
        agent.reward_env(gymnasium.make("MountainCar-v0"))
    env = agent.reward_env(gymnasium.make("MountainCar-v0", render_mode="rgb_array"))
    assert env.reset(seed=0)[0].shape == (2,)
    (player := agent.player()).act(env.render())
    assert env.step(1)[1] == player.rewards()[0]  # to coast


def test_later_teaching_does_not_change_an_environment():
    agent = Agent("vector", ["left", "right"], learner="paper")
    agent.act([0, 0, 0, 1], 0)
    env = agent.reward_env(gymnasium.make("CartPole-v1"))
    before = rewards(env, [0, 1])
    agent.act([0, 0, 0, 0], 1), agent.feedback(1, 1.5)
    assert rewards(env, [0, 1]) == before != rewards(agent.reward_env(env.env), [0, 1])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "task, actions", [("CartPole-v1", "ab"), ("Pendulum-v1", Axes({"torque": (-2, 2)}))]
)
def test_it_passes_the_checkers(task, actions):
    agent = Agent("vector", actions if isinstance(actions, Axes) else list(actions))
    env = agent.reward_env(gymnasium.make(task))
    check_env(env, skip_render_check=True)
    check_for_sb3(env)


def test_what_does_not_fit_is_refused():
    agent = Agent("vector", Axes({"torque": (-2, 2)}))
    pendulum = gymnasium.make("Pendulum-v1")
    for env, cause in [
        (gymnasium.make("CartPole-v1"), "not actions of"),
        (gymnasium.wrappers.RescaleAction(pendulum, np.float32(-1), 1), "not actions of"),
        (gymnasium.make_vec("Pendulum-v1", 2), "wrap each"),
    ]:
        with pytest.raises(InputError, match=cause):
            agent.reward_env(env)
    with pytest.raises(InputError, match="call reset"):
        agent.reward_env(pendulum).step([0])


def test_a_loaded_policy_plays_and_says_what_it_cannot_do():
    agent = taught("MountainCar-v0", teach_by="actions")
    export_policy(agent, Path("policy.onnx"))
    policy, seen = Agent.load("policy.onnx"), np.random.default_rng(0).normal(0, 0.3, (30, 2))
    assert policy.predict(seen)[0].tolist() == agent.predict(seen)[0].tolist()
    with pytest.raises(InputError, match="only acts"):
        policy.feedback(1)
    with pytest.raises(InputError, match="dtamer export"):
        Agent.load(TESTS / "formats/policy-v2.onnx").rewards()


@pytest.mark.slow
def test_the_example_scores_each_reward(monkeypatch, capsys):
    Agent("vector", ["left", "right"]).save("agent.npz")
    monkeypatch.setattr("sys.argv", ["reward_sb3.py", "agent.npz", "CartPole-v1", "--steps", "1"])
    runpy.run_path(str(TESTS.parent / "examples/reward_sb3.py"), run_name="__main__")
    scores = [float(line.split()[-1]) for line in capsys.readouterr().out.splitlines()]
    assert len(scores) == 4 and min(scores) >= 8
