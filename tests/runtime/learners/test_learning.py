"""The whole path, from pixels and late presses to a score, on the built-in task."""

import random
import subprocess
import sys
from pathlib import Path
from statistics import fmean

import pytest

from dtamer.runtime import Agent
from dtamer.runtime.activities.evaluate import evaluate
from dtamer.runtime.control.clock import VirtualClock
from dtamer.runtime.control.events import Inbox
from dtamer.runtime.control.loop import Loop
from dtamer.runtime.feedback.simulated import Simulated
from dtamer.runtime.tasks import open_task

pytestmark = pytest.mark.slow


def taught(seed, alter=float, **options):
    """The balls caught out of 10, after teaching with each press's value put through `alter`."""
    task, inbox = open_task("dtamer/Catch-v0", seed), Inbox(VirtualClock())
    agent = Agent("catch", task.spec.actions, seed, **options)
    feedback = agent.feedback
    agent.feedback = lambda value, t: feedback(alter(value), t)
    Loop(agent, task, inbox, [Simulated(inbox, task, seed)]).run(90)
    return evaluate(agent, task, games=1)[0]


def test_it_learns_catch_but_not_from_the_same_presses_shuffled():
    true, shuffled, values = [], [], []
    for seed in range(10):
        true.append(taught(seed, lambda value: values.append(value) or value))
        random.Random(seed).shuffle(values)
        # The trainer's glances do not depend on the play, so there are as many presses again.
        shuffled.append(taught(seed, lambda value: values.pop()))
    assert fmean(true) >= 8
    assert fmean(shuffled) <= 6  # standing still catches 3.3


def test_the_default_learner_balances_a_pole_from_its_state(tmp_path):
    """Through the loop, by the benchmark's own command."""
    grades = Path(__file__).parents[3] / "benchmarks/grades.py"
    command = [sys.executable, grades, "CartPole", "--seeds=2", "--first-seed=100", "--jobs=1"]
    command.append("--minutes=5")
    said = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert float(said.split()[1]) > 0.5
