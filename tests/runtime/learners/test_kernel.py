"""The kernel learner, on made-up states. test_learning.py has it learn from pixels."""

import itertools
import math

import numpy as np
import pytest

from dtamer.runtime import Agent
from dtamer.runtime.learners.credit import parse_delay
from dtamer.runtime.learners.interface import Setup
from dtamer.runtime.learners.kernel import Kernel, head, ledger, ruts
from dtamer.runtime.learners.kernel.head import KernelHead
from dtamer.runtime.learners.kernel.ledger import Ledger
from dtamer.runtime.learners.kernel.points import Point

# A lap of five seconds, through 100 states. The trainer cares only about one stretch of it.
ANGLES = np.linspace(0, 2 * np.pi, 100, endpoint=False)[:, None]
LAP = (2**0.5 * np.cos(ANGLES * (1 + np.arange(16) // 8) + np.arange(16) * np.pi / 4)).astype("f2")
STRETCH = slice(45, 55)


class Pupil:
    def __init__(self, seed=0, delay=None):
        setup = Setup(16, 3, delay and parse_delay(delay), np.random.default_rng(seed))
        self.learner, self.steps, self.explore = Kernel(setup), 0, True

    def step(self, state, learn=True):
        self.steps += 1
        return self.learner.act(state, self.steps / 20, learn, learn and self.explore)

    def lap(self, judge=None, learn=True, guide=None, size=1):
        """Return the commonest action on the stretch. The presses for it come 0.5 s later."""
        actions, presses = [], 0
        for place, state in enumerate(LAP):
            actions.append(self.step(state, learn).action)
            if guide is not None and STRETCH.start - 5 <= place < STRETCH.stop:
                self.learner.applied(guide, True)
            if place == STRETCH.stop + 10:
                taken = int(np.bincount(actions[STRETCH]).argmax())
                presses = judge(taken) if judge else 0
                for _ in range(abs(presses)):
                    self.learner.feedback(math.copysign(size, presses), self.steps / 20)
        return taken

    def shows(self):
        return self.lap(learn=False)


def taught(seed, wanted=2, **options):
    pupil = Pupil(seed)
    for _ in range(30):
        pupil.lap(lambda taken: 1 if taken == wanted else -1, **options)
    return pupil


def test_the_head_converges_to_the_gaussian_process_mean_even_after_a_cell_is_reused():
    rng, model = np.random.default_rng(0), KernelHead(4, 2)
    states, pairs = rng.normal(0, 2, (41, 4)).astype("f4"), rng.integers(2, size=(41, 2))
    targets, counts = rng.normal(size=40), rng.uniform(0.1, 9, 40)
    for index, cell in enumerate([*range(40), 7]):
        point = Point(states[index])
        model.place(cell, point, model.compare(point)[1], *pairs[index])
        for _ in range(1 if index < 40 else 200):
            model.improve(targets[: model.size], counts[: model.size])
    states[7], pairs[7] = states[40], pairs[40]

    def kernel(x, before, action):
        squared = np.square(states[:40] - x).sum(1)
        bumps = zip(head.WIDTHS, head.HEIGHTS, strict=True)
        same = pairs[:40, 0] == before
        own = (pairs[:40, 1] == action) * np.where(same, 1, head.OWN_ACROSS)
        shared = head.SHARED * np.where(same, 1, head.SHARED_ACROSS)
        nearness = head.EVERYWHERE + sum(h * np.exp(-squared / 2 / w**2) for w, h in bumps)
        return nearness * (own + shared)

    gram = np.array([kernel(states[j], *pairs[j]) for j in range(40)])
    variances = np.where(pairs[:40, 0] == pairs[:40, 1], head.NOISE, head.SWITCH_NOISE)
    noise = head.NOISE_FLOOR + variances / np.minimum(counts, counts**head.INDEPENDENCE)
    weights = np.linalg.solve(gram + np.diag(noise), targets + head.EFFORT * pairs[:40, 1])
    x = np.ones(4, "f4")
    expected = [kernel(x, 1, action) @ weights - head.EFFORT * action for action in (0, 1)]
    values, _ = model.predict(model.compare(Point(x))[1], 1)
    np.testing.assert_allclose(values, expected, atol=2e-3)


@pytest.mark.parametrize(
    "delay, reaction", [("uniform:0.5,0.55", 0.525), ("uniform:2,2.05", 2.025)]
)
def test_a_press_credits_the_steps_before_the_reaction_began(delay, reaction):
    account = Ledger(parse_delay(delay))
    for cell in range(7):
        account.add_step(float(cell), cell, True)
    account.add_press(2, 6.0)
    ages = 6 - reaction - np.arange(7)
    fading = np.exp(-ages / ledger.HORIZON) * (1 + ledger.PROMPT * np.exp(-ages / ledger.MOMENT))
    np.testing.assert_allclose(account.sums[:7], 2 * fading * (ages > 0), rtol=0.02)


def test_a_watched_step_comes_to_count_once_and_an_unwatched_one_never():
    account = Ledger(parse_delay("gamma"))
    for step in range(1000):
        account.add_step(step / 20, step, True)
        if step in (0, 100):
            account.add_press(1, step / 20)
        if step % 5 == 0:
            account.listen()
    np.testing.assert_allclose(account.counts[:200], 1, atol=0.03)
    assert not account.counts[520:].any()


def test_undo_takes_a_press_out_of_every_cell_however_long_ago():
    accounts = [Ledger(parse_delay("gamma")) for _ in range(2)]
    for step, account in itertools.product(range(2000), accounts):
        account.add_step(step / 20, step % 30, step < 30 or step == 305)
        if step % 100 == 0 and step <= 300:
            account.add_press(1, step / 20)
        if step == 300 and account is accounts[0]:
            account.add_press(-5, step / 20 + 1)  # stamped ahead of the steps
    assert not np.allclose(accounts[0].sums, accounts[1].sums)
    assert accounts[0].undo()
    np.testing.assert_allclose(accounts[0].targets(30), accounts[1].targets(30), atol=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_it_learns_keeps_its_lesson_in_silence_and_drops_it_when_scolded(seed):
    pupil = taught(seed)
    assert pupil.shows() == 2
    for _ in range(30):
        pupil.lap()
    assert pupil.shows() == 2
    for _ in range(15):
        pupil.lap(lambda taken: -3 if taken == 2 else 1)
    assert pupil.shows() != 2


@pytest.mark.parametrize("presses, undo, changes", [(3, 0, True), (1, 0, False), (3, 1, False)])
def test_three_quick_presses_change_the_next_lap_and_do_no_lasting_harm(presses, undo, changes):
    pupil = taught(0)
    pupil.explore = False
    pupil.lap(lambda taken: -presses)
    if undo:
        pupil.learner.undo()
    assert (pupil.lap() != 2) == changes
    assert pupil.lap() == 2


def test_a_long_silence_among_new_sights_costs_it_no_lesson():
    pupil = taught(0)
    for state in np.random.default_rng(0).normal(size=(2 * head.CELLS, 16)):
        pupil.step(state.astype("f2"))
    assert pupil.learner.head.size == head.CELLS
    assert pupil.shows() == 2


def test_the_size_of_a_trainers_presses_does_not_matter():
    quiet, loud = (taught(0, size=size).step(LAP[50], False).values for size in (0.125, 64))
    np.testing.assert_allclose(quiet, loud, atol=1e-3)


@pytest.mark.parametrize("wanted", [1, 2])
def test_guidance_alone_teaches(wanted):
    pupil = Pupil()
    for _ in range(2):
        pupil.lap(guide=wanted)
    assert pupil.shows() == wanted


def test_before_a_still_picture_it_mostly_does_what_was_praised_but_never_for_five_seconds():
    pupil = Pupil()
    for _ in range(200):
        pupil.step(LAP[0])
        pupil.learner.applied(0, True)
    actions = [pupil.step(LAP[0], False).action for _ in range(400)]
    assert actions.count(0) > 300
    assert max(len(list(run)) for _, run in itertools.groupby(actions)) < 100


@pytest.mark.parametrize("between, exits", [(80, [3, 1, 2, 3]), (300, [3, 3, 3, 3])])
def test_a_way_out_that_soon_leads_back_is_not_taken_again(between, exits):
    memory, scores = ruts.Ruts(16, 4), [4.0, 2, 1, 3]
    for expected in exits:
        assert {memory.choose(scores) for _ in range(between)} == {0}
        assert memory.choose([4 - ruts.STUCK_PENALTY, *scores[1:]]) == expected


def test_ruts_count_the_last_four_seconds_alone_and_survive_a_save():
    rng, memory, history = np.random.default_rng(0), ruts.Ruts(16, 3), []
    for step in range(300):
        place, action = rng.integers(12), int(rng.integers(3))
        earlier = history[-ruts.WINDOW : 1 - ruts.LAG]
        expected = [
            min(ruts.PENALTY * earlier.count((place, a)), ruts.MAX_PENALTY) for a in range(3)
        ]
        point = Point(LAP[8 * place])
        assert memory.penalties(point) == expected
        memory.add(point, action)
        history.append((place, action))
        if step == 100:
            saved, memory = memory.state(), ruts.Ruts(16, 3)
            memory.restore(saved)


def test_it_says_when_it_explores_and_stops_when_told():
    learner = taught(0).learner
    for explore, start in ((True, 1000), (False, 2000)):
        choices = [learner.act(LAP[n % 100], start + n / 20, True, explore) for n in range(1000)]
        assert any(choice.exploring for choice in choices) == explore


def test_its_memory_is_bounded(monkeypatch):
    monkeypatch.setattr(ledger, "TRAIL", 300)
    pupil = Pupil()
    pupil.lap(lambda _: 1)
    for _ in range(15):
        pupil.lap()
    assert len(pupil.learner.state()["steps"]) < 600
    assert not pupil.learner.undo()


def wanderer(steps, still=0, pressing=True):
    """Taught in states that never recur, after a still start. Also gives the last state."""
    pupil, rng, state = Pupil(), np.random.default_rng(0), np.zeros(16)
    for step in range(steps):
        if step >= still:
            state = 0.97 * state + 0.24 * rng.normal(size=16)
        pupil.step(state.astype("f2"))
        if pressing and step % 20 == 0:
            pupil.learner.feedback(np.sign(state[0]), pupil.steps / 20)
    return pupil, state


def test_where_no_state_comes_twice_it_zooms_out_until_its_cells_are_used_again():
    born = wanderer(3000)[0].learner.state()["born"]
    before, after = (np.sum((start < born) & (born <= start + 500)) for start in (1300, 2500))
    assert before > 450 and after < 150
    assert wanderer(4200, still=600)[0].learner.state()["zoom"] < 0.3
    assert wanderer(1800, pressing=False)[0].learner.state()["zoom"] == 1
    assert taught(0).learner.state()["zoom"] == 1


def test_an_agent_saved_as_it_zooms_solves_its_head_when_deployed():
    pupil, state = wanderer(1800)
    copy = Pupil()
    copy.learner.restore(pupil.learner.state())
    assert np.count_nonzero(copy.learner.head.weights) <= head.BLOCK
    for _ in range(100):
        np.testing.assert_array_equal(*(p.step(state, False).values for p in (pupil, copy)))
    assert np.count_nonzero(copy.learner.head.weights) > 200


def test_an_objection_crosses_the_end_of_an_episode_and_outlasts_another_presss_undo():
    pupil = taught(0)
    pupil.explore = False
    for state in LAP[:65]:
        pupil.step(state)
    pupil.learner.new_episode()
    for value in (-1, -1, -1, 1):
        pupil.learner.feedback(value, pupil.steps / 20)
    pupil.learner.undo()
    assert pupil.lap() != 2


@pytest.mark.parametrize(
    "name, value", [("objected_actions", 9), ("recent_actions", 9), ("zoom", 0), ("evidence", -9)]
)
def test_a_saved_number_out_of_range_is_refused(name, value):
    (pupil := Pupil()).lap()
    state = pupil.learner.state()
    state[name][...] = value
    with pytest.raises(ValueError, match="out of range"):
        Pupil().learner.restore(state)


@pytest.mark.parametrize("name", ["exits", "whims", "recent_actions"])
def test_a_saved_list_of_another_length_is_refused(name):
    state = Pupil().learner.state()
    with pytest.raises(ValueError, match="reshape"):
        Pupil().learner.restore(state | {name: state[name][1:]})


@pytest.mark.parametrize("guided", [False, True])
def test_after_an_undo_the_trainer_is_present_only_by_the_lessons_that_stand(guided):
    pupil = taught(0)
    for _ in range(5):
        pupil.lap()
    if guided:
        pupil.learner.applied(1, True)
    before = pupil.learner.state()["attention"]
    pupil.learner.feedback(1.0, pupil.steps / 20)
    assert pupil.learner.undo()
    pupil.lap()
    assert (pupil.learner.state()["attention"] > before) == guided


def lesson_and_game(version, between):
    """The first action of a game, after one that ended just as another action had begun."""
    pupil = taught(0)
    learner = Kernel(Setup(16, 3, None, np.random.default_rng(0), version=version))
    learner.restore(pupil.learner.state())
    for step in range(3):
        usual = learner.act(LAP[50], 200 + step / 20, False, False).action
    learner.act(LAP[50], 201, True, False)
    between(learner, (usual + 1) % 3)
    return learner.act(LAP[50], 202, False, False).action == usual


def test_a_held_action_ends_with_its_game_except_for_an_agent_saved_at_version_1():
    def end_game(learner, other):
        learner.applied(other, False)
        learner.new_episode()

    assert lesson_and_game(None, end_game)
    assert not lesson_and_game(1, end_game)


def test_an_override_with_learning_off_is_the_action_that_it_goes_on_from():
    agent = Agent("vector", ["a", "b", "c"], learner="kernel")
    agent.learning = False
    for step in range(3):
        chosen = agent.act(LAP[0], step / 20)
    agent.override(other := (chosen + 1) % 3)
    assert agent.act(LAP[0], 0.15) == other
    assert not len(agent.learner.state()["steps"])
    assert not lesson_and_game(None, Kernel.overridden)
    assert lesson_and_game(1, Kernel.overridden)
