"""The window while an agent or a person plays, as a function of a scene and a picture."""

import numpy as np
import pygame
from pygame import Rect, Surface

from dtamer.runtime.display import status as words
from dtamer.runtime.display.pen import AMBER, BAD, BLUE, FAINT, GOOD, INK, PAGE, PANEL, RAISED, Pen
from dtamer.runtime.display.status import GUIDE_KEYS
from dtamer.runtime.display.window import panels
from dtamer.runtime.display.window.panels import ACTIONS, SCORES
from dtamer.runtime.display.window.scene import Scene
from dtamer.runtime.specs import ContinuousActions, Frame

GAME = Rect(24, 88, 560, 420)
BUTTONS = {1.0: Rect(24, 524, 272, 56), -1.0: Rect(312, 524, 272, 56)}  # by their feedback
MODE = Rect(604, 536, 332, 44)
ATARI_SHAPES = (210, 160), (420, 320)  # plain and with places; a television showed them at 4:3
TITLE_WIDTH = 760
PRESS_KEYS = ("Up or +", "", words.GOOD), ("Down or -", "", words.BAD)
ANY_WAY = "Press good when you like what you see, and bad when you do not."
NOTICES = {words.GOOD: GOOD, words.BAD: BAD, words.NOTHING_TO_UNDO: FAINT}  # all others are blue


def draw_scene(canvas: Surface, scene: Scene, picture: Frame | None, focused: bool) -> None:
    pen, actions, advice = Pen(canvas), scene.actions, _advice(scene)
    draw_title(pen, scene)
    ink = {scene.way: INK, scene.advice: AMBER}.get(advice, FAINT)
    pen.text(advice, 24, ink, midleft=(GAME.left, 64))
    pen.text(scene.pace, 24, FAINT, midright=(SCORES.right, 64))
    _draw_task(pen, scene, picture, focused)
    _draw_keys(pen, scene)
    keys = GUIDE_KEYS.upper() if scene.keys_teach and scene.may_guide else ""
    if isinstance(actions, ContinuousActions):
        pen.panel(ACTIONS, "Your keys" if scene.games else "What it does on each axis")
        panels.draw_axes(pen, actions, scene.step, keys)
    else:
        title = "How it leans" if scene.show_predictions else "What it does"
        pen.panel(ACTIONS, "Your keys" if scene.games else title)
        panels.draw_actions(pen, scene, keys)
    if scene.sign:
        panels.draw_progress(pen, scene.sign)
    if scene.show_score and not scene.robot:
        panels.draw_scores(pen, scene)
    if not (scene.in_study or scene.games):  # in a study, exploring would give away the condition
        _draw_mode(pen, scene)
    if scene.teaching:
        _draw_buttons(pen, scene)


def draw_notice(canvas: Surface, title: str, text: str) -> None:
    canvas.fill(PAGE)
    Pen(canvas).text(title, 52, midleft=(80, 84))
    Pen(canvas).text(text, 30, midleft=(80, 150))


def draw_title(pen: Pen, scene: Scene) -> None:
    doing = "Teaching" if scene.teaching else "Recording" if scene.touring else "Running"
    left = scene.time_left
    if scene.games:
        doing, left = "Playing", f"Game {min(scene.game, scene.games)} of {scene.games}"
    pen.surface.fill(PAGE)
    pen.text(f"{doing} {scene.task}", 36, room=TITLE_WIDTH, midleft=(GAME.left, 32))
    pen.text(left, 36, midright=(SCORES.right, 32))


def list_keys(scene: Scene) -> list[tuple[str, str, str]]:
    """The commands that this person has: each key, and its meaning in a word and in a few."""
    last, free = GUIDE_KEYS[: len(scene.actions.guides)][-1].upper(), not scene.in_study
    drag = ", or drag" * scene.actions.continuous
    keys = {
        ("S", "stop", "Stop. R releases it"): True,
        ("Space", "pause", "Pause"): True,
        ("Backspace", "undo", "Take back a press"): scene.keys_teach and scene.teaching,
        (f"1-{last}", "guide", f"Hold to take over{drag}"): scene.keys_teach and scene.may_guide,
        ("[ ]", "pace", "Slower, faster"): scene.paced,
        ("?", "its best", "Show its best"): scene.teaching and free,
        ("E", "explore", "Exploring off, or on"): scene.teaching and free,
        ("Tab", "places", "Show what it sees"): scene.has_sight,
        ("Esc", "quit", "Save and quit"): True,
    }
    by_hand = "Space", "Esc"
    return [key for key, has in keys.items() if (key[0] in by_hand if scene.games else has)]


