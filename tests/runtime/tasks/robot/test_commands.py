"""A user's robot file, through record, train and run."""

import http.server
import io
import json
import os
import queue
import select
import shutil
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from dtamer.runtime import Agent, InputError
from dtamer.runtime.control.clock import VirtualClock
from dtamer.runtime.control.events import Event, Kind, Step
from dtamer.runtime.control.meter import Meter
from dtamer.runtime.storage import recording
from dtamer.runtime.tasks import open_task
from dtamer.runtime.tasks.robot import camera
from dtamer.trainer.data.collect import collect
from dtamer.trainer.data.frames import read_frames

CATCH = "dtamer/Catch-v0"
ROBOT = ["--env", "robot.py:make"]
SECOND = ["--minutes", 1 / 60]
CLASS = """
import numpy as np

class Robot:
    actions = ("idle", "left", "right")
    def camera(self): return np.random.randint(0, 256, (48, 64), np.uint8)
    def apply(self, action): pass
    def stop(self): pass

make = Robot
"""


@pytest.fixture
def shots(monkeypatch):
    """Each frame that a camera takes for a new one."""
    taken, make = queue.SimpleQueue(), camera.Shot
    monkeypatch.setattr(camera, "Shot", lambda *shot: taken.put(shot) or make(*shot))
    return taken


def footage(folder):
    found, skipped, _ = read_frames(Path(folder), Path("scratch"))
    assert not skipped
    return found


@pytest.mark.slow
def test_a_recorded_game_is_what_pretrain_would_have_collected(dtamer):
    output = dtamer("record", "--env", CATCH, "--minutes", 0.2, "--seed", 3, "--out", "my frames")
    assert "240 frames" in output and "dtamer pretrain --frames 'my frames'" in output
    with closing(open_task(CATCH, 3)) as task:
        expected = collect(task, 240, 3)
    found = footage("my frames")
    assert np.array_equal(found.frames, expected.frames)
    assert np.array_equal(found.clips, expected.clips)
    assert (found.task, found.frame_shape) == (CATCH, expected.frame_shape)


def test_a_recording_of_a_robot_is_cut_where_it_was_held(bench, dtamer):
    bench.script = {6: bench.send(Kind.STOP, 1), 9: bench.send(Kind.STOP, 0)}
    dtamer("record", *ROBOT, *SECOND)
    found = footage("recordings/robot-1")
    assert found.clips.tolist() == [0] * 5 + [1] * 15 and found.task == "robot.py:make"
    with Image.open("recordings/robot-1/preview.png") as preview:
        assert np.array_equal(preview, bench.steps[-1].observation)


@pytest.mark.slow
def test_a_video_stands_in_for_a_camera_until_it_ends(dtamer, film, monkeypatch):
    stepped, frames = threading.Event(), camera.timed_frames
    monkeypatch.setattr(
        "dtamer.runtime.display.statusline.Commentary.on_step", lambda *_: stepped.set()
    )
    monkeypatch.setattr("dtamer.runtime.tasks.robot.task.STALE_SECONDS", 1e9)

    def held_open(video):
        yield from frames(video)
        assert stepped.wait(60)  # or a slow machine might record nothing

    monkeypatch.setattr(camera, "timed_frames", held_open)
    assert "Wrote frames" in dtamer("record", "--camera", film("a.avi", 9, 30), "--out", "frames")
    assert (footage("frames").task, footage("frames").frame_shape) == (None, (48, 64))


