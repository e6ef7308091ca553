"""The judged learner, taught small tasks by a scripted person whose presses come late."""

import heapq
import operator
from functools import partial

import numpy as np
import pytest

from dtamer.runtime import Agent, Axes
from dtamer.runtime.learners import verdicts
from dtamer.runtime.learners.credit import parse_delay
from dtamer.runtime.learners.interface import Setup
from dtamer.runtime.learners.judged import CURVATURE, Judged
from dtamer.runtime.learners.verdicts import EXAMPLE, PRESS, SILENCE

NAMES = ["wait", "left", "right"]
AXES = Axes({"x": (-1.0, 1.0), "y": (-1.0, 1.0)})
new = partial(Agent, "vector", learner="judged")


def steer(state):
    return 0 if abs(state[0]) < 0.3 else 1 if state[0] < 0 else 2


def learner(inputs=3, actions=3, delay=None, continuous=False, **settings):
    rng, idle = np.random.default_rng(0), None if continuous else 0
    delay = delay and parse_delay(delay)
    return Judged(Setup(inputs, actions, delay, rng, idle, 5, continuous, settings=settings))


def teach(agent, wanted, seconds=180, rate=5, delay=0.7, keys=(-1, 1), start=0):
    """A new state comes every second, and the person judges an action about as often."""
    rng, presses = np.random.default_rng(start), []
    for step in range(start * rate, (start + seconds) * rate):
        t = step / rate
        if step % rate == 0:
            state = rng.uniform(-1, 1, 3)
        action = agent.act(state, t)
        if rng.random() * rate < 1.2:
            value = 1 if np.abs(action - wanted(state)).mean() < 0.5 else -1
            heapq.heappush(presses, (t + delay * rng.lognormal(0, 0.25), value))
        while presses and presses[0][0] < t + 1 / rate:
            pressed, value = heapq.heappop(presses)
            if value in keys:
                agent.feedback(value, pressed)
    return agent


def misses(agent, wanted):
    """How far each action is from the wanted one, with learning off."""
    agent.learning = False
    states = np.random.default_rng(99).uniform(-1, 1, (200, 3))
    return np.array([np.abs(agent.act(state, 1e6) - wanted(state)).mean() for state in states])


def accuracy(agent, wanted):
    return (misses(agent, wanted) == 0).mean()


def same(one, other):
    return all(np.array_equal(one[name], other[name]) for name in one.keys() | other.keys())


