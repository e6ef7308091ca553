"""dtamer train, --resume, replay and inspect."""

import csv
import json
import os
import queue
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import onnx
import pytest

from dtamer.runtime import Agent, InputError
from dtamer.runtime.activities import teach as session
from dtamer.runtime.control import ending
from dtamer.runtime.control.events import Event, Kind, Watcher
from dtamer.runtime.learners import LEARNERS
from dtamer.runtime.storage.runlog import Recorder, Run, recorder, writer
from dtamer.runtime.storage.runlog.format import EventRow, Position, StepRow
from dtamer.runtime.tasks import open_task
from dtamer.runtime.tasks.catch import Catch

CATCH = "dtamer/Catch-v0"
ENCODER = Path(__file__).parents[2] / "formats" / "encoder-v1.onnx"
SIMULATED = ["--feedback", "simulated", "--headless"]
TRAIN = ["train", "--encoder", ENCODER, *SIMULATED]
REPLAYABLE = [name for name, make in LEARNERS.items() if not hasattr(make, "sees_pixels")]
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


def state(agent):
    snapshot = agent.snapshot()
    learned = {name: a.tobytes() for name, a in snapshot.arrays.items() if name != "previous"}
    return snapshot.header, learned


def rows(path):
    with Run(path) as run:
        return [row[:4] if isinstance(row, EventRow) else row for row in run.rows()]


@pytest.fixture
def inspect(dtamer):
    return lambda path: json.loads(dtamer("inspect", path, "--json"))


@pytest.fixture
def script(monkeypatch):
    """Maps the number of a sitting's step to events to send after it, or to a function to call."""
    moves, real = {}, session.open_sources

    class Scripted(Watcher):
        def __init__(self, inbox):
            self.inbox, self.steps = inbox, 0

        def on_step(self, step):
            self.steps += 1
            move = moves.pop(self.steps, [])
            for event in (move() or []) if callable(move) else move:
                self.inbox.put(*event)

    @contextmanager
    def open_sources(names, inbox, *others, **options):
        with real(names, inbox, *others, **options) as sources:
            yield [*sources, Scripted(inbox)]

    monkeypatch.setattr(session, "open_sources", open_sources)
    return moves


def fail():
    raise RuntimeError("the motor\nburnt out")


EVERYTHING = {
    30: [(Kind.PRESS, "keyboard", 1), (Kind.PRESS, "keyboard", -1), (Kind.UNDO, "keyboard")],
    40: [(Kind.PAUSE, "keyboard"), (Kind.PRESS, "web", 1e9, 0.5), (Kind.PAUSE, "keyboard")],
    50: [(Kind.GUIDE, "keyboard", 2)],
    70: [(Kind.GUIDE, "keyboard", -1), (Kind.EXPLORE, "keyboard")],
    90: [(Kind.EXPLORE, "keyboard")],
}


def export(name, task, age):
    model = onnx.load(ENCODER)
    [entry] = model.metadata_props
    entry.value = json.dumps(json.loads(entry.value) | {"task": task})
    Path("encoders").mkdir(exist_ok=True)
    onnx.save(model, f"encoders/{name}")
    os.utime(f"encoders/{name}", (10**9 - age, 10**9 - age))


@pytest.mark.slow
def test_train_says_what_it_read_and_wrote_and_what_is_next(dtamer, inspect):
    said = dtamer(*TRAIN, "--minutes", 1.2, "--seed", 3, "--out", "Zoë's runs/一 #1?%20")
    assert f"Read encoder {ENCODER}" in said and "1440 steps" in said
    assert said.endswith("Next: dtamer evaluate 'Zoë'\"'\"'s runs/一 #1?%20'\n")
    found = inspect("Zoë's runs/一 #1?%20")
    assert (found["steps"], found["minutes"], found["games"]) == (1440, 1.2, 1)
    assert found["presses"] == found["good"] + found["bad"] > 10
    assert found["agent"]["seed"] == 3 and found["agent"]["learner"] == "judged"
    assert found["agent"]["encoder_sha256"] == inspect(ENCODER)["sha256"]
    assert found["versions"]["numpy"] == np.__version__
    with closing(sqlite3.connect("Zoë's runs/一 #1?%20/log.sqlite")) as database:
        assert database.execute("PRAGMA journal_mode").fetchone() == ("wal",)


@pytest.mark.slow
def test_the_same_seed_gives_the_same_run_under_a_fresh_name(dtamer):
    for seed in (5, 5, 6):
        dtamer(*TRAIN, "--minutes", 0.2, "--seed", seed)
    assert rows("runs/catch-1") == rows("runs/catch-2") != rows("runs/catch-3")
    assert state(Agent.load("runs/catch-1")) == state(Agent.load("runs/catch-2"))


