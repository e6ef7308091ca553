"""What a task declares holds as far out as its wrappers leave it true."""

import json
import runpy
from contextlib import closing
from copy import deepcopy
from enum import IntEnum
from pathlib import Path
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete

from dtamer.runtime import Agent, Axes, InputError, teach
from dtamer.runtime.activities.taught import open_taught
from dtamer.runtime.specs import read_actions
from dtamer.runtime.tasks import open_task
from dtamer.runtime.tasks.options import Options

ZOO = Path(__file__).parents[2] / "contract/zoo.py"
Zoo = runpy.run_path(str(ZOO))["Zoo"]
NUMBERS, THREE, MOST = Box(-1, 1, (2,)), Discrete(3), np.finfo(np.float32).max


def zoo(observations=NUMBERS, actions=THREE, **own):
    env = Zoo(observations, actions)
    vars(env).update(own)
    return env


def like_minigrid():
    env = zoo()
    env.actions = IntEnum("Actions", "left right forward", start=0)
    return env


def opened(env, **options):
    task = open_task(env, 0, Options(**options))
    task.reset()
    return task


class Mirror(gymnasium.ActionWrapper):
    def action(self, action):
        return 2 - action


class MirrorInStep(gymnasium.Wrapper):
    def step(self, action):
        return self.env.step(2 - action)


class Reassigns(gymnasium.Wrapper):
    def step(self, action):
        action = 2 - action
        return super().step(action)


class Shapes(gymnasium.Wrapper):
    def step(self, action):
        seen, reward, *rest = self.env.step(action)
        return seen, reward - abs(action), *rest


class ShapesAMirror(MirrorInStep):
    def step(self, action):
        return super().step(action)


class Forwards(Mirror):
    def __getattr__(self, name):
        return getattr(self.env, name)


class MirrorsByAHelper(gymnasium.Wrapper):
    def step(self, action):
        return self.env.step(action) if action == 1 else self._turn(action)

    def _turn(self, action):
        return self.env.step(2 - action)


class MirrorsByAController(gymnasium.Wrapper):
    def step(self, action):
        return self.controller.step(action)


class NegatesInPlace(gymnasium.Wrapper):
    def step(self, action):
        np.negative(action, out=action)
        return self.env.step(action)


class ShiftsByAHelper(gymnasium.Wrapper):
    def step(self, action):
        self._shift(action)
        return self.env.step(action)

    def _shift(self, point):
        point += 1


class ShiftsByAnotherName(gymnasium.Wrapper):
    def step(self, action):
        point = action
        point += 1
        return self.env.step(action)


class Charges(gymnasium.Wrapper):
    def step(self, action):
        cost = (action**2).sum()
        for _ in range(2):
            seen, reward, *rest = self.env.step(action)
        return seen, reward - cost, *rest


def car():
    return gymnasium.make("MountainCar-v0", render_mode="rgb_array")


def corridor():
    return zoo(get_action_meanings=lambda: ["left", "wait", "right"], teach_idle="left")


@pytest.mark.parametrize("make", [car, corridor])
@pytest.mark.parametrize(
    "wrap",
    [
        *(Mirror, MirrorInStep, Reassigns, ShapesAMirror, Forwards),
        *(MirrorsByAHelper, MirrorsByAController),
        lambda env: wrappers.TransformAction(env, lambda action: 2 - action, None),
        lambda env: Shapes(Mirror(env)),
    ],
)
def test_names_and_idle_are_not_read_through_a_wrapper_that_changes_actions(make, wrap):
    task = opened(wrap(make()))
    assert task.spec.actions.names == ["action 0", "action 1", "action 2"]
    assert task.spec.actions.idle is None and "may change actions" in task.notes[0]
    with pytest.raises(InputError, match="no action 'left'"):
        opened(wrap(make()), actions="left,right")


@pytest.mark.parametrize(
    "wrap",
    [
        *(Shapes, wrappers.RecordEpisodeStatistics, wrappers.TimeAwareObservation),
        lambda env: wrappers.StickyAction(env, 0.25),
    ],
)
def test_they_are_read_through_any_other(wrap):
    task = opened(wrap(car()), observe="state")
    assert (task.spec.actions.names, task.spec.actions.idle) == (["coast", "left", "right"], 0)
    assert not task.notes


