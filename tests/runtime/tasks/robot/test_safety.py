"""Each way in which a robot must go idle, in each command that moves one."""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from dtamer.cli.main import main
from dtamer.runtime.control.events import Kind
from dtamer.runtime.specs import same_action
from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.tasks.robot import watchdog

COMMANDS = {
    "record": ["record"],
    "train": ["train", "--observe", "image", "--out", "run"],
    "run": ["run", "agent.npz"],
    "service": ["run", "agent.npz", "--service"],
}
ROBOT = ["--env", "robot.py:make"]
TEN_STEPS = ["--minutes", 0.5 / 60]


@pytest.fixture(params=COMMANDS)
def command(request, every_kind):
    return [*COMMANDS[request.param], *ROBOT]


def ended_idle(robot):
    return robot.calls[-2:] == ["stop", "close"]


@pytest.mark.parametrize(
    ("hold", "in_vain", "release"),
    [
        ((Kind.STOP, 1), [(Kind.PAUSE, 0), (Kind.PAUSE, 0), (Kind.GUIDE, 1)], (Kind.STOP, 0)),
        ((Kind.STOP, 1), [(Kind.STOP, 1), (Kind.PRESS, 1)], (Kind.STOP, 0)),
        ((Kind.LOST, 1), [(Kind.LOST, 0)], (Kind.STOP, 0)),
        ((Kind.PAUSE, 0), [(Kind.STOP, 1), (Kind.STOP, 0)], (Kind.PAUSE, 0)),
    ],
    ids=["stop key", "stop key twice", "lost remote", "pause"],
)
def test_it_stays_idle_until_it_is_released(command, hold, in_vain, release, bench, dtamer):
    calls = bench.robot.calls
    bench.script = {4: bench.send(*hold), 5: lambda: calls.append("held")}
    bench.script |= {10 + index: bench.send(*event) for index, event in enumerate(in_vain)}
    bench.script |= {99: lambda: calls.append("released"), 100: bench.send(*release)}
    dtamer(*command, *TEN_STEPS)
    held, released = calls.index("held"), calls.index("released")
    assert calls[:held].count("apply") == 3 and calls[held - 1] == "stop"
    assert "apply" not in calls[held:released]
    assert calls[released:].count("apply") == 7


@pytest.mark.parametrize("fault", ["gives nothing", "repeats itself"])
def test_a_stale_frame_keeps_it_idle_until_a_fresh_one_comes(command, fault, bench, dtamer):
    robot, working = bench.robot, bench.robot.on_read

    def switch(read, seconds):
        robot.on_read = read
        robot.await_read()
        bench.now += seconds

    last = None if fault == "gives nothing" else np.zeros((48, 64, 3), np.uint8)
    bench.script = {3: lambda: switch(lambda: last, 0.49), 4: lambda: switch(lambda: last, 0.02)}
    bench.script[8] = lambda: switch(working, 0)
    output = dtamer(*command, *TEN_STEPS)
    assert [step.stale for step in bench.steps] == [False] * 3 + [True] * 4 + [False] * 3
    assert all(same_action(step.applied, bench.task.spec.actions.idle) for step in bench.steps[3:7])
    assert robot.calls[:8] == ["stop", *["apply"] * 3, *["stop"] * 4]
    assert "No fresh picture from the camera: idle.\nMoving again." in output


@pytest.mark.slow
def test_a_camera_that_stays_dead_ends_the_command(command, bench, refused):
    def die():
        bench.robot.on_read = lambda: None
        bench.robot.await_read()
        bench.now += 1

    bench.script = {3: die}
    assert "check its cable" in refused(*command)
    assert bench.robot.calls.count("apply") == 2 and ended_idle(bench.robot)


@pytest.mark.slow
@pytest.mark.parametrize("place", ["between steps", "in apply"])
def test_the_watchdog_stops_a_stalled_loop(place, every_kind, bench, dtamer):
    robot, stalls = bench.robot, []

    def stall(*_):
        if not stalls:
            assert robot.calls[-1] == "apply"
            bench.now += 0.5
            robot.await_stop()  # which only another thread can call now
            robot.await_read()
            stalls.append(place)

    if place == "in apply":
        robot.on_apply = stall
    else:
        bench.script = {4: stall}
    dtamer("run", "agent.npz", *ROBOT, *TEN_STEPS)
    assert stalls and robot.calls.count("apply") == 10


