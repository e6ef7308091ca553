"""Play in a real window, with keys from xdotool."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import pytest

from dtamer.runtime.storage.runlog import Run

pytestmark = pytest.mark.slow

PATIENCE_SECONDS = 60


@pytest.fixture
def window(xvfb, tmp_path):
    """Start dtamer, and give a function that types keys until a condition holds."""
    env = os.environ | {"DISPLAY": xvfb, "SDL_VIDEODRIVER": "x11"}

    def xdotool(command):
        subprocess.run(["xdotool", *command.split()], env=env, check=True, timeout=60)

    def press(keys, until=lambda: True):
        deadline = time.perf_counter() + PATIENCE_SECONDS
        xdotool(keys)
        while not until():
            assert time.perf_counter() < deadline, f"still typing {keys}"
            xdotool(keys)

    @contextmanager
    def start(arguments):
        command = [sys.executable, "-c", "from dtamer.cli.main import main; main()"]
        with subprocess.Popen([*command, *arguments.split()], cwd=tmp_path, env=env) as process:
            try:
                with suppress(subprocess.CalledProcessError):  # SDL may remake it under the search
                    xdotool("search --sync --onlyvisible --name ^dtamer:")
                xdotool("search --sync --onlyvisible --name ^dtamer:")
                xdotool("mousemove 640 400")  # with no window manager, keys follow the pointer
                yield press
                assert process.wait(PATIENCE_SECONDS) == 0
            finally:
                process.kill()

    return start


def applied(path):
    if not path.exists():
        return set()
    with Run(path) as run:
        return {run.settings["actions"][row.applied] for _, row in run.steps()}


def test_a_person_plays(window, tmp_path):
    out = tmp_path / "run"
    with window("play --env dtamer/Catch-v0 --out run") as press:
        press("sleep 0.1", until=lambda: applied(out))
        press("key Left sleep 0.1", until=lambda: "left" in applied(out))
        assert "right" not in applied(out)
        press("key 3 sleep 0.1", until=lambda: "right" in applied(out))
        press("key Escape")
    with Run(out) as run:
        assert run.sittings()[-1]["reason"] == "quit by keyboard"
