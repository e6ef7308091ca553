"""The real window, in its own process, with real keys from xdotool."""

import ctypes
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from types import SimpleNamespace

import psutil
import pytest

from dtamer.runtime.control.clock import VirtualClock
from dtamer.runtime.control.events import Inbox
from dtamer.runtime.display.status import SAVED
from dtamer.runtime.display.window.view import BUTTONS
from dtamer.runtime.feedback.helper import Relay
from dtamer.runtime.storage.agentfile import load_snapshot
from dtamer.runtime.storage.runlog import Run

pytestmark = pytest.mark.slow

PATIENCE_SECONDS = 60
MAIN = "from dtamer.cli.main import main; main()"  # a script with no guard
CATCH = "train --env dtamer/Catch-v0 --minutes 1 --out run"
GREEDY = '''
import os, pathlib, time
import gymnasium, numpy as np, pygame

class make(gymnasium.Env):
    """Has its own window, empties the event queue, and quits pygame between games."""

    observation_space = gymnasium.spaces.Box(0, 64, (1,))
    action_space = gymnasium.spaces.Discrete(2)
    render_mode = "rgb_array"

    def __init__(self, hide=False):
        if hide:
            os.environ["SDL_VIDEODRIVER"] = "dummy"
        pygame.init()

    def reset(self, seed=None, options=None):
        pygame.quit()
        pygame.init()
        self.screen, self.x = pygame.display.set_mode((64, 48)), 0
        return np.float32([0]), {}

    def step(self, action):
        pygame.event.get()
        while os.path.exists("stall"):
            pathlib.Path("stalled").touch()
            time.sleep(0.01)
        self.x += 1
        return np.float32([self.x]), 0, self.x == 5, False, {}

    def render(self):
        assert pygame.display.get_surface().get_size() == (64, 48)
        self.screen.fill((self.x, 0, 0))
        return pygame.surfarray.array3d(self.screen).swapaxes(0, 1)

    def close(self):
        pygame.quit()
'''
ROBOT = """
import itertools, pathlib

class make:
    actions, ticks = ["idle", "go"], itertools.count()
    def sensors(self): return [next(self.ticks)]
    def apply(self, action): pathlib.Path("moving").touch()
    def stop(self): pathlib.Path("moving").unlink(missing_ok=True)
"""


def environment(**variables):
    unset = ("DISPLAY", "WAYLAND_DISPLAY", "SDL_", "XDG_RUNTIME_DIR")
    return {k: value for k, value in os.environ.items() if not k.startswith(unset)} | variables


def wait_until(condition):
    deadline = time.perf_counter() + PATIENCE_SECONDS
    while not condition():
        assert time.perf_counter() < deadline
        time.sleep(0.01)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def started(xvfb, tmp_path):
    """Run a command, give its window the focus, and leave the first page by these keys."""
    env = environment(DISPLAY=xvfb)
    (tmp_path / "greedy.py").write_text(GREEDY)
    (tmp_path / "robot.py").write_text(ROBOT)

    def xdotool(command):
        words = ["xdotool", *command.split()]
        return subprocess.check_output(words, env=env, timeout=PATIENCE_SECONDS, text=True)

    @contextmanager
    def start(arguments, prelude="", keys="Return"):
        (tmp_path / "script.py").write_text(prelude + MAIN)
        command = [sys.executable, "script.py", *arguments.split()]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, cwd=tmp_path, env=env, **pipes) as process:
            try:
                assert process.stdout.readline().startswith(("Read", "Observing", "Participant"))
                [child] = psutil.Process(process.pid).children()
                window = int(xdotool(f"search --sync --all --pid {child.pid} --name ^dtamer:"))
                xdotool(f"windowfocus --sync {window}")
                xdotool(f"key {keys}")
                wait_until(lambda: "Return" not in keys or (tmp_path / "run/log.sqlite").exists())
                yield SimpleNamespace(process=process, child=child, window=window, xdotool=xdotool)
                process.wait(PATIENCE_SECONDS)
                wait_until(lambda: has_ended(child))
            finally:
                process.kill()

    return start


def presses(tmp_path):
    with Run(tmp_path / "run") as run:
        return run.presses()


