"""What the window looks like."""

import math

import numpy as np
import pygame
from pygame import Rect, Surface

from dtamer.runtime.control.events import Step
from dtamer.runtime.display import status as words
from dtamer.runtime.display.pen import (
    AMBER,
    BAD,
    BLUE,
    FAINT,
    GOOD,
    INK,
    PAGE,
    PANEL,
    RAISED,
    Colour,
    Pen,
)
from dtamer.runtime.display.status import GUIDE_KEYS, Status
from dtamer.runtime.display.window.actions import ACTIONS, draw_axes, draw_values
from dtamer.runtime.specs import ContinuousActions, Frame

SIZE = (960, 640)
GAME = Rect(24, 88, 560, 420)
SCORES = Rect(604, 336, 332, 172)
BUTTONS = (Rect(24, 524, 272, 56), Rect(312, 524, 272, 56))
MODE = Rect(604, 524, 332, 56)
ATARI_SHAPE = (210, 160)  # its pixels are wide: a television showed this at 4:3
GAMES_SHOWN, GAMES_LABELLED = 150, 10
TITLE_LETTERS = 48
SIGNS = {words.GOOD: GOOD, words.BAD: BAD, words.NOTHING_TO_UNDO: FAINT}  # all others are blue


class View:
    """`teaching` means that the window's keys teach."""

    def __init__(self, screen: Surface, status: Status, teaching: bool) -> None:
        self._pen, self._status, self._teaching = Pen(screen), status, teaching
        self._guiding = teaching and not status.presses_only
        self._draw_backdrop()
        self._backdrop = screen.copy()

    def draw(self, sign: str, focused: bool) -> None:
        status = self._status
        self._pen.surface.blit(self._backdrop)
        if status.picture is not None:
            self._draw_frame(status.picture)
        self._draw_actions(status.step)
        self._draw_signs(sign, focused)
        if not status.presses_only:  # in a study, exploring would give away the condition
            self._draw_mode(status)
        if status.teaching:
            self._draw_buttons(status, sign)
        if not status.robot:
            self._draw_scores(status)
        self._pen.text(status.time_left or " ", 36, midright=(SCORES.right, 32))
        self._pen.text(status.pace, 24, FAINT, midright=(SCORES.right, 64))

    def _draw_backdrop(self) -> None:
        status, learning = self._status, self._status.teaching
        advice = "The presses come from elsewhere. The agent learns only from them."
        keys = [("S", "stop"), ("Space", "pause")]
        if self._teaching and learning:
            advice = (
                "Watch the agent play. Press good when you like what it just did, bad when not."
            )
            keys.append(("Backspace", "undo"))
        if self._guiding:
            keys.append((f"1-{GUIDE_KEYS[: len(status.guides)][-1].upper()}", "hold to guide"))
        if status.paced:
            keys.append(("[ ]", "pace"))
        if learning:
            keys += [] if status.presses_only else [("E", "exploring")]
            keys.append(("Esc", "save and quit"))
        else:
            advice = "Learning is off."
            keys.append(("Esc", "quit"))
        axes = status.actions.continuous
        title = "What it does on each axis" if axes else "Feedback it expects for each action"
        self._draw_layout("Teaching" if learning else "Running", status.task, advice, keys, title)

    def _draw_layout(
        self, doing: str, task: str, advice: str, keys: list[tuple[str, str]], actions_title: str
    ) -> None:
        pen = self._pen
        pen.surface.fill(PAGE)
        name = task if len(task) <= TITLE_LETTERS else f"...{task[3 - TITLE_LETTERS :]}"
        pen.text(f"{doing} {name}", 36, midleft=(GAME.left, 32))
        pen.text(advice, 24, FAINT, midleft=(GAME.left, 64))
        x = GAME.left
        for key, meaning in keys:
            cap = (BAD, PAGE) if key == "S" else (RAISED, INK)
            x = pen.label(key, 21, *cap, midleft=(x, 610)).right + 7
            x = pen.text(meaning, 21, FAINT, midleft=(x, 611)).right + 18
        pen.box(GAME, PANEL, 0)
        for panel, title in ((ACTIONS, actions_title), (SCORES, "Scores")):
            pen.box(panel, PANEL)
            pen.text(title, 22, FAINT, topleft=(panel.left + 16, panel.top + 14))
        if self._status.robot:
            pen.text("A robot has no score", 22, FAINT, center=SCORES.center)

    def _draw_frame(self, frame: Frame) -> None:
        height, width = frame.shape[:2]
        rgb = frame if frame.ndim == 3 else np.dstack([frame] * 3)
        image = pygame.image.frombuffer(rgb.tobytes(), (width, height), "RGB").convert()
        area = GAME if (height, width) == ATARI_SHAPE else image.get_rect().fit(GAME)
        scale = pygame.transform.scale if area.width >= width else pygame.transform.smoothscale
        self._pen.surface.blit(scale(image, area.size), area)

    def _draw_actions(self, step: Step | None) -> None:
        actions, keys = self._status.actions, GUIDE_KEYS.upper() if self._guiding else ""
        if isinstance(actions, ContinuousActions):
            draw_axes(self._pen, actions, step, keys)
        elif step:
            draw_values(self._pen, actions.names, step, keys)

    def _draw_signs(self, sign: str, focused: bool) -> None:
        pen, status, top = self._pen, self._status, (GAME.centerx, GAME.top + 12)
        if notice := _notice(status):
            pen.surface.fill((90, 90, 90), GAME, pygame.BLEND_MULT)
            pen.label(notice[0], 32, notice[1], center=GAME.center)
        if status.lost:
            bottom = (GAME.centerx, GAME.bottom - 12)
            pen.label(f"Remote lost: {', '.join(sorted(status.lost))}", 24, AMBER, midbottom=bottom)
        if not focused and (self._teaching or status.robot):
            pen.label("Click this window, so that it gets your keys", 24, AMBER, midtop=top)
        if sign:
            colour = SIGNS.get(sign, BLUE)
            pen.box(GAME.inflate(12, 12), colour, 6, 6)
            if sign not in (words.GOOD, words.BAD):  # those light a button, and hide no play
                pen.label(sign, 28, colour, midtop=top)

    def _draw_buttons(self, status: Status, sign: str) -> None:
        pen = self._pen
        buttons = (words.GOOD, "Up or +", status.good), (words.BAD, "Down or -", status.bad)
        for rect, (name, keys, count) in zip(BUTTONS, buttons, strict=True):
            colour, lit = SIGNS[name], name == sign
            pen.box(rect, colour if lit else PANEL)
            end = pen.text(
                name, 34, PAGE if lit else colour, midleft=(rect.x + 16, rect.centery + 1)
            )
            if self._teaching:
                pen.label(keys, 22, RAISED, INK, midleft=(end.right + 14, rect.centery))
            place = (rect.right - 16, rect.centery + 1)
            pen.text(str(count), 26, PAGE if lit else FAINT, midright=place)

    def _draw_mode(self, status: Status) -> None:
        step = status.step
        if step and step.guided:
            text, colour, ink = (
                f"You are guiding: {status.actions.label(step.applied)}"[:36],
                BLUE,
                PAGE,
            )
        elif step and step.choice.exploring:
            text, colour, ink = "Exploring: trying something new", AMBER, PAGE
        elif status.may_explore or not status.teaching:
            text, colour, ink = "Doing what it thinks best", PANEL, FAINT
        else:
            text, colour, ink = "Exploring is off", PANEL, AMBER
        self._pen.box(MODE, colour)
        self._pen.text(text, 24, ink, center=MODE.center)

    def _draw_scores(self, status: Status) -> None:
        """A column for each game, the one being played in amber."""
        pen, step = self._pen, status.step
        scores = [*status.scores, step.score if step and not step.done else 0.0]
        place = (SCORES.right - 16, SCORES.top + 14)
        pen.text(f"Game {len(scores)}: {_short(scores[-1])}", 22, AMBER, topright=place)
        shown = [score if math.isfinite(score) else 0.0 for score in scores[-GAMES_SHOWN:]]
        low, high = min(0.0, *shown), max(0.0, *shown)
        width = (SCORES.width - 32) // max(len(shown), GAMES_LABELLED)
        for column, score in enumerate(shown):
            height = 2 + round(96 * (score - low) / (high - low or 1))
            left = SCORES.left + 16 + column * width
            bar = Rect(left, SCORES.bottom - 14 - height, width * 4 // 5, height)
            pen.box(bar, AMBER if column == len(shown) - 1 else BLUE, 0)
            if len(shown) <= GAMES_LABELLED or column == len(shown) - 2:
                pen.text(_short(score), 17, midbottom=(bar.centerx, bar.top - 3))


def _notice(status: Status) -> tuple[str, Colour] | None:
    """Why the task stands still."""
    if status.stopped:
        return "Stopped. Press R to release", BAD
    if status.paused:
        return "Paused. Press Space to go on", INK
    if status.step and status.step.stale:
        return "No fresh picture or reading: idle", AMBER
    return None


def _short(score: float) -> str:
    return f"{score:.0f}" if abs(score) >= 100 else f"{score:.3g}"
