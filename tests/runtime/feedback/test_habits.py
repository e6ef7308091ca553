"""Any task can have a simulated trainer, to whose opinions dtamer adds a person's habits."""

import statistics

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.spaces import Box, Discrete

from dtamer.runtime import InputError, teach
from dtamer.runtime.agent.actor import RandomActor
from dtamer.runtime.control.clock import VirtualClock
from dtamer.runtime.control.events import Inbox, Kind, Watcher
from dtamer.runtime.control.loop import Loop
from dtamer.runtime.feedback.simulated import Simulated
from dtamer.runtime.feedback.simulated.habits import LIMITS, draw_habits, split_name
from dtamer.runtime.tasks import open_task
from dtamer.runtime.tasks.options import Options


class Sides(gymnasium.Env):
    """A sign that changes every 5 s, in an array that is reused. Each side has its action."""

    observation_space, action_space, teach_rate = Box(-1, 1, (1,)), Discrete(2, start=5), 10

    def __init__(self, trainer, actions=action_space):
        self.simulated_trainer, self.action_space = trainer, actions
        self.seen, self.age, self.taken = np.ones(1, np.float32), 0, []

    def reset(self, seed=None, options=None):
        return self.seen, {}

    def step(self, action):
        self.taken.append((self.seen[0], action))
        self.age += 1
        self.seen *= -1 if self.age % 50 == 0 else 1
        return self.seen, 0, False, False, {}


def sided(observation, action):
    return 1 if (action == 6) == (observation[0] > 0) else -1


class Log(Watcher):
    def __init__(self):
        self.steps, self.presses = [], []

    def on_step(self, step):
        self.steps.append(step)

    def on_event(self, event):
        if event.kind == Kind.PRESS:
            self.presses.append((event.t, event.value))


def watch(env, name="", seconds=600, seed=0):
    task, inbox = open_task(env, seed, Options("state")), Inbox(VirtualClock())
    actor = RandomActor(task.spec.actions, seed, 2 * task.spec.pace.rate)
    actor.learning = True
    Loop(actor, task, inbox, [Simulated(inbox, task, seed, name), log := Log()]).run(seconds)
    return log


def test_a_function_gets_what_the_task_gave_and_took():
    asked = []
    env = Sides(lambda observation, action: asked.append((observation[0], action)))
    assert not watch(env, seconds=20).presses
    assert asked == env.taken
    assert {action for _, action in asked} == {5, 6}


class Judge:
    def __call__(self, observation, action, margin=0):
        return np.int8([sided(observation, action)])


@pytest.mark.parametrize(
    "written",
    [
        sided,
        lambda observation, action, sure=1: sure * sided(observation, action),
        lambda self, observation, action: sided(self.seen, action),
        lambda *given, **named: sided(*given[1:]),
        staticmethod(sided),
        Judge(),
        Judge().__call__,
    ],
)
def test_it_may_be_set_on_the_class_in_any_way(written):
    env = type("Own", (Sides,), {"simulated_trainer": written})(None)
    del env.simulated_trainer
    assert watch(env, seconds=20).presses == watch(Sides(sided), seconds=20).presses != []


@pytest.mark.parametrize("holder", ["environment", "wrapper"])
def test_wrappers_round_its_holder_do_not_turn_its_opinions_or_its_hand(holder):
    def make():
        env = Sides(sided)
        if holder == "wrapper":
            env = wrappers.TimeLimit(Sides(None), 70)
            env.simulated_trainer = sided
        env = wrappers.TransformAction(wrappers.NormalizeReward(env), lambda a: 11 - a, None)
        return wrappers.TransformObservation(env, np.zeros_like, None)

    log = watch(env := make(), "takeovers=1,wrong=0,delay=0", 60)
    right = [sided([seen], action) > 0 for seen, action in env.unwrapped.taken]
    assert np.mean([good for good, step in zip(right, log.steps, strict=True) if step.guided]) > 0.8
    assert np.mean([(value > 0) == right[int(10 * t)] for t, value in log.presses]) > 0.7


def test_an_environment_is_given_back_without_the_trainer_in_it(tmp_path):
    asked = []
    env = wrappers.ClipReward(Sides(lambda observation, action: asked.append(action)), 0, 1)
    teach(env, "simulated", 0.01, out=tmp_path / "run")
    env.step(5)
    assert len(asked) == len(env.unwrapped.taken) - 1


def test_a_rare_opinion_is_not_missed():
    env = Sides(lambda observation, action: int(env.age % 50 == 7))
    assert len(watch(env, "skip=0", seconds=100).presses) == 20


