from dataclasses import replace

import pygame
import pytest

from dtamer.runtime.agent.actor import Actor
from dtamer.runtime.control.clock import VirtualClock
from dtamer.runtime.control.events import Inbox, Kind, Watcher
from dtamer.runtime.control.loop import Loop
from dtamer.runtime.feedback.keyboard import PlayKeys
from dtamer.runtime.specs import Axes, action_spec
from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.tasks import open_task
from dtamer.runtime.tasks.interface import Outcome

UP, LEFT, ENTER, TWO = pygame.KSCAN_UP, pygame.KSCAN_LEFT, pygame.KSCAN_RETURN, pygame.KSCAN_2


def played(actions, *steps, idle=0):
    """Each step is the keys that go down before it, and as negative numbers those that go up."""
    spec, inbox, taken = action_spec(actions, idle), Inbox(VirtualClock()), []
    task = open_task("CartPole-v1", 0)
    task.spec = replace(task.spec, actions=spec)
    task.apply = lambda action, film: taken.append(spec.label(action)) or Outcome(action)
    waiting, keys = list(steps), PlayKeys(inbox, spec)

    class Fingers(Watcher):
        def poll(self):
            if not waiting:
                inbox.put(Kind.QUIT, "test")
            for code in waiting.pop(0) if waiting else ():
                kind = pygame.KEYDOWN if code > 0 else pygame.KEYUP
                keys.hear(pygame.Event(kind, key=0, scancode=abs(code), unicode=""))

    Loop(Actor(spec), task, inbox, [Fingers()], by_hand=True).run(until=1e3)
    return taken


def test_a_held_key_lasts_and_a_tap_between_steps_counts_once():
    steps = [UP], [], [-UP], [ENTER, -ENTER], [], [TWO], [-TWO, LEFT]
    expected = ["up", "up", "noop", "bowl", "noop", "bowl", "noop"]
    assert played(["noop", "bowl", "up", "down"], *steps) == expected


def test_keys_held_together_name_an_atari_action():
    actions = ["noop", "fire", "up", "left", "upleft", "upfire"]
    steps = [LEFT], [UP], [ENTER], [-LEFT]
    assert played(actions, *steps) == ["left", "upleft", "fire", "upfire"]


def test_arrows_held_together_move_two_axes():
    axes = Axes({"x": (-2, 2), "y": (0, 1)})
    steps = [], [LEFT], [UP], [-LEFT, -UP], []
    assert played(axes, *steps) == ["x=0, y=0", "x=-2, y=0", "x=-2, y=1", "x=0, y=1", "x=0, y=0"]


def test_with_no_idle_action_the_game_waits_for_a_key(monkeypatch):
    monkeypatch.setattr(VirtualClock, "nap", lambda self, *_: setattr(self, "_now", self._now + 1))
    steps = [], [], [UP, -UP], [], [], [LEFT, -LEFT], []
    assert played(["left", "right", "forward"], *steps, idle=None) == ["forward", "left"]


@pytest.mark.slow
def test_it_plays_so_many_games_and_says_their_scores(dtamer, short_games, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setattr("dtamer.runtime.activities.play.RealClock", VirtualClock)
    said = dtamer("play", "--env", "dtamer/Catch-v0", "--games", 3)
    with Run("runs/play-1") as run:
        first, second, third = (game.score for game in run.games())
        assert run.end.steps == 90
    assert f"Scores: {first:g} {second:g} {third:g}\n" in said


def test_refusals(refused, robot, tmp_path):
    assert "is a robot" in refused("play", "--env", robot)
    assert "exists already" in refused("play", "--env", "dtamer/Catch-v0", "--out", tmp_path)
    assert not (tmp_path / "runs").exists()


def test_a_kept_game_opens(kept):
    with Run(kept("play-v1")) as run:
        assert [game.score for game in run.games()] == [5, 4]
        assert run.settings["agent"] is None
