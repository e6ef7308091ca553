"""What users do to a run's folder loses no teaching, and damage does not pass for data."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from dtamer.runtime import Agent
from dtamer.runtime.activities import rebuild
from dtamer.runtime.storage.runlog import Run, reader, recorder
from dtamer.runtime.tasks.catch import Catch

ENCODER = Path(__file__).parents[2] / "formats" / "encoder-v1.onnx"
TRAIN = [
    "train",
    "--encoder",
    ENCODER,
    "--feedback",
    "simulated",
    "--headless",
    "--learner",
    "paper",
]


def contents(folder):
    return {file.name: file.read_bytes() for file in Path(folder).iterdir()}


def weights(run):
    return Agent.load(run).learner.head.theta.tolist()


@pytest.mark.slow
@pytest.mark.parametrize("mishap", ["renamed", "deleted"])
def test_a_run_that_loses_its_folder_is_rescued_whole(mishap, dtamer, refused, monkeypatch):
    dtamer(*TRAIN, "--minutes", 0.02, "--seed", 1, "--out", "other")
    other, steps, step = contents("other"), [], Catch.step

    def meddle(game, action):
        steps.append(action)
        if len(steps) == 700:
            Path("run").rename("aside")
            if mishap == "deleted":
                shutil.rmtree("aside")
            Path("other").rename("run")
        return step(game, action)

    monkeypatch.setattr(Catch, "step", meddle)
    line = refused(*TRAIN, "--out", "run")
    assert f"all of it is now in {Path('run-rescued-1').absolute()}" in line
    assert line.endswith(f"dtamer train --resume {Path('run-rescued-1').absolute()}")
    assert contents("run") == other
    with Run("run-rescued-1") as run:
        assert 700 <= len(steps) <= run.end.steps + 1 <= 3000  # the last step may be the 700th
    dtamer("replay", "run-rescued-1", "--out", "again")
    assert weights("again") == weights("run-rescued-1")
    dtamer("train", "--resume", "run-rescued-1", "--minutes", 0.01)


def test_a_full_run_is_not_advised_to_resume_and_still_opens(dtamer, refused, monkeypatch):
    for module in (reader, recorder):
        monkeypatch.setattr(module, "MAX_EVENTS", 6)
    monkeypatch.setattr(reader.older_run, "SPARE_EVENTS", 0)
    line = refused(*TRAIN, "--out", "run")
    assert "start another" in line and "--resume" not in line
    assert "start another" in refused("train", "--resume", "run")
    assert json.loads(dtamer("inspect", "run", "--json"))["presses"] == 4


@pytest.mark.slow
@pytest.mark.parametrize("kept_steps", [0, 10])
def test_a_copy_without_its_newest_rows_is_not_replayed(kept_steps, dtamer, refused):
    dtamer(*TRAIN, "--minutes", 0.05, "--out", "run")
    with closing(sqlite3.connect("run/log.sqlite")) as log, log:
        log.execute("DELETE FROM steps WHERE step > ?", [kept_steps])
    for command in (["inspect"], ["replay"], ["train", "--resume"]):
        line = refused(*command, "run")
        assert "with log.sqlite-wal" in line and "dtamer replay" not in line
    dtamer("evaluate", "run/agent.npz", "--games", 1)


def test_a_replay_has_no_name_until_it_is_whole(dtamer, monkeypatch):
    dtamer(*TRAIN, "--minutes", 0.05, "--out", "run")
    seen, reenact = [], rebuild._reenact
    monkeypatch.setattr(
        rebuild, "_reenact", lambda *a: seen.append(Path("again").exists()) or reenact(*a)
    )
    dtamer("replay", "run", "--out", "again")
    assert seen and not any(seen) and weights("again") == weights("run")


@pytest.mark.slow
def test_a_zeroed_sector_is_refused_or_held_nothing(dtamer, refused):
    dtamer(*TRAIN, "--minutes", 0.1, "--out", "run")
    log = Path("run/log.sqlite")
    whole, refusals = log.read_bytes(), 0
    with Run("run") as run:
        rows = list(run.rows())
    for start in range(0, len(whole), 512):
        log.write_bytes(whole[:start] + bytes(512) + whole[start + 512 :])
        try:
            with Run("run") as run:
                run.verify()
                assert list(run.rows()) == rows
        except ValueError:
            refusals += 1
    assert refusals > 20
    start = whole.index([row for row in rows if hasattr(row, "features")][60].features)
    log.write_bytes(whole[:start] + bytes(512) + whole[start + 512 :])
    assert "damaged" in refused("inspect", "run")
    assert "damaged" in refused("train", "--resume", "run")