def test_a_full_disk_keeps_the_frames_before_it(refused, monkeypatch):
    def save(file, frames, real=np.save, **options):
        if list(Path("frames").glob("*.npy")):
            raise OSError(28, "No space left on device")
        real(file, frames, **options)

    monkeypatch.setattr(recording.np, "save", save)
    line = refused("record", "--env", CATCH, "--minutes", 0.2, "--out", "frames")
    assert "No space left" in line and "saved with 100 frames" in line
    assert len(footage("frames").frames) == 100


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        (["record"], "either --env ID or --camera"),
        (["record", *ROBOT, "--camera", "a.avi"], "either --env ID or --camera"),
        (["record", "--camera", "absent.avi"], "cannot open the camera absent.avi"),
        (["record", "--camera", "caf\udce9.avi"], "not UTF-8"),
        (["record", *ROBOT, "--out", "encoders"], "exists already"),
        (["record", *ROBOT, "--minutes", "nan"], "give over 0"),
        (["record", *ROBOT, "--feedback", "simulated"], "leave out --feedback simulated"),
        (["record", "--env", CATCH, "--by-hand"], "leave out --by-hand"),
        (["pretrain", *ROBOT], "dtamer record --env robot.py:make"),
        (["train", *ROBOT, "--encoder", "catch"], "dtamer record --env robot.py:make"),
        (["evaluate", "agent.npz", *ROBOT], "use dtamer run"),
        (["run", "agent.npz"], "name that with --env"),
        (["run", "agent.npz", "--env", CATCH], "taught the actions idle, left, right"),
        (["run", "agent.npz", *ROBOT, "--minutes", 0], "give over 0"),
        (["run", "agent.npz", "--env", "absent.py"], "there is no file absent.py"),
        (["run", "agent.npz", "--env", "robot.py:build"], "has no function build"),
    ],
)
def test_a_refusal_names_the_remedy_and_moves_nothing(arguments, remedy, bench, refused):
    before = set(Path().glob("[!_]*"))
    assert remedy in refused(*arguments)
    assert "apply" not in bench.robot.calls and set(Path().glob("[!_]*")) == before


@pytest.mark.parametrize(
    ("mistake", "remedy"),
    [
        ("def make(:", "SyntaxError"),
        ("import no_such_driver", "'no_such_driver': see line 11 of robot.py"),
        ("make = lambda: None", "NoneType, which has no actions"),
        ("del Robot.stop", "which has no stop"),
        ("Robot.actions = {'idle', 'go'}", "different names"),
        ("Robot.actions = ['go', 'go']", "different names"),
        ("Robot.camera = lambda self: None", "gave no frame"),
        ("Robot.camera = lambda self: np.zeros((8, 8, 4), np.uint8)", "pass H×W×3 RGB"),
        ("Robot.camera = None", "give an OpenCV source or a callable"),
    ],
)
def test_a_mistake_in_the_robots_file_gets_one_line(mistake, remedy, files, refused, monkeypatch):
    if remedy == "gave no frame":
        monkeypatch.setattr(camera, "FIRST_FRAME_SECONDS", 0)
    Path("robot.py").write_text(CLASS + mistake)
    assert remedy in refused("record", *ROBOT)


def test_a_robots_file_may_import_its_neighbours(files):
    Path("my robot").mkdir()
    Path("my robot/chassis.py").write_text(CLASS)
    Path("my robot/main.py").write_text("from chassis import make")
    with closing(open_task("./my robot/main.py", 0)) as task:
        assert (task.name, task.observe().shape) == ("my robot/main.py:make", (48, 64))


def test_the_camera_gives_its_newest_frame_and_not_the_drivers_buffer():
    buffer, done = np.zeros((8, 8), np.uint8), threading.Event()

    def read():
        buffer[:] += 1
        if buffer[0, 0] <= 3:
            return buffer
        done.set()

    with closing(camera.Camera(read)) as source:
        assert done.wait(60) and source.newest().frame[0, 0] == 3


@pytest.mark.parametrize(("stamps", "new"), [([1, 2, 3], 3), ([1, 1, 1], 1), ([None] * 3, 1)])
def test_a_still_picture_is_new_if_its_stamp_is(stamps, new, shots):
    left, done = iter(stamps), threading.Event()

    def read():
        return next(((np.zeros((8, 8), np.uint8), stamp) for stamp in left), None) or done.set()

    with closing(camera.Camera(read)):
        assert done.wait(60) and shots.qsize() == new


