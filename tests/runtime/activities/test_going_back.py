"""replay --until and --since, and carrying a chain of --from runs over."""

import json
import random
import shutil
import sqlite3
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pytest

from dtamer.runtime import Agent
from dtamer.runtime.activities import teach
from dtamer.runtime.control.events import Kind, Watcher
from dtamer.runtime.storage.runlog import Run

pytestmark = pytest.mark.slow

TESTS = Path(__file__).parents[2]
OLD, NEW = "catch", TESTS / "formats/encoder-v2.onnx"
SIMULATED = ["--feedback", "simulated", "--headless"]
ZOO = ["train", "--env", TESTS / "contract/zoo.py", "--rate", 5, *SIMULATED]
PICTURE = ["train", "--rate", 5, *SIMULATED]


def state(path):
    snapshot = Agent.load(path).snapshot()
    arrays = {name: a.tobytes() for name, a in snapshot.arrays.items() if name != "previous"}
    return snapshot.header, arrays


def presses(path):
    with Run(path) as run:
        return [(round(press.t, 6), press.value, press.undone) for press in run.presses()]


def applied(path):
    with Run(path) as run:
        return [run.actions.label(row.applied) for _, row in run.steps()]


@pytest.fixture
def person(monkeypatch):
    """Beside the simulated trainer. What they do after a step depends only on its time."""
    real = teach.open_sources

    class Person(Watcher):
        def __init__(self, inbox):
            self.inbox = inbox

        def on_step(self, step):
            rng = random.Random(round(step.t, 3))
            late = (Kind.PRESS, "web", rng.choice([-1, 1]), step.t - rng.uniform(0, 2))
            others = [(Kind.UNDO, "web"), (Kind.EXPLORE, "web"), (Kind.GUIDE, "web", -1)]
            others += [(Kind.GUIDE, "web", 1), (Kind.RATE, "web", rng.choice([-1, 1]))]
            for event in [late] * 3 + others:
                if rng.random() < 0.08:
                    self.inbox.put(*event)

    @contextmanager
    def open_sources(names, inbox, *others, **options):
        with real(names, inbox, *others, **options) as sources:
            yield [Person(inbox), *sources]

    monkeypatch.setattr(teach, "open_sources", open_sources)


@pytest.mark.parametrize(
    "flags", [["--learner", "judged"], ["--learner", "episodic"], ["--env-arg", "actions=axis"]]
)
def test_until_gives_the_agent_of_a_run_that_stopped_then(flags, dtamer, person):
    dtamer(*ZOO, *flags, "--minutes", 0.25, "--out", "long")
    shutil.copytree("long", "0.25")
    shutil.copytree("long", "0.375")
    dtamer("train", "--resume", "0.375", "--minutes", 0.125, "--rate", 4)
    dtamer("train", "--resume", "long", "--minutes", 0.25, "--rate", 4)
    dtamer(*ZOO, *flags, "--minutes", early := round(random.Random(0).uniform(0.1, 0.2), 4))
    shutil.move("runs/zoo-1", str(early))
    assert any(undone for *_, undone in presses("long"))
    for minute in early, 0.25, 0.375:
        dtamer("replay", "long", "--until", minute, "--out", f"{minute}-again")
        assert state(f"{minute}-again") == state(str(minute)) != state("long")
        assert presses(f"{minute}-again") == presses(str(minute))
    dtamer("train", "--resume", "0.25-again", "--minutes", 0.25, "--rate", 4)
    assert state("0.25-again") == state("long")


def test_since_teaches_only_what_was_done_from_then_on(dtamer, person):
    dtamer(*ZOO, "--minutes", 0.25, "--out", "run")
    dtamer("train", "--resume", "run", "--minutes", 0.25)
    dtamer("replay", "run", "--since", 0.125, "--out", "late")
    later = [(round(t - 7.5, 6), *rest) for t, *rest in presses("run") if t >= 7.5]
    assert presses("late") == later and applied("run")[-len(applied("late")) :] == applied("late")
    assert Agent.load("late").learner.verdicts.serial == sum(not undone for *_, undone in later)
    for kept in "rate", "explore":
        assert getattr(Agent.load("late"), kept) == getattr(Agent.load("run"), kept)
    dtamer("replay", "run", "--since", 0.125, "--until", 0.375, "--out", "both")
    dtamer("replay", "late", "--until", 0.25, "--out", "in turn")
    assert state("both") == state("in turn") != state("late")
    assert json.loads(dtamer("inspect", "both", "--json"))["minutes"] == pytest.approx(0.25, 0.01)
    dtamer("replay", "run", "--since", 0, "--until", 0.5, "--out", "all")
    assert state("all") == state("run")


def test_a_bad_minute_gets_one_line_and_writes_nothing(dtamer, refused):
    dtamer(*ZOO, "--minutes", 0.1, "--out", "run")
    for flag in "--until", "--since":
        for minute in "-1", "nan", "inf", "0.2":
            assert f"give {flag} 0 to 0.1" in refused("replay", "run", flag, minute)
        assert "not a valid float" in refused("replay", "run", flag, "soon")
    for flags in ["--until", 0], ["--since", 0.1], ["--since", 0.06, "--until", 0.03]:
        assert "no step in that time" in refused("replay", "run", *flags)
    assert [path.name for path in Path().iterdir()] == ["run"]


def teach_chain(dtamer, *flags):
    dtamer(*flags, "--minutes", 0.1, "--out", "runs/a")
    more = [*SIMULATED, "--minutes", 0.1]
    dtamer("train", "--from", "runs/a", *more, "--rate", 4, "--seed", 3, "--out", "runs/more/b")
    dtamer("train", "--from", "runs/more/b/agent.npz", *more, "--out", "runs/c")
    dtamer("train", "--resume", "runs/a", "--minutes", 0.05)  # which b never had


