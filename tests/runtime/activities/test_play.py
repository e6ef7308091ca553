import pygame
import pytest

from dtamer.runtime.activities.play import Hands
from dtamer.runtime.control.clock import VirtualClock
from dtamer.runtime.control.events import Inbox
from dtamer.runtime.display.window import open_display, page
from dtamer.runtime.feedback.playkeys import PlayKeys
from dtamer.runtime.storage.runlog import Run

UP, LEFT, ENTER, TWO = pygame.KSCAN_UP, pygame.KSCAN_LEFT, pygame.KSCAN_RETURN, pygame.KSCAN_2


@pytest.fixture
def screen(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    with open_display("test") as surface:
        yield surface


def played(actions, *steps):
    """Each step is the keys that go down before it, and as negative numbers those that go up."""
    inbox, hands, taken = Inbox(VirtualClock()), Hands(actions), []
    keys = PlayKeys(inbox, actions)
    for codes in steps:
        for code in codes:
            kind = pygame.KEYDOWN if code > 0 else pygame.KEYUP
            pygame.event.post(pygame.Event(kind, key=0, scancode=abs(code), unicode=""))
        keys.poll()
        for event in inbox.drain():
            hands.on_event(event)
        taken.append(actions[hands.act(None, 0.0)])
    return taken


def test_a_held_key_lasts_and_a_tap_between_steps_counts_once(screen):
    steps = [UP], [], [-UP], [ENTER, -ENTER], [], [TWO], [-TWO, LEFT]
    expected = ["up", "up", "noop", "bowl", "noop", "bowl", "noop"]
    assert played(["noop", "bowl", "up", "down"], *steps) == expected


def test_keys_held_together_name_an_atari_action(screen):
    actions = ["noop", "fire", "up", "left", "upleft", "upfire"]
    steps = [LEFT], [UP], [ENTER], [-LEFT]
    assert played(actions, *steps) == ["left", "upleft", "fire", "upfire"]


def test_a_player_still_bowling_does_not_skip_the_next_page(screen, monkeypatch):
    def answer(*keys):
        events = (pygame.Event(pygame.KEYDOWN, key=key) for key in keys)
        monkeypatch.setattr(pygame.event, "wait", lambda _: next(events))
        monkeypatch.setattr(page, "monotonic", iter([0, 0.3, 5]).__next__)
        return page.show_page("Teach", "Read this.")

    assert not answer(pygame.K_RETURN, pygame.K_ESCAPE)
    assert answer(pygame.K_RETURN, pygame.K_RETURN)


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