@pytest.mark.parametrize(
    "options, remedy",
    [
        (["--env", "Cacth"], "Catch"),
        (["--encoder", "bolwing"], "bowling"),
        (["--learner", "papre"], "choose from"),
        (["--delay", "soon"], "uniform:LOW,HIGH"),
        (["--feedback", "keybaord"], "keyboard"),
        (["--feedback", "keyboard"], "drop --headless"),
        (["--env", "MountainCar-v0"], f"was made for {CATCH}, not MountainCar-v0"),
        (["--seed", "-1"], "--seed"),
        (["--out", ENCODER / "run"], "choose another --out"),
        *((["--minutes", minutes], "up to 600") for minutes in ("0", "-1", "nan", "inf", "601")),
    ],
    ids=str,
)
def test_a_refused_start_names_the_remedy_and_leaves_nothing(options, remedy, refused):
    train = ["train", *SIMULATED] if options[0] == "--encoder" else TRAIN
    assert remedy in refused(*train, *options)
    assert not list(Path().iterdir())


def test_a_task_that_fails_at_once_leaves_no_run(refused, monkeypatch):
    monkeypatch.setattr(Catch, "step", lambda *_: fail())
    assert "no run was written" in refused(*TRAIN, "--out", "run")
    assert not list(Path().iterdir())


def test_nothing_is_overwritten(dtamer, refused):
    dtamer(*TRAIN, "--minutes", 0.01, "--out", "run")
    before = rows("run")
    Path("file").write_text("mine")
    assert "--resume" in refused(*TRAIN, "--out", "run")
    assert "file exists already" in refused(*TRAIN, "--out", "file")
    assert "run exists already" in refused("replay", "run", "--out", "run")
    assert rows("run") == before and Path("file").read_text() == "mine"


def test_the_log_holds_every_kind_of_event(dtamer, inspect, script):
    script |= EVERYTHING
    dtamer(*TRAIN, "--minutes", 0.1, "--out", "run")
    with Run("run") as run:
        own = [press for press in run.presses() if press.source != "simulated"]
        assert [(p.after_step, p.value, p.source, p.undone) for p in own] == [
            (30, 1, "keyboard", False),
            (30, -1, "keyboard", True),
            (40, 1e9, "web", False),
        ]
        guided = {number: row.applied for number, row in run.steps() if row.guided}
        assert guided == dict.fromkeys(range(51, 71), 2)
    assert (inspect("run")["undone"], inspect("run")["pauses"]) == (1, 1)


@pytest.mark.slow
def test_a_flood_is_logged_as_ignored_and_replays_exactly(dtamer, inspect, script):
    script[20] = [(Kind.PRESS, "web", 1)] * 1200 + [(Kind.UNDO, "web")]
    dtamer(*TRAIN, "--minutes", 0.05, "--learner", "paper", "--out", "run")
    assert 200 <= inspect("run")["ignored"] < 205
    dtamer("replay", "run", "--out", "again")
    assert state(Agent.load("again")) == state(Agent.load("run"))


@pytest.mark.parametrize("learner", REPLAYABLE)
def test_replay_gives_the_same_agent_across_games_and_sittings(
    learner, dtamer, script, refused, short_games
):
    script |= EVERYTHING
    dtamer(*TRAIN, "--minutes", 0.3, "--learner", learner, "--delay", "gamma", "--out", "run")
    script |= EVERYTHING | {100: fail}
    refused("train", "--resume", "run")
    dtamer("train", "--resume", "run", "--minutes", 0.1)
    dtamer("replay", "run")
    assert state(Agent.load("run-replay-1")) == state(Agent.load("run"))
    assert rows("run-replay-1") == rows("run")


@pytest.mark.slow
def test_replay_tries_other_settings_on_the_actions_really_taken(dtamer, refused, inspect):
    dtamer(*TRAIN, "--minutes", 0.2, "--learner", "linear", "--out", "run", "--no-frames")
    assert "needs frames" in refused("replay", "run", "--out", "again")
    assert not Path("again").exists()
    heads = []
    for out, options in enumerate([[], ["--delay", "gamma"], ["--seed", 1]]):
        dtamer("replay", "run", "--learner", "paper", "--out", out, *options)
        learner = Agent.load(str(out)).learner
        heads.append(learner.head.theta.tobytes())
        with Run("run") as run:
            assert learner.state()["actions"].tolist() == [row.applied for _, row in run.steps()]
    assert len(set(heads)) == 3
    assert inspect("1")["replay_of"] == "run" and inspect("1")["agent"]["delay"] == "gamma"


@pytest.mark.parametrize("learner", LEARNERS)
def test_a_run_holds_the_agent_that_was_taught_even_after_an_exception(learner, tmp_path, script):
    script |= EVERYTHING | {150: fail}
    with closing(open_task(CATCH, 0)) as task, pytest.raises(InputError, match="burnt out"):
        agent = Agent(ENCODER, task.spec.actions, learner=learner)
        session.teach(tmp_path / "run", task, agent, session.Sitting(1, ["simulated"], True))
    assert state(Agent.load(tmp_path / "run")) == state(agent)