@pytest.mark.parametrize(
    "wrap", [NegatesInPlace, ShiftsByAHelper, ShiftsByAnotherName, Shapes, Charges]
)
def test_nor_through_one_that_may_write_to_an_array(wrap):
    axes = opened(wrap(gymnasium.make("Pendulum-v1"))).spec.actions
    read = wrap in (Shapes, Charges)
    assert (axes.names == ["torque"]) == (axes.idle is not None) == read


def test_a_wrapper_may_name_its_own_actions_and_the_pace_is_read_through_it():
    env = Mirror(zoo(teach_rate=3, teach_idle=0))
    env.get_action_meanings = lambda: ["right", "wait", "left"]
    spec = opened(env).spec
    assert (spec.actions.names[spec.actions.idle], spec.pace.rate) == ("wait", 3)


@pytest.mark.parametrize(("own", "expected"), [({}, 0), ({"teach_idle": [1]}, 1)])
def test_the_idle_point_is_carried_through_a_rescaling(own, expected):
    env = zoo(actions=Box(-2, 6, (1,)), **own)
    task = opened(wrappers.ClipAction(wrappers.RescaleAction(env, 0.0, 1.0)))
    assert dict(task.spec.actions.axes) == {"axis 0": (0, 1)}
    task.apply(task.spec.actions.idle)
    assert env.taken == [pytest.approx([expected])]
    halved = wrappers.TransformAction(env, lambda action: 8 * action - 2, Box(0, 1, (1,)))
    assert opened(halved).spec.actions.idle is None


@pytest.mark.parametrize(
    ("env", "options", "idle"),
    [
        (zoo(), {}, None),
        (zoo(), {"actions": "go=0,Wait=2"}, "Wait"),
        (zoo(get_action_meanings=lambda: ["LANE_LEFT", "IDLE", "FASTER"]), {}, "idle"),
        (zoo(get_action_meanings=lambda: ["up", "stop", "down"]), {"actions": "a=1,b=0"}, "a"),
        (zoo(get_action_meanings=lambda: ["noop", "a", "b"], teach_idle=None), {}, None),
        (zoo(actions=Discrete(3, start=-1), teach_idle=0), {}, "action 0"),
        (zoo(actions=MultiDiscrete([3, 2])), {}, None),
        ("CartPole-v1", {}, None),
        (like_minigrid(), {}, None),
    ],
)
def test_only_an_action_that_is_named_as_idle_is(env, options, idle):
    actions = open_task(env, 0, Options(**options)).spec.actions
    assert actions.idle == (idle and actions.names.index(idle))


@pytest.mark.parametrize(
    ("names", "idle"),
    [
        (["brake", "go"], 0),
        (["go", "Motors_Off"], 1),
        (["go", "parked"], 1),
        (["brake", "go", "wait"], 2),
        (["left", "lamp off", "hold cup"], None),
    ],
)
def test_a_robot_has_more_names_for_it_than_a_game(names, idle):
    robot = SimpleNamespace(actions=names, sensors=lambda: [0], apply=print, stop=list)
    with closing(open_task(robot, 0)) as task:
        assert task.spec.actions.idle == idle
    game = zoo(actions=Discrete(len(names)), get_action_meanings=lambda: names)
    assert opened(game).spec.actions.idle == (2 if "wait" in names else None)


@pytest.mark.parametrize("bound", [np.inf, MOST, 1e20, 2**31])
def test_bounds_that_stand_for_none_are_refused(bound):
    with pytest.raises(InputError, match="bounds of axis 'axis 0'"):
        opened(zoo(actions=Box(-bound, bound, (2,))))
    with pytest.raises(InputError, match="bounds of axis 'a'"):
        Axes({"a": (0, bound)})


