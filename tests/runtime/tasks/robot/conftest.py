"""A robot on the bench: the real camera thread, watchdog and loop, under clocks that tests turn."""

import base64
import io
import sys
import threading
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest
from PIL import Image

from dtamer.runtime import Agent, Axes
from dtamer.runtime.activities import deploy
from dtamer.runtime.activities import teach as session
from dtamer.runtime.control.clock import VirtualClock
from dtamer.runtime.control.events import Watcher
from dtamer.runtime.display.status import Status
from dtamer.runtime.display.statusline import Commentary
from dtamer.runtime.tasks.robot import camera, lerobot, sensors, task, watchdog
from dtamer.runtime.userscode import import_file

EXAMPLES = Path(__file__).parents[4] / "examples"
PATIENCE = 60  # real seconds, for another thread to get its turn


class Robot:
    actions = ("idle", "left", "right")

    def __init__(self):
        self.calls, self.stopped = [], threading.Event()
        self.on_apply = lambda action: None
        self.on_read = lambda: self.rng.integers(0, 256, (48, 64, 3), np.uint8)
        self.rng, self._reads = np.random.default_rng(0), threading.Semaphore(0)

    def camera(self):
        self._reads.release()
        return self.on_read()

    def apply(self, action):
        self.calls.append("apply")
        self.stopped.clear()
        return self.on_apply(action)

    def stop(self):
        self.calls.append("stop")
        self.stopped.set()

    def close(self):
        self.calls.append("close")

    def await_read(self):
        """Return once a read that began after this call has been dealt with."""
        while self._reads.acquire(blocking=False):
            pass
        assert self._reads.acquire(timeout=PATIENCE) and self._reads.acquire(timeout=PATIENCE)

    def await_stop(self):
        assert self.stopped.wait(PATIENCE)


class Arm(Robot):
    """Its joints go at once to where they are sent, unless a test changes `follow`."""

    actions, pose_names = Axes({"lift": (-100, 100), "grip": (0, 1)}), ("lift", "grip")

    def __init__(self, bench):
        super().__init__()
        self.teach_relative, self.pose, self.follow = True, np.array([30, 0.25]), np.array
        self.sent, self._bench = [], bench

    def sensors(self):
        return dict(zip(self.pose_names, self.pose, strict=True))

    def apply(self, action):
        assert action.dtype == np.float32
        self.sent.append((self._bench.motion_time(), action))
        self.pose = self.follow(action)
        return super().apply(action)


def relative_arm(bench, kind=Arm):
    agent = Agent("encoders/any.onnx", Axes(dict.fromkeys(kind.actions, (-1, 1))))
    agent.origin = {"options": {"relative": True}}
    agent.save("agent.npz")
    return kind(bench)


class UnderLeRobot(Arm):
    """The same arm, with LeRobot's interface and our adapter between dtamer and its parts."""

    actions = Axes({f"{name}.pos": bounds for name, bounds in Arm.actions.items()})

    def __init__(self, bench):
        super().__init__(bench)
        self._applying, arm = None, super()

        def observe():
            if threading.current_thread().name == "dtamer-camera":
                self._frame = arm.camera()
            if self._frame is None:
                raise TimeoutError
            return dict(zip(self.actions, self.pose, strict=True)) | {"front": self._frame}

        def send(goal):
            if self._applying is threading.current_thread():
                return arm.apply(np.float32([*goal.values()]))

        features = {"observation_features": {"front": (48, 64, 3)}, "teach_bounds": self.actions}
        parts = {"get_observation": observe, "send_action": send, "disconnect": arm.close}
        parts |= {"is_connected": True, "is_calibrated": True, **features}
        self._adapter = lerobot.LeRobot(SimpleNamespace(action_features=self.actions, **parts))
        self._frame = self.on_read()
        self.camera, self.sensors = self._adapter.camera, self._adapter.sensors
        self.close = self._adapter.close

    def apply(self, action):
        self._applying = threading.current_thread()
        try:
            return self._adapter.apply(action)
        finally:
            self._applying = None

    def await_read(self):
        if not self._applying:  # the camera is read with the bus, which apply then holds
            super().await_read()

    def stop(self):
        self._adapter.stop()
        super().stop()


