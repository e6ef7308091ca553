"""The window while an agent or a person plays, as a function of the status and a picture."""

import numpy as np
import pygame
from pygame import Rect, Surface

from dtamer.runtime.display import status as words
from dtamer.runtime.display.pen import AMBER, BAD, BLUE, FAINT, GOOD, INK, PAGE, PANEL, RAISED, Pen
from dtamer.runtime.display.status import GUIDE_KEYS, Status
from dtamer.runtime.display.window import panels
from dtamer.runtime.display.window.panels import ACTIONS, SCORES
from dtamer.runtime.specs import ContinuousActions, Frame

GAME = Rect(24, 88, 560, 420)
BUTTONS = {1.0: Rect(24, 524, 272, 56), -1.0: Rect(312, 524, 272, 56)}  # by their feedback
MODE = Rect(604, 536, 332, 44)
ATARI_SHAPES = (210, 160), (420, 320)  # plain and with places; a television showed them at 4:3
TITLE_WIDTH = 760
PRESS_KEYS = ("Up or +", "", words.GOOD), ("Down or -", "", words.BAD)
ANY_WAY = "Press good when you like what you see, and bad when you do not."
NOTICES = {words.GOOD: GOOD, words.BAD: BAD, words.NOTHING_TO_UNDO: FAINT}  # all others are blue


def draw_scene(canvas: Surface, status: Status, picture: Frame | None, focused: bool) -> None:
    pen, actions, advice = Pen(canvas), status.actions, _advice(status)
    draw_title(pen, status)
    ink = {status.way: INK, status.advice: AMBER}.get(advice, FAINT)
    pen.text(advice, 24, ink, midleft=(GAME.left, 64))
    pen.text(status.pace, 24, FAINT, midright=(SCORES.right, 64))
    _draw_task(pen, status, picture, focused)
    _draw_keys(pen, status)
    keys = GUIDE_KEYS.upper() if status.keys_teach and status.may_guide else ""
    if isinstance(actions, ContinuousActions):
        pen.panel(ACTIONS, "Your keys" if status.games else "What it does on each axis")
        panels.draw_axes(pen, actions, status.applied, keys)
    else:
        title = "How it leans" if status.show_predictions else "What it does"
        pen.panel(ACTIONS, "Your keys" if status.games else title)
        panels.draw_actions(pen, status, keys)
    if status.sign:
        panels.draw_progress(pen, status.sign)
    if status.show_score and not status.robot:
        panels.draw_scores(pen, status)
    if not (status.in_study or status.games):  # in a study, exploring would give away the condition
        _draw_mode(pen, status)
    if status.teaching:
        _draw_buttons(pen, status)


def draw_notice(canvas: Surface, title: str, text: str) -> None:
    canvas.fill(PAGE)
    Pen(canvas).text(title, 52, midleft=(80, 84))
    Pen(canvas).text(text, 30, midleft=(80, 150))


def draw_title(pen: Pen, status: Status) -> None:
    doing = "Teaching" if status.teaching else "Recording" if status.touring else "Running"
    left = status.time_left
    if status.games:
        doing, left = "Playing", f"Game {min(status.game, status.games)} of {status.games}"
    pen.surface.fill(PAGE)
    pen.text(f"{doing} {status.task}", 36, room=TITLE_WIDTH, midleft=(GAME.left, 32))
    pen.text(left, 36, midright=(SCORES.right, 32))


def list_keys(status: Status) -> list[tuple[str, str, str]]:
    """The commands that this person has: each key, and its meaning in a word and in a few."""
    last, free = GUIDE_KEYS[: len(status.actions.guides)][-1].upper(), not status.in_study
    drag = ", or drag" * status.actions.continuous
    keys = {
        ("S", "stop", "Stop. R releases it"): True,
        ("Space", "pause", "Pause"): True,
        ("Backspace", "undo", "Take back a press"): status.keys_teach and status.teaching,
        (f"1-{last}", "guide", f"Hold to take over{drag}"): status.keys_teach and status.may_guide,
        ("[ ]", "pace", "Slower, faster"): status.paced,
        ("?", "its best", "Show its best"): status.teaching and free,
        ("E", "explore", "Exploring off, or on"): status.teaching and free,
        ("Tab", "places", "Show what it sees"): status.has_sight,
        ("Esc", "quit", "Save and quit"): True,
    }
    by_hand = "Space", "Esc"
    return [key for key, has in keys.items() if (key[0] in by_hand if status.games else has)]


