import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from selenium import webdriver

from dtamer.cli.main import main
from dtamer.runtime.tasks import catch

ROOT = Path(__file__).parents[1]
collect_ignore = ["runtime/feedback/test_terminal.py"] * (os.name == "nt")  # it has no pty

os.environ["XDG_STATE_HOME"] = tempfile.mkdtemp(prefix="dtamer-state-")  # and not the real home

# A shell's background job ignores Ctrl-C, and dtamer then leaves it so.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        if {"browser", "laptop"} & set(item.fixturenames) or parameters.get("name") == "web":
            item.add_marker("browser")


@pytest.fixture
def dtamer(tmp_path, monkeypatch):
    """Run a command in an empty folder, and return what it wrote to stdout."""
    monkeypatch.chdir(tmp_path)

    def run(*args):
        result = CliRunner().invoke(main, [str(arg) for arg in args], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return run


@pytest.fixture
def refused(tmp_path, monkeypatch):
    """Run a command that must fail with one line on stderr, and return that line."""
    monkeypatch.chdir(tmp_path)

    def run(*args):
        result = CliRunner().invoke(main, [str(arg) for arg in args], catch_exceptions=False)
        assert result.exit_code != 0, result.output
        [line] = result.stderr.splitlines()
        return line

    return run


@pytest.fixture(scope="module")
def xvfb():
    """The name of a virtual X display."""
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("needs Xvfb and xdotool")
    reader, writer = os.pipe()
    command = ["Xvfb", "-displayfd", str(writer), "-screen", "0", "1280x800x24", "-noreset"]
    with subprocess.Popen([*command, "-nolisten", "tcp"], pass_fds=[writer]) as server:
        os.close(writer)
        try:
            with os.fdopen(reader) as pipe:
                yield f":{int(pipe.readline())}"
        finally:
            server.terminate()


@pytest.fixture
def short_games(monkeypatch):
    """A game of Catch takes 30 steps, in this process."""
    monkeypatch.setattr(catch, "FALL", 40)


@pytest.fixture
def kept(tmp_path):
    """Copy one of the folders that tests/formats/make_studies.py wrote."""
    return lambda name: shutil.copytree(ROOT / "tests/formats" / name, tmp_path / name)


@pytest.fixture
def documented():
    """The blocks in this language of a page in docs/."""

    def blocks(page, language):
        text = (ROOT / "docs" / page).read_text("utf-8")
        return re.findall(f"```{language}\n(.*?)```", text, re.DOTALL)

    return blocks


@pytest.fixture
def my_learner(tmp_path, monkeypatch, documented):
    """Write the manual's learner as my_learner.py, with more code after it."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    [code] = documented("learners.md", "python")
    yield lambda more="": (tmp_path / "my_learner.py").write_text(code + more)
    sys.modules.pop("my_learner", None)


@pytest.fixture
def robot(tmp_path):
    """The name of a robot that fails if it is moved."""
    (tmp_path / "robot.py").write_text(
        "import numpy as np\n"
        "class make:\n"
        "    actions = ['idle', 'go']\n"
        "    def camera(self): return np.zeros((8, 8), np.uint8)\n"
        "    def sensors(self): return [0]\n"
        "    def apply(self, action): raise AssertionError\n"
        "    def stop(self): pass\n"
    )
    return "robot.py:make"


@pytest.fixture
def film():
    """Write a video whose nth frame is 2n in red, and 0 in green and blue."""
    import cv2

    def write(path, frames, rate, codec="MJPG"):
        writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*codec), rate, (64, 48))
        for index in range(frames):
            writer.write(np.full((48, 64, 3), (0, 0, 2 * index), np.uint8))
        writer.release()
        return path

    return write


@pytest.fixture(scope="session")
def browser():
    """At a phone's size, with touch."""
    phone = {"width": 360, "height": 640, "pixelRatio": 2, "touch": True}
    with open_chromium(mobileEmulation={"deviceMetrics": phone}) as chrome:
        yield chrome


@pytest.fixture
def laptop():
    with open_chromium() as chrome:
        chrome.set_window_size(1280, 720)
        yield chrome


def open_chromium(**experiments):
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        pytest.skip("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync" + " no-sandbox" * (os.geteuid() == 0)
    for flag in flags.split():
        options.add_argument(f"--{flag}")
    options.add_argument("--no-proxy-server")
    options.add_argument("--host-resolver-rules=MAP robot.test 127.0.0.1")  # not a secure context
    for name, value in experiments.items():
        options.add_experimental_option(name, value)
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    return webdriver.Chrome(options, webdriver.ChromeService(driver))
