"""The public API on vectors, sensors and axes."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dtamer.runtime import Agent, Axes, InputError
from dtamer.runtime.learners.scaler import Scaler
from dtamer.runtime.specs import action_spec

ARM = Axes({"lift": (-2.0, 2.0), "grip": (0.1, 0.3)})
FRAME = np.zeros((160, 160, 3), np.uint8)
ONE_LINE = r"^[^\n]+: [^\n]+$"


def state(agent):
    snapshot = agent.snapshot()
    return snapshot.header, {name: array.tobytes() for name, array in snapshot.arrays.items()}


@pytest.mark.parametrize(
    "bounds",
    [{}, [(0, 1)], {"a": (1, 1)}, {"a": (1, 0)}, {"a": (0, math.inf)}, {"a": (math.nan, 1)},
     {"a": ()}, {"a": 1}, {"a": "01"}, {"a": (0, 1, 2)}, {"a": (1, 1 + 1e-12)},
     {k: (0, 1) for k in range(33)}],
    ids=str,
)  # fmt: skip
def test_unusable_bounds_are_refused(bounds):
    with pytest.raises(InputError, match=ONE_LINE):
        Axes(bounds)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        *[({"rate": rate}, "0.2 to 100") for rate in (0, 0.19, 101, math.nan, "3", None)],
        *[({"idle": idle}, "choose from a, b, or none") for idle in ("c", 2, -1, 0.5)],
        ({"actions": ARM, "idle": [3, 0.2]}, "lift at 3: keep it -2 to 2"),
        ({"actions": ARM, "idle": [0]}, "1 numbers, not 2"),
        ({"actions": ARM, "idle": "lift"}, "not all numbers"),
        ({"actions": ARM, "learner": "linear"}, "only named actions"),
        ({"actions": 2}, "list 2 to 32 names"),
        ({"encoder": None}, 'or "vector"'),
    ],
    ids=str,
)
def test_bad_arguments_name_the_remedy(arguments, cause):
    with pytest.raises(InputError, match=cause):
        Agent(**{"encoder": "vector", "actions": ["a", "b"]} | arguments)


@pytest.mark.parametrize(
    ("encoder", "good", "bad"),
    [
        ("vector", [1, 2], [[1], [1, 2, 3], [], [1, math.nan], [math.inf, 1], [1e39, 1], [[1, 2]]]),
        ("vector", [1, 2], [None, 5, "12", ["1", "2"], [1, [2]], FRAME, {"image": FRAME}]),
        ("catch", FRAME, [[1, 2], {"image": FRAME, "sensors": [1]}, {"picture": FRAME}, {}]),
        (
            "catch",
            {"image": FRAME, "sensors": [1, 2]},
            [FRAME, [1, 2], {"sensors": [1, 2]}, {"image": FRAME + 9, "sensors": [1, math.nan]},
             {"image": FRAME / 2, "sensors": [3, 4]}],
        ),
    ],
)  # fmt: skip
def test_a_bad_observation_leaves_the_agent_as_it_was(encoder, good, bad):
    agent = Agent(encoder, ARM)
    agent.act(good, 0.0)
    before = state(agent)
    for observation in bad:
        with pytest.raises(InputError, match=ONE_LINE):
            agent.act(observation, 1.0)
    for action in ([0], [0, 0.5], [math.nan, 0.2], 1):
        with pytest.raises(InputError, match=ONE_LINE):
            agent.override(action)
    assert state(agent) == before


def test_a_refused_first_observation_fixes_nothing():
    agent = Agent("vector", ["a", "b"])
    with pytest.raises(InputError):
        agent.act([1, math.nan, 3])
    assert agent.act([1, 2]) in (0, 1)


def test_the_idle_action():
    assert [action_spec(["a", "b"], idle).idle for idle in (0, "b", 1, None)] == [0, 1, 1, None]
    assert action_spec(ARM).idle == pytest.approx([0, 0.1])
    assert action_spec(ARM, {"grip": 0.25, "lift": 1}).idle.tolist() == [1, 0.25]
    assert action_spec(ARM, None).idle is None
    assert Agent("vector", {"a": (0, 1), "b": (0, 1)}).actions == ["a", "b"]


def test_changing_a_returned_action_changes_nothing_else():
    agent = Agent("vector", ARM, learner="paper")
    agent.learning = False
    first = agent.act([1.0]).copy()
    agent.act([1.0])[:] = 9
    assert np.array_equal(agent.act([1.0]), first)


@pytest.mark.slow
@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(low=st.floats(-1e6, 1e6), width=st.floats(1, 1e6), unit=st.floats(-1, 1) | st.just(1.0))
def test_a_point_is_within_its_bounds_even_as_float32(low, width, unit):
    spec = action_spec(Axes({"a": (low, low + width)}))
    for point in (spec.from_unit(np.float32([unit])), spec.rest, spec.guide([1]), spec.guide([2])):
        assert point.dtype == np.float32 and low <= float(point[0]) <= low + width
    assert spec.to_unit(spec.from_unit(np.float32([unit]))) == pytest.approx(
        unit, abs=1e-6 + 0.3 / width
    )


def test_numbers_of_any_scale_come_to_one_and_a_constant_to_zero():
    base = np.random.default_rng(0).normal(size=(200, 1))
    rows = np.hstack([base * 1e-9, base * 1e9, base + 1e3, np.full_like(base, 0.1)]).astype("f4")
    scaler = Scaler(4)
    for row in rows:
        scaler.update(row)
    scaled = scaler(rows)
    np.testing.assert_allclose(scaled[:, :3], scaled[:, [0, 0, 0]], atol=1e-2)
    assert 0.5 < scaled[:, 0].std() < 1.5 and not scaled[:, 3].any()


@pytest.mark.parametrize("learner", ["paper", "linear"])
def test_the_baselines_learn_from_a_vector_of_mixed_scales(learner):
    agent, rng = (
        Agent("vector", ["a", "b"], 0, learner, "uniform:0.1,0.9", rate=1),
        np.random.default_rng(0),
    )
    right = []
    for step in range(900):
        side = rng.choice([-1, 1])
        action = agent.act([1e-4 * side, 1e4 * rng.normal(), 7], step)
        right.append(action == (side > 0))
        agent.feedback(1 if right[-1] else -1, step + 0.95)
    assert np.mean(right[-100:]) > 0.9


@pytest.mark.slow
def test_paper_learns_a_continuous_action_by_scoring_candidates():
    agent = Agent("vector", Axes({"a": (10, 20)}), 0, "paper", "uniform:0.1,0.9", rate=1)
    rng, errors = np.random.default_rng(0), []
    for step in range(2500):
        side = rng.choice([-1, 1])
        [action] = agent.act([side], step)
        errors.append(abs(action - (15 + 4 * side)))
        if step < 2000:  # it does not explore, so show it other actions
            agent.override([action := rng.uniform(10, 20)])
            agent.feedback(1 - abs(action - (15 + 4 * side)) / 3, step + 0.95)
    assert np.mean(errors[-100:]) < 1.5