@pytest.mark.slow
def test_a_stream_of_a_still_scene_stays_fresh_and_is_reopened_when_it_drops(shots, monkeypatch):
    picture, connections = io.BytesIO(), []
    Image.new("RGB", (64, 48), (200, 0, 0)).save(picture, "JPEG")
    part = b"--next\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n"

    class Stream(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            connections.append(self.path)
            if len(connections) == 2:
                return self.send_error(503)
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=next")
            self.end_headers()
            self.wfile.write(part % (picture.tell(), picture.getvalue()) * 20)

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Stream) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with closing(camera.Camera(f"http://127.0.0.1:{server.server_port}/")):
            assert all(shots.get(timeout=60) for _ in range(30))
        server.shutdown()
    assert 3 <= len(connections) < 10


def test_an_opencv_source_gives_rgb(tmp_path):
    Image.new("RGB", (64, 48), (200, 0, 0)).save(tmp_path / "red.png")
    with closing(camera.Camera(tmp_path / "red.png")) as source:
        source._thread.join()
        assert source._shot.frame[0, 0].tolist() == [200, 0, 0]
        with pytest.raises(InputError, match="has ended"):
            source.newest()


@pytest.mark.slow
def test_a_taught_robot_resumes_and_runs_from_one_file_without_learning(bench, dtamer):
    bench.script = {poll: bench.send(Kind.PRESS, -1) for poll in (12, 16)}
    output = dtamer("train", *ROBOT, *SECOND, "--out", "run")
    assert "2 presses" in output and "Step jitter" in output and "Next: dtamer run run" in output
    assert "40 steps" in dtamer("train", "--resume", "run", *SECOND)
    assert json.loads(dtamer("inspect", "run", "--json"))["task"] == "robot.py:make"
    shutil.move("run/agent.npz", "taught.npz")
    shutil.rmtree("run")
    shutil.rmtree("encoders")
    saved = Path("taught.npz").read_bytes()
    bench.steps.clear()
    bench.script = {bench.polls + poll: bench.send(Kind.PRESS, -1) for poll in range(5, 15)}
    assert "Ran 20 steps" in dtamer("run", "taught.npz", *SECOND)
    agent = Agent.load("taught.npz")
    agent.learning = False
    agent.new_episode()
    for step in bench.steps:
        assert agent.act(step.observation, step.t) == step.applied
        assert np.array_equal(agent.choice.values, step.choice.values)
    assert Path("taught.npz").read_bytes() == saved


@pytest.mark.slow
@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_run_has_a_stop_key_in_a_terminal_and_needs_no_extra(files):
    Path("robot.py").write_text(CLASS)
    extras = "torch", "cv2", "ale_py", "PIL", "onnx", "tqdm", "aiohttp"
    program = f"import sys; sys.modules |= dict.fromkeys({extras}); import dtamer.cli.main as m"
    command = [sys.executable, "-c", f"{program}; m.main()", "run", "agent.npz", *ROBOT]
    ours, theirs = os.openpty()

    def read_until(text):
        shown = b""
        while text not in shown:
            assert select.select([ours], [], [], 60)[0], shown
            shown += os.read(ours, 4096)

    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        try:
            for shown, key in zip([b"Stopped", b"Doing"] * 2, b"rsrq", strict=True):
                read_until(shown)
                os.write(ours, bytes([key]))
            read_until(b"Ran ")
            assert process.wait(60) == 0
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


def test_the_meter_reports_jitter_dropped_steps_and_latency():
    meter = Meter(VirtualClock(0.3))
    for t in (0, 0.05, 0.102, 0.25):
        meter.on_step(Step(t, None, None, None, None, 0, False, 0.0, 0.0, False, period=0.05))
    meter.on_event(Event(Kind.PRESS, 0.296, "test", 1))
    assert meter.report() == [
        "Step jitter: median 2.0 ms, 99th percentile 98.0 ms, worst 98.0 ms; steps dropped: 2.",
        "Press-to-update latency: median 4.0 ms, 99th percentile 4.0 ms, worst 4.0 ms.",
    ]
