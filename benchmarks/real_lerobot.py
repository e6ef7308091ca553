"""examples/lerobot_arm.py with LeRobot's own classes, on a mocked bus and camera.

Only the serial port (rustypot's Bus) and cv2.VideoCapture are replaced. See real_lerobot.sh.
"""

import json
import os
import sys
import tempfile
import threading
import time
from collections import defaultdict
from importlib.metadata import version
from pathlib import Path

HOME = Path(tempfile.mkdtemp())
os.environ |= {"HF_LEROBOT_CALIBRATION": str(HOME), "XDG_STATE_HOME": str(HOME)}

import cv2  # noqa: E402
import numpy as np  # noqa: E402
import rustypot  # noqa: E402

from dtamer.cli.main import main  # noqa: E402
from dtamer.runtime.storage.runlog import Run  # noqa: E402

EXAMPLE = Path(__file__).resolve().parents[1] / "examples" / "lerobot_arm.py"
MOTORS = ["shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper"]
LOW, HIGH = np.array([700, 800, 900, 850, 0, 2000]), np.array([3400, 3200, 3100, 3250, 4095, 3450])
REST = LOW + (HIGH - LOW) * np.array([0.5, 0.02, 0.98, 0.7, 0.5, 0.05])
SHOWN = LOW + (HIGH - LOW) * np.array([0.2, 0.6, 0.3, 0.4, 0.7, 0.9])
STEPS_A_SECOND = 3000  # of a servo
BUTTONS = "import sys\ndef make(stop, release): sys.modules['__main__'].act(stop, release)\n"

buses, marks, frozen = {}, {}, threading.Event()


class Bus:
    """Six STS3215 servos. Two calls at once would garble a real port, and are counted."""

    def __init__(self, port, *_):
        buses[port], self.registers = self, defaultdict(int)
        self.pose, self.goal, self.at = REST.copy(), REST.copy(), time.perf_counter()
        self.goals, self.torque, self.busy, self.clashes = [], False, threading.Lock(), 0
        for index in range(6):
            self.registers[index + 1, "model_number"] = rustypot.find_model("sts3215")[0]
            self.registers[index + 1, "min_position_limit"] = int(LOW[index])
            self.registers[index + 1, "max_position_limit"] = int(HIGH[index])

    def transfer(self):
        self.clashes += self.busy.locked()
        with self.busy:
            time.sleep(0.001)
            reach = STEPS_A_SECOND * -(self.at - (now := time.perf_counter())) * self.torque
            self.pose, self.at = self.pose + (self.goal - self.pose).clip(-reach, reach), now

    def read_register_with_error(self, motor, name, retries):
        position = name == "present_position"
        return round(self.pose[motor - 1]) if position else self.registers[motor, name], 0

    def write_register_with_error(self, motor, name, value, retries):
        self.registers[motor, name] = value
        return 0

    def sync_read_register_with_error(self, motors, name, retries):
        self.transfer()
        return [self.read_register_with_error(motor, name, retries) for motor in motors]

    def sync_write_register(self, motors, name, values, retries):
        assert name == "goal_position" and motors == [1, 2, 3, 4, 5, 6]
        self.transfer()
        self.goal = np.array(values, float)
        self.goals.append((self.at, self.goal))

    def set_torque(self, motors, enabled, retries):
        self.torque = enabled

    def close(self):
        pass


class Capture:
    """A still scene, at 30 frames a second."""

    def __init__(self, *_):
        self.settings = defaultdict(float)

    def set(self, setting, value):
        self.settings[setting] = value
        return True

    def get(self, setting):
        return self.settings[setting]

    def read(self):
        time.sleep(1 / 30)
        while frozen.is_set():
            time.sleep(0.01)
        return True, np.full((480, 640, 3), 90, np.uint8)

    def isOpened(self):
        return True

    def release(self):
        pass


def act(stop, release):
    """What the person does, and what happens to the camera, with the seconds before each."""

    def show():
        buses["/dev/ttyACM1"].pose = SHOWN

    script = [(2, "release", release), (2, "show", show), (1.95, "shown", int), (2, "stop", stop)]
    script += [(1, "go on", release), (1, "freeze", frozen.set), (2, "thaw", frozen.clear)]

    def perform():
        for seconds, name, deed in script:
            time.sleep(seconds)
            marks[name] = time.perf_counter(), buses["/dev/ttyACM0"].pose
            deed()
        threading.Event().wait()

    threading.Thread(target=perform, daemon=True).start()


def check():
    rustypot.Bus, cv2.VideoCapture = Bus, Capture
    limits = zip(MOTORS, LOW.tolist(), HIGH.tolist(), strict=True)
    calibration = {
        name: dict(id=index, drive_mode=0, homing_offset=0, range_min=low, range_max=high)
        for index, (name, low, high) in enumerate(limits, 1)
    }
    for file in ("robots/so_follower/my_follower.json", "teleoperators/so_leader/my_leader.json"):
        (HOME / file).parent.mkdir(parents=True)
        (HOME / file).write_text(json.dumps(calibration))
    os.chdir(HOME)
    Path("buttons.py").write_text(BUTTONS)
    flags = "--observe state --feedback buttons.py --headless --minutes 0.2 --out run"
    main(["train", "--env", str(EXAMPLE), *flags.split()], standalone_mode=False)

    arm = buses["/dev/ttyACM0"]
    times, goals = map(np.array, zip(*arm.goals, strict=True))
    shares = (goals - LOW) / (HIGH - LOW)
    fastest = max(np.ptp(shares[(times >= t) & (times <= t + 1)], axis=0).max() for t in times)
    with Run(Path("run")) as run:
        guided = sum(row.guided for _, row in run.steps())

    def sent(first, after, last):
        return int(((times > marks[first][0] + after) & (times < marks[last][0])).sum())

    off = (abs(marks["shown"][1] - SHOWN) / (HIGH - LOW)).max()
    results = {
        "nothing is sent before the release": times[0] > marks["release"][0],
        "the first goal is the pose": abs(goals[0] - REST).max() <= 2,
        "every goal is in the calibrated range": ((goals >= LOW - 1) & (goals <= HIGH)).all(),
        f"a joint crossed at most {fastest:.2f} of its range in a second": fastest <= 0.53,
        f"the leader guided {guided} steps, to within {off:.1%} of its pose": off < 0.02,
        "a stop sends one goal, and then none": sent("stop", 0.2, "go on") == 0,
        "a frozen camera stops it": sent("freeze", 0.8, "thaw") == 0,
        "it goes on when the camera does": times[-1] > marks["thaw"][0] + 1,
        "no two calls shared the bus": arm.clashes == 0,
        "it is left holding, and the leader loose": arm.torque and not buses["/dev/ttyACM1"].torque,
    }
    print(f"LeRobot {version('lerobot')}, on a mocked bus:")
    for claim, holds in results.items():
        print("ok    " if holds else "FAILED", claim)
    return all(results.values())


if __name__ == "__main__":
    sys.exit(not check())