class OverRos(Robot):
    """The same rover, with the ROS example between dtamer and its parts. Its link is at once."""

    def __init__(self):
        super().__init__()
        self._example = example = import_file(EXAMPLES / "ros2_base.py")
        example.roslibpy, example.perf_counter = MagicMock(), lambda: 0
        example.reactor = SimpleNamespace(callFromThread=lambda call, ping: call(ping))
        example.MOVES["idle"] = 0.1, 0  # so that each zero is a stop
        self._base, self._sent, self._last = example.make(), threading.local(), (None, 0)
        link = SimpleNamespace(send_ros_message=self._hear, sendPing=self._base.on_pong)
        link.send_close = super().close
        self._base.on_connect(link)
        self.close = self._base.close

    def _hear(self, message):
        self._sent.speeds = message["msg"]["linear"]["x"], message["msg"]["angular"]["z"]

    def camera(self):
        if getattr(frame := super().camera(), "dtype", None) != np.uint8:
            return frame
        stamp = self._last[1] + (not np.array_equal(frame, self._last[0]))
        self._last = frame, stamp
        Image.fromarray(frame).save(file := io.BytesIO(), "BMP")
        header = {"stamp": {"sec": stamp, "nanosec": 0}}
        self._base.on_image({"header": header, "data": base64.b64encode(file.getvalue())})
        return self._base.camera()

    def apply(self, action):
        assert self._base.apply(action) == action
        assert self._sent.speeds == self._example.MOVES[action]
        return super().apply(action)

    def stop(self):
        self._sent.speeds = None
        self._base.stop()
        if self._sent.speeds == (0, 0):
            super().stop()


# Each makes a robot for the bench, and the agent.npz that runs it. test_safety.py tries them all.
KINDS = {"rover": lambda bench: Robot(), "arm": relative_arm}
KINDS["lerobot"] = lambda bench: relative_arm(bench, UnderLeRobot)
KINDS["ros"] = lambda bench: OverRos()


class Bench(Watcher):
    """Stands in for the feedback sources. At its nth poll, it calls `script[n]`."""

    def __init__(self):
        self.robot, self.now = Robot(), 100.0  # the camera's time
        self.script, self.steps, self.polls = {}, [], 0
        self.inbox = self.task = None

    def become(self, kind):
        self.robot = KINDS[kind](self)
        return self.robot

    def motion_time(self):
        """The watchdog's time, by which axes move."""
        return self.now + (self.inbox.clock.now() if self.inbox else 0)

    def open(self, names, inbox, task, agent, until, **options):
        self.inbox, status = inbox, Status(inbox, task, agent, until)
        self.task = task
        return nullcontext([self, status, Commentary(status)])

    def send(self, kind, value=0.0):
        return lambda: self.inbox.put(kind, "test", value)

    def poll(self):
        self.polls += 1
        assert self.polls < 10_000, "the loop is held for ever"
        self.script.get(self.polls, lambda: None)()

    def on_step(self, step):
        self.steps.append(step)


@pytest.fixture
def files(tmp_path, monkeypatch):
    """A folder with an encoder for no particular task, and an untaught agent."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])  # opening a robot's file adds its folder
    encoder = (Path(__file__).parents[3] / "formats" / "encoder-v1.onnx").read_bytes()
    made_for = b'"dtamer/Catch-v0"'
    Path("encoders").mkdir()
    Path("encoders/any.onnx").write_bytes(encoder.replace(made_for, b"null".ljust(len(made_for))))
    Agent("encoders/any.onnx", Robot.actions, learner="paper").save("agent.npz")


@pytest.fixture(params=KINDS)
def every_kind(request, bench):
    bench.become(request.param)


@pytest.fixture
def bench(files, monkeypatch):
    """`--env robot.py:make` opens `bench.robot`."""
    bench = Bench()
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")  # so that nobody is asked to show it the room
    monkeypatch.setitem(sys.modules, "workbench", bench)
    Path("robot.py").write_text("import workbench\n\ndef make():\n    return workbench.robot\n")
    for module in (camera, sensors, task):
        monkeypatch.setattr(module, "time", SimpleNamespace(perf_counter=lambda: bench.now))
    monkeypatch.setattr(lerobot, "FRAME_SECONDS", 0)
    monkeypatch.setattr(watchdog, "time", SimpleNamespace(perf_counter=bench.motion_time))
    for module in (deploy, session):
        monkeypatch.setattr(module, "RealClock", VirtualClock)
        monkeypatch.setattr(module, "open_sources", bench.open)
    return bench
