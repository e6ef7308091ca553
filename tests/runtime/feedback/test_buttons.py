"""Buttons of the user's own. test_contract.py and test_attended.py hold them to more."""

import shutil
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest
from gpiozero import Button, Device
from gpiozero.pins.mock import MockFactory

from dtamer.runtime import Agent, InputError
from dtamer.runtime.agent.actor import StillActor
from dtamer.runtime.control.events import Kind
from dtamer.runtime.storage.runlog import Run

EXAMPLE = Path(__file__).parents[3] / "examples" / "pi_buttons.py"
GREEN, AMBER, RED = 5, 6, 13
CATCH = ["train", "--env", "dtamer/Catch-v0", "--headless", "--minutes", 0.002]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])


@pytest.fixture
def pins(monkeypatch):
    with closing(MockFactory()) as factory:
        monkeypatch.setattr(Device, "pin_factory", factory)
        yield factory


def test_the_examples_pins_teach_stop_and_release(pins, rig, monkeypatch, documented):
    def work(*moves):
        """A pin's number presses its button, and the negative lets it go."""
        for move in moves:
            pins.pin(move).drive_low() if move > 0 else pins.pin(-move).drive_high()
        return rig.turns(3)

    long = False
    monkeypatch.setattr(Button, "is_held", property(lambda self: long and self.is_pressed))
    rig.use(["idle", "left", "right"], robot=True)
    rig.open(str(EXAMPLE))

    def script():
        nonlocal long
        yield work(RED, GREEN, -RED, -GREEN)  # a tap of both
        long = True
        yield work(RED, -RED, RED, -RED)
        assert not rig.robot.applied and Kind.PRESS not in dict(rig.said)
        yield work(RED, GREEN, AMBER, -RED, -GREEN, -AMBER)  # a hand on all three
        assert not rig.robot.applied
        rig.events.clear()
        yield work(RED, GREEN, -RED, -GREEN)
        assert rig.robot.moving
        yield work(GREEN, -GREEN, AMBER, -AMBER, RED)
        assert not rig.robot.moving

    rig.run(script())
    assert rig.said == [("halt", 1), ("halt", 0), ("press", 1), ("press", -1), ("halt", 1)]
    assert EXAMPLE.read_text().split('"""')[2].lstrip() in documented("boards.md", "python")
    rig.stack.close()
    rig.open(str(EXAMPLE))  # the pins are free again
    rig.stack.close()


def test_a_press_keeps_its_time_however_late_the_loop_hears_it(rig, hands):
    [hand] = hands("buttons.py")

    def script():
        yield lambda: len(rig.steps) > 20
        pressed = rig.inbox.clock.now()
        hand.remote.buttons["good"](17)  # as RPi.GPIO passes the pin
        rig.inbox.clock.nap(pressed + 3, 0)
        yield rig.hears(Kind.PRESS, 1)
        assert rig.events[-1].t == pressed

    rig.run(script())


DYING = """
import sys, threading
def make(stop, release, pin=5):
    def read():
        release()
        sys.modules["cue"].wait()
        {}
    threading.Thread(target=read, name="reader").start()
    {}
"""


@pytest.mark.parametrize(
    ("last_words", "other", "cause"),
    [
        ("1 / 0", "", "ZeroDivisionError.*line 7 of b.py"),
        ("sys.exit()", "threading.Timer(0.5, int).start()", "SystemExit"),
        ("return", "", "every thread that it started has ended"),
        ("sys.modules['cue'].connected = lambda: {}[1]", "return sys.modules['cue']", "KeyError"),
    ],
)
def test_buttons_that_die_stop_the_robot(last_words, other, cause, rig, monkeypatch):
    if cause == "KeyError":
        last_words += "; threading.Event().wait(0.5)"
    monkeypatch.setitem(sys.modules, "cue", cue := threading.Event())
    Path("b.py").write_text(DYING.format(last_words, other))
    hook = threading.excepthook
    rig.use(["idle", "left", "right"], robot=True)
    rig.open("b.py")

    def script():
        yield lambda: rig.robot.moving
        cue.set()
        yield lambda: False

    with pytest.raises(InputError, match=cause):
        rig.run(script())
    rig.stack.close()
    assert not rig.robot.moving and threading.excepthook is hook


@pytest.mark.parametrize(
    ("code", "remedy"),
    [
        ("def make(good, bad): pass", "no one could stop it"),
        ("def make(good, bad, stop): pass", "buttons that have stop and release"),
        ("def make(good, release): pass", "release only with stop"),
        ("def make(god, stop, release): pass", "parameters are some of good, bad"),
        ("def make(): pass", "such as make(good, bad, stop, release)"),
        ("make = 3", "needs a plain function"),
        ("async def make(stop, release): pass", "plain function"),
        ("def make(stop, release): release(); open('/no/pin')", "line 1 of web_keys.py"),
        ("def make(:", "SyntaxError"),
        (None, "there is no file web_keys.py"),
    ],
)
def test_buttons_that_could_not_stop_a_robot_are_refused(code, remedy, robot, refused):
    if code:
        Path("web_keys.py").write_text(code)
    hook = threading.excepthook
    line = refused("record", "--env", robot, "--feedback", "web_keys.py:make")
    assert remedy in line and threading.excepthook is hook


def test_good_ends_a_tour(rig, hands):
    rig.agent = StillActor(rig.robot.spec.actions, "Carry it.")
    [hand] = hands("buttons.py")
    hand.press("good")
    assert [event.kind for event in rig.inbox.drain()] == [Kind.QUIT]


@pytest.mark.slow
def test_a_stored_run_opens_only_buttons_that_the_user_has_named(dtamer, refused, monkeypatch):
    Path("mine").mkdir()
    monkeypatch.chdir("mine")
    Path("b.py").write_text("open('ran', 'a').write('.')\ndef make(good): good()")
    dtamer(*CATCH, "--feedback", "b.py", "--out", "run")
    dtamer("train", "--resume", "run", "--minutes", 0.002)
    with Run(Path("run")) as run:
        assert len(run.presses()) == 2 and Agent.load("run")
    Path("ran").unlink()
    monkeypatch.chdir(shutil.copytree(".", "../sent"))
    line = refused("train", "--resume", "run", "--minutes", 0.002)
    assert line.endswith("run dtamer train --resume run --minutes 0.002 --feedback b.py")
    assert not Path("ran").exists()
    dtamer(*line.rpartition("run dtamer ")[2].split(), "--headless")
    assert Path("ran").exists()
