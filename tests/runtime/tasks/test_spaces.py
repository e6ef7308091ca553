"""How Gymnasium's spaces, and the flags that choose among them, are read."""

import enum
import runpy
from pathlib import Path

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Sequence, Text, Tuple

from dtamer.runtime import InputError
from dtamer.runtime.tasks import open_task
from dtamer.runtime.tasks.gym.opening import adopt_gym
from dtamer.runtime.tasks.options import Options, parse_env_args

Zoo = runpy.run_path(str(Path(__file__).parents[2] / "contract/zoo.py"))["Zoo"]
RGB = np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)
GREY, NUMBERS, THREE = RGB[..., 0], Box(-1, 1, (2,)), Discrete(3)


def opened(observations=NUMBERS, space=THREE, seen=None, own=(), **options):
    env = Zoo(observations, space)
    vars(env).update(own)
    if seen is not None:
        env.reset = lambda **_: (seen, {})
    task = adopt_gym("zoo", env, 0, Options(**options))
    task.reset()
    return task


def sent(task):
    """What the environment gets for each guide."""
    actions = task.spec.actions
    for guide in range(len(actions.guides)):
        task.apply(actions.guide([guide]))
    return [np.ravel(action).tolist() for action in task.env.unwrapped.taken]


@pytest.mark.parametrize(
    ("seen", "high", "expected"),
    [
        (RGB.transpose(2, 0, 1), 255, RGB),
        (np.float32(RGB / 255), 1, RGB),
        (RGB.transpose(2, 0, 1) / 255, 1, RGB),
        (np.float32(RGB), 255, RGB),
        (GREY[None], 255, GREY),
        (np.float32(GREY / 255), 1, GREY),
        (np.dstack([RGB, GREY]), 255, RGB),
        (np.stack([GREY * 0] * 3 + [GREY]), 255, GREY),
        (np.stack([RGB * 0, RGB]), 255, RGB),
    ],
    ids=lambda value: f"{value.dtype}{value.shape}" if np.ndim(value) else "",
)
def test_every_layout_of_a_picture_gives_the_same_frame(seen, high, expected):
    task = opened(Box(0, high, seen.shape, seen.dtype), seen=seen)
    np.testing.assert_array_equal(task.observe(), expected, strict=True)
    np.testing.assert_array_equal(task.show(), expected)
    assert task.notes  # as so small an array might be a grid


def test_nested_spaces_give_a_picture_and_named_numbers():
    picture, board = Box(0, 255, RGB.shape, np.uint8), Box(0, 9, (2, 2), np.uint8)
    space = Dict(a=Tuple([Discrete(3, start=1), board]), left=picture, right=picture, say=Text(3))
    seen = {"a": (3, [[1, 2], [3, 4]]), "left": RGB, "right": 255 - RGB, "say": "go"}
    task = opened(space, seen=seen, observe="both")
    assert task.observe()["sensors"].tolist() == [0, 0, 1, 1, 2, 3, 4]
    assert task.spec.observation.sensors[2:4] == ("a.0 2", "a.1 0")
    np.testing.assert_array_equal(task.observe()["image"], np.hstack([RGB, 255 - RGB]))
    assert "side by side" in task.notes[0] and "say is left out" in task.notes[-1]


def test_a_small_grid_is_a_picture_unless_the_state_is_asked_for():
    space, seen = Box(0, 9, (2, 3), np.uint8), np.uint8([[1, 2, 3], [4, 5, 6]])
    assert opened(space, seen=seen).observe().shape == (2, 3)
    assert opened(space, seen=seen, observe="state").observe().tolist() == [1, 2, 3, 4, 5, 6]


def test_the_person_sees_the_rendering_whatever_the_agent_observes():
    own = {"render_mode": "rgb_array", "render": lambda: RGB}
    first = Box(0, 255, (3, 10, 10), np.uint8)
    for task in (opened(own=own, observe="state"), opened(first, own=own)):
        assert np.array_equal(task.show(), RGB) and task.observe().shape in ((2,), (10, 10, 3))
    # An encoder of version 1 was made on the rendering of such a task.
    assert np.array_equal(opened(first, own=own, picture="rendering").observe(), RGB)
    blank = own | {"render": lambda: None}
    assert opened(own=blank, observe="state").show().shape == (2,)
    with pytest.raises(InputError, match="render in zoo returned nothing"):
        opened(own=blank).observe()