def test_the_watchdog_waits_500_ms_and_then_insists(bench, monkeypatch):
    monkeypatch.setattr(watchdog.Watchdog, "_watch", lambda self: None)
    tries = []
    dog = watchdog.Watchdog(lambda: tries.append(bench.now))
    for now, act in [(0, dog.feed), (0.499, None), (0.5, None), (0.6, None), (0.7, dog.rest)]:
        bench.now = now
        if act:
            act()
        assert 0 < dog.check() <= 0.5
    assert tries == [0.5, 0.6]


@pytest.mark.parametrize("place", ["apply", "camera", "bad frame", "bad answer"])
def test_a_fault_in_the_robot_stops_it_with_one_line(command, place, bench, refused):
    robot = bench.robot

    def fail(*_):
        raise OSError("the bus is down")

    def begin():
        if place in ("apply", "bad answer"):
            robot.on_apply = fail if place == "apply" else lambda action: "jump"
        else:
            cameras = [each for each in threading.enumerate() if each.name == "dtamer-camera"]
            robot.on_read = fail if place == "camera" else lambda: np.zeros((48, 64))
            for thread in cameras:
                thread.join(60)

    bench.script = {4: begin}
    line = refused(*command, *TEN_STEPS)
    bad_answer = "not all numbers" if bench.task.motion else "'jump'"
    cause = {"bad frame": "uint8", "bad answer": bad_answer}.get(place, "the bus is down")
    assert cause in line and len(bench.steps) == 3 and ended_idle(robot)
    assert command[0] == "run" or "is saved with" in line


@pytest.mark.parametrize("error", [ZeroDivisionError, SystemExit, KeyboardInterrupt])
def test_any_other_exception_stops_it(command, error, bench):
    def fail():
        raise error

    bench.script = {4: fail}
    CliRunner().invoke(main, command)
    assert len(bench.steps) == 3 and ended_idle(bench.robot)


@pytest.mark.skipif(os.name != "posix", reason="these are POSIX signals")
@pytest.mark.parametrize("name", ["INT", "TERM", "HUP", "QUIT", "TSTP", "USR1", "ALRM"])
def test_a_signal_stops_it_and_keeps_the_work(command, name, bench, dtamer):
    number = signal.Signals[f"SIG{name}"]

    def send():
        assert signal.getsignal(number) != signal.SIG_DFL  # which would end the tests
        signal.raise_signal(number)

    bench.script = {4: send}
    before = signal.signal(number, signal.SIG_DFL)
    try:
        output = dtamer(*command)
    finally:
        assert signal.signal(number, before) == signal.SIG_DFL
    assert "3 steps" in output or "3 frames" in output
    assert ended_idle(bench.robot)


@pytest.mark.skipif(os.name != "posix", reason="these are POSIX signals")
def test_a_signal_that_the_robot_handles_is_left_to_it(bench, dtamer):
    heard = []
    bench.script = {4: lambda: signal.raise_signal(signal.SIGUSR1)}
    before = signal.signal(signal.SIGUSR1, lambda *_: heard.append("it"))
    try:
        assert "Ran 10 steps" in dtamer("run", "agent.npz", *ROBOT, *TEN_STEPS)
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert heard == ["it"]


def test_it_is_idle_before_the_first_step_and_when_time_is_up(command, bench, dtamer):
    dtamer(*command, *TEN_STEPS)
    assert bench.robot.calls[0] == "stop" and ended_idle(bench.robot)
    assert bench.robot.calls.count("apply") == 10


@pytest.mark.slow
def test_a_program_that_exits_without_closing_leaves_it_idle():
    program = """if True:
        import types, numpy
        from dtamer.runtime.tasks.robot import RobotTask, task
        task.STALE_SECONDS = 1e9
        frame = numpy.zeros((8, 8), numpy.uint8)
        parts = {"camera": lambda: frame, "apply": print, "stop": lambda: print("stop")}
        RobotTask("robot", types.SimpleNamespace(actions=["idle", "go"], **parts)).apply(1)
    """
    output = subprocess.check_output([sys.executable, "-c", program], text=True, timeout=60)
    assert output.split()[:2] == ["stop", "go"] and output.split()[-1] == "stop"


def test_the_log_credits_the_action_that_the_robot_says_it_took(bench, dtamer):
    bench.robot.on_apply = lambda action: "right"
    dtamer("train", *ROBOT, *TEN_STEPS, "--out", "run")
    with Run(Path("run")) as run:
        assert [row.applied for _, row in run.steps()] == [2] * 10
