"""A loop in virtual time with real sources on it, and a hand to work each source as a person would.

A test is a generator: `yield condition` lets the loop run until the condition holds.
"""

import json
import math
import os
import re
import select
import shutil
import socket
import sys
import threading
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import numpy as np
import pygame
import pytest

from dtamer.runtime import Agent, feedback
from dtamer.runtime.control.clock import VirtualClock
from dtamer.runtime.control.events import Inbox, Kind, Watcher
from dtamer.runtime.control.loop import Loop
from dtamer.runtime.display.status import GUIDE_KEYS
from dtamer.runtime.feedback import gamepad, helper, window
from dtamer.runtime.feedback.web import link, remote, stream
from dtamer.runtime.specs import DiscreteActions, TaskSpec, action_spec
from dtamer.runtime.tasks.interface import Outcome

PATIENCE_SECONDS = 30


class Robot:
    name = "robot"

    def __init__(self):
        self.spec = TaskSpec(DiscreteActions(["idle", "left", "right"]))
        self.moving, self.applied = False, []

    def reset(self):
        pass

    def observe(self):
        return np.full((120, 160, 3), (200, 40, 90), np.uint8)

    show = observe

    def apply(self, action, film):
        self.moving = True
        self.applied.append(action)
        return Outcome(action, views=[self.show()] * film)

    def hold(self):
        return self.moving

    def stop(self):
        self.moving = False


class Rig(Watcher):
    def __init__(self, stack, capsys, monkeypatch, folder):
        self.stack, self.capsys, self.monkeypatch, self.folder = stack, capsys, monkeypatch, folder
        self.robot, self.inbox = Robot(), Inbox(VirtualClock())
        self.agent = Agent("catch", self.robot.spec.actions)
        self.events, self.steps = [], []

    def use(self, actions, robot=False):
        self.robot.spec = TaskSpec(action_spec(actions), robot=robot)
        self.agent = Agent("catch", actions)

    def open(self, *names):
        options = {"seed": 0, "until": math.inf, "headless": "keyboard" not in names}
        sources = feedback.open_sources(names, self.inbox, self.robot, self.agent, **options)
        self.sources = self.stack.enter_context(sources)
        self.printed = self.capsys.readouterr().out
        self.url = next(iter(re.findall(r"http://\S+", self.printed)), None)

    def run(self, script):
        self._script, self._finished = script, False
        self._condition, self._deadline = lambda: True, math.inf
        Loop(self.agent, self.robot, self.inbox, [*self.sources, self]).run()
        assert self._finished, "the loop ended before the test"

    def poll(self):
        if self._condition():
            self._condition = next(self._script, None)
            self._deadline = time.perf_counter() + PATIENCE_SECONDS
            if self._condition is None:
                self._condition, self._finished = lambda: False, True
                self.inbox.put(Kind.QUIT, "test")
        elif time.perf_counter() > self._deadline:
            self._script.throw(TimeoutError(f"still waiting, after {self.events}"))
        else:
            time.sleep(0.002)

    def on_step(self, step):
        self.steps.append(step)

    def on_event(self, event):
        waits_for_page = (event.source, event.kind, event.detail) == ("web", Kind.PAUSE, None)
        if event.source != "test" and not waits_for_page:
            self.events.append(event)

    @property
    def said(self):
        return [(event.kind, event.value) for event in self.events]

    def hears(self, kind, value):
        """A condition: that event comes, from now on."""
        start = len(self.events)
        return lambda: (kind, value) in self.said[start:]

    def turns(self, count):
        """A condition: the loop goes round that many times."""
        left = iter(range(count))
        return lambda: next(left, None) is None


