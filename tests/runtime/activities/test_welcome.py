"""The goal, the wait before teaching, and showing its best."""

import random
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from dtamer.runtime import Agent, InputError, teach
from dtamer.runtime.activities import teach as teaching
from dtamer.runtime.activities.defaults import new_agent
from dtamer.runtime.activities.welcome import wait_to_begin
from dtamer.runtime.control.clock import VirtualClock
from dtamer.runtime.control.events import Inbox, Kind, Rules, Watcher
from dtamer.runtime.control.loop import Loop
from dtamer.runtime.display.status import Status
from dtamer.runtime.specs import check_goal, same_action
from dtamer.runtime.storage.agentfile import load_snapshot
from dtamer.runtime.storage.runlog import Run, recorder
from dtamer.runtime.tasks import open_task

CATCH = "dtamer/Catch-v0"


def test_a_goal_loses_its_indents_and_cannot_command_a_terminal():
    written = "\r\n    Go left.\r\n      \x1b]0;x\aمی\u200cرود\udc80\n    "
    assert check_goal(written) == "Go left.\n  ]0;xمی\u200cرود"


@pytest.mark.parametrize("goal", [b"Go", ["Go"], "x" * 10_001], ids=len)
def test_a_goal_that_is_not_short_text_gets_one_line(goal, robot, refused):
    with Path("robot.py").open("a") as file:
        file.write(f"    teach_goal = {goal!r}\n")
    assert "teach_goal is" in refused("train", "--env", robot)


def test_the_goal_of_a_wrapped_task_is_printed(capsys, tmp_path):
    env = open_task("CartPole-v1", 0).env
    env.unwrapped.teach_goal = "Stay up.\nAlways."
    env.unwrapped.simulated_trainer = lambda observation, action: 0
    teach(env, "simulated", 0.01, out=tmp_path / "run")
    assert "The goal: Stay up.\nAlways.\n" in capsys.readouterr().out


@pytest.mark.parametrize("seed", range(20))
def test_of_all_before_enter_only_stops_and_losses_count_and_no_time_passes(seed):
    draw, inbox = random.Random(seed), Inbox(VirtualClock())
    kinds = [kind for kind in Kind if kind not in (Kind.QUIT, Kind.BEGIN)]
    before, after = ([(draw.choice(kinds), draw.randrange(2)) for _ in range(30)] for _ in "ab")
    typed = [*before, (Kind.BEGIN, 1), *after]

    class Keys(Watcher):
        def poll(self):
            for _ in range(min(draw.randrange(5), len(typed))):
                kind, value = typed.pop(0)
                inbox.put(kind, "test", value)

    assert wait_to_begin(inbox, [Keys()]) == 1 and inbox.clock.now() == 0
    kept = [each for each in before if each == (Kind.STOP, 1) or each[0] == Kind.LOST]
    assert [(event.kind, event.value) for event in inbox.drain()] + typed == kept + after


@pytest.mark.parametrize(
    ("flags", "offered"),
    [
        ("", ("actions", "outcomes")),
        ("--feedback keyboard --feedback simulated", ("actions", "outcomes")),
        ("--teach-by actions", ()),
        ("--learner judged", ()),
        ("--from old", ()),
        ("--resume old --feedback keyboard", ()),
        ("--feedback simulated", None),
        ("--feedback web", None),
        ("--unattended", None),
    ],
)
def test_who_is_waited_for_and_given_a_choice(flags, offered, dtamer, refused, monkeypatch):
    def draw(message, picture):
        scene = message["scene"]
        raise InputError(f"offered {scene['ways'] if scene['first_page'] else None}.")

    dtamer(*f"train --env {CATCH} --feedback simulated --headless --minutes 0.01 --out old".split())
    monkeypatch.delenv("SDL_VIDEODRIVER", raising=False)
    helper = SimpleNamespace(send=draw, receive=list, is_silent=lambda seconds: False)
    monkeypatch.setattr("dtamer.runtime.feedback.window._open", [helper])
    assert f"offered {offered}." in refused("train", "--env", CATCH, *flags.split())


class Person(Watcher):
    """Presses at random, and now and then asks for its best, which it checks against a player."""

    def __init__(self, inbox, agent, seed, crash_at=None):
        self.inbox, self.agent, self.crash_at = inbox, agent, crash_at
        self.draw, self.player, self.checked = random.Random(seed), None, 0

    def on_event(self, event):
        if event.kind == Kind.BEST:
            self.player = Agent.from_snapshot(self.agent.snapshot(), None) if event.value else None

    def on_step(self, step):
        if self.player:
            assert not (self.player.learning or step.choice.exploring)
            assert same_action(self.player.act(step.observation, step.t), step.applied)
            self.checked += 1
            if step.done:
                self.player.new_episode()
        if self.crash_at and step.t > self.crash_at and self.player:
            raise OSError("a crash")
        if (chance := self.draw.random()) < 0.1:
            self.inbox.put(Kind.PRESS, "test", self.draw.choice([-1.0, 1.0]))
        elif chance > 0.97 or (step.t > 14 and not self.player):  # so it ends in a showing
            self.inbox.put(Kind.BEST, "test")


def learned(path):
    return Agent.load(path).snapshot().arrays


@pytest.mark.parametrize(("learner", "crash_at"), [("judged", 10), ("episodic", None)])
def test_showing_its_best_learns_nothing_and_the_log_stays_exact(
    learner, crash_at, dtamer, monkeypatch
):
    monkeypatch.setattr(teaching, "RealClock", VirtualClock)
    monkeypatch.setattr(recorder, "SAVE_STEPS", 50)
    monkeypatch.setattr(recorder, "SAVE_SECONDS", 0)
    task = open_task("MountainCar-v0", 0)
    task.select("state")
    agent, people = new_agent(task, "vector", 0, learner), []

    def source(inbox, status):
        people.append(Person(inbox, agent, 0, crash_at))
        return people[0]

    try:
        teaching.teach(Path("run"), task, agent, teaching.Sitting(0.25, source=source))
        assert load_snapshot(Path("run/agent.npz")).header["learning"] and not crash_at
    except InputError as error:
        assert "a crash" in str(error)
    assert people[0].checked > 20 and Agent.load("run").learning
    np.testing.assert_equal(learned("run"), agent.snapshot().arrays)
    with Run(Path("run")) as run:
        assert Kind.IGNORED in [row.kind for _, row in run.events()]
    dtamer("train", "--resume", "run", "--feedback", "simulated", "--headless", "--minutes", 0.2)
    dtamer("replay", "run", "--out", "again")
    np.testing.assert_equal(learned("again"), learned("run"))


@pytest.mark.parametrize(("learning", "rules"), [(False, None), (True, Rules())])
def test_the_key_does_nothing_to_a_deployed_agent_or_in_a_study(learning, rules):
    task, inbox = open_task(CATCH, 0), Inbox(VirtualClock(), rules)
    agent, seen = Agent("catch", task.spec.actions), Watcher()
    agent.learning, heard = learning, []
    seen.on_event = heard.append
    inbox.put(Kind.BEST, "test")
    Loop(agent, task, inbox, [Status(inbox, task, agent, 1), seen]).run(0.1)
    assert not heard and agent.learning == learning
