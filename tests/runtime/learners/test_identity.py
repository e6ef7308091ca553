"""Every learner must pass a threshold on a toy task, and fail it without the presses' meaning.

One of three lamps is lit, and the right action is the one of the same number.
"""

from statistics import fmean

import numpy as np
import pytest

from dtamer.runtime import Agent, Axes
from dtamer.runtime.learners import LEARNERS

pytestmark = pytest.mark.slow

RATE, ROUND = 1, 5  # steps a second, and steps for each lamp
ROUNDS = dict.fromkeys(LEARNERS, 50) | {"paper": 250}  # which makes one update a press
SEEDS, THRESHOLD, CHANCE = range(3), 0.9, 0.6  # taking one action throughout scores a third
SPACES = {"names": ["a", "b", "c"], "axes": Axes({"x": (0.0, 2.0)})}
CASES = [(name, "names") for name in LEARNERS]
CASES += [(name, "axes") for name, kind in LEARNERS.items() if kind.continuous]


def lamps(seed, rounds):
    for lamp in np.random.default_rng(seed).integers(3, size=rounds):
        yield from [lamp] * ROUND


def is_right(action, lamp):
    return bool(np.abs(action - lamp).max() < 0.5)


def teach(agent, seed, values=None):
    """Judge each step 0.6 s after it began, or press these `values` at the same times."""
    pressed, rng = [], np.random.default_rng(seed)
    for step, lamp in enumerate(lamps(seed, ROUNDS[agent.settings["learner"]])):
        action = agent.act(np.eye(3)[lamp], step / RATE)
        if step % 2:  # `paper` and `linear` never explore, so every other action is a random one
            agent.override(action := agent.spec.sample(rng))
        right = is_right(action, lamp)
        pressed.append((1 if right else -1) if values is None else values[step])
        agent.feedback(pressed[-1], step / RATE + 0.6)
    return pressed


def share_right(agent):
    """Of the first steps of a game, where no learner's dislike of repeating itself shows."""
    agent.learning, right = False, []
    for lamp in range(3):
        agent.new_episode()
        right.append(is_right(agent.act(np.eye(3)[lamp], 1e6), lamp))
    return fmean(right)


def new(learner, space, seed):
    return Agent("vector", SPACES[space], seed, learner, "uniform:0.2,0.6", rate=RATE, idle=None)


@pytest.mark.parametrize(("learner", "space"), CASES)
def test_it_learns_from_the_presses_and_not_from_the_same_ones_shuffled(learner, space):
    true, shuffled = [], []
    for seed in SEEDS:
        pressed = teach(agent := new(learner, space, seed), seed)
        true.append(share_right(agent))
        teach(
            agent := new(learner, space, seed), seed, np.random.default_rng(0).permutation(pressed)
        )
        shuffled.append(share_right(agent))
    assert fmean(true) >= THRESHOLD
    assert fmean(shuffled) <= CHANCE


@pytest.mark.parametrize(("learner", "space"), CASES)
def test_it_misses_the_threshold_with_its_learning_removed(learner, space, monkeypatch):
    monkeypatch.setattr(LEARNERS[learner], "feedback", lambda *press: None)
    shares = []
    for seed in SEEDS:
        teach(agent := new(learner, space, seed), seed)
        shares.append(share_right(agent))
    assert fmean(shares) <= CHANCE
