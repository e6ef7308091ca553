import ctypes
import os
import subprocess
import sys

import numpy as np
import pygame
import pytest

from dtamer.runtime import Agent
from dtamer.runtime.control.clock import VirtualClock
from dtamer.runtime.control.events import Event, Inbox, Kind, Step
from dtamer.runtime.display.pen import AMBER, BAD, BLUE, GOOD, PAGE
from dtamer.runtime.display.status import Status
from dtamer.runtime.display.window import Window, open_display
from dtamer.runtime.display.window.view import GAME, MODE, View
from dtamer.runtime.feedback.keyboard import Keyboard
from dtamer.runtime.learners.interface import Choice
from dtamer.runtime.specs import DiscreteActions
from dtamer.runtime.storage.agentfile import load_snapshot
from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.tasks import open_task

TRAIN = [sys.executable, "-c", "from dtamer.cli.main import main; main()", "train"]
TRAIN += ["--env", "dtamer/Catch-v0", "--minutes", "1", "--out", "run"]


def environment(**variables):
    unset = ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER", "XDG_RUNTIME_DIR")
    return {name: value for name, value in os.environ.items() if name not in unset} | variables


@pytest.fixture
def screen(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    with open_display("test") as surface:
        yield surface


@pytest.fixture
def window(screen):
    task = open_task("dtamer/Catch-v0", 0)
    status = Status(Inbox(VirtualClock()), task, Agent("catch", task.spec.actions), 60, [4])
    return Window(status, View(screen, status, True))


def show(window, frame=(160, 160, 3), exploring=False, guided=False, score=0.0, done=False):
    choice = Choice(1, np.array([0.0, 2.0, -0.5]), exploring)
    step = Step(0.0, None, None, None, choice, 1, guided, 0.0, score, done)
    window.status.on_view(np.full(frame, 200, np.uint8), 0.0, False)
    for watcher in (window.status, window):
        watcher.on_step(step)


def typed(*events, teaching=True):
    inbox = Inbox(VirtualClock())
    for event in events:
        pygame.event.post(event)
    Keyboard(inbox, DiscreteActions("abc"), teaching).poll()
    return [(event.kind, event.value) for event in inbox.drain()]


def key(scancode, character="", key=0, kind=pygame.KEYDOWN):
    return pygame.Event(kind, key=key, scancode=scancode, unicode=character)


def test_real_keys_reach_the_run(xvfb, tmp_path):
    env = environment(DISPLAY=xvfb)

    def xdotool(command):
        subprocess.run(["xdotool", *command.split()], env=env, check=True, timeout=60)

    with subprocess.Popen(TRAIN, cwd=tmp_path, env=env, stdout=subprocess.PIPE) as train:
        try:
            assert train.stdout.readline().startswith(b"Read")  # said at the first step
            xdotool(f"search --sync --all --pid {train.pid} --class . windowfocus --sync")
            xdotool("key Up Down plus minus KP_Add KP_Subtract BackSpace")
            xdotool("keydown Up sleep 1 keyup Up")  # long enough for X to repeat it
            xdotool("keydown 2 sleep 0.2 keyup 2 key e space space Escape")
            assert train.wait(60) == 0
        finally:
            train.kill()
    with Run(tmp_path / "run") as run:
        events = [(row.kind, row.value) for _, row in run.events() if row.source == "keyboard"]
        assert [press.undone for press in run.presses()] == [False] * 5 + [True, False]
    assert events == [
        *[("press", 1), ("press", -1)] * 3,
        *[("undo", 1), ("press", 1), ("guide", 1), ("guide", -1)],
        *[("explore", 0), ("pause", 1), ("pause", 0), ("quit", 0)],
    ]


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


def test_closing_the_window_saves_the_run(xvfb, tmp_path):
    env = environment(DISPLAY=xvfb)

    def xdotool(command):
        return subprocess.check_output(["xdotool", *command.split()], env=env, timeout=60)

    with subprocess.Popen(TRAIN, cwd=tmp_path, env=env, stdout=subprocess.PIPE) as train:
        try:
            assert train.stdout.readline().startswith(b"Read")
            window = int(xdotool(f"search --sync --all --pid {train.pid} --class ."))
            xdotool(f"windowfocus --sync {window} key Up Down")
            click_close(xvfb, window)
            assert train.wait(60) == 0
        finally:
            train.kill()
    with Run(tmp_path / "run") as run:
        assert [press.value for press in run.presses()] == [1, -1]
        assert run.sittings()[-1]["reason"] == "quit by keyboard"
        assert load_snapshot(run.path / "agent.npz").header["log"] == list(run.end)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can be without a display")
def test_a_missing_display_gets_one_line(tmp_path):
    env = environment(SDL_VIDEODRIVER="x11,offscreen")  # and never this machine's own console
    result = subprocess.run(TRAIN, cwd=tmp_path, env=env, capture_output=True, text=True)
    [line] = result.stderr.splitlines()
    assert result.returncode == 1
    assert "no display" in line
    assert "add --headless and, to teach, --feedback terminal, web, gamepad or simulated" in line
    assert not (tmp_path / "run").exists()


def test_keys_work_on_any_layout(screen):
    german_plus, german_minus = key(pygame.KSCAN_RIGHTBRACKET, "+"), key(pygame.KSCAN_SLASH, "-")
    assert typed(german_plus, german_minus) == [("press", 1), ("press", -1)]
    czech_one, french_two = key(pygame.KSCAN_1, "+", ord("+")), key(pygame.KSCAN_2, "é", ord("é"))
    assert typed(czech_one, french_two) == [("guide", 0), ("guide", 1)]
    places = pygame.KSCAN_S, pygame.KSCAN_R, pygame.KSCAN_E
    for letters in ("ыку", "σρε"):
        pressed = [key(place, c, ord(c)) for place, c in zip(places, letters, strict=True)]
        assert typed(*pressed) == [("halt", 1), ("halt", 0), ("explore", 0)]
    dvorak_s = key(pygame.KSCAN_SEMICOLON, "s", pygame.K_s), key(pygame.KSCAN_S, "o", pygame.K_o)
    assert typed(*dvorak_s) == [("halt", 1)] * 2


def test_only_a_call_that_lets_the_watchdog_run_pumps_events(screen, monkeypatch):
    get, pumps = pygame.event.get, []
    monkeypatch.setattr(pygame.event, "get", lambda pump=True: pumps.append(pump) or get(pump=pump))
    assert typed(key(0, key=pygame.K_s)) == [("halt", 1)] and pumps == [False]


def test_the_last_digit_held_guides_until_the_focus_is_lost(screen):
    events = [key(pygame.KSCAN_2), key(pygame.KSCAN_KP_3), key(pygame.KSCAN_4)]  # 4 is no action
    events += [key(pygame.KSCAN_KP_3, kind=pygame.KEYUP), pygame.Event(pygame.WINDOWFOCUSLOST)]
    assert typed(*events) == [("guide", 1), ("guide", 2), ("guide", 1), ("guide", -1)]


def test_an_onlooker_can_close_the_window_but_not_teach(screen):
    events = key(pygame.KSCAN_UP, key=pygame.K_UP), key(pygame.KSCAN_2), pygame.Event(pygame.QUIT)
    assert typed(*events, teaching=False) == [("quit", 0)]


def test_each_press_shows_at_once_and_then_fades(screen, window, monkeypatch):
    wall = [100.0]
    monkeypatch.setattr("time.monotonic", lambda: wall[0])

    def border():
        window.poll()
        return screen.get_at((GAME.left - 3, GAME.centery))[:3]

    for kind, value, colour in [(Kind.PRESS, 1, GOOD), (Kind.PRESS, -1, BAD), (Kind.UNDO, 1, BLUE)]:
        for watcher in (window.status, window):
            watcher.on_event(Event(kind, 0.0, "keyboard", value))
        assert border() == colour
    assert (window.status.good, window.status.bad) == (1, 0)
    wall[0] += 2
    assert border() == PAGE


@pytest.mark.parametrize(("mode", "colour"), [("exploring", AMBER), ("guided", BLUE)])
def test_it_shows_who_chose_the_action(screen, window, mode, colour):
    show(window, **{mode: True})
    window.poll()
    assert screen.get_at((MODE.left + 8, MODE.centery))[:3] == colour


@pytest.mark.parametrize("frame", [(210, 160, 3), (8, 8), (1080, 1920, 3)])
@pytest.mark.parametrize("score", [-200.0, 1e9, float("nan")])
def test_it_draws_any_frame_and_score(screen, window, frame, score):
    show(window, frame, score=score, done=True)
    window.poll()
    assert screen.get_at(GAME.center)[:3] == pytest.approx((200, 200, 200), abs=4)
    assert len(window.status.scores) == 2
