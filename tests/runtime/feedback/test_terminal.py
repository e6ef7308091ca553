import os
import pty
import re
import signal
import subprocess
import sys
import termios
from contextlib import suppress

import pytest

from dtamer.runtime.control.events import Kind
from dtamer.runtime.feedback.terminal import ANSWER, QUESTION, Repeats
from dtamer.runtime.storage.runlog import Run


def counted(times):
    repeats, keys = Repeats(), []
    for now in times:
        keys += repeats.due(now) + repeats.add("+", now, now)
    return [t for _, t in keys + repeats.due(99)]


@pytest.mark.parametrize(("delay", "gap"), [(0.25, 0.033), (0.5, 0.09), (0.66, 0.04)])
def test_a_held_key_counts_once(delay, gap):
    assert counted([0, *(delay + gap * n for n in range(40)), 9]) == [0, 9]


@pytest.mark.parametrize("times", [[0, 0.15, 0.3, 0.45], [0, 0.5, 1, 1.5], [0, 0.08], [0, 0, 0]])
def test_each_tap_counts_with_its_own_time(times):
    assert counted(times) == times


def test_keys_are_told_from_the_escape_sequences_that_hold_them(rig, hands):
    [hand] = hands("terminal")

    def script():
        hand.type("\x1b[15~\x1bOS\x1b[1;5R\x1bx\xe9")  # F5, F4, Ctrl-F3, Alt-X: not 1, S, R or Esc
        yield rig.turns(3)
        hand.type("\x1b")  # an arrow that the network has cut in two
        yield rig.turns(3)
        hand.type("[B", after=0.1)
        yield rig.turns(3)
        hand.type("=-S")
        yield rig.turns(3)

    rig.run(script())
    assert rig.said == [("press", -1), ("press", 1), ("press", -1), (Kind.STOP, 1)]


@pytest.mark.parametrize("keys", ["q", "\x1b", f"\x1b{ANSWER}"])
def test_q_and_esc_quit(rig, hands, keys):
    [hand] = hands("terminal")
    hand.type(keys)
    for _ in range(2):
        for source in rig.sources:
            source.poll()
        hand.wall += 0.5
    assert [event.kind for event in rig.inbox.drain()] == [Kind.QUIT]
    hand.type(ANSWER)


def test_a_link_that_falls_silent_is_lost_and_its_late_keys_are_dropped(rig, hands):
    [hand] = hands("terminal")

    def script():
        yield lambda: QUESTION in hand.screen
        hand.wall += 60
        yield rig.turns(5)
        assert rig.robot.moving  # a terminal that has never answered may not know how
        hand.type(ANSWER)
        yield lambda: hand.screen.count(QUESTION) == 2
        hand.wall += 1.1
        yield lambda: not rig.robot.moving
        yield lambda: hand.shows("terminal stopped answering")
        hand.type(f"+{ANSWER}r")
        yield rig.hears(Kind.LOST, 0)
        yield rig.turns(5)
        hand.type(ANSWER)

    rig.run(script())
    assert rig.said == [("lost", 1), (Kind.STOP, 1), ("lost", 0)]


def test_enter_stops_whatever_the_layout(rig, hands):
    [hand] = hands("terminal")
    hand.type("\n")
    rig.run(iter([rig.hears(Kind.STOP, 1)]))
    assert not rig.robot.moving


def test_a_terminal_that_has_hung_up_no_longer_wakes_the_loop(rig, hands):
    [hand] = hands("terminal")
    hand.vanish()
    rig.run(iter([rig.hears(Kind.LOST, 1)]))
    assert {source.wakes_on for source in rig.sources} == {None}


def test_the_line_fits_a_narrow_terminal_and_a_name_stays_text(rig, hands):
    rig.use([f"\x1b]0;{name}\a" * 9 for name in rig.agent.actions])
    [hand] = hands("terminal")
    termios.tcsetwinsize(hand.near, (24, 30))
    rig.run(iter([lambda: hand.shows("Doing")]))
    assert "\x1b]" not in hand.screen
    assert [len(line) for line in re.findall(r"\r([^\r\x1b]*)\x1b\[K", hand.screen)] == [29]


@pytest.mark.slow
@pytest.mark.parametrize("ending", ["q", signal.SIGTERM])
def test_train_needs_no_display_and_restores_the_terminal(tmp_path, ending):
    far, near = pty.openpty()
    before = termios.tcgetattr(near)
    command = [sys.executable, "-c", "from dtamer.cli.main import main; main()", "train"]
    command += ["--env", "dtamer/Catch-v0", "--feedback", "terminal", "--minutes", "1"]
    env = os.environ | {"DISPLAY": "", "SDL_VIDEODRIVER": "x11"}
    ends = {"stdin": near, "stdout": near, "stderr": near}
    with subprocess.Popen([*command, "--out", "run"], cwd=tmp_path, env=env, **ends) as train:
        os.close(near)
        screen = b""
        with suppress(OSError):  # it has ended
            for awaited, keys in [(b" left", "+"), (b"good 1, bad 0", ending), (b"Next:", "")]:
                while awaited not in screen.rpartition(b"Hold to guide")[2].partition(b"\n")[2]:
                    screen += os.read(far, 4096)
                if isinstance(keys, str):
                    os.write(far, keys.encode())
                else:
                    assert termios.tcgetattr(far) != before
                    train.send_signal(keys)
        assert train.wait(60) == 0, screen
    assert termios.tcgetattr(far) == before
    os.close(far)
    with Run(tmp_path / "run") as run:
        assert [(press.value, press.source) for press in run.presses()] == [(1, "terminal")]


def test_no_terminal_gets_one_line(refused, tmp_path, monkeypatch):
    with open(os.devnull) as nothing:
        monkeypatch.setattr("dtamer.runtime.feedback.STDIN", nothing.fileno())
        line = refused("train", "--env", "dtamer/Catch-v0", "--feedback", "terminal", "--headless")
    assert "ssh -t" in line
    assert not list(tmp_path.iterdir())