@pytest.mark.parametrize("mixture", [True, False])
@pytest.mark.parametrize("continuous", [False, True])
def test_the_gradient_is_autograds(continuous, mixture):
    torch = pytest.importorskip("torch")
    head, rng = learner(continuous=continuous, mixture=mixture), np.random.default_rng(1)
    head.theta += rng.normal(0, 0.2, head.theta.shape)
    signs, sources = np.float32([1, -1, -1, 1]), np.array([EXAMPLE, PRESS, SILENCE, SILENCE])
    owner, credit = np.arange(4).repeat(3), rng.dirichlet([1] * 3, 4).ravel().astype("f4")
    states = rng.normal(size=(12, 3)).astype("f4")
    actions = rng.uniform(-1, 1, (12, 3)).astype("f4") if continuous else rng.integers(3, size=12)
    got = head.gradient((signs, sources, owner, credit, states, actions), total=40)

    layers = [torch.tensor(layer, requires_grad=True) for layer in head.layers]
    (projection, weight, bias, top, skip, offset), settings = layers, head.settings
    a, w, mixed = torch.tensor(actions), torch.tensor(credit), torch.tensor(states) @ projection
    y = (mixed @ weight + bias).relu() @ top + mixed @ skip + offset
    if continuous:
        curvature = CURVATURE + 2 * y[:, 3:6]
        p = ((y[:, :3] * a + curvature * (0.25 - a**2 / 2)).sum(1) + 0.15 * y[:, 6]).sigmoid()
        least = curvature[:3].clamp(min=CURVATURE)
        loss = (w[:3, None] * least * (a[:3] - y[:3, :3] / least) ** 2).sum() / 2
        p = torch.cat([p[:3].detach(), p[3:]])
    else:
        chances = (y - settings.contrast * y.mean(1, keepdim=True)).sigmoid()
        p = chances[range(12), a]
        loss = -settings.coverage * (w * (1.0001 - (1 - chances).prod(1)).log()).sum()
    lapse = torch.tensor([settings.lapse] * 6 + [settings.silent_lapse] * 6)
    fit = lapse + (1 - settings.lapse - lapse) * p.where(torch.tensor(signs[owner] > 0), 1 - p)
    loss -= (w * fit).view(4, 3).sum(1).log().sum() if mixture else (w * fit.log()).sum()
    decays = [settings.decay] * 4 + [settings.skip_decay] * 2
    prior = sum(decay * (layer**2).sum() for decay, layer in zip(decays, layers, strict=True))
    prior += settings.sparsity * ((projection**2).sum(1) + 0.1).log().sum()
    (loss / 4 + prior / 2 / 50).backward()
    wanted = np.concatenate([layer.grad.numpy() for layer in layers], None)
    assert got.dtype == np.float32
    np.testing.assert_allclose(got, wanted, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("rate", [1, 5, 50])
def test_it_learns_at_any_rate(rate):
    assert accuracy(teach(new(NAMES, rate=rate), steer, rate=rate), steer) > 0.8


@pytest.mark.slow
@pytest.mark.parametrize("key", [-1, 1], ids=["scolding", "praise"])
def test_it_learns_from_one_key(key):
    agents = (new(NAMES, seed, rate=5) for seed in range(3))
    taught = [accuracy(teach(agent, steer, seconds=300, keys=[key]), steer) for agent in agents]
    assert np.mean(taught) > 0.75  # with praise alone, a run may never find one of the actions


@pytest.mark.slow
@pytest.mark.parametrize("delay", [0.45, 1.5])
def test_it_learns_the_persons_delay(delay):
    agent = teach(new(NAMES, rate=5), steer, seconds=300, delay=delay)
    assert agent.learner.verdicts.median == pytest.approx(delay, rel=0.25)
    assert accuracy(agent, steer) > 0.75


def test_a_fixed_delay_is_obeyed():
    head = learner(delay="uniform:5,6")
    for step in range(50):
        head.act(np.float32([step, 0, 0]), step / 5, True, True)
    head.feedback(1, 9.9)
    *_, credit, states, _ = head.verdicts.sample(np.random.default_rng(0), 1)
    assert dict(zip(states[:, 0], credit, strict=True)) == pytest.approx(
        {19: 0.1, 20: 0.2, 21: 0.2, 22: 0.2, 23: 0.2, 24: 0.1}
    )


def test_a_press_late_in_a_long_step_is_about_that_step():
    head = learner()
    for step in range(3):
        head.act(np.float32([step, 0, 0]), 5.0 * step, True, True)
    head.feedback(1, 14.5)
    assert head.verdicts.sample(np.random.default_rng(0), 1)[4].tolist() == [[2, 0, 0]]


@pytest.mark.slow
def test_it_learns_two_axes():
    wanted = operator.itemgetter(slice(2))
    agents = [teach(new(AXES, seed, rate=5), wanted, seconds=300) for seed in range(4)]
    assert np.mean([misses(agent, wanted) for agent in agents]) < 0.25  # at rest it would be 0.5


def test_it_rests_until_it_is_taught():
    assert accuracy(new(NAMES, idle="right"), lambda state: 2) == 1
    assert misses(new(AXES, idle=[0.5, -1]), lambda state: [0.5, -1]).max() < 1e-6


@pytest.mark.slow
@pytest.mark.parametrize("keys", [(-1, 1), (-1,), (1,)])
def test_it_can_be_taught_to_stay_still_again(keys):
    agent = teach(new(NAMES, rate=5), lambda state: 1, seconds=15, keys=keys)
    teach(agent, lambda state: 0, start=15, keys=keys)
    assert accuracy(agent, lambda state: 0) > 0.95


def test_it_prefers_an_action_that_is_good_here_to_one_that_always_passes():
    head = learner()
    head.usual[:] = 0.9, -0.2, -0.2
    head.averaged_layers[-1][:] = 4, 3, -4
    assert head.act(np.zeros(3, "f4"), 0, False, False).action == 1


@pytest.mark.parametrize("actions, wanted", [(NAMES, steer), (AXES, lambda state: state[:2])])
def test_it_follows_guidance_with_no_presses(actions, wanted):
    agent = new(actions, rate=5)
    for step, state in enumerate(np.random.default_rng(0).uniform(-1, 1, (300, 3))):
        agent.act(state, step / 5)
        agent.override(wanted(state), guided=True)
    assert misses(agent, wanted).mean() < 0.15


def test_credit_goes_to_the_action_that_was_applied():
    head = learner()
    for step in range(10):
        head.act(np.zeros(3, "f4"), step / 5, True, False)
        head.applied(2, guided=False, learn=True)
    head.feedback(1, 2.0)
    assert set(head.verdicts.sample(np.random.default_rng(0), 1)[-1]) == {2}


def test_undo_takes_back_presses_from_the_last_to_the_first(monkeypatch):
    monkeypatch.setattr(verdicts, "MAX_VERDICTS", 2)
    head = learner(silence=False)
    assert not head.undo()
    head.act(np.zeros(3, "f4"), 0, True, True)
    for value in 1, 1, -1:
        head.feedback(value, 0.7)
    assert head.undo()
    assert set(head.verdicts.sample(np.random.default_rng(0), 50)[0]) == {1}
    assert head.undo()
    assert not head.undo()
    assert head.verdicts.total == 0


def test_undoing_every_press_leaves_it_untaught():
    agent = teach(new(NAMES, rate=5), lambda state: 1, seconds=20)
    while agent.undo():
        pass
    assert accuracy(agent, lambda state: 0) == 1


@pytest.mark.slow
def test_odd_presses_do_no_harm():
    agent = new(NAMES, rate=5)
    agent.feedback(1, 0)  # before any step
    teach(agent, steer, seconds=60)
    for value, t in (0, 60), (100, 60), (1e-30, 60), (-1, -1e9), (-1, 1e9):
        agent.feedback(value, t)
    assert accuracy(teach(agent, steer, start=60, seconds=120), steer) > 0.8


@pytest.mark.slow
@pytest.mark.parametrize("actions, wanted", [(NAMES, steer), (AXES, lambda state: state[:2])])
def test_a_saved_agent_goes_on_exactly(actions, wanted, tmp_path, monkeypatch):
    monkeypatch.setattr(verdicts, "MAX_VERDICTS", 20)
    agent = teach(new(actions, rate=5), wanted, seconds=30, keys=[-1])
    agent.save(tmp_path / "agent")
    saved = agent.learner.state()
    copied = {name: array.copy() for name, array in saved.items()}
    both = agent, Agent.load(tmp_path / "agent")
    assert same(*(teach(one, wanted, seconds=20, start=30).learner.state() for one in both))
    assert same(saved, copied)


@pytest.mark.slow
def test_memory_stops_growing(monkeypatch):
    monkeypatch.setattr(verdicts, "MAX_VERDICTS", 20)
    agent, sizes = new(NAMES, rate=4), []
    for start in 0, 40:
        teach(agent, steer, seconds=40, rate=4, start=start)
        sizes.append(sum(array.nbytes for array in agent.learner.state().values()))
    assert sizes[0] == sizes[1]


def test_with_learning_off_nothing_changes():
    agent = teach(new(NAMES, rate=5), steer, seconds=20)
    before, rng = agent.learner.state(), agent._rng.bit_generator.state
    assert np.array_equal(misses(agent, steer), misses(agent, steer))
    assert same(before, agent.learner.state())
    assert rng == agent._rng.bit_generator.state


def test_it_stops_learning_when_the_person_has_left():
    agent = teach(new(NAMES, rate=5), steer, seconds=30, keys=[1])
    before = teach(agent, steer, seconds=20, start=30, keys=[]).learner.theta.copy()
    assert np.array_equal(teach(agent, steer, seconds=20, start=50, keys=[]).learner.theta, before)


@pytest.mark.slow
@pytest.mark.parametrize("before", [0, 1, 7, 180])
def test_a_sensors_glitches_change_little(before):
    agent = new(NAMES, rate=5)
    for step in range(before % 180):
        agent.act(np.random.default_rng(step).uniform(-1, 1, 3), 0)
    if before < 180:
        agent.act([65535, 0, 0], 0)
    teach(agent, steer)
    for _ in range(3):
        agent.act([65535, 0, 0], 180)
    assert np.mean(misses(agent, steer) > 0) < 0.25


@pytest.mark.slow
def test_a_lesson_is_kept_while_the_person_is_away():
    agent = teach(new(NAMES, rate=5), steer)
    for step in range(900, 2500):
        agent.act([0.8, 0, 0], step / 5)
        if step == 1000:
            left = misses(agent.player(), steer)
    assert np.array_equal(misses(agent, steer), left)


def test_an_override_after_loading_counts_as_it_would_have(tmp_path):
    agent = teach(new(NAMES, rate=5), steer, seconds=5)
    agent.save(tmp_path / "agent.npz")
    loaded, before = Agent.load(tmp_path / "agent.npz"), agent.learner.verdicts.total
    for each in agent, loaded:
        each.override(1, guided=True)
    assert loaded.learner.verdicts.total == agent.learner.verdicts.total > before
