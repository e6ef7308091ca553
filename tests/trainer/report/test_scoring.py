"""Rankings go by games with learning off, at equal teaching time, and run only named code."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from dtamer.runtime.activities.trust import note
from dtamer.runtime.storage.runlog import Run
from dtamer.trainer.experiments import scoring

TASK = """
import pathlib, gymnasium, numpy as np
pathlib.Path("imported").touch()

class make(gymnasium.Env):
    '''Each "1" scores. Its trainer praises "0" for a minute, and "1" from then on.'''

    observation_space, action_space = gymnasium.spaces.Box(0, 1, (1,)), gymnasium.spaces.Discrete(2)
    length = 10

    class simulated_trainer:
        def __init__(self, seed): self.due = []
        def look(self, game, t): self.due.append((t + 0.4, 1 if game.last == (t > 61) else -1))
        def presses_until(self, t):
            while self.due and self.due[0][0] <= t:
                yield self.due.pop(0)

    def reset(self, seed=None, options=None):
        self.last = self.age = 0
        return np.ones(1, np.float32), {}

    def step(self, action):
        self.age, self.last = self.age + 1, int(action)
        return np.ones(1, np.float32), float(action), self.age == self.length, False, {}
"""


@pytest.fixture
def train(dtamer, no_figures):
    Path("task.py").write_text(TASK)
    flags = "--env", "task.py", "--rate", 1, "--feedback", "simulated", "--headless"
    return lambda out, minutes, *more: dtamer(
        "train", *flags, "--out", out, "--minutes", minutes, *more
    )


def column(name, heading):
    with open(f"report/{name}.csv", encoding="utf-8-sig", newline="") as file:
        return [row[heading] for row in csv.DictReader(file)]


def report(dtamer, *paths):
    dtamer("report", *paths, "--out", "report")
    return " ".join(Path("report/index.html").read_text("utf-8").split())


def evaluated(dtamer, run):
    return json.loads(dtamer("evaluate", run, "--json"))["mean"]


def test_the_longer_taught_agent_plays_as_it_was_at_equal_time(train, dtamer, monkeypatch):
    train("long", 6, "--delay", "uniform:0.2,0.6")
    train("same", 1, "--delay", "uniform:0.2,0.6")
    train("short", 1, "--delay", "uniform:0.2,0.7")
    assert evaluated(dtamer, "long") > evaluated(dtamer, "same")
    assert "score with learning off at minute 1 is" in report(dtamer, "long", "short")
    means = [evaluated(dtamer, run) for run in ("same", "short")]
    assert list(map(float, column("runs", "Learning off, as ranked"))) == means
    assert sorted(map(float, column("ranking", "Mean"))) == sorted(means)
    assert list(map(float, column("runs", "Last score"))) != means

    # The scores are kept, until the run goes on.
    dtamer("train", "--resume", "short", "--minutes", 5)
    monkeypatch.setattr(scoring, "evaluate", lambda *_, **__: [-1.0])
    assert scoring.score(Path("long"), 1.0) == means[0] and scoring.score(Path("short")) == -1


def test_a_strangers_task_is_not_run(train, dtamer, monkeypatch, tmp_path):
    train("a", 1, "--learner", "paper")
    train("b", 1)
    Path("imported").unlink()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another-user"))
    page = report(dtamer, "a", "b")
    assert not Path("imported").exists()
    assert "score in training at minute 1 is" in page and "evaluate b --env task.py" in page
    dtamer("evaluate", "b", "--env", "task.py")
    assert "score with learning off" in report(dtamer, "a", "b")


def test_a_log_cannot_vouch_that_a_task_is_no_hardware(train, dtamer, monkeypatch, tmp_path):
    train("a", 1, "--learner", "paper")
    train("b", 1)
    Path("imported").unlink()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another-user"))
    note("task.py:make")  # who has named a file of that name, but only ever taught it by hand
    page = report(dtamer, "a", "b")
    assert not Path("imported").exists()
    assert "might drive hardware" in page and "evaluate b --env task.py" in page
    dtamer("evaluate", "b", "--env", "task.py")
    assert "score with learning off" in report(dtamer, "a", "b")


def test_a_robot_is_not_opened(train, monkeypatch):
    train("run", 0.1)
    monkeypatch.setattr(scoring, "open_taught", None)
    with Run("run") as run, pytest.raises(scoring.InputError, match="robot"):
        run.settings["task_settings"] = {"robot": True}
        scoring.play_taught(run, 1)


def test_runs_from_an_agent_or_with_no_presses_are_kept_apart_and_named(train, dtamer):
    train("plain", 1)
    train("head-start", 1, "--from", "plain")
    train("silent", 0.005)
    page = report(dtamer, "plain", "head-start", "silent")
    labels = [label.removesuffix(" (simulated)") for label in column("conditions", "Condition")]
    assert labels == ["judged", "judged, from plain", "judged, no presses"]
    assert "taught agent, and so kept apart: head-start." in page
    assert "no presses, and so kept apart: silent." in page and "winner" not in page


def test_a_run_from_demonstrations_is_one_run_and_is_kept_apart(train, dtamer):
    np.savez("shown.npz", observations=np.ones((20, 1), np.float32), actions=np.ones(20, int))
    train("runs/plain", 0.5)
    train("runs/shown", 0.5, "--demos", "shown.npz")
    assert "kept apart: runs/shown." in report(dtamer, "runs")
    labels = [label.removesuffix(" (simulated)") for label in column("conditions", "Condition")]
    assert labels == ["judged", "judged, from demonstrations shown.npz"]
    assert not Path("report/play.csv").exists()


def test_a_game_by_hand_that_the_limit_cuts_is_marked(train, dtamer):
    for name, length in ("ended", 4400), ("endless", 0):
        Path("task.py").write_text(TASK.replace("length = 10", f"length = {length}"))
        lines = 'task = "task.py"', "games = 1", "practice_minutes = 0", "minutes = 0.01"
        Path("study.toml").write_text("\n".join([*lines, "repeat = 7"]))
        dtamer("study", "study.toml", "--feedback", "simulated", "--headless")
        report(dtamer, "study.toml")
        cut = str(int(name == "endless"))
        assert column("data/games", "cut") == column("play", "Cut") == [cut]
        assert (column("runs", "Own play") == [""]) == (name == "endless")
        shutil.rmtree("study-rehearsal")
