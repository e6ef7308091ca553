"""Agent.predict, as Stable-Baselines3 calls it."""

import enum
import os
import runpy
from copy import deepcopy
from pathlib import Path
from unittest import mock

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete
from gymnasium.wrappers import AddRenderObservation, TransformObservation
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import DummyVecEnv, VecTransposeImage

from dtamer.runtime import Agent, Axes, InputError, teach
from dtamer.runtime.activities.taught import open_taught
from dtamer.runtime.learners import LEARNERS
from dtamer.runtime.tasks.options import Options

TESTS = Path(__file__).parents[2]
ZOO, ENCODER = TESTS / "contract/zoo.py", TESTS / "formats/encoder-v2.onnx"
zoo = runpy.run_path(str(ZOO))
pytestmark = pytest.mark.filterwarnings("ignore:Evaluation environment is not wrapped")


def stirred(agent):
    """With weights by which its action turns on its sensors and on how the picture has changed."""
    head = agent.learner.head
    projection, *_, skip, _ = head.averaged_layers
    head.average[:], rng, still = 0, np.random.default_rng(1), len(agent.features) // 2
    projection[:, still:] = rng.normal(0, 0.1, projection[:, still:].shape)
    skip[:] = rng.normal(0, 0.1, skip.shape)
    return agent


def train(dtamer, env, *flags):
    source = ["--feedback", "simulated", "--headless"] * ("zoo" in env)
    with mock.patch.dict(os.environ, SDL_VIDEODRIVER="dummy"):
        dtamer("train", "--env", env, "--out", "run", *source, *flags)
    return stirred(Agent.load("run"))


def train_zoo(dtamer, observations, actions, *flags):
    spaces = [f"--env-arg=observations={observations}", f"--env-arg=actions={actions}"]
    return train(dtamer, f"{ZOO}:make", "--minutes", 0.02, *spaces, *flags)


def taken_by_the_loop(agent, seed, games):
    """What the environment gets when dtamer's own task stands between it and the agent."""
    with open_taught(agent, None, seed, Options()) as task:
        for _ in range(games):
            task.reset()
            player = agent.player()
            while not task.apply(player.act(task.observe(), 0.0)).done:
                pass
        return task.env.unwrapped.taken


@pytest.mark.parametrize(
    "observations, actions, flags",
    [
        ("picture", "discrete", ["--encoder", ENCODER]),
        ("picture", "discrete", ["--encoder", ENCODER, "--actions", "c=3,a=1", "--repeat", 3]),
        ("channels first", "multidiscrete", ["--encoder", ENCODER]),
        ("floats", "axis", ["--encoder", ENCODER]),
        ("vector", "axes", ["--actions", "last=3,second=1"]),
        ("discrete", "multibinary", []),
        ("tuple", "many buttons", []),
    ],
)
def test_evaluate_policy_gives_each_environment_the_actions_of_dtamers_own_loop(
    observations, actions, flags, dtamer
):
    agent = train_zoo(dtamer, observations, actions, *flags)
    envs = [deepcopy(zoo["make"](observations, actions)) for _ in range(2)]  # spaces have seeds
    batch = DummyVecEnv([lambda env=env: env for env in envs])
    batch.seed(5)
    evaluate_policy(agent, VecTransposeImage(batch) if observations == "picture" else batch, 4)
    for seed, env in enumerate(envs, 5):
        np.testing.assert_array_equal(env.taken, taken_by_the_loop(agent, seed, 2))
    assert len(np.unique([env.taken for env in envs], axis=0)) == 2


def test_one_environment_needs_no_batch_and_may_nest_its_dicts(dtamer):
    agent = train_zoo(dtamer, "dict", "multidiscrete", "--encoder", ENCODER, "--observe", "both")
    env, state, done = zoo["make"]("dict", "multidiscrete"), None, False
    observation, _ = env.reset(seed=3)
    while not done:
        action, state = agent.predict(observation, state)
        observation, _, done, _, _ = env.step(action)
    np.testing.assert_array_equal(env.taken, taken_by_the_loop(agent, 3, 1))
    with pytest.raises(InputError, match=r"camera in the observation .* is missing"):
        agent.predict({"arm": observation["arm"]})


