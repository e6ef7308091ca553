"""The window, the terminal and the page say which way of teaching is expected, where they may."""

import json
from dataclasses import replace
from types import SimpleNamespace

import pytest

from dtamer.runtime import Agent, specs
from dtamer.runtime.control.events import Kind, Rules
from dtamer.runtime.control.progress import Sign
from dtamer.runtime.display.status import WAYS, Status
from dtamer.runtime.display.window import view
from dtamer.runtime.display.window.scene import unpack
from dtamer.runtime.feedback.window import Window

# How the agent is made, and the way that is then shown.
CASES = {
    "actions": ({"teach_by": "actions"}, ["actions"]),
    "outcomes": ({"teach_by": "outcomes"}, ["outcomes"]),
    "a learner with no way": ({"learner": "paper"}, []),
    "learning off": ({"teach_by": "outcomes"}, []),
    "a study": ({"teach_by": "outcomes"}, []),
}


@pytest.fixture(params=CASES)
def expected(request, rig):
    choices, ways = CASES[request.param]
    rig.agent = Agent("catch", rig.robot.spec.actions, **choices)
    rig.agent.learning = request.param != "learning off"
    rig.inbox.rules = Rules() if request.param == "a study" else None
    return ways


def said(text):
    """Each way, as often as its sentence is there."""
    return [way for way, sentence in WAYS.items() for _ in range(text.count(sentence))]


def test_every_way_has_a_sentence():
    assert tuple(WAYS) == specs.WAYS


def test_in_the_window(expected, rig, monkeypatch):
    sent, written = [], []
    helper = SimpleNamespace(send=lambda message, picture: sent.append(json.dumps(message)))
    helper.receive, helper.is_silent = list, lambda seconds: False
    Window(helper, rig.inbox, Status(rig.inbox, rig.robot, rig.agent, 60), True).poll()
    write = view.Pen.text
    monkeypatch.setattr(
        view.Pen, "text", lambda *args, **place: written.append(args[1]) or write(*args, **place)
    )
    scene = unpack(json.loads(sent[0])["scene"])
    view.draw_scene(view.Surface((960, 640)), scene, None, True)
    assert said("".join(written)) == expected


def test_in_the_terminal_once(expected, rig, hands):
    [hand] = hands("terminal")

    def script():
        yield lambda: hand.shows("Doing") or hand.shows("Exploring")
        hand.press("pause")
        yield rig.hears(Kind.PAUSE, 1)
        yield lambda: hand.shows("Paused")

    rig.run(script())
    assert said(hand.screen) == expected


@pytest.mark.browser
def test_on_the_page(expected, rig, hands):
    [hand] = hands("web")
    rig.run(iter([lambda: ":" in hand.ask("$('#doing').textContent")]))
    assert said(hand.ask("document.body.innerText")) == expected


@pytest.mark.browser
def test_the_page_has_the_goal_as_text_and_the_progress(rig, hands):
    goal = "<b>Go</b> left.\n左へ"
    rig.robot.spec = replace(rig.robot.spec, goal=goal)
    [hand] = hands("web")
    rig.sources[0].progress.sign = Sign(0.62, 14, 20, 2, "It is stuck")
    hand.ask("screenHintUntil = 0")
    parts = goal, "Progress 62%: foresaw 14 of 20 presses, 2 takeovers", "It is stuck."
    rig.run(iter([lambda: all(part in hand.ask("document.body.innerText") for part in parts)]))
