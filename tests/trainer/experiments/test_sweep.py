import os
import runpy
import shutil
import signal
import socket
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from distributed import LocalCluster

from dtamer.cli.main import main
from dtamer.runtime import Agent
from dtamer.runtime.storage.runlog import Run
from dtamer.trainer.experiments import cluster, scoring
from dtamer.trainer.report.records import read_records
from dtamer.trainer.report.results import Results

ROOT = Path(__file__).parents[3]
SWEEP = "sweep", "--env", "dtamer/Catch-v0", "--minutes", "0.1"
LOOPBACK = "127.0.0.1:0"
MORE = """
import os, signal
from dtamer.trainer.experiments import scoring
scoring.STEPS = 100  # on the workers too
class Mortal(Simple):
    def feedback(self, value, t):
        if "DOOMED" in os.environ:
            os.kill(os.getpid(), signal.SIGKILL)
        super().feedback(value, t)
class Faulty(Simple):
    def feedback(self, value, t):
        raise KeyError("oops")
"""


@pytest.fixture
def scheduler():
    """A real one on loopback, with no workers."""
    options = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": LOOPBACK}}
    with LocalCluster(n_workers=0, host="127.0.0.1", **options) as started:
        yield started


@pytest.fixture
def start_worker(scheduler, tmp_path_factory):
    """Start `dask worker` in an empty folder, where it cannot find the user's files."""
    command = [sys.executable, "-m", "distributed.cli.dask_worker", scheduler.scheduler_address]
    command += ["--host", "127.0.0.1", "--nthreads", "1", "--no-nanny", "--no-dashboard"]
    command += ["--dashboard-address", LOOPBACK, "--local-directory", "."]
    with ExitStack() as stack:

        def start(**variables):
            folder = tmp_path_factory.mktemp("worker")
            worker = subprocess.Popen(command, cwd=folder, env=os.environ | variables)
            stack.enter_context(worker)
            stack.callback(worker.kill)
            return worker

        yield start


@pytest.fixture
def in_this_process(monkeypatch):
    client = SimpleNamespace(nthreads=lambda: {"a": 1})
    monkeypatch.setattr(cluster, "connect", lambda *_: nullcontext(client))
    monkeypatch.setattr(cluster, "send_modules", lambda *_: None)
    monkeypatch.setattr(
        cluster, "make_runs", lambda _, jobs: [job(path) for path, job in jobs.items()]
    )


def numbers(folder):
    found = {}
    for path in Path(folder).iterdir():
        with Run(path) as run:
            state = Agent.load(path).learner.state()
            head = {name: array.tobytes() for name, array in state.items()}
            found[path.name] = (
                list(run.steps()),
                run.presses(),
                head,
                scoring.score(path, play=pytest.fail),
            )
    return found


@pytest.mark.slow
def test_a_scheduler_that_loses_a_worker_gives_the_numbers_of_a_local_sweep(
    my_learner, dtamer, scheduler, start_worker, monkeypatch
):
    my_learner(MORE)
    monkeypatch.setattr(cluster, "WAITING", 1)
    grid = *SWEEP, "--learner", "my_learner:Mortal", "--learner", "paper"
    grid += "--delay", "uniform", "--delay", "gamma"
    grid += "--encoder", "catch", "--env-arg", "max_episode_steps=130"
    doomed = start_worker(DOOMED="1")

    def replace():
        status = doomed.wait(120)
        start_worker(), start_worker()
        return status

    with ThreadPoolExecutor() as pool:
        died = pool.submit(replace)
        dtamer(*grid, "--seeds", 2, "--scheduler", scheduler.scheduler_address, "--out", "far")
    assert died.result() == -signal.SIGKILL

    dtamer(*grid, "--seeds", 2, "--workers", 1, "--out", "near")
    far = numbers("far")
    assert len(far) == 8 and far == numbers("near")
    assert far["paper_gamma_novice_seed0"] != far["paper_gamma_novice_seed1"]
    assert far["paper_gamma_novice_seed0"] != far["paper_uniform_novice_seed0"]

    # A failure spares the other runs, and those that are finished are left alone.
    before = {path: path.stat().st_mtime_ns for path in Path("far").glob("*/*")}
    more = "--learner", "my_learner:Faulty", "--seeds", "3", "--out", "far"
    result = CliRunner().invoke(main, [*grid, *more, "--scheduler", scheduler.scheduler_address])
    assert result.exit_code == 1 and "18 runs of 0.1 min, 8 finished already" in result.stdout
    assert "10/10" in result.stderr
    line = result.stderr.splitlines()[-1]
    assert "6 of 10 runs failed" in line and "KeyError" in line and "--resume" not in line
    assert len(list(Path("far").iterdir())) == 12
    assert before == {path: path.stat().st_mtime_ns for path in before}


