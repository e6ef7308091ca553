"""The judged learner, taught small tasks by a scripted person whose presses come late."""

import heapq
import operator
from functools import partial

import numpy as np
import pytest

from dtamer.runtime import Agent, Axes
from dtamer.runtime.learners import ensemble, judged, verdicts
from dtamer.runtime.learners.credit import parse_delay
from dtamer.runtime.learners.interface import Setup
from dtamer.runtime.learners.judged import CURVATURE, Judged
from dtamer.runtime.learners.verdicts import Batch

NAMES = ["wait", "left", "right"]
AXES = Axes({"x": (-1.0, 1.0), "y": (-1.0, 1.0)})
new = partial(Agent, "vector", learner="judged")


def steer(state):
    return 0 if abs(state[0]) < 0.3 else 1 if state[0] < 0 else 2


def learner(inputs=3, actions=3, delay=None, continuous=False, **settings):
    rng, idle = np.random.default_rng(0), None if continuous else 0
    delay = delay and parse_delay(delay)
    return Judged(Setup(inputs, actions, delay, rng, idle, 5, continuous, settings=settings))


def teach(agent, wanted, seconds=180, rate=5, delay=0.7, keys=(-1, 1), start=0, burst=1):
    """A new state comes every second, and the person judges an action about as often."""
    rng, presses = np.random.default_rng(start), []
    for step in range(start * rate, (start + seconds) * rate):
        t = step / rate
        if step % rate == 0:
            state = rng.uniform(-1, 1, 3)
        action = agent.act(state, t)
        if rng.random() * rate < 1.2:
            value = 1 if np.abs(action - wanted(state)).mean() < 0.5 else -1
            due = t + delay * rng.lognormal(0, 0.25)
            for repeat in range(burst):
                heapq.heappush(presses, (due + 0.15 * repeat, value))
        while presses and presses[0][0] < t + 1 / rate:
            pressed, value = heapq.heappop(presses)
            if value in keys:
                agent.feedback(value, pressed)
    return agent


def guide(agent, wanted, late=0, steps=300):
    """Show what was wanted so many steps before."""
    states = np.random.default_rng(0).uniform(-1, 1, (steps, 3))
    for step, state in enumerate(states):
        agent.act(state, step / 5)
        agent.override(wanted(states[step - late]), guided=True)
    return agent


def misses(agent, wanted, among=lambda state: True):
    """How far each action is from the wanted one, with learning off."""
    agent.learning = False
    states = filter(among, np.random.default_rng(99).uniform(-1, 1, (200, 3)))
    return np.array([np.abs(agent.act(state, 1e6) - wanted(state)).mean() for state in states])


def accuracy(agent, *args):
    return (misses(agent, *args) == 0).mean()


def same(one, other):
    return all(one[name].tobytes() == other[name].tobytes() for name in one.keys() | other.keys())


def replayed(head):
    """Each step's share of the draws from the buffer, by the first number of its state."""
    head.verdicts.weigh(0)
    batch = head.verdicts.sample(1000)[1]
    firsts, counts = np.unique(batch.states[:, 0], return_counts=True)
    return dict(zip(firsts.tolist(), (counts / 1000).tolist(), strict=True)), batch