@pytest.mark.slow
@pytest.mark.parametrize("observe", ["image", "both"])
def test_an_agent_taught_on_the_rendering_names_the_wrapper_that_gives_it(observe, dtamer):
    flags = "--encoder", ENCODER, "--observe", observe, "--minutes", 0.002
    agent = train(dtamer, "MountainCar-v0", *flags)
    env = gymnasium.make("MountainCar-v0", render_mode="rgb_array", max_episode_steps=3)
    with pytest.raises(InputError, match="wrap the environment in ") as refusal:
        evaluate_policy(agent, env, 1)
    wrapped = eval(str(refusal.value).partition(" environment in ")[2])
    assert isinstance(wrapped, AddRenderObservation)
    assert evaluate_policy(agent, wrapped, 1) == (-3, 0)


@pytest.mark.parametrize("name", ["agent-v2-judged.npz", "agent-v1-kernel.npz"])
def test_each_game_has_its_own_memory_which_its_start_clears(name):
    if "kernel" in name:  # which remembers its actions too
        agent = Agent.load(TESTS / "formats" / name)
    else:
        agent = stirred(Agent(ENCODER, Axes({"a": (-9, 9), "b": (0, 1)})))
    frames = np.random.default_rng(0).integers(0, 256, (20, 3, 2, 2, 3), np.uint8)
    frames = frames.repeat(80, 2).repeat(80, 3)
    starts = np.random.default_rng(0).random((20, 3)) < 0.2
    players, state = [agent.player() for _ in range(3)], None
    for batch, start in zip(frames, starts, strict=True):
        actions, state = agent.predict(batch, state, start)
        players = [agent.player() if new else old for old, new in zip(players, start, strict=True)]
        expected = [player.act(frame, 0.0) for player, frame in zip(players, batch, strict=True)]
        np.testing.assert_array_equal(actions, expected)


def test_an_agent_made_in_python_takes_pictures_as_stable_baselines_hands_them():
    agent = stirred(Agent(ENCODER, Axes({"a": (-9, 9)})))
    frames = np.random.default_rng(0).integers(0, 256, (3, 2, 2, 3), np.uint8)
    frames = frames.repeat(12, 1).repeat(16, 2)
    expected = np.array([agent.player().act(frame) for frame in frames])
    assert len(np.unique(expected)) > 1
    for batch in frames, frames.transpose(0, 3, 1, 2), frames / 255:
        np.testing.assert_array_equal(agent.predict(batch, None)[0], expected)
        np.testing.assert_array_equal(agent.predict(batch[1], None)[0], expected[1])
    grey = agent.predict(frames[..., 0], episode_start=np.ones(3, bool))[0]
    np.testing.assert_array_equal(grey, [agent.player().act(f[..., 0]) for f in frames])


@pytest.mark.parametrize("learner", LEARNERS)
def test_predicting_leaves_the_agent_as_it_was(learner, tmp_path):
    agent = Agent("vector", ["left", "right"], learner=learner)
    for step, state in enumerate(np.random.default_rng(0).normal(0, 0.1, (60, 4))):
        agent.act(state, step / 20)
        agent.feedback(step % 3 - 1.5, step / 20)
    agent.save(tmp_path / "before")
    evaluate_policy(agent, gymnasium.make("CartPole-v1", max_episode_steps=20), 2, False)
    agent.save(tmp_path / "after")
    with np.load(tmp_path / "before") as before, np.load(tmp_path / "after") as after:
        assert [each.tobytes() for each in before.values()] == [
            each.tobytes() for each in after.values()
        ]


def test_an_agent_of_version_1_returns_its_tasks_own_numbers():
    agent = Agent("vector", ["coast", "left", "right"])
    agent.origin = {"task": "MountainCar-v0"}
    assert agent.predict([0.0, 0.0])[0] == 1


