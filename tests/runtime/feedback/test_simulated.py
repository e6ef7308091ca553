import random

import pytest

from dtamer.runtime import InputError
from dtamer.runtime.agent.actor import Actor
from dtamer.runtime.control.clock import VirtualClock
from dtamer.runtime.control.events import Inbox
from dtamer.runtime.feedback import open_sources
from dtamer.runtime.feedback.simulated import TRAINERS
from dtamer.runtime.feedback.simulated.bowling import AIMING, Adaptive, Lane
from dtamer.runtime.feedback.simulated.trainer import Trainer
from dtamer.runtime.tasks import open_task


def watched(name, policy, steps):
    """The presses of each of the task's trainers, who watch `policy(game, step)` play."""
    task = open_task(name, 0)
    task.reset()
    game, trainers = task.env.unwrapped, {style: new(0) for style, new in TRAINERS[name].items()}
    for step in range(steps):
        done = task.apply(policy(game, step)).done
        for trainer in trainers.values():
            trainer.look(game, (step + 1) * 0.05)
        if done:
            task.reset()
    return {style: list(trainer.presses_until(1e9)) for style, trainer in trainers.items()}


@pytest.mark.slow
def test_the_bowling_trainers_do_not_drift():
    """Published scores depend on these three, so the count, sum and timing of presses are fixed."""
    rng = random.Random(0)
    actions = [rng.randrange(4) for _ in range(250)]
    presses = watched("ALE/Bowling-v5", lambda game, step: actions[step // 12], 3000)
    assert {
        style: (len(made), sum(value for _, value in made), round(sum(t for t, _ in made), 2))
        for style, made in presses.items()
        if style != "adaptive"
    } == {"novice": (107, -61, 8013.76), "coach": (135, -71, 10103.25), "judge": (65, -61, 4818.13)}


def test_the_adaptive_trainer_comes_to_expect_progress_but_always_praises_a_good_ball():
    trainer = Adaptive(0)
    balls = [3] * 2 + [6] * 6 + [8] * 7 + [6, 0, 10]
    verdicts = [trainer.on_pins(10, pins) for pins in balls]
    assert verdicts[:8] == [-4, -4, 4, 4, 4, 4, 4, -4]
    assert verdicts[8:] == [4] * 7 + [-4, -5, 5]
    assert trainer.on_pins(5, 3) > 0  # a second ball has a standard of its own


def aim_at_the_pins(game, step):
    lane = Lane.from_ram(game.ale.getRAM())
    return 1 if lane.phase == AIMING and lane.row >= 13 else 2 * (lane.phase == AIMING)


@pytest.mark.slow
def test_the_adaptive_trainer_presses_about_as_people_did():
    """They pressed 78 times a minute, and praised 15% of the time at a score under 40."""
    actions = random.Random(0).choices(range(4), k=4000)
    shares = []
    for policy in (lambda game, step: actions[step]), aim_at_the_pins:
        values = [value for _, value in watched("ALE/Bowling-v5", policy, 4000)["adaptive"]]
        assert 60 < len(values) / (4000 / 1200) < 96
        shares.append(values.count(1) / len(values))
    assert 0.05 < shares[0] < 0.28 and shares[1] > 0.6


@pytest.mark.slow
def test_the_adaptive_trainer_presses_harder_at_a_stuck_bowler_until_it_throws():
    presses = watched("ALE/Bowling-v5", lambda game, step: int(step == 400), 460)
    times = {style: [t for t, _ in made] for style, made in presses.items()}
    late = {style: sum(10 < t < 20 for t in made) for style, made in times.items()}
    assert late["adaptive"] > 1.5 * late["judge"] > 0
    assert sum(t > 21.5 for t in times["adaptive"]) <= 3  # its one burst half way down the lane


def chase(game, step):
    return 0 if game.ball_x == game.basket_x else 1 if game.ball_x < game.basket_x else 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("dtamer/Catch-v0", chase, lambda game, step: 1 if game.ball_x > 70 else 2),
        ("ALE/Freeway-v5", lambda game, step: 1, lambda game, step: 0),
        ("MountainCar-v0", lambda game, step: 2 if game.state[1] > 0 else 1, lambda game, step: 0),
    ],
)
def test_a_trainer_prefers_good_play_and_presses_at_a_persons_rate(name, good, bad):
    shares = []
    for policy in (good, bad):
        values = [value for _, value in watched(name, policy, 1200)["novice"]]
        assert 15 <= len(values) <= 65  # in a minute
        shares.append(values.count(1) / len(values))
    assert shares[0] > 0.55
    assert shares[1] < 0.2


def test_a_trainer_is_late_skips_and_errs():
    class Pleased(Trainer):
        def look(self, game, t):
            self._react(t, 1)

    trainer = Pleased(0)
    for _ in range(4000):
        trainer.look(None, 0.0)
    assert list(trainer.presses_until(0.1)) == []
    times, values = zip(*trainer.presses_until(10), strict=True)
    assert len(values) / 4000 == pytest.approx(0.85, abs=0.02)
    assert values.count(-1) / len(values) == pytest.approx(0.05, abs=0.015)
    assert times[len(times) // 2] == pytest.approx(0.6, abs=0.02)


@pytest.mark.parametrize(
    ("task", "source", "remedy"),
    [
        ("dtamer/Catch-v0", "keyboard", "drop --headless"),
        ("dtamer/Catch-v0", "keybord", "choose keyboard, terminal, gamepad"),
        ("ALE/Bowling-v5", "simulated:couch", "simulated:coach"),
        ("CartPole-v1", "simulated", "no simulated trainer: give it a simulated_trainer"),
    ],
)
def test_a_source_that_cannot_work_names_the_remedy(task, source, remedy):
    inbox, task = Inbox(VirtualClock()), open_task(task, 0)
    agent = Actor(task.spec.actions)
    sources = open_sources([source], inbox, task, agent, seed=0, until=1, headless=True)
    with pytest.raises(InputError, match=remedy), sources:
        pass