def test_real_keys_reach_the_run(started, tmp_path):
    with started(CATCH) as it:
        it.xdotool("key Up Down plus minus KP_Add KP_Subtract BackSpace")
        it.xdotool("keydown Up sleep 1 keyup Up")  # long enough for X to repeat it
        it.xdotool("keydown 2 sleep 0.2 keyup 2 key e question question space space Escape")
    assert it.process.returncode == 0
    with Run(tmp_path / "run") as run:
        events = [(row.kind, row.value) for _, row in run.events() if row.source == "keyboard"]
        assert [press.undone for press in run.presses()] == [False] * 5 + [True, False]
    assert events == [
        *[("press", 1), ("press", -1)] * 3,
        *[("undo", 1), ("press", 1), ("guide", 1), ("guide", -1)],
        *[("explore", 0), ("best", 1), ("best", 0), ("pause", 1), ("pause", 0), ("quit", 0)],
    ]


def test_quitting_on_the_first_page_leaves_no_run(started, tmp_path):
    with started(CATCH, keys="Up Right Escape") as it:
        said = it.process.stdout.read()
    assert "The goal: Move the basket" in said and said.endswith("nothing was written.\n")
    assert it.process.returncode == 0 and not (tmp_path / "run").exists()


def test_the_first_page_picks_the_learner_and_the_end_shows_the_saved_agent(started, tmp_path):
    arguments = CATCH.replace("--minutes 1", "--minutes 0.02")
    with started(arguments, keys="Up Right Return Down") as it:
        assert any(line.startswith(SAVED) for line in it.process.stdout)
        assert load_snapshot(tmp_path / "run/agent.npz").header["learning"]
        it.xdotool("key Up question")
    assert it.process.returncode == 0
    with Run(tmp_path / "run") as run:
        assert run.described_agent()["learner"] == "episodic"
        assert [press.value for press in run.presses()] == [-1]
        assert [sitting["reason"] for sitting in run.sittings()] == ["finished"]
        assert not {"best", "ignored"} & {row.kind for _, row in run.events()}


@pytest.mark.parametrize("hide", ["false", "true"])
def test_a_pygame_task_takes_no_press_and_cannot_hide_the_window(hide, started, tmp_path):
    with started(f"train --env greedy.py --env-arg hide={hide} --out run") as it:
        it.xdotool("key --delay 60" + " Up Down" * 15)
        assert it.xdotool("search --onlyvisible --name .").split() == [str(it.window)]
        assert "960x640" in it.xdotool(f"getwindowgeometry {it.window}")
        it.xdotool("key Escape")
    assert [press.value for press in presses(tmp_path)] == [1, -1] * 15


def test_presses_during_a_slow_step_keep_their_own_times(started, tmp_path):
    with started("train --env greedy.py --out run") as it:
        (tmp_path / "stall").touch()
        wait_until((tmp_path / "stalled").exists)
        it.xdotool("key Up sleep 1 key Down Escape")
        (tmp_path / "stall").unlink()
    first, second = presses(tmp_path)
    assert second.t - first.t > 0.3  # stamped by the loop, they would be alike


def test_a_press_in_a_pause_is_at_the_time_of_the_pause(monkeypatch):
    monkeypatch.setattr("time.perf_counter", lambda: 1000.0)
    inbox, said = Inbox(VirtualClock(5)), [{"kind": "press", "t": 999.5, "value": 1, "point": None}]
    helper = SimpleNamespace(receive=lambda: said, is_silent=lambda seconds: False)
    relay = Relay(helper, inbox, "test", SimpleNamespace(robot=False))
    inbox.clock.set_paused(False)
    inbox.clock.nap(8, 0)
    relay.poll()
    relay.poll()
    assert [event.t for event in inbox.drain()] == [7.5, 8]


def click_close(display_name, window):
    """Send what a window manager sends for a click on the close button. Xvfb has none."""
    x11, long, pointer = ctypes.CDLL("libX11.so.6"), ctypes.c_long, ctypes.c_void_p
    x11.XOpenDisplay.restype, x11.XInternAtom.restype = pointer, long
    display = pointer(x11.XOpenDisplay(display_name.encode()))
    protocols = x11.XInternAtom(display, b"WM_PROTOCOLS", 0)
    delete = x11.XInternAtom(display, b"WM_DELETE_WINDOW", 0)
    client_message = (long * 24)(33, 0, 0, 0, window, protocols, 32, delete)  # as an XEvent
    assert x11.XSendEvent(display, long(window), 0, long(0), client_message)
    x11.XCloseDisplay(display)


