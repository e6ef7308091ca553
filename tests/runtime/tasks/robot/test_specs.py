"""Robots that decide slowly, have sensors or axes, or have no idle action."""

import numpy as np
import pytest

from dtamer.runtime import Axes
from dtamer.runtime.control.events import Kind
from dtamer.runtime.storage.runlog import Run

TRAIN = ["train", "--env", "robot.py:make", "--out", "run"]


def seconds(count):
    return ["--minutes", count / 60]


def freeze(bench, read=lambda: None):
    bench.robot.on_read = read
    bench.robot.await_read()
    bench.now += 0.51 if read() is None else 0


@pytest.mark.parametrize(
    "command", [TRAIN, ["record", *TRAIN[1:3]], ["run", "agent.npz", *TRAIN[1:3]]]
)
@pytest.mark.parametrize("rate", [0.2, 2])
def test_the_held_action_is_applied_twenty_times_a_second(command, rate, bench, dtamer):
    times = []
    bench.robot.on_apply = lambda action: times.append(bench.inbox.clock.now())
    dtamer(*command, "--rate", rate, *seconds(10))
    assert [step.t for step in bench.steps] == pytest.approx(np.arange(0, 10, 1 / rate))
    assert times == pytest.approx(np.arange(200) / 20)


def test_a_frame_that_goes_stale_between_decisions_stops_it_at_once(bench, dtamer):
    working, calls = bench.robot.on_read, bench.robot.calls
    bench.script = {5: lambda: freeze(bench), 15: lambda: freeze(bench, working)}
    dtamer(*TRAIN, "--rate", 0.2, *seconds(1))
    assert [(step.t, step.stale) for step in bench.steps] == [
        (0, False),
        (pytest.approx(0.2), True),
        (pytest.approx(0.7), False),
    ]
    assert calls[:6] == ["stop", *["apply"] * 4, "stop"] and calls.count("apply") == 10


@pytest.mark.slow
def test_the_watchdog_keeps_its_500_ms_between_decisions(bench, dtamer):
    def stall():
        bench.now += 0.5
        bench.robot.await_stop()
        bench.robot.await_read()
        stalls.append(len(bench.steps))

    stalls, bench.script = [], {9: stall}
    dtamer(*TRAIN, "--rate", 0.2, *seconds(1))
    assert stalls == [1]


@pytest.mark.slow
def test_a_key_a_release_and_a_veto_each_bring_a_decision_at_once(bench, dtamer):
    bench.script = {3: bench.send(Kind.GUIDE, 1), 5: bench.send(Kind.STOP, 1)}
    bench.script |= {7: bench.send(Kind.STOP, 0), 8: bench.send(Kind.RATE, 1)}
    bench.script[11] = lambda: setattr(bench.robot, "on_apply", lambda action: "right")
    bench.script[14] = bench.send(Kind.GUIDE, -1)
    dtamer(*TRAIN, "--rate", 0.2, *seconds(1))
    taken = [(step.applied, step.guided) for step in bench.steps[1:]]
    assert taken == [(1, True), (1, True), (2, False), (2, False)]
    with Run("run") as run:
        assert run.rates() == [(0, 0.2)]


@pytest.mark.slow
def test_with_no_idle_action_standing_still_is_credited_to_none(bench, dtamer):
    bench.robot.teach_idle, working = None, bench.robot.on_read
    bench.script = {3: lambda: freeze(bench), 6: lambda: freeze(bench, working)}
    dtamer(*TRAIN, *seconds(0.5))
    assert [step.stale for step in bench.steps].count(True) == 3
    dtamer("replay", "run", "--out", "again")
    with Run("run") as run:
        assert run.end.steps == 7 == bench.robot.calls.count("apply")


@pytest.mark.parametrize("observe", ["both", "state", "no camera"])
def test_axes_and_sensors(observe, bench, dtamer):
    robot, points = bench.robot, []
    robot.actions, robot.teach_rate = Axes({"speed": (-1, 1), "grip": (2, 3)}), 10
    robot.sensors, robot.teach_speed = lambda: {"range": len(points), "volts": 7.4}, 20
    robot.on_apply = lambda point: points.append(point) or point * [0.5, 1]
    flags = ["--observe", observe]
    if observe == "no camera":
        robot.camera, flags = None, []
    bench.script = {3: bench.send(Kind.GUIDE, 2)}
    dtamer(*TRAIN, *flags, *seconds(0.5))
    assert points[-1].tolist() == [1, 2] and len(points) == 10
    with Run("run") as run:
        last = [row for _, row in run.steps()][-1]
        assert (last.applied.tolist(), last.guided, run.sensors) == (
            [0.5, 2],
            1,
            ["range", "volts"],
        )
        assert last.inputs(run.settings["agent"]["features"])[1] == pytest.approx([8, 7.4])
    assert "Ran 5 steps" in dtamer("run", "run", *seconds(0.5))


def test_sensors_that_fall_silent_stop_it_and_bad_ones_end_the_run(bench, refused):
    readings = [[1.0]]
    bench.robot.camera, bench.robot.sensors = None, lambda: readings[-1]

    def fall_silent():
        readings.append(None)
        bench.now += 0.51

    bench.script = {3: fall_silent, 5: lambda: readings.append([np.nan])}
    assert "sensors() in robot.py:make returned has nan" in refused(*TRAIN)
    assert [step.stale for step in bench.steps] == [False, False, True, True]
    assert bench.robot.calls[-2:] == ["stop", "close"]


@pytest.mark.parametrize(
    ("flags", "remedy"), [(["--repeat", 2], "a lower --rate"), (["--observe", "both"], "sensors()")]
)
def test_what_a_robot_cannot_do_is_refused_before_it_moves(flags, remedy, bench, refused):
    assert remedy in refused(*TRAIN, *flags)
    assert "apply" not in bench.robot.calls


@pytest.mark.slow
def test_it_is_deployed_at_its_last_rate_and_never_left_for_over_50_ms(bench, dtamer):
    dtamer(*TRAIN, *seconds(0.1))
    dtamer("train", "--resume", "run", "--rate", 17, *seconds(0.1))
    dtamer("replay", "run", "--out", "again")
    times = []
    bench.robot.on_apply = lambda action: times.append(bench.inbox.clock.now())
    assert "Ran 17 steps" in dtamer("run", "again/agent.npz", *seconds(1))
    assert np.diff(times).max() <= 0.05


def test_sensors_in_another_order_are_refused(bench, dtamer, refused):
    bench.robot.sensors = lambda: {"left": 1, "right": 2}
    dtamer(*TRAIN, "--observe", "state", *seconds(0.1))
    bench.robot.sensors = lambda: {"right": 2, "left": 1}
    assert "give it as left, right" in refused("run", "run", *seconds(0.1))
