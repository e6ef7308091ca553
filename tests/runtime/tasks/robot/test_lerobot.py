"""LeRobot's robots and leader arms, by a stand-in. benchmarks/real_lerobot.sh tries the real ones.

test_safety.py holds the adapter to the safety rules too.
"""

import enum
import math
import threading
from contextlib import closing, contextmanager, suppress
from types import SimpleNamespace

import numpy as np
import pytest

from dtamer.runtime import InputError, feedback
from dtamer.runtime.activities import deploy
from dtamer.runtime.activities import teach as session
from dtamer.runtime.control.events import Kind
from dtamer.runtime.tasks import open_task
from dtamer.runtime.tasks.robot.lerobot import LeRobot

Mode = enum.Enum("Mode", {name: name for name in ("degrees", "range_m100_100", "range_0_100")})
JOINTS = "pan.pos", "gripper.pos"
ROBOT = ["--env", "robot.py:make"]


class Device:
    """A follower or a leader, whose servos go half of the way to each goal."""

    def __init__(self, mode="degrees", **cameras):
        modes = {"pan": Mode(mode), "gripper": Mode.range_0_100}
        motors = {name: SimpleNamespace(norm_mode=each) for name, each in modes.items()}
        self.bus, self.frames = SimpleNamespace(motors=motors), cameras
        self.calibration = dict.fromkeys(motors, SimpleNamespace(range_min=1000, range_max=2365))
        self.action_features = dict.fromkeys(JOINTS, float)
        self.observation_features = self.action_features | {n: f.shape for n, f in cameras.items()}
        self.is_connected, self.is_calibrated = False, True
        self.pose, self.goals = np.array([-20.0, 10.0]), []

    def connect(self, calibrate=True):
        assert not (calibrate or self.is_connected)
        self.is_connected = True

    def disconnect(self):
        assert self.is_connected
        self.is_connected = False

    def get_action(self):
        assert self.is_connected
        return dict(zip(JOINTS, self.pose.tolist(), strict=True))

    def get_observation(self):
        return self.get_action() | self.frames

    def send_action(self, action):
        assert self.is_connected and tuple(action) == JOINTS
        self.goals.append(goal := np.array([*action.values()]))
        self.pose = (self.pose + goal) / 2
        return action


@pytest.mark.parametrize(
    ("mode", "given", "pan"),
    [
        ("degrees", {}, (-60, 60)),
        ("range_m100_100", {}, (-100, 100)),
        ("degrees", {"pan.pos": (-30, 0)}, (-30, 0)),
    ],
)
def test_its_joints_and_bounds_are_read_from_it(mode, given, pan):
    arm = Device(mode)
    arm.teach_bounds, arm.teach_rate = given, 5
    with closing(open_task(arm, 0)) as task:
        assert dict(task.controls.axes) == {"pan.pos": pan, "gripper.pos": (0, 100)}
        assert task.observe().tolist() == [-20, 10] and task.spec.pace.rate == 5
        assert not arm.goals
        task.apply(np.ones(2, np.float32))
        assert arm.goals[0].tolist() == [-20, 10]
    assert not arm.is_connected


@pytest.mark.parametrize(
    ("mistake", "remedy"),
    [
        ("arm.is_calibrated = False", "lerobot-calibrate"),
        ("leader.is_calibrated = False", "lerobot-calibrate"),
        ("arm.action_features['x.vel'] = float", "x.vel of"),
        ("del arm.bus", 'teach_bounds = {"pan.pos"'),
        ("arm.teach_bounds = {'pan': (0, 1)}", "teach_bounds names pan"),
        ("leader.bus.motors['pan'].norm_mode = Mode.range_m100_100", "the same use_degrees"),
        ("leader.action_features = {'delta_x': float}", "the same joints"),
        ("leader.connect = lambda calibrate: open('/no/ttyACM1')", "/no/ttyACM1"),
    ],
)
def test_a_mistake_gets_one_line_and_moves_nothing(mistake, remedy, bench, refused):
    bench.robot = arm, leader = Device(), Device()
    exec(mistake)
    assert remedy in refused("train", *ROBOT)
    assert not (arm.goals or arm.is_connected or leader.is_connected)


@pytest.mark.parametrize("calibrated", [True, False])
def test_no_arm_is_dropped_as_it_is_disconnected(calibrated):
    pair, limp = Device(), []
    pair.left_arm, pair.is_calibrated = Device(), calibrated
    for arm in (arms := (pair, pair.left_arm)):
        arm.config = SimpleNamespace(disable_torque_on_disconnect=True)
    pair.disconnect = lambda: limp.extend(arm.config.disable_torque_on_disconnect for arm in arms)
    with suppress(InputError):
        open_task(pair, 0).close()
    assert limp == [False, False]


