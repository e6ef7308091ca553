"""A robot moves only while someone has released it and can stop it."""

import os
import random
import select
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pygame
import pytest

from dtamer.runtime import Agent, InputError, teach
from dtamer.runtime.control.events import UNFOCUSED, Kind

terminal = pytest.importorskip("dtamer.runtime.feedback.terminal")
pytestmark = pytest.mark.slow

ROBOT = """
class make:
    actions = ["idle", "go"]
    def sensors(self): return [0.0]
    def apply(self, action):
        with open("moves", "a") as file: file.write(".")
    def stop(self): pass
"""


@pytest.fixture
def moves(tmp_path, monkeypatch):
    """How often robot.py has been given an action."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    Path("robot.py").write_text(ROBOT)
    Path("moves").touch()
    agent = Agent("vector", ["idle", "go"])
    agent.act([0.0], 0)
    agent.save("agent.npz")
    return lambda: Path("moves").stat().st_size


@pytest.mark.parametrize("seed", range(3))
def test_whatever_comes_and_goes_it_moves_only_from_a_release_to_the_next_loss(seed, rig, hands):
    rig.use(["idle", "left", "right"], robot=True)
    window, own, keys, pad = hands("keyboard", "buttons.py", "terminal", "gamepad")

    def unfocus():
        window.call("post", pygame.WINDOWFOCUSLOST, 0, 0, "")

    def replug(hand):
        hand.vanish()
        yield rig.hears(Kind.LOST, 1)
        hand.come_back()
        yield rig.hears(Kind.LOST, 0)

    def script():
        draw, released = random.Random(seed), False
        for _ in range(40):
            applied, hand = len(rig.robot.applied), draw.choice([window, keys, pad, own])
            deed = draw.choice(["release", "release", "stop", "lose", "lose", "guide", "pause"])
            if deed in ("release", "stop"):
                hand.press(deed)
                yield rig.hears(Kind.STOP, deed == "stop")
            elif deed == "lose" and hand in (pad, own):
                yield from replug(hand)
            elif deed == "lose":
                unfocus() if hand is window else keys.type(terminal.FOCUS_OUT)
                yield rig.hears(Kind.LOST, UNFOCUSED)
            elif deed == "guide" and hand is not own:
                hand.hold(1)
                yield rig.hears(Kind.GUIDE, 1)
                hand.let_go(1)
                yield rig.hears(Kind.GUIDE, -1)
            else:
                for paused in (1, 0):
                    hand.press("pause")
                    yield rig.hears(Kind.PAUSE, paused)
            if released and deed in ("stop", "lose"):
                applied = len(rig.robot.applied)
            released = deed == "release" or (released and deed not in ("stop", "lose"))
            yield rig.turns(8)
            assert rig.robot.moving == released == (len(rig.robot.applied) > applied)

    rig.run(script())


def test_a_release_that_was_held_back_does_not_outlive_the_focus(rig, hands):
    rig.use(["idle", "left", "right"], robot=True)
    [hand] = hands("terminal")

    def script():
        hand.type("r")
        yield lambda: rig.robot.moving
        hand.type(f"r{terminal.FOCUS_OUT}", after=0.3)  # which might be a held key's first repeat
        yield lambda: hand.shows("the terminal lost the focus")
        hand.wall += 1
        yield rig.turns(5)
        assert not rig.robot.moving and terminal.REPORT_FOCUS in hand.screen

    rig.run(script())


def test_a_game_goes_on_without_the_focus(rig, hands):
    [hand] = hands("keyboard")

    def script():
        hand.call("post", pygame.WINDOWFOCUSLOST, 0, 0, "")
        hand.press("good")
        yield rig.hears(Kind.PRESS, 1)
        assert rig.robot.moving

    rig.run(script())


@pytest.mark.parametrize(
    "command",
    [
        ["run", "agent.npz"],
        ["run", "agent.npz", "--feedback", "keyboard"],  # whose window cannot be seen
        ["train", "--feedback", "simulated", "--headless"],
    ],
)
def test_with_no_one_to_stop_it_it_needs_unattended(command, moves, dtamer, refused):
    trainer = "    from dtamer.runtime.feedback.simulated.trainer import Trainer\n"
    trainer += "    class simulated_trainer(Trainer):\n        def look(self, game, t): pass\n"
    Path("robot.py").write_text(ROBOT + trainer)
    command = [*command, "--env", "robot.py:make", "--minutes", 0.005]
    assert "--unattended" in refused(*command) and not moves() and not Path("runs").exists()
    dtamer(*command, "--unattended")
    assert moves()
    if command[0] == "train":
        assert "--unattended" in refused("train", "--resume", "runs/robot-1")


def test_so_does_teach(moves):
    with pytest.raises(InputError, match="no one could stop it"):
        teach("robot.py:make", minutes=0.005)
    assert not moves()
    teach("robot.py:make", minutes=0.005, unattended=True)
    assert moves()


@pytest.mark.skipif(not shutil.which("tmux"), reason="needs tmux")
def test_under_tmux_it_stops_when_the_terminal_beyond_falls_silent(moves, tmp_path):
    far, near = os.openpty()
    tmux = ["tmux", "-S", "tmux", "-f", os.devnull]
    command = [sys.executable, "-c", "from dtamer.cli.main import main; main()", "run", "agent.npz"]
    command = [*tmux, "new-session", *command, "--env", "robot.py:make"]

    def play_terminal(until, answering=True, keys=b""):
        """Type the keys once a second. Return once `until` holds for the last second's moves."""
        for _ in range(60):
            before, ends = moves(), time.perf_counter() + 1
            os.write(far, keys)
            while select.select([far], [], [], max(ends - time.perf_counter(), 0))[0]:
                asked = os.read(far, 65536).count(terminal.QUESTION.encode())
                os.write(far, terminal.ANSWER.encode() * asked * answering)
            if until(moves() - before):
                return
        raise TimeoutError

    env = {name: value for name, value in os.environ.items() if name != "TMUX"} | {"TERM": "xterm"}
    with subprocess.Popen(command, stdin=near, stdout=near, stderr=near, env=env):
        try:
            for _ in range(2):
                play_terminal(lambda count: count > 0, keys=b"r")
                play_terminal(lambda count: count == 0, answering=False)
        finally:
            subprocess.run([*tmux, "kill-server"], check=False)
            os.close(far)
            os.close(near)