def test_an_agent_that_was_saved_with_such_bounds_still_opens():
    assert read_actions({"actions": ["a"], "bounds": [[-MOST, MOST]], "idle": None}).high == MOST


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@pytest.mark.parametrize("own", [{}, {"teach_idle": [0.1, 0.9, 0.3, 0]}])
def test_held_axes_stay_inside_a_space_of_any_precision(dtype, own):
    low, high = np.array([[0.1, 0.7, 0.3, -np.inf], [0.7, 0.9, 0.3, np.inf]], dtype)
    task = opened(zoo(actions=Box(low, high, dtype=dtype), **own), actions="steer=0")
    for guide in range(3):
        task.apply(task.spec.actions.guide([guide]))  # the zoo checks each against its space


def test_three_stacked_frames_are_told_from_colours():
    grey = wrappers.FrameStackObservation(zoo(Box(0, 255, (40, 50), np.uint8)), 3)
    task = opened(grey)
    task.apply(0)
    np.testing.assert_array_equal(task.observe(), grey.obs_queue[-1])
    assert "a stack of frames" in task.notes[0]
    task = opened(zoo(grey.observation_space))
    assert task.observe().shape == (40, 50, 3) and "not as three frames" in task.notes[0]


@pytest.mark.parametrize(("side", "high", "numbers"), [(7, 255, 1), (12, 10, 1), (19, 255, 0)])
def test_a_grid_of_codes_is_taken_for_numbers_or_its_reading_is_named(side, high, numbers):
    task = opened(zoo(Box(0, high, (side, side, 3), np.uint8)))
    assert task.has_vector == numbers and "is read as a colour picture" in task.notes[0]


@pytest.mark.parametrize(("dtype", "numbers"), [(bool, 1), (np.int64, 1), (np.float32, 0)])
def test_so_is_a_grid_of_another_type(dtype, numbers):
    task = opened(zoo(Box(0, 1, (10, 10, 3), dtype)))
    assert task.has_vector == numbers and "is read as a colour picture" in task.notes[0]


def test_a_stack_of_vectors_is_no_picture():
    assert opened(wrappers.FrameStackObservation(zoo(Box(0, 1, (20,))), 16)).offers == ("state",)


@pytest.mark.parametrize(
    ("space", "seen", "cause"),
    [
        (Box(0, 1, (20, 30, 3)), np.full((20, 30, 3), 255.0), "runs from 255 to 255, not 0 to 1"),
        (Box(0, 255, (3, 20, 30), np.uint8), np.full((3, 20, 30), 0.5), "not 0 to 255"),
        (Box(0, 255, (3, 20, 30), np.uint8), np.zeros((20, 30, 3), np.uint8), "has shape"),
        (Box(0, 255, (20, 30, 3)), np.full((20, 30, 3), 0.5), "not 0 to 255"),
        (Box(0, 1, (20, 30, 3)), np.full((20, 30, 3), -1.0), "not 0 to 1"),
        (Box(0, 1, (20, 30)), np.full((20, 30), np.nan), "runs from nan"),
        (Discrete(3, start=1), 0, "is 0, which its Discrete does not have"),
        (Dict(gear=MultiDiscrete([2, 2])), {"gear": [2, 0]}, r"gear in .* is \[2 0\]"),
    ],
)
def test_what_is_given_is_checked_against_what_is_declared(space, seen, cause):
    with pytest.raises(InputError, match=cause):
        opened(zoo(space, reset=lambda **_: (seen, {}))).observe()


def normalised(env, after=lambda seen: seen.clip(-10, 10)):
    """As CleanRL has it."""
    env = wrappers.TransformObservation(wrappers.NormalizeObservation(env), after, None)
    return wrappers.NormalizeReward(env)


def test_running_statistics_are_as_if_they_were_not_there():
    plain, wrapped = (opened(wrap(zoo(Box(100, 300, (2,))))) for wrap in (Shapes, normalised))
    for _ in range(5):
        assert (plain.apply(1).reward, wrapped.apply(1).reward) == (0, 1)
        np.testing.assert_array_equal(plain.observe(), wrapped.observe())
    assert len(wrapped.notes) == 2
    with pytest.raises(InputError, match=r"TransformObservation .* NormalizeObservation"):
        opened(normalised(zoo(), np.tanh))