@pytest.mark.slow
def test_an_exception_within_a_step_gets_one_line_and_the_run_resumes(
    dtamer, refused, inspect, script, monkeypatch
):
    with monkeypatch.context() as patch:
        script[100] = lambda: patch.setattr(Catch, "step", lambda *_: fail())
        line = refused(*TRAIN, "--minutes", 0.2, "--out", "run")
    assert "RuntimeError: the motor burnt out" in line and "run is saved" in line
    assert "in fail" in dtamer("inspect", "run")
    dtamer("train", "--resume", "run")
    times = [row.t for row in rows("run") if isinstance(row, StepRow)]
    np.testing.assert_allclose(times, np.arange(240) / 20)
    assert [sitting["reason"] for sitting in inspect("run")["sittings"]] == ["error", "finished"]


@pytest.mark.slow
def test_resume_adds_minutes_and_keeps_the_settings(dtamer, refused, inspect):
    dtamer(*TRAIN, "--minutes", 0.1, "--seed", 4, "--out", "run")
    dtamer(*TRAIN, "--minutes", 0.2, "--seed", 4, "--resume", "run")
    before = rows("run")
    assert "keeps its own --seed" in refused("train", "--resume", "run", "--seed", 5)
    assert "fewer --minutes" in refused("train", "--resume", "run", "--minutes", 600)
    assert "keyboard" in refused("train", "--resume", "run", "--feedback", "keybaord")
    assert rows("run") == before and inspect("run")["steps"] == 360
    with Run("run") as run:
        assert session.next_sitting(run) == session.Sitting(15, ["simulated"], True)


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_saves_the_run(name, dtamer, inspect, script):
    number = getattr(signal, name)
    earlier = signal.signal(number, handler := lambda *_: fail())
    try:
        script[50] = lambda: signal.raise_signal(number) or signal.raise_signal(number)
        assert "dtamer train --resume run" in dtamer(*TRAIN, "--out", "run")
        assert signal.getsignal(number) is handler
    finally:
        signal.signal(number, earlier)
    found = inspect("run")
    assert (found["steps"], found["sittings"][0]["reason"]) == (50, f"quit by {name}")
    assert json.loads(np.load("run/agent.npz")["header"].tobytes())["log"][0] == 50


@posix
def test_a_second_signal_breaks_out_of_a_hang(refused, inspect, script, monkeypatch):
    monkeypatch.setattr(ending, "PATIENCE_SECONDS", 0)
    script[50] = lambda: [signal.raise_signal(signal.SIGTERM) for _ in range(2)]
    assert "hung" in refused(*TRAIN, "--out", "run")
    assert inspect("run")["steps"] == 50


@pytest.mark.slow
@posix
@pytest.mark.parametrize("learner", ["paper", "linear"])  # the log fills first, or the agent file
def test_a_full_disk_stops_the_teaching_and_says_what_is_safe(learner, dtamer, inspect):
    program = """
import resource
from dtamer.cli.main import main
from dtamer.runtime.storage.runlog import recorder
recorder.SAVE_SECONDS = 0
resource.setrlimit(resource.RLIMIT_FSIZE, (700_000, 700_000))
main()
"""
    options = [*map(str, TRAIN), "--learner", learner, "--out", "run", "--minutes", "600"]
    done = subprocess.run([sys.executable, "-c", program, *options], capture_output=True, text=True)
    [line] = done.stderr.splitlines()
    steps = inspect("run")["steps"]
    assert done.returncode == 1 and f"its first {steps} steps are safe" in line
    assert ("at its last save" if learner == "linear" else "are lost") in line
    dtamer("train", "--resume", "run", "--minutes", 0.01)
    assert inspect("run")["steps"] == steps + 12
    assert sorted(os.listdir("run")) == ["agent.npz", "lock", "log.sqlite"]


def test_no_press_is_acknowledged_once_the_log_has_failed(tmp_path, monkeypatch):
    monkeypatch.setattr(writer.Writer, "_commit", lambda *_: fail())
    log = Recorder.create(tmp_path / "run", {"task": CATCH, "actions": ["a", "b"]}, None)
    log.release()
    with pytest.raises(InputError, match="cannot write"):
        log.on_event(Event(Kind.PRESS, 1.0, "keyboard", 1.0))