SEVEN = {"actions": enum.IntEnum("Actions", "left right forward pickup drop toggle done", start=0)}


@pytest.mark.parametrize(
    ("space", "own", "options", "names", "idle", "codes"),
    [
        (
            Discrete(7),
            SEVEN,
            {"actions": "left,right,forward", "idle": "None"},
            "left right forward",
            None,
            [0, 1, 2],
        ),
        (
            Discrete(7),
            SEVEN,
            {"actions": " Forward , wait=done,0", "idle": "wait"},
            "forward wait left",
            1,
            [2, 6, 0],
        ),
        (Discrete(7), SEVEN | {"teach_idle": "done"}, {"actions": "1,6"}, "right done", 1, [1, 6]),
        (Discrete(7), SEVEN, {"actions": "right,forward"}, "right forward", None, [1, 2]),
        (
            Discrete(2, start=-1),
            {"teach_idle": None},
            {"actions": "no,yes"},
            "no yes",
            None,
            [-1, 0],
        ),
        (Discrete(10**9), {}, {"actions": "a=0,b=70000"}, "a b", None, [0, 70000]),
        (MultiBinary(2), {}, {}, "noop b1 b0 b0+b1", 0, [[0, 0], [0, 1], [1, 0], [1, 1]]),
        (
            MultiBinary(6),
            {"buttons": "UDLRAB"},
            {"actions": "noop,run=R+b"},
            "noop run",
            0,
            [[0] * 6, [0, 0, 0, 1, 0, 1]],
        ),
        (
            MultiDiscrete([3, 1], start=[-1, 4]),
            {},
            {},
            "0/4 -1/4 1/4",
            None,
            [[0, 4], [-1, 4], [1, 4]],
        ),
        (
            MultiDiscrete([9, 9]),
            {"teach_idle": [4, 4]},
            {"actions": "8/0,rest=4/4"},
            "8/0 rest",
            1,
            [[8, 0], [4, 4]],
        ),
    ],
)
def test_actions_are_picked_and_named(space, own, options, names, idle, codes):
    task = opened(space=space, own=own, **options)
    assert (task.spec.actions.names, task.spec.actions.idle) == (names.split(), idle)
    assert sent(task) == [np.ravel(code).tolist() for code in codes]


def test_names_from_an_enum_keep_the_order_of_the_codes_and_an_idle_name_any_case():
    own = {"actions": enum.Enum("Moves", {"RIGHT": 2, "STAY": 1, "LEFT": 0}), "teach_idle": "STAY"}
    task = opened(own=own)
    assert (task.spec.actions.names, task.spec.actions.idle) == (["left", "stay", "right"], 1)
    assert sent(task) == [[0], [1], [2]]


@pytest.mark.parametrize("idle", [90, [90, 90], {"axis 0": 90, "axis 1": 90}])
def test_an_axis_that_is_left_out_stays_at_the_tasks_own_idle_point(idle):
    task = opened(space=Box(0, 180, (2,)), own={"teach_idle": idle}, actions="a=0")
    assert sent(task) == [[90, 90], [0, 90], [180, 90]]


@pytest.mark.parametrize("rendering", [RGB / 255, RGB.astype(int), np.dstack([RGB, GREY]), "text"])
def test_a_rendering_of_any_type_is_shown_or_passed_over(rendering):
    own = {"render_mode": "rgb_array", "render": lambda: rendering}
    seen = RGB if isinstance(rendering, str) else RGB * 0
    assert np.array_equal(opened(Box(0, 255, RGB.shape, np.uint8), seen=seen, own=own).show(), RGB)


def test_too_many_combinations_become_one_part_at_a_time_and_the_advice_works():
    task = opened(space=MultiDiscrete([4, 4, 4]))
    assert len(task.spec.actions.names) == 10
    advised = task.notes[0].rpartition("such as ")[2].rstrip(".")
    assert sent(opened(space=MultiDiscrete([4, 4, 4]), actions=advised)) == [[1, 0, 3]]