class Copied(gymnasium.ObservationWrapper):
    def __init__(self, env):
        super().__init__(env)
        self.obs_rms = wrappers.utils.RunningMeanStd(shape=(2,))

    def observation(self, seen):
        self.obs_rms.update(seen[None])
        return seen - self.obs_rms.mean


@pytest.mark.parametrize("wrap", [normalised, Copied])
def test_teaching_and_the_example_switch_off_the_same_statistics(wrap):
    example = runpy.run_path(str(ZOO.parents[2] / "examples/play_policy.py"))
    for switch_off in (opened, example["switch_off_statistics"]):
        switch_off(env := wrap(zoo(Box(100, 300, (2,)))))
        assert env.reset()[0].min() >= 100 and env.step(1)[1] == 1


@pytest.mark.parametrize("wrap", [normalised, Copied])
def test_predict_refuses_a_normaliser_that_runs_where_teaching_had_it_off(wrap, tmp_path):
    def make():
        return zoo(Box(100, 300, (2,)))

    def play(env):
        (seen, _), state, over = env.reset(seed=0), None, False
        (unrelated := wrap(make())).reset(seed=0)
        while not over:
            unrelated.step(0)
            action, state = agent.predict(seen, state)
            seen, _, over, *_ = env.step(action)
        return env.unwrapped.taken[-12:]

    agent = teach(taught := wrap(make()), "simulated", 0.02, out=tmp_path / "run")
    with pytest.raises(InputError, match="leave that wrapper out"):
        play(fresh := wrap(make()))
    with pytest.warns(UserWarning, match="switched off"):
        assert play(make()) == play(taught) == play(agent.reward_env(fresh))


def test_statistics_that_were_frozen_are_kept():
    env = wrappers.NormalizeObservation(zoo(Box(100, 101, (1,))))
    env.obs_rms.mean[:], env.update_running_mean = 100, False
    assert 0 <= opened(env).observe()[0] <= 1


def test_a_wrapper_reaches_the_attributes_of_what_it_wraps(tmp_path):
    class Counts(gymnasium.Wrapper):
        def step(self, action):
            self.env.count += 1
            return self.env.step(action)

    env = Counts(zoo(count=0, simulated_trainer=lambda observation, action: 0))
    for run in "ab":
        teach(env, "simulated", 0.01, out=tmp_path / run)
    env = deepcopy(env)
    env.step(0)
    assert env.unwrapped.count == 25


def test_a_limit_of_the_users_own_is_the_games():
    assert opened(wrappers.TimeLimit(zoo(), 9000)).settings["game_steps"] == 9000


def test_a_batch_of_environments_and_a_wrapped_robot_are_refused(tmp_path):
    code = "import gymnasium\nmake = lambda: gymnasium.make_vec('CartPole-v1', 2)"
    (tmp_path / "many.py").write_text(code)
    with pytest.raises(InputError, match="batch of environments"):
        open_task(tmp_path / "many.py", 0)
    robot = zoo(actions=THREE, apply=print, stop=print, camera=0)
    robot.actions = "stop", "left", "right"
    with pytest.raises(InputError, match="holds a robot"):
        open_task(Shapes(robot), 0)


@pytest.mark.parametrize(("reading", "sent"), [({}, [1, 2, 0]), ({"reading": 2}, [2, 1, 0])])
def test_an_agents_task_is_read_as_it_was_when_it_was_taught(reading, sent):
    names = [f"action {k}" for k in range(3)] if reading else ["coast", "left", "right"]
    agent, taken = Agent("vector", names), []
    agent.origin = {"task": "MountainCar-v0", "task_settings": reading}
    env = Mirror(car())
    env.unwrapped.step = lambda action: taken.append(action) or (np.zeros(2), 0, False, False, {})
    with open_taught(agent, env, 0, Options()) as task:
        task.reset()
        for action in range(3):
            task.apply(action)
        assert json.loads(json.dumps(task.settings))["reading"] == reading.get("reading", 1)
    assert taken == sent