def test_a_chain_is_carried_to_another_encoder_and_back_exactly(dtamer, person):
    teach_chain(dtamer, *PICTURE, "--encoder", OLD)
    shutil.move("runs", "moved")
    said = dtamer("replay", "moved/c", "--encoder", NEW, "--out", "new")
    assert said.count("Taking in the") == 2 and "left out" not in said
    dtamer("replay", "new", "--encoder", OLD, "--out", "back")
    assert state("back") == state("moved/c") != state("new")
    dtamer("train", "--from", "moved/c", "--encoder", NEW, *SIMULATED, "--minutes", 0.05)
    dtamer("train", "--from", "new", *SIMULATED, "--minutes", 0.05)
    dtamer("replay", "runs/catch-1", "--seed", 0, "--out", "again")
    assert state("runs/catch-1") == state("runs/catch-2") == state("again")


def test_minutes_are_the_last_runs_and_its_ancestors_come_before_them(dtamer):
    teach_chain(dtamer, *ZOO)
    dtamer("replay", "runs/c", "--until", 0.05, "--out", "saved")
    dtamer("replay", "runs/c", "--until", 0.05, "--seed", 0, "--out", "logged")
    assert state("saved") == state("logged")
    said = dtamer("replay", "runs/c", "--since", 0, "--out", "alone")
    assert "'b' had been taught before is left out" in said
    assert Agent.load("alone").learner.verdicts.serial == len(presses("runs/c")) > 0
    assert "Taking in" not in dtamer("replay", "alone", "--seed", 1)


def test_a_missing_or_changed_ancestor_is_named_and_a_renamed_one_is_found(dtamer, refused):
    dtamer(*ZOO, "--minutes", 0.05, "--out", "a")
    shutil.copytree("a", "elsewhere/copy")
    dtamer("train", "--resume", "a", "--minutes", 0.05)
    dtamer("train", "--resume", "elsewhere/copy", "--minutes", 0.05, "--rate", 6)
    dtamer("train", "--from", "a", *SIMULATED, "--minutes", 0.05, "--out", "b")
    shutil.move("a", "elsewhere/a")
    assert "a, which is missing" in refused("replay", "b", "--seed", 0)
    dtamer("replay", "b", "--out", "elsewhere/same")  # which needs no ancestor
    shutil.move("elsewhere/copy", "a")
    assert "a, which has been changed" in (line := refused("replay", "b", "--seed", 0))
    assert "--since 0" in line and not Path("b-replay-1").exists()
    shutil.move("elsewhere/a", "renamed")
    dtamer("replay", "b", "--seed", 0)
    assert state("b-replay-1") == state("b")


def test_an_earlier_releases_chain_is_known_by_its_names_and_clocks(dtamer, refused):
    dtamer(*ZOO, "--minutes", 0.05, "--out", "a")
    dtamer("train", "--from", "a", *SIMULATED, "--minutes", 0.05, "--out", "b")
    with closing(sqlite3.connect("b/log.sqlite")) as log, log:
        log.execute("UPDATE run SET settings = json_remove(settings, '$.parent')")
    dtamer("replay", "b", "--seed", 0, "--out", "again")
    assert state("again") == state("b")
    dtamer("train", "--resume", "a", "--minutes", 0.01)
    assert "has been changed" in refused("replay", "b", "--seed", 0)


def test_one_more_action_keeps_what_was_taught_by_name(dtamer, refused, person):
    more = ["--actions", "up=3,wait=1,down=2"]
    teach_chain(dtamer, *ZOO, "--actions", "down=2,up=3")
    dtamer("replay", "runs/c", *more, "--out", "wider")
    assert applied("wider") == applied("runs/c")
    steps = [Agent.load(run).learner.verdicts.steps.rows["action"] for run in ("runs/c", "wider")]
    assert np.array_equal(np.array([2, 0])[steps[0]], steps[1]) and len(steps[0]) > 40
    dtamer("train", "--from", "runs/c", *more, *SIMULATED, "--minutes", 0.05, "--out", "d")
    dtamer("train", "--from", "wider", *SIMULATED, "--minutes", 0.05, "--out", "e")
    assert state("d") == state("e") and Agent.load("d").actions == ["up", "wait", "down"]
    dtamer("evaluate", "wider")
    assert "was taught the actions" in refused("replay", "runs/c", "--actions", "up=3,wait=1")
    shutil.copy("runs/c/agent.npz", "alone.npz")
    assert "has no log" in refused("train", "--from", "alone.npz", *more, *SIMULATED)


def test_one_more_axis_was_at_rest(dtamer):
    dtamer(*ZOO, "--env-arg", "actions=axes", "--actions", "b=3", "--minutes", 0.1, "--out", "run")
    dtamer("replay", "run", "--actions", "a=0,b=3", "--out", "wider")
    assert applied("wider") == [f"a=0.1, {label}" for label in applied("run")]


def test_a_new_idle_action_does_not_unsettle_what_was_taught(dtamer):
    task = "--env", "dtamer/Catch-v0", "--actions", "left,right", "--rate", 5
    dtamer("train", *task, *SIMULATED, "--minutes", 1, "--out", "run")
    dtamer("replay", "run", "--actions", "right,stay,left", "--out", "wider")
    with Run("wider") as run:
        agent, rows = Agent.load("wider").player(), [row for _, row in run.steps()]
    for row in rows:
        agent.act_on_features(*row.inputs(len(agent.features)), row.t)
        assert agent.choice.action != 1 and agent.choice.values[1] < 0
    assert abs(agent.learner.usual).max() < 0.01