@pytest.mark.parametrize("continuous", [False, True])
def test_the_gradient_is_autograds(continuous):
    torch = pytest.importorskip("torch")
    taught, rng = learner(continuous=continuous), np.random.default_rng(1)
    head, settings = taught.head, taught.settings
    head.theta += rng.normal(0, 0.2, head.theta.shape)
    states = rng.normal(size=(12, 3)).astype("f4")
    actions = rng.uniform(-1, 1, (12, 3)).astype("f4") if continuous else rng.integers(3, size=12)
    batch = Batch(states, actions, *rng.random((5, 12), "f4"), np.arange(12) > 6)
    mixed, hidden, outputs = head.forward(head.layers, states)
    got = head.gradient(states, mixed, hidden, taught.error(outputs, batch)[0], 40)

    layers = [torch.tensor(layer, requires_grad=True) for layer in head.layers]
    projection, weight, bias, top, skip, offset = layers
    x, a, good, bad, silence, shown, weights, firm = map(torch.tensor, batch)
    z = x @ projection
    y = ((z @ weight + bias).relu() @ top + z @ skip) * torch.tensor(head.scale) + offset
    if continuous:

        def logit(point, curvature=CURVATURE + y[..., 3:6]):
            return (y[..., :3] * point + curvature * (0.25 - point**2 / 2)).sum(-1) + y[..., 6]

        least = CURVATURE + y[..., 3:6].relu()
        best, p = (y[..., :3] / least).clamp(-1, 1).detach(), logit(a).sigmoid()
        loss = -settings.axis_coverage * weights * logit(best).sigmoid().log()
        loss += judged.PRECISION * shown * (logit(best, least) - logit(a, least))
    else:
        p = y.sigmoid()[:, range(12), a]
        loss = -settings.coverage * weights * (1.0001 - (1 - y.sigmoid()).prod(-1)).log()
        loss -= shown * y.log_softmax(-1)[:, range(12), a]
        loss -= 0.2 * shown * ((-y).sigmoid().log().sum(-1) - (1 - p).log())
    r = settings.lapse + (1 - 2 * settings.lapse) * p
    loss += silence * r - (good + 0.4 * shown) * r.log() - bad * (1 - r).log()
    loss -= firm * (good * p.log() + bad * (1 - p).log())
    decays = [torch.tensor(decay) for decay in head.split(head._decay)]
    prior = sum((decay * layer**2).sum() for decay, layer in zip(decays, layers, strict=True))
    sparse = head._sparsity * ((projection**2).sum(2) + ensemble.SMALL).log().sum()
    sparse += head._steadiness * ((top**2).sum(1) + (skip**2).sum(1) + ensemble.SMALL).log().sum()
    prior = prior / (40 + ensemble.PRIOR_VERDICTS) + sparse / (40 + ensemble.SPARSE_VERDICTS)
    (loss.sum() + prior / 2).backward()
    wanted = np.concatenate([layer.grad.numpy() for layer in layers], None)
    assert got.dtype == np.float32
    np.testing.assert_allclose(got, wanted, rtol=1e-5, atol=1e-4)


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
    assert agent.learner.verdicts.delay.median == pytest.approx(delay, rel=0.25, abs=0.2)
    assert accuracy(agent, steer) > 0.75


def test_a_fixed_delay_is_obeyed():
    head = learner(delay="uniform:5,6", recency=0)
    for step in range(50):
        head.act(np.float32([step, 0, 0]), step / 5, True, True)
    head.feedback(1, 9.9)
    wanted = {19: 0.1, 20: 0.2, 21: 0.2, 22: 0.2, 23: 0.2, 24: 0.1}
    assert replayed(head)[0] == pytest.approx(wanted, abs=0.002)


def test_a_press_late_in_a_long_step_is_about_that_step():
    head = learner()
    for step in range(3):
        head.act(np.float32([step, 0, 0]), 5.0 * step, True, True)
    head.feedback(1, 14.5)
    assert replayed(head)[0] == {2: 1}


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
    head.head.averaged_layers[-1][:] = 4, 3, -4
    assert head.act(np.zeros(3, "f4"), 0, False, False).action == 1


@pytest.mark.parametrize("actions, wanted", [(NAMES, steer), (AXES, lambda state: state[:2])])
def test_it_follows_guidance_with_no_presses(actions, wanted):
    assert misses(guide(new(actions, rate=5), wanted), wanted).mean() < 0.15


@pytest.mark.slow
def test_twenty_short_reaches_are_learned_though_the_arm_is_mostly_at_rest():
    agent, rng = new(Axes(dict.fromkeys("xyzg", (-1, 1))), rate=5), np.random.default_rng(0)

    def reach(start, shown):
        hand, goal, speed = np.zeros(3), rng.uniform(-0.15, 0.15, 3), np.zeros(3)
        for step in range(50):
            action = agent.act([*hand, *speed, *goal, *rng.normal(size=4)], start + step / 5)
            if shown:
                action = np.append((10 * (goal - hand)).clip(-1, 1), 0)
                agent.override(action, guided=True)
            hand = hand + (speed := 0.033 * action[:3])
        return np.linalg.norm(goal - hand)

    for game in range(20):
        reach(10 * game, True)
    agent.learning = False
    assert max(reach(10 * game, False) for game in range(20, 30)) < 0.05


def test_credit_goes_to_the_action_that_was_applied():
    head = learner()
    for step in range(10):
        head.act(np.zeros(3, "f4"), step / 5, True, False)
        head.applied(2, guided=False, learn=True)
    head.feedback(1, 2.0)
    assert set(replayed(head)[1].actions) == {2}