def test_a_stop_holds_it_where_it_is_once_even_if_its_camera_has_died():
    with closing(LeRobot(arm := Device())) as robot:
        robot.apply(np.array([0, 20]))
        for _ in range(3):
            robot.stop()
            arm.pose -= 1  # it sags
        assert np.array(arm.goals).tolist() == [[0, 20], [-10, 15]]
        last = [*robot.sensors().values()]
        robot.apply(np.array([0, 20]))
        arm.get_observation = lambda: 1 / 0
        robot.stop()
        assert arm.goals[-1].tolist() == last


def test_a_stop_shares_the_bus_with_no_other_call(monkeypatch):
    monkeypatch.setattr("dtamer.runtime.tasks.robot.lerobot.BUS_SECONDS", 60)
    with closing(LeRobot(arm := Device())) as robot:
        stop, send = threading.Thread(target=robot.stop), arm.send_action

        def send_slowly(action):
            arm.send_action = send
            stop.start()
            stop.join(0.05)
            assert not arm.goals
            return send(action)

        arm.send_action = send_slowly
        robot.apply(np.array([0, 20]))
        stop.join()
        assert np.array(arm.goals).tolist() == [[0, 20], [-10, 15]]


def test_its_cameras_are_side_by_side_and_each_must_be_fresh(bench):
    top, wrist = np.zeros((8, 6, 3), np.uint8), np.ones((4, 5, 3), np.uint8)
    arm = Device(top=top, wrist=wrist, depth=np.zeros((8, 6, 1), np.uint16))
    arm.cameras = {"top": SimpleNamespace(latest_timestamp=1.0)}
    with closing(LeRobot(arm)) as robot:
        picture, _ = robot.camera()
        assert picture.shape == (8, 11, 3) and picture[:4, 6:].all() and not picture[:, :6].any()
        wrist += 1
        assert robot.camera() is None
        arm.cameras["top"].latest_timestamp = 2.0  # of a still scene
        assert robot.camera() is not None
        arm.cameras["top"].latest_timestamp = 3.0
        assert robot.camera() is None


@pytest.fixture
def led(bench, monkeypatch):
    """An arm and its leader, with the bench's script in place of a user's buttons."""

    @contextmanager
    def open_sources(names, *arguments, **options):
        bench.inbox, bench.task = arguments[:2]
        with feedback.open_sources(["b.py"], *arguments, **options | {"headless": True}) as sources:
            yield sorted(sources, key=lambda source: source is not bench)  # its moves come first

    bench.can_release = True
    monkeypatch.setattr(feedback, "Buttons", lambda *_: bench)
    for module in (deploy, session):
        monkeypatch.setattr(module, "open_sources", open_sources)
    bench.robot = Device(), Device()
    return bench.robot


@pytest.mark.parametrize("seed", range(3))
def test_a_leader_takes_over_within_the_speed_limit_and_lets_go_when_still(
    seed, led, bench, dtamer
):
    (arm, leader), rng = led, np.random.default_rng(seed)
    target, seen = rng.uniform([10, 50], [45, 85]), {}

    def move(to):
        return lambda: setattr(leader, "pose", np.array(to))

    bench.script = {2: move([50, 90]), 5: bench.send(Kind.STOP, 0), 8: move([51, 91])}
    bench.script |= {25: move(target * [-1, 0]), 30: move(target)}
    bench.script[69] = lambda: seen.update(pose=arm.pose)
    dtamer("train", *ROBOT, "--minutes", 4 / 60, "--seed", seed, "--out", "run")
    guided = [index for index, step in enumerate(bench.steps) if step.guided]
    assert guided in ([*range(20, 65)], [*range(20, 66)])  # until 2 s after its last move
    assert seen["pose"] == pytest.approx(target, abs=0.5)
    assert (abs(np.diff(arm.goals[:-1], axis=0)) <= np.array([120, 100]) * 0.5 / 20 + 1e-4).all()
    assert not leader.goals and not leader.is_connected


def test_a_stop_ends_a_takeover(led, bench, dtamer):
    bench.script = {1: bench.send(Kind.STOP, 0), 3: lambda: led[1].pose.__iadd__(30)}
    bench.script |= {6: bench.send(Kind.STOP, 1), 9: bench.send(Kind.STOP, 0)}
    dtamer("train", *ROBOT, "--minutes", 0.5 / 60)
    assert [step.guided for step in bench.steps] == [False] * 2 + [True] * 3 + [False] * 5


def test_a_leader_that_fails_ends_the_command_with_the_arm_held(led, bench, refused):
    arm, leader = led
    bench.script = {1: bench.send(Kind.STOP, 0), 9: lambda: leader.pose.fill(math.nan)}
    assert "the leader's pose" in refused("train", *ROBOT)
    assert arm.goals[-1] == pytest.approx(arm.pose) and not arm.is_connected