def test_buttons_can_be_clicked_at_any_size_and_closing_saves_the_run(started, xvfb, tmp_path):
    with started(CATCH) as it:
        for scale, value in ((1, 1), (0.5, -1)):
            it.xdotool(f"windowsize --sync {it.window} {960 * scale:.0f} {640 * scale:.0f}")
            for x, y in (BUTTONS[value].center, (300, 300)):
                it.xdotool(
                    f"mousemove --window {it.window} {x * scale:.0f} {y * scale:.0f} click 1"
                )
            wait_until(lambda value=value: value in [press.value for press in presses(tmp_path)])
        click_close(xvfb, it.window)
    assert it.process.returncode == 0
    with Run(tmp_path / "run") as run:
        assert [press.value for press in run.presses()] == [1, -1]
        assert run.sittings()[-1]["reason"] == "quit by keyboard"
        assert load_snapshot(run.path / "agent.npz").header["log"] == list(run.end)


def test_a_window_that_dies_stops_the_robot_and_the_run_is_saved(started, tmp_path):
    with started("train --env robot.py --out run") as it:
        it.xdotool("key r")
        wait_until((tmp_path / "moving").exists)
        it.xdotool("key Up")
        wait_until(lambda: presses(tmp_path))
        it.child.kill()
        [line] = it.process.stderr.read().splitlines()
    assert "the window has died (signal 9); run is saved" in line
    assert it.process.returncode == 1 and not (tmp_path / "moving").exists()
    assert len(presses(tmp_path)) == 1


def test_a_robot_waits_for_r_and_stops_when_the_window_loses_the_focus(started, tmp_path):
    moving = (tmp_path / "moving").exists
    with started("train --env robot.py --out run", keys="r Return") as it:
        assert any(line.startswith("Stopped") for line in it.process.stdout) and not moving()
        it.xdotool("key r")
        wait_until(moving)
        it.xdotool(f"windowunmap --sync {it.window}")
        wait_until(lambda: not moving())
        it.process.terminate()
        assert "The window lost the focus" in it.process.stdout.read()


def test_a_window_that_hangs_stops_the_robot_until_released_and_in_the_end_the_run(
    started, tmp_path
):
    moving = (tmp_path / "moving").exists
    prelude = "from dtamer.runtime.feedback import helper; helper.GIVE_UP_SECONDS = 3\n"
    with started("train --env robot.py --out run", prelude) as it:
        it.xdotool("key r")
        wait_until(moving)
        it.child.suspend()
        wait_until(lambda: not moving())
        it.child.resume()
        it.xdotool("key Up")
        wait_until(lambda: presses(tmp_path))
        assert not moving()
        it.xdotool("key r")
        wait_until(moving)
        it.child.suspend()
        [line] = it.process.stderr.read().splitlines()
    assert "the window has not answered for 3 s; run is saved" in line and not moving()


@pytest.mark.parametrize("hung", [False, True])
def test_the_window_does_not_outlive_its_parent(hung, started):
    with started(CATCH) as it:
        if hung:
            it.child.suspend()
        it.process.kill()
    assert has_ended(it.child)


@pytest.mark.parametrize("before", ["", "import pygame; pygame.init(); "])
def test_a_tasks_pygame_does_not_swallow_sigterm(before, tmp_path):
    (tmp_path / "greedy.py").write_text(GREEDY)
    script = "import signal; from dtamer.runtime.tasks import open_task; "
    script += "open_task('greedy.py', 0).reset(); signal.raise_signal(signal.SIGTERM)"
    env = environment(SDL_VIDEODRIVER="dummy")
    result = subprocess.run([sys.executable, "-c", before + script], cwd=tmp_path, env=env)
    assert result.returncode == -signal.SIGTERM


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can be without a display")
def test_a_missing_display_gets_one_line(tmp_path):
    env = environment(SDL_VIDEODRIVER="x11,offscreen")  # and never this machine's own console
    command = [sys.executable, "-c", MAIN, *CATCH.split()]
    result = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    [line] = result.stderr.splitlines()
    assert result.returncode == 1
    assert "no display" in line
    assert "add --headless and, to teach, --feedback terminal, web, gamepad or simulated" in line
    assert not (tmp_path / "run").exists()
