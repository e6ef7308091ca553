"""Axes that are positions, and the limit on every axis's speed."""

from pathlib import Path

import numpy as np
import pytest

from dtamer.runtime import Agent, Axes, InputError
from dtamer.runtime.control.events import Kind
from dtamer.runtime.storage.runlog import Run
from dtamer.trainer.export.policy import export_taught

ROBOT = ["--env", "robot.py:make"]
TRAIN = ["train", *ROBOT, "--out", "run"]
REST, LIFT_DOWN, LIFT_UP = range(3)  # guides
STEP = 5.0  # of lift, in 50 ms at the top speed


def seconds(count):
    return ["--minutes", count / 60]


def lifts(arm):
    return [pose[0] for _, pose in arm.sent]


def applied():
    with Run("run") as run:
        return np.array([row.applied for _, row in run.steps()])


@pytest.fixture
def arm(bench):
    return bench.become("arm")


@pytest.mark.parametrize("observe", ["state", "image"])
@pytest.mark.parametrize("rate", [2, 20])
def test_a_key_moves_it_from_where_it_is(observe, rate, arm, bench, dtamer):
    bench.script = {1: bench.send(Kind.GUIDE, LIFT_UP)}
    assert "speeds" in dtamer(*TRAIN, "--observe", observe, "--rate", rate, *seconds(1))
    assert lifts(arm) == pytest.approx([min(30 + STEP * k, 100) for k in range(20)])
    assert arm.pose[1] == 0.25 and (applied() == [1, 0]).all()


def test_a_stop_sends_no_pose_and_it_goes_on_from_where_it_was_put(arm, bench, dtamer):
    bench.script = {1: bench.send(Kind.GUIDE, LIFT_UP), 4: bench.send(Kind.STOP, 1)}
    bench.script |= {6: lambda: arm.pose.put(0, 33), 9: bench.send(Kind.STOP, 0)}
    dtamer(*TRAIN, *seconds(0.25))
    assert lifts(arm) == pytest.approx([30, 35, 40, 33, 38])
    assert arm.calls[:6] == ["stop", "apply", "apply", "apply", "stop", "apply"]


def wait(arm, bench, time, lift):
    def move():
        bench.now += time
        arm.pose[0] = lift
        arm.await_read()

    return move


def test_after_a_stall_it_is_not_snapped_back_to_its_last_command(arm, bench, dtamer):
    bench.script = {1: bench.send(Kind.GUIDE, LIFT_UP), 4: wait(arm, bench, 0.5, 33)}
    dtamer(*TRAIN, *seconds(0.25))
    assert lifts(arm) == pytest.approx([30, 35, 40, 33, 38])


@pytest.mark.parametrize("settled", [-50, 40], ids=["by hand", "a false reading"])
def test_a_pose_that_jumps_stops_it_until_that_has_settled(settled, arm, bench, dtamer):
    bench.script = {1: bench.send(Kind.GUIDE, LIFT_UP), 4: wait(arm, bench, 0, -50)}
    bench.script |= {5: wait(arm, bench, 0.4, -50), 6: wait(arm, bench, 0.11, settled)}
    dtamer(*TRAIN, *seconds(0.35))
    assert lifts(arm) == pytest.approx([30, 35, 40, settled, settled + STEP])
    assert arm.calls[:7] == ["stop", "apply", "apply", "apply", "stop", "stop", "apply"]


def test_an_arm_that_gives_way_is_not_followed_down(arm, dtamer):
    arm.follow = lambda pose: pose - [32, 0]
    dtamer(*TRAIN, *seconds(0.3))
    assert lifts(arm) == [30]


def test_an_arm_that_sags_does_not_drift(arm, bench, dtamer):
    arm.follow = lambda pose: pose - [6, 0.1]
    bench.script = {1: bench.send(Kind.GUIDE, REST)}
    dtamer(*TRAIN, *seconds(2))
    assert lifts(arm) == [30] * 40


def test_a_blocked_arm_does_not_wind_up(arm, bench, dtamer):
    arm.follow = lambda pose: np.minimum(pose, 40)
    bench.script = {1: bench.send(Kind.GUIDE, LIFT_UP), 41: bench.send(Kind.GUIDE, LIFT_DOWN)}
    dtamer(*TRAIN, *seconds(2.2))
    assert max(lifts(arm)) == pytest.approx(56) and arm.pose[0] < 40


