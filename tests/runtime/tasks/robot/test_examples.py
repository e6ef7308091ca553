import ctypes.util
import re
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from gpiozero import Device
from gpiozero.pins.mock import MockFactory, MockPWMPin

from dtamer.runtime import Agent
from dtamer.runtime.control.events import Kind
from dtamer.runtime.tasks import open_task
from dtamer.runtime.tasks.robot import camera

EXAMPLES = Path(__file__).parents[4] / "examples"
PI_ROVER, SIM_ROVER = EXAMPLES / "pi_rover.py", EXAMPLES / "sim_rover.py"
IDLE, FORWARD, LEFT, RIGHT = [0, 0, 0, 0], [0.4, 0, 0.4, 0], [0, 0.4, 0.4, 0], [0.4, 0, 0, 0.4]

needs_opengl = pytest.mark.skipif(
    sys.platform == "linux" and not ctypes.util.find_library("EGL"), reason="needs libegl1"
)


@pytest.fixture
def pins(bench, monkeypatch):
    """Reads the power on each mock pin. The bench's camera stands in for camera 0."""
    start = camera.Camera.__init__
    monkeypatch.setattr(camera.Camera, "__init__", lambda self, _: start(self, bench.robot.camera))
    with closing(MockFactory(pin_class=MockPWMPin)) as factory:
        monkeypatch.setattr(Device, "pin_factory", factory)
        yield lambda: [factory.pin(number).state for number in (17, 18, 22, 23)]


def python(*arguments):
    """In a process of its own, as OpenGL may not share one with torch and SDL."""
    command = [sys.executable, *map(str, arguments)]
    return subprocess.check_output(command, text=True, timeout=300)


def test_the_pi_rover_drives_its_pins(pins):
    with closing(open_task(str(PI_ROVER), 0)) as task:
        for action, power in enumerate([IDLE, FORWARD, LEFT, RIGHT]):
            task.apply(action)
            assert pins() == power
    assert pins() == IDLE


def test_the_stop_key_cuts_the_pi_rovers_pins(pins, bench, dtamer):
    Agent("encoders/any.onnx", ["stop", "forward", "left", "right"]).save("rover.npz")
    seen = []
    bench.script = {poll: lambda: seen.append(pins()) for poll in (2, 4, 9, 11)}
    bench.script |= {1: bench.send(Kind.GUIDE, 1), 3: bench.send(Kind.STOP, 1)}
    bench.script |= {10: bench.send(Kind.STOP, 0), 12: bench.send(Kind.QUIT)}
    dtamer("run", "rover.npz", "--env", PI_ROVER)
    assert seen == [FORWARD, IDLE, IDLE, FORWARD] and pins() == IDLE


def test_the_manual_shows_the_pi_rover_as_it_is():
    code = PI_ROVER.read_text("utf-8").split('"""')[2].strip()
    assert code in (EXAMPLES.parent / "docs" / "robots.md").read_text("utf-8")


@pytest.mark.slow
@needs_opengl
def test_obeying_the_simulated_trainer_clearly_beats_random():
    output = python(EXAMPLES / "sim_rover_baselines.py", "--games", 2)
    random, _, script = (re.findall(r"([\d.]+)(?: flags|%)", line) for line in output.splitlines())
    assert float(random[0]) <= 2 and float(script[0]) >= 9
    assert float(random[1]) < 50 and float(script[1]) > 85


@pytest.mark.slow
@needs_opengl
def test_the_simulated_rover_goes_from_record_to_run(dtamer):
    def apart(*arguments):
        return python("-c", "from dtamer.cli.main import main; main()", *arguments)

    apart("record", "--env", f"{SIM_ROVER}:make_fast", "--minutes", 0.2, "--out", "rover")
    Path("rover/notes.txt").write_text("words")
    output = dtamer("pretrain", "--frames", "rover", "--minutes", 0.005)
    assert "Skipped (not an image, video or array): notes.txt\nRead 240 frames" in output
    dtamer("export")
    output = apart("train", "--feedback", "simulated", "--headless", "--minutes", 0.2)
    assert re.search(r"240 steps, [1-9]\d* presses", output)
    briefly = "--minutes", 0.02, "--unattended"
    output = apart("run", "runs/sim_rover-1/agent.npz", "--env", SIM_ROVER, *briefly)
    assert re.search(r"Flags passed by the simulated rover.*\nRan [1-9]\d* steps", output)


@pytest.mark.slow
@needs_opengl
@pytest.mark.parametrize("name", ["Ball", "RoomBall"])
def test_the_ball_can_be_reached_by_doing_what_its_trainer_wants(name):
    program = f"from grades import *; TASKS[{name!r}] = TASKS[{name!r}]._replace(games=1)"
    program = f"import sys; sys.path.append({str(EXAMPLES.parent / 'benchmarks')!r}); {program}"
    assert float(python("-c", f"{program}; print(reference({name!r}, obedient=True))")) >= 7


@pytest.mark.slow
@needs_opengl
def test_the_simulated_arm_is_guided_to_its_ball_by_a_trainer_who_takes_over():
    lines = python(
        EXAMPLES.parent / "benchmarks/arm.py", "--minutes", 1, "--games", 5, "--seeds", 1
    )
    _, guided, _, random, script = map(int, re.findall(r"(\d+)%", lines))
    assert guided > 30 and random <= 20 and script == 100


FIRST_FRAMES = """
import sys
from contextlib import closing
import numpy as np
sys.path.append(sys.argv[1])
from sim_rover import make_fast

frames = []
for arguments in ({}, {"cluttered": True}, {"cluttered": True, "light": "evening"}):
    with closing(make_fast(**arguments)) as rover:
        frames.append(rover.reset(seed=0)[0])
np.save(sys.argv[2], frames)
"""


@pytest.mark.slow
@needs_opengl
def test_the_cluttered_room_is_textured_and_its_evening_is_dimmer_and_warmer(tmp_path):
    python("-c", FIRST_FRAMES, EXAMPLES, tmp_path / "frames.npy")
    plain, day, evening = np.load(tmp_path / "frames.npy").astype(float)
    denoised = (frame.reshape(40, 3, 40, 4, 3).mean((1, 3, 4)) for frame in (plain, day))
    smooth, rough = (np.median(abs(np.diff(frame))) for frame in denoised)
    assert rough > 1.5 * smooth
    red, _, blue = evening.mean((0, 1)) / day.mean((0, 1))
    assert blue + 0.2 < red < 0.85


@pytest.mark.slow
@needs_opengl
def test_a_light_that_the_room_lacks_is_refused_in_one_line(tmp_path):
    command = [sys.executable, "-c", "from dtamer.cli.main import main; main()", "record"]
    command += ["--env", f"{SIM_ROVER}:make_fast", "--env-arg", "light=noon", "--minutes", "0.01"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode and done.stderr.count("\n") == 1
    assert "no light 'noon': choose day or evening" in done.stderr