def test_steps_wait_to_be_committed_but_a_press_does_not(tmp_path, monkeypatch):
    batches, commit = queue.SimpleQueue(), writer.Writer._commit
    monkeypatch.setattr(writer, "COMMIT_SECONDS", 0)
    monkeypatch.setattr(writer, "QUIET_SECONDS", 1000)
    monkeypatch.setattr(writer.Writer, "_commit", lambda *a: (commit(*a), batches.put(a[2])))
    log = Recorder.create(tmp_path / "run", {"task": CATCH, "actions": ["a", "b"]}, None)
    step = StepRow(0.0, b"", 0, 0, False, False, 0.0, 0.0, False)
    given = [step, step, EventRow(0.0, "press", "keyboard", 1.0)]
    try:
        for _ in range(2):
            for row in given:
                log.add(row)
            assert batches.get(timeout=60) == given
    finally:
        log.release()


@pytest.mark.slow
@pytest.mark.parametrize("limit", ["rows", "seconds"])
def test_a_stuck_disk_holds_the_loop_back_and_loses_nothing(limit, tmp_path, monkeypatch):
    stuck, free, commit = threading.Event(), threading.Event(), writer.Writer._commit
    monkeypatch.setattr(writer, "STALL_SECONDS", 1e9 if limit == "rows" else -1)
    monkeypatch.setattr(writer.Writer, "_commit", lambda *a: (stuck.set(), free.wait(), commit(*a)))
    log = Recorder.create(tmp_path / "run", {"task": CATCH, "actions": ["a", "b"]}, None)
    stuck.wait()
    held, keeping_up = [], log._writer._keeping_up

    def watch():
        if not keeping_up() and not held:
            held.append(log.position.events)
            free.set()
        return keeping_up()

    monkeypatch.setattr(log._writer, "_keeping_up", watch)
    try:
        for press in range(3000):
            log.add(EventRow(press, "press", "keyboard", 1.0))
    finally:
        free.set()
        log.close(save=True)
    assert held == [2 * writer.BATCH_ROWS if limit == "rows" else 1]
    assert [row[0] for row in rows(tmp_path / "run")] == list(range(3000))


@pytest.mark.slow
def test_a_run_ends_at_its_limit(refused, inspect, monkeypatch):
    monkeypatch.setattr(recorder, "MAX_STEPS", 50)
    line = refused(*TRAIN, "--out", "run")
    assert "at most 50 steps" in line and inspect("run")["steps"] == 50


@pytest.mark.slow
def test_others_may_read_a_run_being_taught_but_not_write_it(dtamer, script, monkeypatch):
    monkeypatch.setattr(recorder, "SAVE_SECONDS", 0)
    results = []

    def other_process():
        program = [sys.executable, "-c", "from dtamer.cli.main import main; main()"]
        for command in (["inspect", "run", "--json", "--csv", "t"], ["train", "--resume", "run"]):
            results.append(subprocess.run(program + command, capture_output=True, text=True))

    script[1300] = other_process
    dtamer(*TRAIN, "--minutes", 1.2, "--out", "run")
    reader, second_writer = results
    found = json.loads(reader.stdout)
    assert 0 < found["steps"] <= 1300 and found["sittings"][0]["reason"] is None
    assert len(Path("t/steps.csv").read_bytes().splitlines()) == found["steps"] + 1
    assert second_writer.returncode == 1 and "another process" in second_writer.stderr
    assert sum(isinstance(row, StepRow) for row in rows("run")) == 1440


def test_a_run_without_an_agent_gives_tables_whose_text_stays_text(dtamer, refused, inspect):
    texts = ["=1+1", "+cmd", "-2", "@SUM(A1)", "\t=1", "007", "Zoë 一", 'a,"b"\nc']
    log = Recorder.create(Path("run"), {"task": CATCH, "actions": ["idle", "=A1"]}, None)
    log.add(StepRow(0.0, b"", 0, 1, False, False, -1.0, -1.0, True))
    for text in texts:
        log.add(EventRow(0.01, "press", text, -1.0))
    log.add(StepRow(0.05, b"", 0, 0, False, False, np.nan, np.nan, True))
    log.close(save=True)
    assert log.position == Position(2, len(texts)) and inspect("run")["scores"] == [-1, None]
    assert "holds no agent" in refused("replay", "run")
    dtamer("inspect", "run", "--csv", "the tables")

    def table(name):
        with open(f"the tables/{name}.csv", encoding="utf-8", newline="") as file:
            assert file.read(1) == "\ufeff"
            return list(csv.DictReader(file))

    presses = table("presses")
    assert [row["source"] for row in presses] == [f"'{text}" for text in texts[:6]] + texts[6:]
    assert {row["value"] for row in presses} == {"-1.0"}
    steps = [(row["game"], row["chosen"], row["applied"]) for row in table("steps")]
    assert steps == [("1", "idle", "'=A1"), ("2", "idle", "idle")]
    assert table("games")[0] == {"game": "1", "step": "1", "t": "0.0", "score": "-1.0", "cut": "0"}