def test_a_pose_that_the_robot_says_it_took_gets_the_credit(arm, bench, dtamer):
    arm.on_apply = arm.follow = lambda pose: np.minimum(pose, 37.5)
    bench.script = {1: bench.send(Kind.GUIDE, LIFT_UP)}
    dtamer(*TRAIN, *seconds(0.25))
    assert applied()[1:, 0] == pytest.approx([1, 0.5, 0, 0], abs=1e-5)


def test_axes_that_are_left_out_stay_where_they_are(arm, dtamer):
    arm.teach_idle = [0, 1]
    dtamer("record", *ROBOT, "--actions", "grip", *seconds(1))
    assert set(lifts(arm)) == {30} and np.ptp([pose[1] for _, pose in arm.sent]) > 0


def test_only_the_listed_axes_are_positions(arm, bench, dtamer):
    arm.teach_relative, arm.sensors = ["lift"], lambda: {"lift": arm.pose[0]}
    bench.script = {1: lambda: bench.inbox.put(Kind.GUIDE, "test", 0, point=np.float32([-1, 0.06]))}
    dtamer(*TRAIN, *seconds(0.25))
    sent = np.array([pose for _, pose in arm.sent])
    assert pytest.approx(np.array([[30, 25, 20, 15, 10], [0, 0.025, 0.05, 0.06, 0.06]])) == sent.T


def test_an_arm_that_rests_outside_its_bounds_is_led_in(arm, bench, dtamer):
    arm.pose[0], bench.script = 112, {1: bench.send(Kind.GUIDE, LIFT_UP)}
    dtamer(*TRAIN, *seconds(0.25))
    assert lifts(arm) == pytest.approx([112, 107, 102, 100, 100])


@pytest.mark.parametrize("rate", [2, 20])
def test_a_source_can_guide_by_a_target_pose(rate, arm, bench, dtamer):
    def lead():
        bench.inbox.put(Kind.GUIDE, "test", 0, point=bench.task.towards([-20, 0.5]))

    bench.script = dict.fromkeys(range(100), lead)
    dtamer(*TRAIN, "--rate", rate, *seconds(1.5))
    assert arm.pose == pytest.approx([-20, 0.5], abs=1e-3) and min(lifts(arm)) >= -20
    shown = bench.task.towards([12, 0.5], start=[10, 0.5])
    assert shown == pytest.approx([2 * rate / 100, 0], abs=1e-6)


@pytest.mark.parametrize("names", [("lift", "grip"), ("Lift", "GRIP")])
@pytest.mark.parametrize("command", [TRAIN, ["record", *ROBOT], ["play", *ROBOT]])
def test_it_asks_what_a_sensor_of_an_axiss_name_reads(command, names, arm, refused):
    del arm.teach_relative
    arm.pose_names = names
    line = refused(*command)
    assert "lift" in line and " --relative" in line and "--no-relative" in line
    assert not arm.sent


@pytest.mark.parametrize(("flag", "low"), [("--relative", -1), ("--no-relative", -100)])
def test_the_answer_is_kept_with_the_agent(flag, low, arm, dtamer, refused):
    del arm.teach_relative
    dtamer(*TRAIN, flag, *seconds(0.1))
    dtamer("train", "--resume", "run", *seconds(0.1))
    dtamer("run", "run", *seconds(0.1))
    assert Agent.load("run").actions["lift"][0] == low
    other = "--no-relative" if flag == "--relative" else "--relative"
    assert "leave" in refused("run", "run", other)


@pytest.mark.parametrize(
    ("change", "remedy"),
    [
        ({"sensors": lambda: {"lift": 0}}, "no sensor reads grip"),
        ({"sensors": None}, "no sensor reads lift"),
        ({"sensors": lambda: {"lift": 2048, "grip": 0}}, "same units"),
        ({"teach_relative": "lift"}, "a list of its axes"),
        ({"teach_speed": 0}, "share of its range"),
        ({"teach_speed": float("nan")}, "share of its range"),
        ({"actions": ("idle", "up")}, "named actions"),
    ],
)
def test_what_it_cannot_know_is_refused_before_it_moves(change, remedy, arm, refused):
    vars(arm).update(change)
    assert remedy in refused(*TRAIN, "--relative") and not arm.sent