@pytest.fixture
def rig(capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setenv("TERM", "xterm")  # though the tests may run inside tmux
    with ExitStack() as stack:
        yield Rig(stack, capsys, monkeypatch, tmp_path)


class Puppet:
    """Has `source` start its process by way of puppet.py, and calls the fingers in there."""

    def __init__(self, rig, source, name):
        folder = Path(rig.stack.enter_context(TemporaryDirectory()))
        shutil.copy(Path(__file__).with_name("puppet.py"), folder)
        (folder / f"puppet_{name}.py").write_text(f"import puppet; puppet.{name}()")
        rig.monkeypatch.syspath_prepend(folder)
        rig.monkeypatch.setattr(source, "PROGRAM", f"puppet_{name}")
        rig.monkeypatch.setenv(f"PUPPET_{name}", path := str(folder / "socket"))
        for limit in ("ROBOT_SECONDS", "GAME_SECONDS", "GIVE_UP_SECONDS"):  # for a busy machine
            rig.monkeypatch.setattr(helper, limit, PATIENCE_SECONDS)
        self._rig = rig
        self._server = rig.stack.enter_context(socket.create_server(path, family=socket.AF_UNIX))

    def pick_up(self):
        with self._server.accept()[0] as link:
            self._link = self._rig.stack.enter_context(link.makefile("rw"))

    def call(self, *words):
        print(json.dumps(words), file=self._link, flush=True)
        return json.loads(self._link.readline())


class KeyboardHand(Puppet):
    KEYS = {"good": "UP", "bad": "DOWN", "undo": "BACKSPACE", "pause": "SPACE"}  # noqa: RUF012
    KEYS |= {"slower": "PAGEDOWN", "faster": "PAGEUP"}

    def __init__(self, rig):
        super().__init__(rig, window, "window")

    def press(self, button):
        key = getattr(pygame, f"K_{self.KEYS.get(button, button[0])}")
        self.call("post", pygame.KEYDOWN, key, 0, "")

    def hold(self, action, kind=pygame.KEYDOWN):
        key = GUIDE_KEYS[action]
        self.call("post", kind, ord(key), getattr(pygame, f"KSCAN_{key.upper()}"), key)

    def let_go(self, action):
        self.hold(action, pygame.KEYUP)

    def shows(self, word):
        [shown] = [source for source in self._rig.sources if isinstance(source, window.Window)]
        return shown.status.stopped if word == "Stopped" else shown._scene["flash"] == word


class TerminalHand:
    """The far end of a pseudo-terminal, with a wall clock that moves only when told to."""

    KEYS = {"good": "\x1b[A", "bad": "\x1b[B", "undo": "\x7f", "pause": " "}  # noqa: RUF012
    KEYS |= {"slower": "[", "faster": "]", "best": "?"}

    def __init__(self, rig):
        self.far, self.near = pytest.importorskip("pty").openpty()
        self.wall, self._screen = 0.0, b""
        rig.stack.callback(os.close, self.near)
        rig.stack.callback(self.vanish)
        rig.monkeypatch.setattr(feedback, "STDIN", self.near)
        for module in ("feedback.terminal", "display.status", "display.statusline"):
            name = f"dtamer.runtime.{module}.perf_counter"
            rig.monkeypatch.setattr(name, lambda: self.wall)

    def pick_up(self):
        pass

    def type(self, text, after=1.0):
        self.wall += after
        os.write(self.far, text.encode())
        select.select([self.near], [], [], PATIENCE_SECONDS)

    def press(self, button):
        self.type(self.KEYS.get(button, button[0]))

    def hold(self, action):
        self.type(GUIDE_KEYS[action])

    def let_go(self, action):
        self.wall += 1

    @property
    def screen(self):
        while select.select([self.far], [], [], 0)[0]:
            self._screen += os.read(self.far, 4096)
        return self._screen.decode()

    def shows(self, word):
        return word in self.screen.rpartition("\x1b[K")[0].rpartition("\r")[2]

    def vanish(self):
        if self.far is not None:
            os.close(self.far)
            self.far = None


class GamepadHand(Puppet):
    BUTTONS = SimpleNamespace(good="A", bad="B", undo="X", pause="START", explore="Y")
    BUTTONS.stop, BUTTONS.release = "LEFTSHOULDER", "BACK"

    def __init__(self, rig):
        if not Path(pygame.__file__).parent.with_name("pygame_ce.libs").exists():
            pytest.skip("needs pygame's Linux wheel")
        super().__init__(rig, gamepad, "pad")

    def come_back(self):
        self.call("attach")

    def vanish(self):
        self.call("detach")

    def press(self, button):
        for down in (1, 0):
            self.call("button", getattr(self.BUTTONS, button), down)

    def hold(self, action, down=1):
        self.call("button", ["DPAD_UP", "DPAD_LEFT", "DPAD_RIGHT"][action], down)

    def let_go(self, action):
        self.hold(action, 0)

    def push(self, stick, travel):
        self.call("axis", stick, travel)

    def shows(self, word):
        return self.call("felt") == word


class ButtonsHand(TerminalHand):
    """Works a user's buttons.py from another thread, and reads the status line."""

    CODE = """
import sys
def make(good, bad, stop, release, undo, pause):
    sys.modules["hand"].buttons = locals()
    return sys.modules["hand"]
"""

    def __init__(self, rig):
        super().__init__(rig)
        rig.monkeypatch.setattr(feedback, "STDOUT", self.near)
        rig.monkeypatch.setattr(sys, "path", [*sys.path])
        rig.monkeypatch.chdir(rig.folder)
        self.remote = SimpleNamespace(connected=lambda: True)
        rig.monkeypatch.setitem(sys.modules, "hand", self.remote)
        Path("buttons.py").write_text(self.CODE)
        rig.stack.callback(super().vanish)

    def press(self, button):
        self.wall += 1
        (thread := threading.Thread(target=self.remote.buttons[button])).start()
        thread.join()

    def vanish(self):
        self.remote.connected = lambda: False

    def come_back(self):
        self.remote.connected = lambda: True


class WebHand:
    """A finger on the real page, in Chromium at a phone's size."""

    def __init__(self, rig, browser):
        self._rig, self.browser = rig, browser
        rig.stack.callback(self.vanish)
        # A busy test machine can silence a browser for longer than the real limit.
        self.limit(lost=PATIENCE_SECONDS, stale=PATIENCE_SECONDS, hung=PATIENCE_SECONDS)
        self.limit(late=math.inf)  # virtual time runs on as a press travels
        self._fingers, self._pressed, self.stamp = {}, {}, None

    def limit(self, **seconds):
        for name, value in seconds.items():
            for module in (link, remote, stream):
                if hasattr(module, constant := f"{name.upper()}_SECONDS"):
                    self._rig.monkeypatch.setattr(module, constant, value)

    def pick_up(self):
        self.browser.get(self._rig.url)

    come_back = pick_up

    def vanish(self):
        self.browser.get("about:blank")

    def ask(self, expression):
        return self.browser.execute_script(f"return {expression}")

    def box(self, selector):
        """Where that element is, once the page shows it."""
        deadline = time.perf_counter() + PATIENCE_SECONDS
        while time.perf_counter() < deadline:
            box = self.ask(f"$('body:not(.offline) {selector}')?.getBoundingClientRect().toJSON()")
            if box and box["width"]:
                return box
            time.sleep(0.01)
        raise TimeoutError(f"{selector} is not shown")

    def shown_time(self):
        """The run's, at the picture on show."""
        self.box("#good")
        return self.ask("sights.at(-1)?.t ?? state.t")

    def middle(self, selector):
        box = self.box(selector)
        return {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}

    def _touch(self, kind, points):
        touch = {"type": kind, "touchPoints": points}
        touch |= {"timestamp": self.stamp} if self.stamp else {}
        self.browser.execute_cdp_cmd("Input.dispatchTouchEvent", touch)

    def land(self, finger, point):
        self._fingers[finger] = point | {"id": finger}
        self._touch("touchStart", [*self._fingers.values()])

    def lift(self, finger):
        self._touch("touchEnd", [self._fingers.pop(finger)])

    def tap(self, point):
        self.land(0, point)
        self.lift(0)

    def press(self, button):
        """Never so soon again as to be a double tap on a toggle."""
        time.sleep(max(self._pressed.get(button, 0) + 0.55 - time.time(), 0))
        self.tap(self.middle(f"#{button}"))
        self._pressed[button] = time.time() * (button in ("pause", "explore", "best", "places"))

    def hold(self, action):
        self.land(1 + action, self.middle(f"#guides button:nth-of-type({action + 1})"))

    def let_go(self, action):
        self.lift(1 + action)

    def shows(self, word):
        return word in self.ask("$('#notice').textContent + $('#why').textContent")


@pytest.fixture
def web_hand(rig, browser):
    return WebHand(rig, browser)


@pytest.fixture
def hands(rig, request):
    """Open the named sources together, and return a hand for each."""

    def open_with_hands(*names):
        kinds = {"keyboard": KeyboardHand, "terminal": TerminalHand, "gamepad": GamepadHand}
        kinds["buttons.py"] = ButtonsHand
        kinds["web"] = lambda rig: request.getfixturevalue("web_hand")
        assert "web" not in names or request.node.get_closest_marker("browser"), "mark it"
        rig.hands = made = [kinds[name](rig) for name in names]
        rig.open(*names)
        for hand in made:
            hand.pick_up()
        return made

    return open_with_hands