@pytest.mark.slow
def test_a_scheduler_that_goes_or_is_not_there(scheduler, refused, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 1)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        assert "cannot reach a Dask scheduler" in refused(*SWEEP, "--scheduler", address)

    def close_then_wait(finished, wait=cluster.as_completed.__next__):
        scheduler.close()
        return wait(finished)

    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 10)
    monkeypatch.setattr(cluster.as_completed, "__next__", close_then_wait)
    result = CliRunner().invoke(main, [*SWEEP, "--scheduler", scheduler.scheduler_address])
    assert result.exit_code == 1 and "the scheduler has gone" in result.stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--learner papr", "no learner 'papr'"),
        ("--trainer coach", "no simulated trainer 'coach'"),
        ("--delay soon", "delay 'soon'"),
        ("--minutes 0", "give over 0"),
        ("--encoder bowling", "made for ALE/Bowling-v5"),
        ("--seeds 10000 --delay uniform --delay gamma", "split it"),
    ],
)
def test_a_mistake_is_refused_before_any_run(options, cause, refused):
    assert cause in refused(*SWEEP[:3], *options.split())
    assert not Path("sweep").exists()


def test_a_kept_sweep_is_finished_unless_the_settings_differ(kept, dtamer, refused, monkeypatch):
    same = *SWEEP[:3], "--encoder", ROOT / "tests/formats/encoder-v1.onnx", "--learner", "paper"
    same += "--seeds", 1, "--out", kept("sweep-v3")
    then = Agent.load("sweep-v3/paper_novice_seed0").learner
    monkeypatch.setattr(type(then), "defaults", then.settings)
    assert "1 runs of 0.05 min, 1 finished already" in dtamer(*same, "--minutes", 0.05)
    assert "other settings (minutes)" in refused(*same, "--minutes", 0.1)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["sweep-v1", "sweep-v2"])
def test_a_kept_sweep_goes_on_and_its_earlier_runs_stay_apart(
    name, kept, dtamer, refused, in_this_process
):
    out = kept(name)
    before = {path: path.read_bytes() for path in out.glob("*/*")}
    sweep = *SWEEP[:3], "--minutes", 0.05, "--seeds", 2, "--out", out
    assert "other settings (encoder)" in refused(*sweep, "--learner", "paper")
    sweep += "--encoder", ROOT / "tests/formats/encoder-v1.onnx"
    said = dtamer(*sweep, "--learner", "paper")
    assert "holds 1 other runs, such as paper_novice_seed0." in said and "0 finished" in said
    assert "2 finished already" in dtamer(*sweep, "--learner", "paper")
    assert "holds 3 other runs, such as paper_novice_seed0" in dtamer(*sweep)
    conditions = Results(read_records([out])[0]).conditions
    assert [len(each.records) for each in conditions] == [2, 2, 1]
    assert [each.records[0].settings["replay_presses"] for each in conditions[1:]] == [32, 8]
    assert len({each.label.partition(", settings ")[2] for each in conditions[1:]} - {""}) == 2
    assert before == {path: path.read_bytes() for path in before}


@pytest.mark.slow
def test_the_way_of_teaching_chooses_the_learner(dtamer, refused, in_this_process):
    for flags, learner in [
        ([*SWEEP], "judged"),
        ([*SWEEP, "--teach-by", "outcomes"], "episodic"),
        (["sweep", "--minutes", 0.01], "episodic"),
        (["sweep", "--minutes", 0.01, "--teach-by", "actions"], "judged"),
    ]:
        dtamer(*flags, "--trainer", "novice", "--seeds", 1)
        assert os.listdir("sweep") == [f"{learner}_novice_seed0"]
        shutil.rmtree("sweep")
    assert "leave out one" in refused(*SWEEP, "--teach-by", "actions", "--learner", "paper")


@pytest.mark.slow
def test_the_reproduction_gives_each_condition_the_same_trainers_and_the_papers_their_encoder():
    script = runpy.run_path(str(ROOT / "benchmarks/reproduce.py"))
    trials = dict(script["trials"]("general", "adaptive", 3, 15)).values()
    assert Counter((t.trainer, t.seed) for t in trials) == {("adaptive", n): 4 for n in range(3)}
    encoders = {trial.learner: trial.encoder for trial in trials}
    assert encoders == {"episodic": "bowling", "paper": "general", "linear": "general"}
    assert list(dict(script["baselines"](script["BASELINES"], 1, 15))) == [
        "ddqn_seed0",
        "a3c_seed0",
    ]


def test_a_sweep_takes_axes_a_state_and_the_tasks_own_trainer(dtamer, refused, in_this_process):
    same = "sweep", "--env", ROOT / "tests/contract/zoo.py", "--env-arg", "actions=axes"
    same += "--seeds", 1, "--minutes", 0.1
    assert "only named actions" in refused(*same, "--learner", "linear")
    dtamer(*same, "--rate", 2)
    [path] = Path("sweep").iterdir()
    with Run(path) as run:
        assert (run.end.steps, len(run.actions.axes), len(run.sensors)) == (12, 4, 4)
    assert "1 finished already" in dtamer(*same, "--rate", 2)
    assert "other settings (options)" in refused(*same, "--rate", 3)


