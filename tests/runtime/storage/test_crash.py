"""kill -9 at seeded moments loses no press that had been acknowledged for a second."""

import json
import random
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from dtamer.runtime import Agent
from dtamer.runtime.activities.rebuild import _reenact, last_agent
from dtamer.runtime.learners import LEARNERS
from dtamer.runtime.storage.runlog import Run

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="forks and kills processes")

RUNS, ROUNDS = 10, 5
# Where to die, and at how many calls or statements into it at most.
PLACES = {"anywhere": 1, "commit": 8, "save": 6, "rename": 2}


def kill(plans):
    program = Path(__file__).with_name("victims.py")
    subprocess.run([sys.executable, program, json.dumps(plans)], check=True)


def make_plan(folder, number, place, calls, rng):
    return {
        "run": str(folder / f"run {number}"),
        "notes": str(folder / f"notes {number}"),
        "learner": list(LEARNERS)[number % len(LEARNERS)],
        "seed": rng.randrange(10**6),
        "steps": rng.randrange(25, 45),
        "seconds": rng.uniform(0, 0.05),
        "place": place,
        "calls": calls,
    }


def learned(agent):
    return {name: array.tobytes() for name, array in agent.learner.state().items()}


@pytest.mark.slow
def test_fifty_kills(tmp_path):
    rng, seen, owed = random.Random(0), Counter(), [set() for _ in range(RUNS)]
    for turn in range(ROUNDS):  # each resumes the runs that the last one killed
        places = [list(PLACES)[(turn + number) % len(PLACES)] for number in range(RUNS)]
        plans = [
            make_plan(tmp_path, number, place, rng.randrange(PLACES[place]), rng)
            for number, place in enumerate(places)
        ]
        kill(plans)
        for plan, presses in zip(plans, owed, strict=True):
            notes = [json.loads(line) for line in Path(plan["notes"]).read_text().splitlines()]
            [killed] = [at for at, value in notes if value is None]
            presses |= {value for at, value in notes if at <= killed - 1}
            with Run(plan["run"]) as run:
                assert presses <= {press.value for press in run.presses()}, plan
                assert [sitting["reason"] for sitting in run.sittings()] == [None] * (turn + 1)
                assert sum(1 for _ in run.frames()) == run.end.steps
                agent = last_agent(run, Agent)
                if not agent.sees_pixels:
                    fresh = Agent(run.encoder(), agent.actions, **agent.settings)
                    for row in run.rows():
                        _reenact(row, fresh)
                    assert learned(agent) == learned(fresh), plan
            half_saved = list(Path(plan["run"]).glob(".*.partial"))
            assert len(half_saved) <= 1  # a resume clears the last one
            seen.update(kills=1, half_saved=len(half_saved))
    for plan in plans:
        with closing(sqlite3.connect(Path(plan["run"], "log.sqlite"))) as database:
            assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert seen["kills"] == 50 and seen["half_saved"] >= 12 and sum(map(len, owed)) > 100


@pytest.mark.slow
def test_a_run_killed_as_it_is_created_is_whole_or_absent(tmp_path):
    rng = random.Random(0)
    plans = [make_plan(tmp_path, n, "creation", 3 * n, rng) for n in range(16)]
    kill(plans)
    whole = [plan["run"] for plan in plans if Path(plan["run"]).exists()]
    assert 0 < len(whole) < len(plans)
    for path in whole:
        assert Agent.load(path).actions == ["stay", "left", "right"]