def test_axes_are_picked_and_the_others_held_at_rest():
    space = Box(np.float32([1, -np.inf, -4]), np.float32([2, np.inf, 4]))
    task = opened(space=space, actions="turn=2", idle="1")
    assert task.spec.actions.guides == ["rest", "turn -", "turn +"]
    assert sent(task) == [[1, 0, 1], [1, 0, -4], [1, 0, 4]]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"observations": Sequence(THREE)}, "space Sequence.*Box or Discrete"),
        ({"observations": Box(-1, 1, (2000,))}, "up to 1024 numbers"),
        ({"observe": "image"}, "no picture.*--observe state"),
        ({"observations": Box(0, 1, (50, 50)), "observe": "both"}, "no state vector"),
        ({"space": Dict(a=THREE)}, "space Dict.*TransformAction"),
        ({"space": Box(0, 5, (2,), int)}, "Box of floats"),
        ({"space": Box(0, np.inf, (1,))}, "bounds of axis 'axis 0'"),
        ({"space": Discrete(33)}, "over 32 actions: pick some"),
        ({"space": MultiBinary(40)}, "over 32 actions: pick some"),
        ({"actions": "jump,1"}, "no action 'jump': .*action 0, action 1"),
        ({"actions": "a=3,b=0"}, "no action 'a=3'"),
        ({"actions": ""}, "no action ''"),
        ({"actions": "a=0,b=0"}, "twice"),
        ({"actions": "a=0,a=1"}, "twice"),
        ({"idle": "rest"}, "no action 'rest' to be the idle one"),
        ({"space": NUMBERS, "idle": "rest"}, "a number for each of axis 0, axis 1"),
        ({"own": {"teach_rate": 500}}, "0.2 to 100"),
        ({"repeat": 0}, "1 to 1000"),
        ({"between_games": -1}, "0 to 60 seconds"),
        ({"crop": (5, 5, 0, 9)}, "empty or outside"),
    ],
    ids=str,
)
def test_what_cannot_be_taught_names_the_remedy(arguments, cause):
    with pytest.raises(InputError, match=cause):
        opened(**arguments)


@pytest.mark.parametrize(
    ("seen", "cause"),
    [([1, np.nan], "nan at index 1"), ([1], r"shape \(1,\), not \(2,\)"), ({}, "numbers")],
)
def test_an_observation_that_breaks_its_space_is_named(seen, cause):
    with pytest.raises(InputError, match=f"of zoo .*{cause}"):
        opened(seen=seen).observe()


def test_a_repeat_sums_the_reward_films_each_step_and_ends_with_the_game():
    task = opened(repeat=5, rate=1)
    outcomes = [task.apply(1, film=True) for _ in range(3)]
    assert [(o.reward, len(o.views), o.done) for o in outcomes] == [(5, 5, 0), (5, 5, 0), (2, 2, 1)]


def test_flags_override_the_tasks_own_pace():
    assert opened(own={"teach_rate": 4}).spec.pace.rate == 4
    assert opened(own={"teach_rate": 4}, rate=0.5).spec.pace.rate == 0.5


def test_arguments_reach_gymnasium_as_typed():
    typed = ["g=1.5", "on=true", "off=False", "map=8x8", "size=(1, 2)", "text=a=b", "id='7'"]
    values = [1.5, True, False, "8x8", [1, 2], "a=b", "7"]
    assert list(parse_env_args(typed).values()) == values
    task = open_task("Pendulum-v1", 0, Options(env_args={"g": 1.5, "max_episode_steps": 2}))
    task.reset()
    assert task.env.unwrapped.g == 1.5 and [task.apply([0]).done for _ in "ab"] == [False, True]
    with pytest.raises(InputError, match=r"'gravity'.*--env-arg"):
        open_task("Pendulum-v1", 0, Options(env_args={"gravity": 1}))
    with pytest.raises(InputError, match="write KEY=VALUE"):
        parse_env_args(["g"])
