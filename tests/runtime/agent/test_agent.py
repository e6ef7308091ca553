"""The public API: it refuses bad input unharmed, and survives any presses."""

import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dtamer.runtime import Agent, Axes, InputError
from dtamer.runtime.agent.timing import MAX_PRESS_BURST, MAX_PRESS_RATE
from dtamer.runtime.encoders.encoder import Encoder
from dtamer.runtime.learners import LEARNERS

ENCODER = Encoder.open(Path(__file__).parents[2] / "formats" / "encoder-v1.onnx")
ACTIONS = ["stay", "left", "right"]
FRAMES = [
    np.random.default_rng(seed).integers(0, 90, (4, 4), np.uint8).repeat(8, 0).repeat(8, 1)
    for seed in range(7)
]
each_learner = pytest.mark.parametrize("learner", LEARNERS)
quick = settings(max_examples=20, deadline=None, derandomize=True, database=None)


def make(learner="episodic"):
    return Agent(ENCODER, ACTIONS, seed=1, learner=learner)


def teach(agent, first, stop):
    seen = []
    for step in range(first, stop):
        action = agent.act(FRAMES[step % 7], step / 20)
        seen.append((action, agent.choice.values.tolist()))
        if step % 9 == 8:
            agent.feedback(1 if action == 1 else -1, step / 20)
    return seen


def state(agent):
    snapshot = agent.snapshot()
    return snapshot.header, {name: array.tobytes() for name, array in snapshot.arrays.items()}


not_numbers = st.sampled_from([math.nan, math.inf, -math.inf, 10**400, "1", b"1", [1.0], 1j])
bad_frames = st.one_of(
    st.sampled_from([None, "frame", [[0, 1], [2, 3]], FRAMES[0].tobytes()]),
    st.sampled_from(["f4", "f8", "i1", "u2", "i8", "?", "O"]).map(FRAMES[0].astype),
    st.sampled_from(
        [(), (9,), (0, 9), (9, 0, 3), (9, 9, 1), (9, 9, 4), (3, 9, 9), (1, 9, 9, 3), (8193, 2)]
    ).map(lambda shape: np.zeros(shape, np.uint8)),
    st.just(np.full((9, 9), np.nan)),
    st.just(np.broadcast_to(np.uint8(0), (10**5, 10**5, 3))),
)
bad_calls = st.one_of(
    st.tuples(st.just("act"), bad_frames, st.just(50.0)),
    st.tuples(st.just("act"), st.just(FRAMES[3]), not_numbers | st.floats(max_value=0.94)),
    st.tuples(st.just("feedback"), not_numbers | st.none(), st.just(1.0)),
    st.tuples(st.just("feedback"), st.just(1.0), not_numbers | st.just(1e300)),
    st.tuples(st.just("override"), st.sampled_from([-1, 3, 1.0, None])),
)


@pytest.mark.slow
@each_learner
@quick
@given(calls=st.lists(bad_calls, min_size=4, max_size=12))
def test_bad_input_is_refused_and_changes_nothing(learner, calls):
    agent, twin = make(learner), make(learner)
    teach(agent, 0, 20), teach(twin, 0, 20)
    for name, *arguments in calls:
        with pytest.raises(ValueError, match=r"^[^\n]+: [^\n]+$"):
            getattr(agent, name)(*arguments)
    assert teach(agent, 20, 30) == teach(twin, 20, 30)
    assert state(agent) == state(twin)


values = st.sampled_from([1, -1, 0, 1e9, -1e308, 5e-324]) | st.floats(-1e9, 1e9)
lateness = st.sampled_from([0, 0.3, 1, 60, 1e9, -1, -1e9]) | st.floats(-5, 5)
moves = st.one_of(
    st.tuples(st.just("steps"), st.integers(1, 12), st.sampled_from([0, 1e-9, 0.05, 0.05, 1e5])),
    st.tuples(st.just("presses"), st.integers(1, 6), st.tuples(values, lateness)),
    st.tuples(st.sampled_from(["undo", "new_episode", "guide"]), st.integers(1, 3), st.none()),
)


