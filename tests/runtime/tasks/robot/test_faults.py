"""After any fault in a robot, stop() has returned or the user is told, and the command ends."""

import random
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from click.testing import CliRunner

from dtamer.cli.main import main
from dtamer.runtime.control.events import Kind
from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.tasks.robot import brake, deadline

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="a hang would end the tests there")
COMMANDS = [["record"], ["train", "--out", "run"], ["run", "agent.npz"]]
ROBOT = ["--env", "robot.py:make", "--minutes", str(1 / 60)]
WARNING = "the robot may still be moving: cut its power"


class Bus:
    """Deals with each call as the next of `faults` says, and at their end as the last did."""

    def __init__(self, robot, faults):
        self.faults, self.on, self.closed, self.ended = (
            list(faults),
            False,
            False,
            threading.Event(),
        )
        robot.apply, robot.stop, robot.close = self.apply, self.stop, self.close

    def apply(self, action):
        self.on = True  # a command that fails may still have arrived
        self._deal()

    def stop(self):
        self._deal()
        self.on = False

    def close(self):
        self.closed = True
        self._deal()

    def _deal(self):
        fault = self.faults.pop(0) if len(self.faults) > 1 else self.faults[0]
        if fault == "raise":
            raise OSError(121, "Remote I/O error")
        self.ended.wait({"work": 0, "slow": 0.02, "block": 60}[fault])


@pytest.fixture
def run(bench, monkeypatch):
    monkeypatch.setattr(brake, "RETRY_SECONDS", 0.01)
    monkeypatch.setattr(deadline, "CALL_SECONDS", 0.2)
    monkeypatch.setattr(deadline, "CHECK_SECONDS", 0.02)
    monkeypatch.setattr(deadline.Deadline, "_give_up", lambda *_: None)
    monkeypatch.setattr(deadline, "GRACE_SECONDS", 0.02)
    monkeypatch.setattr(brake, "TRIES", 22)

    def run(command, faults):
        bus = Bus(bench.robot, faults)
        result = CliRunner().invoke(main, [*command, *ROBOT], catch_exceptions=False)
        left_on = bus.on
        bus.ended.set()
        assert bus.closed and len(result.stderr.splitlines()) == (result.exit_code != 0)
        return left_on, result.stderr.strip()

    return run


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(18))
def test_the_motor_is_off_or_the_last_line_says_that_it_may_not_be(seed, run, bench):
    rng = random.Random(seed)
    faults = ["work"] * rng.randint(2, 8)
    faults += rng.choices(["work", "slow", "raise", "block"], k=rng.randint(1, 6))
    bench.script = {rng.randint(2, 9): bench.send(Kind.STOP, 1), 12: bench.send(Kind.STOP, 0)}
    left_on, line = run(COMMANDS[seed % 3], faults)
    assert not left_on or line.endswith(WARNING)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_glitch_is_ridden_out(command, run):
    left_on, line = run(command, ["work"] * 4 + ["raise"] * 6 + ["work"])
    assert not left_on and "Remote I/O error" in line and WARNING not in line


@pytest.mark.slow
@pytest.mark.parametrize(("fault", "cause"), [("block", "does not return"), ("raise", "I/O error")])
def test_a_dead_bus_is_named_and_the_run_is_saved(fault, cause, run):
    _, line = run(COMMANDS[1], ["work"] * 4 + [fault])
    assert cause in line and "run is saved" in line and line.endswith(WARNING)
    with Run("run") as saved:
        assert saved.end.steps == 3


STUBBORN = """
import time
from dtamer.runtime.tasks.robot import brake, deadline
deadline.CALL_SECONDS, deadline.GRACE_SECONDS, brake.TRIES = 1.5, 0.1, 1

class make:
    actions, calls = ("stay", "go"), 0
    class simulated_trainer:
        def __init__(self, seed): pass
        def look(self, game, t): pass
        def presses_until(self, t): return ()
    def sensors(self): return [self.calls]
    def stop(self): pass
    def apply(self, action):
        self.calls += 1
        while self.calls > 3:
            try: time.sleep(99)
            except BaseException: pass
"""


@pytest.mark.slow
def test_a_call_that_cannot_be_interrupted_ends_the_process(tmp_path):
    Path(tmp_path, "robot.py").write_text(STUBBORN)
    command = [sys.executable, "-c", "from dtamer.cli.main import main; main()", *COMMANDS[1]]
    command += ["--env", "robot.py", "--feedback", "simulated", "--headless", "--unattended"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert done.returncode == 1 and done.stderr.strip().endswith(WARNING)
    with Run(tmp_path / "run") as saved:
        assert saved.end.steps == 3


@pytest.mark.slow
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGQUIT"])
def test_a_signal_during_the_last_tries_to_stop_still_gets_the_warning(name, tmp_path):
    Path(tmp_path, "robot.py").write_text(f"""
import os, signal
from dtamer.runtime.tasks.robot import brake
brake.TRIES = 3
signal.signal(signal.{name}, signal.SIG_DFL)

class make:
    actions, on = ("stay", "go"), False
    def camera(self): return __import__("numpy").zeros((32, 32), "u1")
    def apply(self, action): self.on = True
    def stop(self):
        if self.on: raise OSError("the bus is dead")
    def close(self): os.kill(os.getpid(), signal.{name})
""")
    command = [sys.executable, "-c", "from dtamer.cli.main import main; main()", "record"]
    command += ["--env", "robot.py", "--minutes", "0.002", "--unattended"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert done.returncode == 1 and done.stderr.strip().endswith(WARNING)


@pytest.mark.parametrize("method", ["apply", "stop"])
def test_an_async_method_is_refused_before_anything_moves(method, bench, refused):
    async def never_run(*_):
        pass

    setattr(bench.robot, method, never_run)
    assert f"{method} in robot.py:make is async" in refused("record", *ROBOT)
    assert "apply" not in bench.robot.calls
