"""What the window draws, and what its keys mean. test_window_process.py has the real one."""

import json
from types import SimpleNamespace

import numpy as np
import pygame
import pytest

from dtamer.runtime import Agent
from dtamer.runtime.control.clock import VirtualClock
from dtamer.runtime.control.events import Event, Inbox, Kind, Step
from dtamer.runtime.display.lettering import letter
from dtamer.runtime.display.pen import AMBER, BAD, BLUE, GOOD, PAGE, Pen
from dtamer.runtime.display.picture import Picture
from dtamer.runtime.display.status import Status
from dtamer.runtime.display.window.panels import FEWEST_GAMES, LIST, PLOT, action_cells
from dtamer.runtime.display.window.scene import pack, unpack
from dtamer.runtime.display.window.screen import SIZE
from dtamer.runtime.display.window.view import GAME, MODE, draw_scene
from dtamer.runtime.display.window.welcome import GOAL, draw_welcome
from dtamer.runtime.feedback.keyboard import Keyboard
from dtamer.runtime.feedback.mouse import Mouse
from dtamer.runtime.feedback.window import Window
from dtamer.runtime.learners.interface import Choice
from dtamer.runtime.specs import Axes, ContinuousActions, DiscreteActions
from dtamer.runtime.tasks import open_task


@pytest.fixture
def screen():
    return pygame.Surface(SIZE, depth=32)


@pytest.fixture
def window(screen):
    """What it sends is drawn here and at once."""

    def draw(message, picture):
        scene = unpack(json.loads(json.dumps(message["scene"])))
        draw_scene(screen, scene, picture, True)

    task, inbox = open_task("dtamer/Catch-v0", 0), Inbox(VirtualClock())
    status = Status(inbox, task, Agent("catch", task.spec.actions), 60, [4])
    helper = SimpleNamespace(send=draw, receive=list, is_silent=lambda seconds: False)
    return Window(helper, inbox, status, True)


def show(window, frame=(160, 160, 3), exploring=False, guided=False, score=0.0, done=False):
    choice = Choice(1, np.array([0.0, 2.0, -0.5]), exploring)
    step = Step(0.0, None, None, None, choice, 1, guided, 0.0, score, done)
    window.status.on_view(np.full(frame, 200, np.uint8), 0.0, False)
    for watcher in (window.status, window):
        watcher.on_step(step)


def typed(*events, teaching=True):
    inbox = Inbox(VirtualClock())
    keyboard = Keyboard(inbox, DiscreteActions("abc"), teaching)
    for event in events:
        keyboard.hear(event)
    return [(event.kind, event.value) for event in inbox.drain()]


def key(scancode, character="", key=0, kind=pygame.KEYDOWN):
    return pygame.Event(kind, key=key, scancode=scancode, unicode=character)


def test_keys_work_on_any_layout():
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


def test_the_last_digit_held_guides_until_the_focus_is_lost():
    events = [key(pygame.KSCAN_2), key(pygame.KSCAN_KP_3), key(pygame.KSCAN_4)]  # 4 is no action
    events += [key(pygame.KSCAN_KP_3, kind=pygame.KEYUP), pygame.Event(pygame.WINDOWFOCUSLOST)]
    assert typed(*events) == [("guide", 1), ("guide", 2), ("guide", 1), ("guide", -1)]


def test_an_onlooker_can_pause_but_not_teach():
    events = key(pygame.KSCAN_UP, key=pygame.K_UP), key(pygame.KSCAN_2), key(0, " ", pygame.K_SPACE)
    assert typed(*events, teaching=False) == [("pause", 0)]


def test_each_press_shows_at_once_and_then_fades(screen, window, monkeypatch):
    wall = [100.0]
    monkeypatch.setattr("dtamer.runtime.display.status.perf_counter", lambda: wall[0])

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


def test_a_press_is_shown_before_the_next_step_which_may_be_slow(screen, window, monkeypatch):
    monkeypatch.setattr("dtamer.runtime.display.status.perf_counter", lambda: 0.0)
    for watcher in (window.status, window):
        watcher.on_event(Event(Kind.PRESS, 0.0, "keyboard", 1))
    assert screen.get_at((GAME.left - 3, GAME.centery))[:3] == GOOD