STILL = """
import numpy
class Still:
    def __init__(self, setup): self.count = setup.actions
    def act(self, *_):
        from helpers.choice import FIRST
        return FIRST, [0] * self.count
    feedback = restore = state = lambda *_: {}
"""


def test_runs_from_before_an_edit_are_not_taken_for_finished(
    dtamer, refused, in_this_process, monkeypatch
):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("helpers").mkdir()
    files = {
        "task.py": ("task", (ROOT / "tests/contract/zoo.py").read_text() + "import zoo_rules\n"),
        "zoo_rules.py": ("task", ""),
        "edited_learner.py": ("learner", STILL),
        "helpers/choice.py": ("learner", "from .numbers import FIRST\n"),
        "helpers/numbers.py": ("learner", "FIRST = 0\n"),
    }
    for name, (_, text) in files.items():
        Path(name).write_text(text)
    sweep = "sweep", "--env", "task.py", "--learner", "edited_learner:Still", "--seeds", 1
    sweep += "--minutes", 0.01, "--observe", "state"
    dtamer(*sweep)
    for name, (what, text) in files.items():
        Path(name).write_text(text + "EDITED = True\n")
        assert f"before its {what}'s file was edited" in refused(*sweep)
        Path(name).write_text(text)
    Path("unrelated.py").touch()
    assert "1 finished already" in dtamer(*sweep)

    # A new version's runs are made beside the old ones.
    Path("helpers/numbers.py").write_text("FIRST = 1\n")
    sys.modules["edited_learner"].Still.version = 2
    assert "0 finished already" in dtamer(*sweep) and "1 finished already" in dtamer(*sweep)
    labels = [each.label for each in Results(read_records([Path("sweep")])[0]).conditions]
    assert [label.split(", ")[1][:9] for label in labels] == ["version 1", "version 2"]


def test_habits_are_swept_and_kept_apart(dtamer, refused, in_this_process):
    sweep = "sweep", "--env", "MountainCar-v0", "--learner", "judged", "--minutes", 0.5
    sweep += "--seeds", 2
    assert "no habit 'dely'" in refused(*sweep, "--trainer", "dely=1")
    habits = "novice", "bias=0.5", "bias=-0.5", "wrong=0.1, delay=1", "novice,delay=1,wrong=0.1"
    dtamer(*sweep, *(f"--trainer={each}" for each in habits))
    names = "", "_bias=0.5", "_bias=-0.5", "_delay=1_wrong=0.1"
    assert set(os.listdir("sweep")) == {f"judged_novice{x}_seed{n}" for x in names for n in (0, 1)}
    records = read_records([Path("sweep")])[0]
    assert {record.participant for record in records} == {"novice, seed 0", "novice, seed 1"}
    labels = Counter(x.removesuffix(" (simulated)") for x in Results(records).labels.values())
    assert len(labels) == 4 and labels["judged, trainer delay=1 wrong=0.1"] == 2


@pytest.mark.slow
def test_values_of_a_setting_are_runs_and_conditions_of_their_own(
    my_learner, dtamer, refused, in_this_process, short_games, monkeypatch
):
    monkeypatch.setattr(scoring, "STEPS", 10)
    my_learner()
    sweep = *SWEEP[:3], "--minutes", 0.01, "--seeds", 1
    sweep += "--learner", "paper", "--learner", "my_learner:Simple"
    assert "LEARNER.pace=VALUE is for one" in refused(*sweep, "--set", "pace=1")
    assert "for no learner here" in refused(*sweep, "--set", "linear.step_size=1")
    assert "2 runs of 0.01 min, 0 finished" in dtamer(*sweep)
    values = "paper.step_size=0.01", "paper.step-size=5e-2", "my_learner:Simple.pace=[1,2]"
    sweep += tuple(word for value in values for word in ("--set", value))
    assert "3 runs of 0.01 min, 1 finished" in dtamer(*sweep)
    assert "3 finished" in dtamer(*sweep)
    assert Agent.load("sweep/paper_step_size=0.01_novice_seed0").learner.settings.step_size == 0.01
    labels = [each.label for each in Results(read_records([Path("sweep")])[0]).conditions]
    named = "pace [1, 2]", "pace not set", "paper, step_size 0.01,", "paper, step_size 0.05,"
    assert all(part in label for part, label in zip(named, labels, strict=True))
    with Path("my_learner.py").open("a") as file:
        file.write("# an edit, whose effect would pass for that of the setting\n")
    assert "was edited" in refused(*sweep[:-1], "my_learner:Simple.pace=3")