def _draw_keys(pen: Pen, scene: Scene) -> None:
    x = GAME.left
    for key, word, _ in list_keys(scene):
        cap = (BAD, PAGE) if key == "S" else (RAISED, INK)
        x = pen.label(key, 21, *cap, midleft=(x, 610)).right + 6
        x = pen.text(word, 21, FAINT, midleft=(x, 611)).right + 10


def _draw_task(pen: Pen, scene: Scene, picture: Frame | None, focused: bool) -> None:
    """The picture, and the notices over it."""
    pen.box(GAME, PANEL, 0)
    if picture is not None:
        _draw_picture(pen, picture)
    top = (GAME.centerx, GAME.top + 12)
    if scene.stopped:
        _cover(pen, "Stopped. Press R to release", BAD)
    elif scene.paused:
        _cover(pen, "Paused. Press Space to go on", INK)
    elif scene.step and scene.step.stale:
        _cover(pen, "No fresh picture or reading: idle", AMBER)
    remotes = f"Remote lost: {', '.join(scene.lost_remotes)}" if scene.lost_remotes else ""
    for row, text in enumerate(filter(None, (scene.warning, remotes))):
        pen.label(text, 24, AMBER, midbottom=(GAME.centerx, GAME.bottom - 12 - 36 * row))
    if not focused and (scene.keys_teach or scene.robot):
        pen.label("Click this window, so that it gets your keys", 24, AMBER, midtop=top)
    if notice := scene.notice:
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


def _advice(scene: Scene) -> str:
    if scene.games:
        waits = " The game waits for your key." * (scene.actions.idle is None)
        return f"You are the player. Score as much as you can.{waits}"
    if not scene.teaching:
        return scene.way or "Learning is off."
    if not scene.keys_teach:
        return "The presses come from elsewhere. The agent learns only from them."
    return scene.advice or scene.way or ANY_WAY


def _draw_buttons(pen: Pen, scene: Scene) -> None:
    counts = scene.good, scene.bad
    for rect, (keys, _, name), count in zip(BUTTONS.values(), PRESS_KEYS, counts, strict=True):
        colour, lit = NOTICES[name], name == scene.notice
        pen.box(rect, colour if lit else PANEL)
        end = pen.text(name, 34, PAGE if lit else colour, midleft=(rect.x + 16, rect.centery + 1))
        if scene.keys_teach:
            pen.label(keys, 22, RAISED, INK, midleft=(end.right + 14, rect.centery))
        place = (rect.right - 16, rect.centery + 1)
        pen.text(str(count), 26, PAGE if lit else FAINT, midright=place)


def _draw_mode(pen: Pen, scene: Scene) -> None:
    step = scene.step
    if step and step.guided:
        text, colour, ink = f"You are guiding: {scene.actions.label(step.applied)}", BLUE, PAGE
    elif step and step.waiting:
        text, colour, ink = words.WAITING, AMBER, PAGE
    elif scene.best:
        text, colour, ink = "Its best" + ". Press ? to teach on" * scene.teaching, GOOD, PAGE
    elif scene.touring:
        text, colour, ink = "It does not move by itself", PANEL, FAINT
    elif step and step.exploring:
        text, colour, ink = "Exploring: trying something new", AMBER, PAGE
    elif not scene.teaching:
        text, colour, ink = "Doing what it thinks best", PANEL, FAINT
    elif scene.may_explore:
        text, colour, ink = "Learning as it goes", PANEL, FAINT
    else:
        text, colour, ink = "Exploring is off", PANEL, AMBER
    pen.box(MODE, colour)
    pen.text(text, 24, ink, MODE.width - 16, center=MODE.center)
