"""Every display shows the sign of progress, where it may. The page's test is in test_way.py."""

import os
import re
from types import SimpleNamespace

import pygame
import pytest

from dtamer.runtime import Agent, teach
from dtamer.runtime.control.clock import VirtualClock
from dtamer.runtime.control.events import Event, Inbox, Kind, Rules
from dtamer.runtime.control.progress import Sign
from dtamer.runtime.display.pen import Pen
from dtamer.runtime.display.status import Status, describe_progress
from dtamer.runtime.display.statusline import UP, StatusLine
from dtamer.runtime.display.window.scene import pack, unpack
from dtamer.runtime.display.window.view import draw_scene
from dtamer.runtime.tasks import open_task

SIGN = Sign(0.62, 14, 20, 2, "It is stuck: guide it")
PARTS = "62%", "oresaw 14 of 20 presses, 2 takeovers", SIGN.advice


@pytest.mark.parametrize(
    ("sign", "words"),
    [
        (Sign(), ""),
        (Sign(0.0), "Progress 0%"),
        (Sign(None, 0, 1), "Progress: foresaw 0 of 1 press"),
        (Sign(1.0, takeovers=1), "Progress 100%: 1 takeover"),
    ],
)
def test_it_tells_only_what_is_known(sign, words):
    assert describe_progress(sign) == words


@pytest.mark.parametrize(
    ("rules", "learning", "shown"),
    [
        (None, True, [True, True, True]),
        (None, False, [False] * 3),
        (Rules(), True, [True, True, False]),
        (Rules(show_predictions=False), True, [False] * 3),
    ],
)
def test_in_the_window_and_the_terminal(rules, learning, shown, monkeypatch):
    task = open_task("dtamer/Catch-v0", 0)
    agent = Agent("catch", task.spec.actions)
    agent.learning = learning
    status = Status(Inbox(VirtualClock(), rules), task, agent, 60)
    status.progress, written = SimpleNamespace(sign=SIGN), []
    write = Pen.text
    monkeypatch.setattr(Pen, "text", lambda *a, **k: written.append(a[1]) or write(*a, **k))
    scene = unpack(pack(status))
    draw_scene(pygame.Surface((960, 640)), scene, None, True)
    assert [part in "".join(written) for part in PARTS] == shown

    sent = []
    monkeypatch.setattr("dtamer.runtime.display.statusline.send", lambda _, text: sent.append(text))
    with open(os.devnull) as terminal:
        line = StatusLine(terminal.fileno(), status, "R")
        line.on_event(Event(Kind.PAUSE, 0, "test"))
        line.poll()
    assert [part in sent[0] for part in PARTS] == shown
    assert sent[0].count("\r\n") == sent[0].count(UP)  # so the next is drawn over it


def test_teach_prints_it_each_minute_and_a_resumed_run_goes_on_from_it(dtamer, capsys):
    teach("MountainCar-v0", "simulated", 1.1, out="run", rate=5)
    said = capsys.readouterr().out
    assert re.search(r"minute 1: \d+ presses, last game -\d+\. Progress \d+%: foresaw \d+ of", said)
    assert (last := said.splitlines()[-1]).startswith("  the end. Progress")
    assert last in dtamer("train", "--resume", "run", "--minutes", 0.001)