def _draw_keys(pen: Pen, status: Status) -> None:
    x = GAME.left
    for key, word, _ in list_keys(status):
        cap = (BAD, PAGE) if key == "S" else (RAISED, INK)
        x = pen.label(key, 21, *cap, midleft=(x, 610)).right + 6
        x = pen.text(word, 21, FAINT, midleft=(x, 611)).right + 10


def _draw_task(pen: Pen, status: Status, picture: Frame | None, focused: bool) -> None:
    """The picture, and the notices over it."""
    pen.box(GAME, PANEL, 0)
    if picture is not None:
        _draw_picture(pen, picture)
    top = (GAME.centerx, GAME.top + 12)
    if status.stopped:
        _cover(pen, "Stopped. Press R to release", BAD)
    elif status.paused:
        _cover(pen, "Paused. Press Space to go on", INK)
    elif status.mode == words.NO_PICTURE:
        _cover(pen, "No fresh picture or reading: idle", AMBER)
    for row, text in enumerate(filter(None, (status.warning, status.loss.capitalize()))):
        pen.label(text, 24, AMBER, midbottom=(GAME.centerx, GAME.bottom - 12 - 36 * row))
    if not focused and (status.keys_teach or status.robot):
        pen.label("Click this window, so that it gets your keys", 24, AMBER, midtop=top)
    if notice := status.flash:
        colour = NOTICES.get(notice, BLUE)
        pen.box(GAME.inflate(12, 12), colour, 6, 6)
        if notice not in (words.GOOD, words.BAD):  # those light a button, and hide no play
            pen.label(notice, 28, colour, midtop=top)


def _cover(pen: Pen, why: str, colour: tuple[int, int, int]) -> None:
    """Dim the task, and say why it stands still."""
    pen.surface.fill((90, 90, 90), GAME, pygame.BLEND_MULT)
    pen.label(why, 32, colour, center=GAME.center)


def _draw_picture(pen: Pen, frame: Frame) -> None:
    height, width = frame.shape[:2]
    rgb = np.ascontiguousarray(frame if frame.ndim == 3 else np.dstack([frame] * 3))
    image = pygame.image.frombuffer(rgb.data, (width, height), "RGB")
    area = GAME if (height, width) in ATARI_SHAPES else image.get_rect().fit(GAME)
    scale = pygame.transform.scale if area.width >= width else pygame.transform.smoothscale
    converted = pygame.Surface(image.size, depth=32)  # which is several times quicker to scale
    converted.blit(image)
    pen.surface.blit(scale(converted, area.size), area)


def _advice(status: Status) -> str:
    if status.games:
        waits = " The game waits for your key." * (status.actions.idle is None)
        return f"You are the player. Score as much as you can.{waits}"
    if not status.teaching:
        return status.way or "Learning is off."
    if not status.keys_teach:
        return "The presses come from elsewhere. The agent learns only from them."
    return status.advice or status.way or ANY_WAY


def _draw_buttons(pen: Pen, status: Status) -> None:
    counts = status.good, status.bad
    for rect, (keys, _, name), count in zip(BUTTONS.values(), PRESS_KEYS, counts, strict=True):
        colour, lit = NOTICES[name], name == status.flash
        pen.box(rect, colour if lit else PANEL)
        end = pen.text(name, 34, PAGE if lit else colour, midleft=(rect.x + 16, rect.centery + 1))
        if status.keys_teach:
            pen.label(keys, 22, RAISED, INK, midleft=(end.right + 14, rect.centery))
        place = (rect.right - 16, rect.centery + 1)
        pen.text(str(count), 26, PAGE if lit else FAINT, midright=place)


def _draw_mode(pen: Pen, status: Status) -> None:
    if status.mode == words.GUIDED:
        text, colour, ink = f"You are guiding: {status.actions.label(status.applied)}", BLUE, PAGE
    elif status.mode == words.WAITING:
        text, colour, ink = words.WAITING, AMBER, PAGE
    elif status.best:
        text, colour, ink = "Its best" + ". Press ? to teach on" * status.teaching, GOOD, PAGE
    elif status.touring:
        text, colour, ink = "It does not move by itself", PANEL, FAINT
    elif status.mode == words.EXPLORING:
        text, colour, ink = "Exploring: trying something new", AMBER, PAGE
    elif not status.teaching:
        text, colour, ink = "Doing what it thinks best", PANEL, FAINT
    elif status.may_explore:
        text, colour, ink = "Learning as it goes", PANEL, FAINT
    else:
        text, colour, ink = "Exploring is off", PANEL, AMBER
    pen.box(MODE, colour)
    pen.text(text, 24, ink, MODE.width - 16, center=MODE.center)
