"""Gymnasium tasks whose axes are positions, as PushT's are."""

import json
import runpy
import shutil
import subprocess
from contextlib import closing
from pathlib import Path
from unittest import mock

import gymnasium
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict

from dtamer.runtime import Agent, InputError, teach
from dtamer.runtime.tasks import open_task
from dtamer.runtime.tasks.options import Options

EXAMPLES = Path(__file__).parents[3] / "examples"
STEP = 512 * 0.5 / 20
FIELD, PICTURE = Box(0, 512, (2,)), Box(0, 255, (16, 16, 3), np.uint8)
SPACES = {
    "first numbers": Box(np.zeros(3), np.array([512, 512, 7.0]), dtype=float),
    "agent_pos": Dict(agent_pos=FIELD, aim=FIELD, pixels=PICTURE),
    "same names": Dict(a=FIELD, x=Box(0, 512, ()), y=Box(0, 512, ())),
    "pos_agent": Box(-9, 9, (3,)),
}


class Pusher(gymnasium.Env):
    """It closes half of the gap to its command at each step. A wall stands at x = 420."""

    action_space = FIELD

    def __init__(self, tells="first numbers"):
        self.observation_space, self.tells, self.taken = SPACES[tells], tells, []

    def get_action_meanings(self):
        return ["x", "y"]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.age = self.np_random.integers(300, 400, 2).astype(float), 0
        return self.see(), self.info()

    def step(self, action):
        assert action in self.action_space
        self.taken.append(action)
        self.place, self.age = np.minimum((self.place + action) / 2, [420, 512]), self.age + 1
        return self.see(), 0, False, self.age == 40, self.info()

    def see(self):
        (x, y), pixels = self.place, np.full(PICTURE.shape, self.age, np.uint8)
        return {
            "first numbers": [x, y, 0],
            "agent_pos": {"agent_pos": self.place, "aim": [1, 2], "pixels": pixels},
            "same names": {"a": [1, 2], "x": x, "y": y},
            "pos_agent": [0, 0, self.age / 9],
        }[self.tells]

    def info(self):
        return {"pos_agent": self.place} if self.tells == "pos_agent" else {}

    def simulated_trainer(self, observation, action):
        x = observation["agent_pos"][0] if self.tells == "agent_pos" else observation[0]
        return np.tanh((action[0] - x) / 20)


@pytest.mark.parametrize("tells", SPACES)
def test_each_game_begins_at_the_present_position_and_a_wall_winds_nothing_up(tells):
    with closing(open_task(env := Pusher(tells), 0, Options(relative=True, rate=5))) as task:
        assert tells in " ".join(task.notes) and task.spec.actions.axes["x"] == (-1, 1)
        for _ in range(2):
            task.reset()
            start, env.taken = env.place, []
            for _ in range(30):
                task.apply(task.spec.actions.guide([2]))
            np.testing.assert_allclose(env.taken[:2], [start, start + np.array([STEP, 0])])
            np.testing.assert_allclose(env.taken[-1], [420 + 0.08 * 512, start[1]])


def test_a_task_may_declare_it_and_the_flag_overrides_that():
    env = Pusher()
    env.teach_relative, env.teach_speed = True, 0.1
    for flag, second in [(None, 512 * 0.1 / 20), (False, None)]:
        with closing(open_task(env, 0, Options(relative=flag))) as task:
            task.reset()
            start = env.place[0]
            for _ in range(2):
                task.apply(task.spec.actions.guide([2]))
            assert env.taken[-1][0] == pytest.approx(start + second if second else 512)


def test_a_trainers_function_is_given_the_pose_that_step_took(dtamer):
    env, given = Pusher(), []
    env.simulated_trainer = lambda observation, action: given.append(action)
    teach(env, "simulated", 0.05, relative=True)
    np.testing.assert_array_equal(given, env.taken)


def play(agent, env):
    """The game's observations, and the actions that `predict` takes."""
    (seen, _), state, game, env.taken = env.reset(seed=0), None, [], []
    for _ in range(40):
        game.append(seen)
        action, state = agent.predict(seen, state)
        seen, *_ = env.step(action)
    return game, np.array(env.taken)


def exported(dtamer, env, **options):
    agent = teach(env, "simulated:takeovers=1", 0.2, out="run", relative=True, **options)
    dtamer("export", "run", "--out", "policy.onnx")
    return agent


@pytest.mark.parametrize(
    ("tells", "options"),
    [("first numbers", {"repeat": 3}), ("agent_pos", {"encoder": "general", "actions": "x"})],
)
def test_predict_a_policy_and_its_example_move_as_the_loop_does(tells, options, dtamer):
    agent = exported(dtamer, env := Pusher(tells), **options)
    _, taken = play(agent, env)
    assert taken[-1, 0] > 420 and abs(np.diff(taken, axis=0)).max() <= STEP + 1e-3
    np.testing.assert_allclose(play(Agent.load("policy.onnx"), env)[1], taken, atol=0.5)
    with mock.patch("gymnasium.make", return_value=env):
        env.taken = []
        runpy.run_path(str(EXAMPLES / "play_policy.py"))["main"]("policy.onnx", "Pusher-v0")
    np.testing.assert_allclose(env.taken, taken, atol=0.5)


@pytest.mark.skipif(
    not (shutil.which("node") and (EXAMPLES / "node_modules").exists()), reason="needs npm install"
)
def test_the_javascript_example_does_too(dtamer):
    game, taken = play(exported(dtamer, env := Pusher()), env)
    lines = "".join(f"{json.dumps(seen)}\n" for seen in game)
    command = ["node", "--liftoff-only", EXAMPLES / "play_policy.mjs", "policy.onnx"]
    output = subprocess.check_output(command, input=f"{lines}\n{lines}", text=True)
    np.testing.assert_allclose(np.loadtxt(output.splitlines()), [*taken, *taken], atol=0.5)


def test_a_pose_is_rewarded_as_the_way_towards_it_is(dtamer):
    agent = teach(Pusher(), "simulated:takeovers=1", 0.4, relative=True)
    env, rewards = agent.reward_env(Pusher()), []
    for x in (0, 512):
        seen, _ = env.reset(seed=0)
        rewards.append(env.step(np.float32([x, seen[1]]))[1])
    agent.act(seen)
    assert rewards[0] < rewards[1]
    assert rewards == pytest.approx(agent.rewards([[-1, 0], [1, 0]]), abs=0.1)


def test_relative_is_true_or_false():
    with pytest.raises(InputError, match="True or False"):
        teach(Pusher(), relative="yes")