@pytest.mark.parametrize("declared", [True, None])
def test_an_agent_with_absolute_actions_goes_to_its_pose_slowly(declared, arm, dtamer):
    arm.teach_relative = declared
    Agent("vector", arm.actions, idle=[-40, 0.25]).save("old.npz")
    dtamer("run", "old.npz", *ROBOT, *seconds(1))
    assert lifts(arm) == pytest.approx([max(30 - STEP * k, -40) for k in range(20)], abs=1e-3)


def test_an_agent_with_absolute_actions_never_begins_with_a_jump(arm, dtamer, refused):
    Agent("vector", arm.actions, idle=[-40, 0.25]).save("old.npz")
    command, arm.pose[0] = ["run", "old.npz", *ROBOT, *seconds(0.15)], 145
    dtamer(*command)
    arm.pose[0] = 400
    assert "same units" in refused(*command)
    arm.sensors = lambda: [30, 0.25]
    assert "no sensor reads lift" in refused(*command)
    assert lifts(arm) == pytest.approx([145, 140, 135])


def test_speeds_are_never_taken_for_poses(arm, dtamer, refused):
    arm.actions = Axes({"lift": (-100, 100), "grip": (-1, 1)})
    assert "stays where it is" in refused(*TRAIN, "--idle", "0,0.5")
    dtamer(*TRAIN, "--observe", "image", *seconds(0.1))
    export_taught(Path("run"), Path("policy.onnx"), (said := []).append)
    assert "gives speeds" in said[0]
    arm.teach_relative = ["lift"]
    for taught in ("run", "policy.onnx"):
        assert "other positions" in refused("run", taught, *seconds(0.1))
        with pytest.raises(InputError, match="nan"):
            Agent.load(taught).predict({"image": arm.on_read(), "sensors": [np.nan, 0]})


@pytest.mark.parametrize(("rate", "credited"), [(20, [0, 0.05, 0.1]), (2, [0.45, 0.95, 1])])
def test_a_wheel_gathers_speed_and_credit_goes_to_that(rate, credited, bench, dtamer):
    bench.robot.actions, bench.robot.sensors = Axes({"wheel": (-1, 1)}), lambda: [0]
    bench.script = {1: bench.send(Kind.GUIDE, 2)}
    dtamer(*TRAIN, "--rate", rate, *seconds(3 / rate))
    assert applied()[:, 0] == pytest.approx(credited, abs=1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_no_axis_outruns_its_limit_whatever_happens(seed, arm, bench, dtamer):
    rng = np.random.default_rng(seed)
    arm.teach_relative, speed = seed < 6, [0.5, 0.5, 0.2, 2.0][seed % 4]
    if speed != 0.5:
        arm.teach_speed = speed
    rate, name = rng.choice([1, 7, 20, 60]), ["train", "record", "agent", "policy"][seed // 3 % 4]
    if name in ("agent", "policy"):
        dtamer(*TRAIN, "--rate", rate, *seconds(0.1))
    if name == "policy":
        dtamer("export", "run", "--out", "policy.onnx")
    commands = {"train": TRAIN, "record": ["record", *ROBOT], "agent": ["run", "run"]}

    def meddle():
        match rng.integers(12):
            case 0:
                bench.inbox.put(Kind.STOP, "test", 1)
            case 1 | 2 | 3:
                bench.inbox.put(Kind.STOP, "test", 0)
            case 4 | 5:
                bench.inbox.put(Kind.GUIDE, "test", rng.integers(-1, 5))
            case 6:
                bench.now += rng.uniform(0, 0.2)  # a stall
                arm.await_read() if rng.random() < 0.3 else None

    arm.sent.clear()
    arm.pose[:], bench.polls = (30, 0.25), 0
    bench.script = dict.fromkeys(range(10_000), meddle)
    dtamer(*commands.get(name, ["run", "policy.onnx"]), "--rate", rate, *seconds(3))
    times, poses = map(np.array, zip(*arm.sent, strict=True))
    assert poses[0].tolist() == [30, 0.25] and np.ptp(poses, axis=0).any()
    assert (abs(np.diff(poses, axis=0)) / [200, 1] <= speed * np.diff(times)[:, None] + 1e-6).all()
    assert (abs(np.diff(poses, axis=0)) / [200, 1] <= speed * 0.1 + 1e-6).all()
    assert (poses >= [-100, 0]).all() and (poses <= [100, 1]).all()