@pytest.mark.slow
@each_learner
@quick
@given(moves=st.lists(moves, max_size=10))
def test_no_order_of_steps_and_presses_leaves_nan(learner, moves, tmp_path_factory):
    agent, t = make(learner), 0.0
    for kind, count, detail in moves:
        for repeat in range(count):
            if kind == "steps":
                t += detail
                assert agent.act(FRAMES[repeat % 7], t) in range(3)
            elif kind == "presses":
                agent.feedback(detail[0], t - detail[1])
            elif kind == "guide":
                agent.override(repeat, guided=True)
            else:
                getattr(agent, kind)()
    for step in range(12):
        agent.act(FRAMES[0], t + step / 20)
        assert np.isfinite(agent.choice.values).all()
    path = tmp_path_factory.getbasetemp() / "agent.npz"
    agent.save(path)
    assert state(Agent.load(path)) == state(agent)  # loading refuses NaN anywhere


@pytest.mark.slow
@each_learner
def test_a_flood_is_cut_to_the_limit_and_teaching_goes_on(learner):
    agent = make(learner)
    teach(agent, 0, 8)
    for press in range(20_000):
        agent.feedback((-1) ** press * 1e9, 0.35)
    assert agent.ignored_presses == 20_000 - MAX_PRESS_BURST
    agent.act(FRAMES[0], 1.35)
    for _ in range(int(MAX_PRESS_RATE)):
        agent.feedback(1, 1.35)
    assert np.isfinite([values for _, values in teach(agent, 28, 50)]).all()
    assert agent.ignored_presses == 20_000 - MAX_PRESS_BURST


@pytest.mark.slow
def test_a_press_at_every_step_is_no_flood_however_fast_the_steps():
    agent = make("paper")
    for _ in range(int(MAX_PRESS_BURST) + 50):
        agent.act(FRAMES[0], 0.0)
        agent.feedback(1, 0.0)
    assert agent.ignored_presses == 0


@each_learner
def test_a_loaded_agent_goes_on_exactly(learner, tmp_path):
    agent, path = make(learner), tmp_path / "Zoë's agent 一.npz"
    teach(agent, 0, 60)
    agent.save(path)
    loaded = Agent.load(path)
    assert loaded.undo() and agent.undo()
    assert teach(loaded, 60, 120) == teach(agent, 60, 120)
    assert state(loaded) == state(agent)
    assert list(tmp_path.iterdir()) == [path]


@each_learner
def test_later_teaching_leaves_a_snapshot_unchanged(learner):
    agent = make(learner)
    teach(agent, 0, 60)
    arrays = agent.snapshot().arrays
    before = {name: array.tobytes() for name, array in arrays.items()}
    agent.override(2, guided=True)
    agent.undo()
    teach(agent, 60, 120)
    assert {name: array.tobytes() for name, array in arrays.items()} == before


def test_a_loaded_agent_may_restart_its_clock_once(tmp_path):
    agent = make()
    teach(agent, 100, 120)
    agent.save(tmp_path / "agent.npz")
    loaded = Agent.load(tmp_path / "agent.npz")
    teach(loaded, 0, 20)
    with pytest.raises(ValueError, match="backwards"):
        loaded.act(FRAMES[0], 0.0)


@pytest.mark.slow
def test_the_runtime_loads_only_numpy_and_onnxruntime():
    program = """
import sys
before = set(sys.modules)
import dtamer.runtime
print(*{name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
"""
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert {name for name in loaded if name[0] != "_" and "cython" not in name} == {
        "dtamer",
        "numpy",
        "onnxruntime",
    }


@pytest.mark.parametrize("learner", ["judged", "episodic", "paper", "linear", "deep-coach"])
def test_rewards_are_one_float32_for_each_action_or_point(learner):
    agent = Agent("vector", ["a", "b", "c"], learner=learner)
    with pytest.raises(InputError, match="call act first"):
        agent.rewards()
    agent.act([1, 2], 0)
    assert (agent.rewards().shape, agent.rewards().dtype) == ((3,), np.float32)
    with pytest.raises(InputError, match="no points"):
        agent.rewards([[0]])
    if learner != "linear":
        agent = Agent("vector", Axes({"x": (0, 4), "y": (-1, 1)}), learner=learner)
        agent.act([1, 2], 0)
        values = agent.rewards([(0, 0), (4, 1), (9, 1)])
        assert (values.shape, values.dtype, values[1]) == ((3,), np.float32, values[2])
        for points in None, [1, 0], [(1, 0, 0)], [(np.nan, 0)], "left", [(1, 0), (1,)]:
            with pytest.raises(InputError, match="pass rows of 2 numbers"):
                agent.rewards(points)