def test_bad_input_gets_one_line(dtamer):
    agent, good = train_zoo(dtamer, "vector", "discrete"), np.zeros((2, 4))
    state = agent.predict(good)[1]
    for arguments, cause in [
        ((np.zeros(5),), r"has shape \(5,\), not \(4,\)"),
        ((np.zeros((0, 4)),), r"has shape \(0, 4\)"),
        ((good * np.nan,), "has nan at index 0"),
        ((good[0], state), "the state is not of"),
        ((good, np.zeros(2)), "the state is not of"),
        ((good, None, [True] * 3), "episode_start has 3 flags"),
    ]:
        with pytest.raises(InputError, match=cause):
            agent.predict(*arguments)
    for observation in np.zeros(4), np.full((20, 20, 3), 7.5), None, [[1], [1, 2]]:
        with pytest.raises(InputError, match="is not a picture"):
            Agent(ENCODER, ["a", "b"]).predict(observation)


def test_an_agent_made_in_python_takes_a_discrete_observation_as_one_number():
    lakes = DummyVecEnv([lambda: gymnasium.make("FrozenLake-v1")] * 2)
    assert evaluate_policy(Agent("vector", list("abcd")), lakes, 2)[0] == 0


def test_the_usual_loop_that_drops_the_state_acts_as_one_that_keeps_it(dtamer):
    agent = train_zoo(dtamer, "picture", "axis", "--encoder", ENCODER, "--repeat", 5)
    env, done = zoo["make"]("picture", "axis"), False
    for seed in 3, 4:
        (observation, _), done, env.taken = env.reset(seed=seed), False, []
        agent.new_episode()
        while not done:
            action, _ = agent.predict(observation)
            agent.predict(observation, None)  # another game, which has its own state
            observation, _, done, _, _ = env.step(action)
        np.testing.assert_array_equal(env.taken, taken_by_the_loop(agent, seed, 1))
        assert len(np.unique(env.taken)) == 3


def test_predict_goes_by_what_has_been_taught_since():
    agent = Agent("vector", ["stay", "go"], rate=1)
    assert agent.predict([0.0])[0] == 0
    for t in range(60):
        agent.act([t % 2], t)
        agent.override(1, guided=True)
    assert agent.predict([0.0])[0] == 1


Key = enum.Enum("Key", "LEVEL FLOW")
Word = enum.Enum("Word", {"LEVEL": "level"}, type=str)


@pytest.mark.parametrize(
    ("space", "read"),
    [
        (Box(0, 1, (1,)), float),
        (Box(0, 1, (1, 2)), lambda x: [x, 1 - x]),
        (Box(0, 1, (2,)), lambda x: np.array([[x], [1]])),
        (Discrete(9), lambda x: float(round(8 * x))),
        (
            Dict(a=Box(0, 1, (1,)), b=Box(0, 1, (2,)), c=Discrete(2)),
            lambda x: {"a": x, "b": (x, 1), "c": np.array([1]), "more": None},
        ),
        (
            Dict({Key.LEVEL: Box(0, 1, (1,)), Key.FLOW: Dict({Word.LEVEL: Discrete(2)})}),
            lambda x: {Key.LEVEL: [x], Key.FLOW: {"level": x > 0.5}},
        ),
    ],
    ids=lambda each: "" if callable(each) else str(each),
)
def test_predict_reads_whatever_teaching_read(space, read, tmp_path):
    inner = zoo["Zoo"](Box(0, 1, ()), Box(-1, 1, (1,), np.float64))
    env = TransformObservation(inner, read, space)
    agent = stirred(teach(env, "simulated", 0.02, out=tmp_path / "run"))
    with open_taught(agent, env, 0, Options()) as task:
        task.reset()
        expected = agent.player().act(task.observe(), 0.0)
    action, _ = agent.predict(env.reset(seed=0)[0])
    assert env.action_space.contains(action) and action == expected != 0