def test_undo_takes_back_presses_from_the_last_to_the_first():
    head = learner()
    assert not head.undo()
    head.act(np.zeros(3, "f4"), 0, True, True)
    for value in 1, 1, -1:
        head.feedback(value, 0.7)
    assert replayed(head)[1].bad.all()
    assert head.undo()
    assert not replayed(head)[1].bad.any()
    assert head.undo() and head.undo()
    assert not head.undo()
    assert head.verdicts.total == 0


@pytest.mark.slow
@pytest.mark.parametrize("actions, wanted", [(NAMES, steer), (AXES, lambda state: state[:2])])
def test_undoing_half_a_minute_of_wrong_presses_mends_it_at_once(actions, wanted, tmp_path):
    agent = teach(new(actions, rate=5), wanted, seconds=120)
    before, count = misses(agent.player(), wanted).mean(), agent.learner.verdicts.serial
    agent.feedback(-1, 120)
    teach(agent, lambda state: wanted(-state), seconds=30, start=120)
    assert misses(agent.player(), wanted).mean() > before + 0.05
    while agent.learner.verdicts.serial > count:
        assert agent.undo()
    agent.save(tmp_path / "agent.npz")
    after = misses(loaded := Agent.load(tmp_path / "agent.npz"), wanted).mean()
    assert after == pytest.approx(before, abs=0.005)
    assert loaded.learner.verdicts.steps.rows["outdated"].max() <= count


def test_undoing_a_press_from_before_long_guidance_keeps_that():
    agent = new(NAMES, rate=5)
    agent.act([0, 0, 0], -2)
    agent.feedback(-1, -1.5)
    guide(agent, steer)
    for step in range(300, 400):
        agent.act([0, 0, 0], step / 5)
    assert agent.undo()
    assert accuracy(agent, steer) > 0.9


@pytest.mark.slow
def test_a_full_buffer_keeps_a_change_of_mind_and_is_saved_as_it_is(monkeypatch):
    monkeypatch.setattr(verdicts, "MAX_STEPS", 1450)
    agent = teach(teach(new(NAMES, rate=5), steer, 200), lambda s: steer(-s), 90, start=200)
    buffer = agent.learner.verdicts
    agent.act([0, 0, 0], 290)
    assert len(buffer.steps) < 1100 and (buffer.steps.rows["outdated"] > 0).sum() > 200
    copy = Agent.from_snapshot(agent.snapshot(), None)
    assert copy.learner.verdicts.delay.median == buffer.delay.median


def test_undoing_the_first_press_keeps_what_was_shown():
    agent = guide(new(NAMES, rate=5), steer)
    before = misses(agent.player(), steer)
    agent.feedback(-1, 60)
    assert agent.undo()
    assert np.array_equal(misses(agent, steer), before)


@pytest.mark.slow
def test_a_change_of_mind_is_obeyed_and_what_it_does_not_touch_is_kept():
    def changed(state):
        return (steer(state) + (state[1] > 0)) % 3

    scores = []
    for seed in range(3):
        old = teach(teach(new(NAMES, seed, rate=5), steer, 360), changed, 120, start=360)
        fresh = teach(new(NAMES, seed, rate=5), changed, 120, start=360)
        cases = (old, 1), (fresh, 1), (old, -1)
        scores.append([accuracy(a, changed, lambda s, k=k: k * s[1] > 0.2) for a, k in cases])
    obeyed, afresh, kept = np.mean(scores, 0)
    assert obeyed > 0.85 * afresh and kept > 0.75


def test_a_burst_is_one_verdict():
    once, thrice = (teach(new(NAMES, rate=5), steer, 30, burst=count) for count in (1, 3))
    presses = [agent.learner.verdicts.presses.rows["kind"] for agent in (once, thrice)]
    assert len(presses[1]) > 2.5 * len(presses[0])
    assert (presses[1] == verdicts.PRESS).sum() < 1.3 * len(presses[0])


@pytest.mark.slow
def test_it_learns_from_a_program_that_presses_at_every_step():
    agent, rng = new(NAMES, delay="uniform:0,0.05", rate=20), np.random.default_rng(0)
    for step in range(120 * 20):
        if step % 10 == 0:
            state = rng.uniform(-1, 1, 3)
        agent.feedback(1 if agent.act(state, step / 20) == steer(state) else -1, step / 20 + 0.04)
    assert accuracy(agent, steer) > 0.8


