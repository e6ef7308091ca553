"""The manual's systemd unit, and `dtamer run --service`."""

import http.client
import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import pytest
import websocket

from dtamer.runtime import service
from dtamer.runtime.feedback.web import address
from dtamer.runtime.tasks.robot import camera, sensors

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX's signals and modes")

ROBOT = """
import itertools, os
import numpy as np

HERE, ticks = os.path.dirname(__file__), itertools.count()

class make:
    actions = ["idle", "go"]
    def camera(self):
        if os.path.exists(f"{HERE}/plugged"):
            return np.zeros((8, 8), np.uint8), next(ticks)
    def sensors(self): return [0.0]
    def apply(self, action): self.note("apply")
    def stop(self): self.note("stop")
    def close(self): self.note("close")
    def note(self, call):
        with open(f"{HERE}/calls", "a") as file: print(call, file=file)
"""
LAUNCHER = f"""#!{sys.executable}
from dtamer.cli.main import main
from dtamer.runtime.feedback.web import link, remote, stream
from dtamer.runtime.tasks.robot import camera
camera.FIRST_FRAME_SECONDS = 0.1
stream.LOST_SECONDS = stream.STALE_SECONDS = remote.STALE_SECONDS = 60  # for a busy machine
main()
"""


def until(condition):
    deadline = time.perf_counter() + 60
    while not (result := condition()):
        assert time.perf_counter() < deadline
        time.sleep(0.01)
    return result


@pytest.fixture
def unit(tmp_path, monkeypatch, documented):
    """With this test's folder in place of /home/pi."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    (launcher := tmp_path / "dtamer/.venv/bin/dtamer").parent.mkdir(parents=True)
    launcher.write_text(LAUNCHER)
    launcher.chmod(0o755)
    [text] = documented("boards.md", "ini")
    return text.replace("/home/pi", str(tmp_path))


@pytest.fixture
def rover(unit, tmp_path, dtamer, monkeypatch):
    """A folder with a robot, and a run that was taught in there."""
    (rover := tmp_path / "rover").mkdir()
    monkeypatch.chdir(rover)
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("my_robot.py").write_text(ROBOT)
    Path("plugged").touch()
    Path("b.py").write_text("def make(good): pass")
    flags = "--observe state --feedback b.py --headless --unattended --minutes 0.001"
    dtamer("train", "--env", "my_robot.py:make", "--out", "runs/rover", *flags.split())
    Path("calls").write_text("")
    monkeypatch.chdir(tmp_path / "dtamer")
    return rover


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_systemd_finds_no_fault_in_the_unit(unit, tmp_path):
    def verify(text):
        (file := tmp_path / "dtamer.service").write_text(text)
        command = ["systemd-analyze", "verify", "--recursive-errors=no", file]
        done = subprocess.run(command, capture_output=True, text=True)
        return done.returncode, done.stderr

    assert verify(unit) == (0, "")
    assert "KillMod" in verify(unit.replace("KillMode", "KillMod"))[1]


@pytest.mark.slow
def test_the_units_command_waits_stopped_and_keeps_the_bookmark(unit, rover, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        place = f"127.0.0.1:{(port := free.getsockname()[1])}"
    command = shlex.split(re.search("ExecStart=(.*)", unit)[1].replace("0.0.0.0:8000", place))
    (journal := tmp_path / "journal").touch()

    def calls():
        return (rover / "calls").read_text().split()

    @contextmanager
    def started():
        """It ends as systemd ends it."""
        (rover / "calls").write_text("")
        with journal.open("a") as out:
            process = subprocess.Popen(
                command, cwd="/", stdin=subprocess.DEVNULL, stdout=out, stderr=out
            )
        try:
            yield
            process.terminate()
            assert process.wait(60) == 0 and calls()[-2:] == ["stop", "close"]
        finally:
            process.kill()
            process.wait()

    def status(token):
        with closing(http.client.HTTPConnection(place, timeout=60)) as page:
            page.request("GET", f"/?token={token}")
            return page.getresponse().status

    def drive(token, runs, stack):
        until(lambda: journal.read_text().count("Stopped, until") == runs)
        assert (status(token), status(token[:-1]), set(calls())) == (200, 403, {"stop"})
        url, options = f"ws://{place}/link?token={token}", {"http_no_proxy": ["127.0.0.1"]}
        link = stack.enter_context(closing(websocket.create_connection(url, 60, **options)))
        link.send(json.dumps({"say": "release", "at": 0}))
        until(lambda: "apply" in calls())

    (rover / "plugged").unlink()
    with started():
        until(lambda: "Waiting, as the camera gave no frame" in journal.read_text())
    with ExitStack() as phone, started():
        until(lambda: journal.read_text().count("Waiting") == 2)
        (rover / "plugged").touch()
        file = Path(until(lambda: re.search("token that is in (.*)\n", journal.read_text()))[1])
        drive(token := file.read_text().strip(), 1, phone)
    with ExitStack() as phone, started():
        drive(token, 2, phone)
    assert file == tmp_path / f"state/dtamer/token-{port}" and file.stat().st_mode & 0o77 == 0
    assert token not in journal.read_text() and "█" not in journal.read_text()


def test_a_run_finds_its_robot_from_any_folder_if_that_was_named(rover, dtamer, refused):
    briefly = "--unattended", "--minutes", 0.001
    assert "Ran " in dtamer("run", rover / "runs/rover", *briefly)
    sent = shutil.copytree(rover, rover.with_name("sent"))
    assert "you have not named" in refused("run", sent / "runs/rover", *briefly)


@pytest.mark.parametrize("harm", ["none", "shared", "empty", "cut short", "binary"])
def test_a_token_is_kept_only_while_it_is_whole_and_private(harm, tmp_path):
    with ExitStack() as undo:
        undo.callback(os.umask, os.umask(0))
        first = service.kept_token(file := tmp_path / "new" / "token")
    if harm == "shared":
        file.chmod(0o640)
    elif harm != "none":
        file.write_bytes({"empty": b"", "binary": b"\0" * 23}.get(harm, first[:9].encode()))
    second = service.kept_token(file)
    assert (second == first) == (harm == "none") and re.fullmatch(r"[\w-]{22}", second)
    assert service.kept_token(file) == second and file.stat().st_mode & 0o777 == 0o600


@pytest.fixture
def retries(monkeypatch):
    """As a service, which calls the next of these in place of each wait."""
    deeds = []
    monkeypatch.setattr(service, "time", type("", (), {"sleep": lambda _: deeds.pop(0)()}))
    with service.as_service():
        yield deeds
    assert not deeds


def test_it_waits_for_its_address_and_says_so_once(retries, capsys):
    taken = socket.create_server(("127.0.0.1", 0))
    retries += [int, int, taken.close]
    with address.listen(str(port := taken.getsockname()[1]), "web:") as listener:
        assert listener.getsockname()[1] == port
    assert capsys.readouterr().out.count("Waiting, as cannot serve the page") == 1


def test_it_waits_for_an_opencv_camera_and_for_sensors(retries, film, tmp_path, monkeypatch):
    retries += [int, lambda: film(tmp_path / "late.avi", 3, 30)]
    with closing(camera.Capture(str(tmp_path / "late.avi"))) as capture:
        assert capture.read()
    monkeypatch.setattr(sensors, "FIRST_READING_SECONDS", 0.05)
    reading = {}
    retries.append(lambda: reading.update(height=2))
    assert sensors.Sensors("arm", lambda: reading or None).names == ("height",)