def test_it_says_which_source_was_lost_until_the_stop_is_released(window, monkeypatch):
    written, write = [], Pen.text
    monkeypatch.setattr(Pen, "text", lambda *a, **k: written.append(a[1]) or write(*a, **k))
    for kind, value in [(Kind.LOST, 1), (Kind.STOP, 1), (Kind.STOP, 0)]:
        written.clear()
        for watcher in (window.status, window):
            watcher.on_event(Event(kind, 0.0, "web", value))
        assert ("The phone page lost its link" in written) == bool(value)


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


@pytest.mark.parametrize("count", [3, 32])
def test_long_labels_are_drawn_to_their_ends(count, screen, window):
    def drawn(end):
        names = [f"swing the left arm forward {number}{end}" for number in range(count)]
        window.status.actions = DiscreteActions(names)
        step = Step(0.0, None, None, None, Choice(1, np.zeros(count)), 1, True, 0.0, 0.0, False)
        for watcher in (window.status, window):
            watcher.on_step(step)
        window.poll()
        return [pygame.image.tobytes(screen.subsurface(area), "RGB") for area in (LIST, MODE)]

    assert all(one != other for one, other in zip(drawn("a"), drawn("b"), strict=True))


def test_a_large_score_is_shown_in_full(screen, window):
    show(window, score=123881.0, done=True)
    assert window.status.score == "score 123881, last 123881"


def test_a_better_negative_score_stands_higher(screen, window):
    window.status.scores.clear()
    for score in (-200.0, -110.0, -150.0):
        show(window, score=score, done=True)
    window.poll()
    blue = (pygame.surfarray.array3d(screen.subsurface(PLOT)) == BLUE).all(axis=2)
    columns = (round((game + 0.5) * PLOT.width / FEWEST_GAMES) for game in range(3))
    worst, best, middling = (np.flatnonzero(blue[column]).mean() for column in columns)
    assert best < middling < worst


def drawn_page(screen, window, goal):
    window.status.goal, window.status.first_page = goal, True
    draw_welcome(screen, unpack(pack(window.status)), 0, True)
    return pygame.surfarray.array3d(screen)


@pytest.mark.parametrize("goal", ["Go.\n" * 5, "Drive to the dot. " * 25, "w" * 300, "Иди. " * 50])
def test_a_long_goal_is_drawn_to_its_end(goal, screen, window):
    assert (drawn_page(screen, window, goal + "a") != drawn_page(screen, window, goal + "b")).any()


@pytest.mark.parametrize("goal", ["x" * 10_000, "a\n" * 5_000, "\u200d", "止🙂\n\nقف 3"], ids=len)
def test_no_goal_spills_over_the_rest_of_the_page(goal, screen, window):
    changed = (drawn_page(screen, window, goal) != drawn_page(screen, window, "")).any(axis=2)
    assert changed.any() and all(map(GOAL.collidepoint, np.argwhere(changed).tolist()))


def test_letters_that_pygame_lacks_come_from_an_installed_font():
    if not pygame.font.match_font("dejavusans"):
        pytest.skip("needs a font with Hebrew")
    one, other = (pygame.image.tobytes(letter(word, 30, BLUE), "RGBA") for word in ("אב", "גד"))
    assert one != other


def test_a_drag_guides_axes_in_proportion_and_a_click_does_not():
    inbox, axes = Inbox(VirtualClock()), Axes({"forward": (-1, 3), "turn": (-2, 2), "grip": (0, 1)})
    mouse = Mouse(inbox, ContinuousActions(axes), pygame.Vector2)

    def drag(start, *moves, end=pygame.MOUSEBUTTONUP):
        mouse.hear(pygame.Event(pygame.MOUSEBUTTONDOWN, button=1, pos=start))
        for move in moves:
            mouse.hear(pygame.Event(pygame.MOUSEMOTION, pos=pygame.Vector2(start) + move))
        mouse.hear(pygame.Event(end))
        return [event.point.tolist() if event.value == 0 else None for event in inbox.drain()]

    moves = (-50, 0), (-51, 0), (25, -500), (0, 0)
    assert drag(GAME.center, *moves) == [[0, -1, 0], [3, 0.5, 0], [0, 0, 0], None]
    slider = action_cells(3)[2].center
    assert drag(slider, (75, 30), end=pygame.WINDOWFOCUSLOST) == [[0, 0, 0.75], None]
    assert drag(GAME.center, (1, 2)) == drag(MODE.center, (50, 50)) == []


def test_bars_are_still_drawn_after_a_task_has_quit_pygame():
    draw = Picture(["x", "y"])
    first = draw(np.float32([1, 2]))
    pygame.quit()
    assert not np.array_equal(draw(np.float32([0.123, -2])), first)