@pytest.mark.parametrize(
    ("habits", "measure", "right"),
    [
        ("", lambda t, value: len(t) / 10, pytest.approx(60, abs=4)),
        ("", lambda t, value: np.mean(value < 0), pytest.approx(0.05, abs=0.025)),
        ("rate=20", lambda t, value: len(t) / 10, pytest.approx(20, abs=2)),
        ("rate=100", lambda t, value: len(t) / 10, pytest.approx(100, abs=12)),
        ("wrong=0.3", lambda t, value: np.mean(value < 0), pytest.approx(0.3, abs=0.06)),
        ("wrong=0.5,bias=1", lambda t, value: np.mean(value < 0), 0),
        ("wrong=.5,bias=-.5", lambda t, value: np.mean(value < 0), pytest.approx(0.67, abs=0.06)),
        ("bursts=0.5", lambda t, value: len(t) / 10, pytest.approx(120, abs=15)),
        ("delay=3,spread=0,skip=0", lambda t, value: t[0], pytest.approx(3.05)),
        ("absence=0.3", lambda t, _: np.diff(t)[np.diff(t) > 9].sum(), pytest.approx(180, abs=50)),
    ],
)
def test_each_habit_does_what_it_says(habits, measure, right):
    presses = watch(Sides(lambda observation, action: 1), habits).presses
    assert measure(*np.array(presses).T) == right


def test_a_rate_also_thins_a_trainer_that_answers_events():
    counts = [len(watch("MountainCar-v0", name, 300).presses) for name in ("", "rate=6")]
    assert counts[0] > 60
    assert 25 <= counts[1] <= 40  # a cheer is one answer, of three presses


@pytest.mark.parametrize("axes", [False, True])
def test_it_takes_over_only_if_asked_and_then_does_better(axes):
    def near(observation, action):
        return 1 if abs(action[0] - observation[0]) < 1 else -1

    def make():
        return Sides(near, Box(-2, 2, (1,))) if axes else Sides(sided)

    assert not any(step.guided for step in watch(make(), seconds=60).steps)
    log = watch(env := make(), "takeovers=1", seconds=120)
    guided = [taken for step, taken in zip(log.steps, env.taken, strict=True) if step.guided]
    assert 0.15 < len(guided) / len(log.steps) < 0.6
    right = [env.simulated_trainer([seen], action) > 0 for seen, action in guided]
    assert 0.85 < np.mean(right) < 1  # the hand is late


def test_drawn_habits_are_peoples_and_differ_by_seed():
    people = [draw_habits(seed) for seed in range(400)]
    assert statistics.median(p["rate"] for p in people) == pytest.approx(78, abs=5)
    assert statistics.median(p["delay"] for p in people) == pytest.approx(1.0, abs=0.1)
    assert all(LIMITS[key][0] <= p[key] <= LIMITS[key][1] for p in people for key in p)
    made = [watch(Sides(sided), "drawn,wrong=0", 60, seed).presses for seed in (1, 1, 2)]
    assert made[0] == made[1] != made[2]


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("coach, delay=2", ("coach", ["delay=2"])),
        ("drawn,rate=9", ("", ["drawn", "rate=9"])),
        ("C:/a=1,b/p.onnx,drawn", ("C:/a=1,b/p.onnx", ["drawn"])),
    ],
)
def test_a_name_is_split(name, parts):
    assert split_name(name) == parts


@pytest.mark.parametrize(
    ("trainer", "name", "remedy"),
    [
        (sided, "dealy=1", "no habit 'dealy'"),
        (sided, "wrong=5%", "give wrong one number, 0 to 1"),
        (sided, "delay=nan", "give delay one number"),
        (sided, "delay=1,delay=2", "give delay one number"),
        (sided, "missing.onnx", "cannot read missing.onnx"),
        (lambda observation, action: True, "", r"returned True: return \+1, 0 or -1"),
        (lambda observation, action: -7.5, "", "returned -7.5"),
        (lambda observation: 1, "", "TypeError"),
        (3, "", "make it a function"),
    ],
)
def test_a_mistake_gets_one_line(trainer, name, remedy):
    with pytest.raises(InputError, match=remedy):
        watch(Sides(trainer), name, seconds=1)


@pytest.mark.slow
def test_a_policy_that_sees_the_state_teaches_an_agent_that_sees_the_picture(dtamer):
    car = ["train", "--env", "MountainCar-v0", "--rate", "10", "--headless", "--minutes"]
    dtamer(*car, "1", "--feedback", "simulated:takeovers=1", "--teach-by", "actions", "--out", "a")
    dtamer("export", "a", "--out", "a.onnx")
    picture = ["--observe", "image", "--encoder", "general", "--out", "b"]
    assert "judged" in dtamer(*car, "0.05", "--feedback", "simulated:a.onnx", *picture)

    log = watch("MountainCar-v0", "a.onnx,takeovers=1", 60)
    guided = [step for step in log.steps if step.guided]
    assert len(guided) > 100
    assert np.mean([(step.applied == 2) == (step.observation[1] > 0) for step in guided]) > 0.7
    assert {value for _, value in log.presses} == {1, -1}
    with pytest.raises(InputError, match="has the actions coast, left, right, and CartPole"):
        watch("CartPole-v1", "a.onnx")