@pytest.mark.parametrize("step", [3, 4])
def test_a_tap_of_a_guiding_key_counts_whichever_step_it_falls_on(step):
    agent = new(NAMES, rate=20)
    for each in range(step + 1):
        agent.act([each], each / 20)
    agent.override(2, guided=True)
    last = agent.learner.verdicts.steps.rows[-1]
    assert last["shown"] > 0 and last["action"] == 2


def test_a_takeover_blames_the_steps_before_it_and_being_left_alone_is_approval():
    head = learner()
    for step in range(200):
        head.act(np.float32([step % 40, 0, 0]), step / 5, True, False)
        head.applied(*((2, True) if step % 40 >= 35 else (1, False)), learn=True)
    head.verdicts.weigh(40)
    batch = head.verdicts.sample(1000)[1]
    blamed = batch.states[batch.bad > 0.5, 0]
    assert 30 <= np.median(blamed) <= blamed.max() <= 34
    assert batch.silence.max() == 0 > np.median(batch.silence[batch.states[:, 0] < 25])


@pytest.mark.slow
@pytest.mark.parametrize("late", [0, 2])
def test_it_learns_how_late_a_guiding_hand_is(late):
    agent = guide(new(NAMES, rate=5), steer, late, steps=600)
    assert agent.learner.verdicts.hand.argmax() // 2 == late
    assert accuracy(agent, steer) > 0.85


@pytest.mark.slow
def test_it_explores_less_once_it_pleases():
    agent, wanted = new(AXES, rate=5), operator.itemgetter(slice(2))
    states = np.random.default_rng(1).uniform(-1, 1, (100, 3))

    def spread():
        copy, player = Agent.from_snapshot(agent.snapshot(), None), agent.player()
        acts = (copy.act(s, 1e3 + k / 5) - player.act(s, 1e3) for k, s in enumerate(states))
        return np.abs(list(acts)).mean()

    first = spread()
    teach(guide(agent, wanted), wanted, start=60)
    assert spread() < first / 2


@pytest.mark.parametrize("actions", [NAMES, AXES])
def test_its_rewards_are_highest_for_the_action_that_it_takes(actions):
    wanted = steer if actions is NAMES else operator.itemgetter(slice(2))
    agent, rng = teach(new(actions, rate=5), wanted, seconds=60).player(), np.random.default_rng(0)
    for state in rng.uniform(-1, 1, (10, 3)):
        action = agent.act(state, 1e6)
        if actions is NAMES:
            assert agent.rewards().argmax() == action
        else:
            values = agent.rewards([action, *rng.uniform(-1, 1, (50, 2))])
            assert values[0] >= np.quantile(values, 0.9)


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
    monkeypatch.setattr(verdicts, "MAX_STEPS", 100)
    agent = teach(new(actions, rate=5), wanted, seconds=30, keys=[-1])
    agent.save(tmp_path / "agent")
    saved = agent.learner.state()
    copied = {name: array.copy() for name, array in saved.items()}
    both = agent, Agent.load(tmp_path / "agent")
    assert same(*(teach(one, wanted, seconds=20, start=30).learner.state() for one in both))
    assert same(saved, copied)


@pytest.mark.slow
@pytest.mark.parametrize("limit, most", [("MAX_STEPS", 120), ("MAX_PRESSES", 20)])
def test_memory_stops_growing(limit, most, monkeypatch):
    monkeypatch.setattr(verdicts, limit, most)
    state = teach(new(NAMES, rate=4), steer, seconds=120, rate=4).learner.state()
    assert len(state["steps"]) <= 120 and len(state["presses"]) < 40
    assert len(state["checkpoints"]) <= judged.CHECKPOINTS


def test_with_learning_off_nothing_changes():
    agent = teach(new(NAMES, rate=5), steer, seconds=20)
    before, rng = agent.learner.state(), agent._rng.bit_generator.state
    assert np.array_equal(misses(agent, steer), misses(agent, steer))
    assert same(before, agent.learner.state())
    assert rng == agent._rng.bit_generator.state


def test_it_stops_learning_when_the_person_has_left():
    agent = teach(new(NAMES, rate=5), steer, seconds=30, keys=[1])
    before = teach(agent, steer, seconds=20, start=30, keys=[]).learner.head.theta.copy()
    assert np.array_equal(
        teach(agent, steer, seconds=20, start=50, keys=[]).learner.head.theta, before
    )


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
    loaded = Agent.load(tmp_path / "agent.npz")
    for each in agent, loaded:
        each.override(1, guided=True)
    assert same(agent.learner.state(), loaded.learner.state())
    assert loaded.learner.state()["steps"]["shown"][-1] > 0
