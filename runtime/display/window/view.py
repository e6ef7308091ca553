"""What the window looks like."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum

import numpy as np
import pygame
from pygame import Rect, Surface

from dtamer.runtime.control.events import Step
from dtamer.runtime.display.window.pen import (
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
from dtamer.runtime.encoders.preprocess import Frame

SIZE = (960, 640)
GAME = Rect(24, 88, 560, 420)
ACTIONS = Rect(604, 88, 332, 236)
SCORES = Rect(604, 336, 332, 172)
BUTTONS = (Rect(24, 524, 272, 56), Rect(312, 524, 272, 56))
MODE = Rect(604, 524, 332, 56)
ATARI_SHAPE = (210, 160)  # its pixels are wide: a television showed this at 4:3
GAMES_SHOWN, GAMES_LABELLED = 150, 10
TITLE_LETTERS = 48


class Sign(Enum):
    GOOD = "Good", GOOD
    BAD = "Bad", BAD
    UNDONE = "Last press undone", BLUE
    NOTHING_TO_UNDO = "Nothing to undo", FAINT
    IGNORED = "That press was ignored", AMBER


@dataclass
class Status:
    scores: list[float]  # of finished games
    may_explore: bool
    seconds_left: float
    step: Step | None = None
    sign: Sign | None = None
    good: int = 0
    bad: int = 0
    paused: bool = False
    focused: bool = True
    stopped: bool = False
    lost: set[str] = field(default_factory=set)  # remotes


class View:
    """`teaching` means that the window's keys teach, and `learning` that the agent learns."""

    def __init__(
        self,
        screen: Surface,
        task: str,
        actions: Sequence[str],
        teaching: bool,
        learning: bool,
        robot: bool,
        presses_only: bool = False,
    ) -> None:
        self._pen, self._actions, self._teaching = Pen(screen), actions, teaching
        self._learning, self._robot = learning, robot
        self._presses_only, self._guiding = presses_only, teaching and not presses_only
        self._draw_backdrop(task)
        self._backdrop = screen.copy()

    def draw(self, status: Status) -> None:
        self._pen.surface.blit(self._backdrop)
        if status.step:
            self._draw_frame(status.step.frame)
            self._draw_actions(status.step)
        self._draw_signs(status)
        if not self._presses_only:  # in a study, exploring would give away the condition
            self._draw_mode(status)
        if self._learning:
            self._draw_buttons(status)
        if not self._robot:
            self._draw_scores(status)
        if math.isfinite(status.seconds_left):
            minutes, seconds = divmod(math.ceil(status.seconds_left), 60)
            self._pen.text(f"{minutes}:{seconds:02} left", 36, midright=(SCORES.right, 32))

    def _draw_backdrop(self, task: str) -> None:
        doing = "Teaching" if self._learning else "Running"
        advice = "The presses come from elsewhere. The agent learns only from them."
        keys = [("S", "stop"), ("Space", "pause")]
        if self._teaching and self._learning:
            advice = (
                "Watch the agent play. Press good when you like what it just did, bad when not."
            )
            keys.append(("Backspace", "undo press"))
        if self._guiding:
            keys.append((f"1-{min(9, len(self._actions))}", "hold to guide"))
        if self._learning:
            keys += [] if self._presses_only else [("E", "exploring on / off")]
            keys.append(("Esc", "save and quit"))
        else:
            advice = "Learning is off."
            keys.append(("Esc", "quit"))
        self._draw_layout(doing, task, advice, keys, "Feedback it expects for each action")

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
        if self._robot:
            pen.text("A robot has no score", 22, FAINT, center=SCORES.center)

    def _draw_frame(self, frame: Frame) -> None:
        height, width = frame.shape[:2]
        rgb = frame if frame.ndim == 3 else np.dstack([frame] * 3)
        image = pygame.image.frombuffer(rgb.tobytes(), (width, height), "RGB").convert()
        area = GAME if (height, width) == ATARI_SHAPE else image.get_rect().fit(GAME)
        scale = pygame.transform.scale if area.width >= width else pygame.transform.smoothscale
        self._pen.surface.blit(scale(image, area.size), area)

    def _draw_actions(self, step: Step) -> None:
        """A bar for each action, from the middle: right for praise, left for blame."""
        pen, values = self._pen, np.nan_to_num(step.choice.values)
        area = Rect(ACTIONS.left + 8, ACTIONS.top + 40, ACTIONS.width - 16, ACTIONS.height - 48)
        height = min(44, area.height // len(values))
        size, full = min(22, height + 4), max(1.0, float(np.abs(values).max()))
        for action, (name, value) in enumerate(zip(self._actions, values, strict=True)):
            row = Rect(area.left, area.top + action * height, area.width, height)
            ink = INK if action == step.applied else FAINT
            if action == step.applied:
                pen.box(row, RAISED, 6)
            if action < 9 and self._guiding:
                pen.text(str(action + 1), size, FAINT, midleft=(row.left + 8, row.centery))
            pen.text(name[:13], size, ink, midleft=(row.left + 28, row.centery))
            pen.text(f"{value:+.2f}", size, ink, midright=(row.right - 8, row.centery))
            zero, length = row.left + 192, round(60 * abs(value) / full)
            bar = Rect(zero if value > 0 else zero - length, 0, length, height * 2 // 5)
            pen.box(bar.move_to(centery=row.centery), GOOD if value > 0 else BAD, 0)
            pen.box(Rect(zero, row.top + height // 5, 1, height * 3 // 5), FAINT, 0)

    def _draw_signs(self, status: Status) -> None:
        pen, top = self._pen, (GAME.centerx, GAME.top + 12)
        if notice := _notice(status):
            pen.surface.fill((90, 90, 90), GAME, pygame.BLEND_MULT)
            pen.label(notice[0], 32, notice[1], center=GAME.center)
        if status.lost:
            bottom = (GAME.centerx, GAME.bottom - 12)
            pen.label(f"Remote lost: {', '.join(sorted(status.lost))}", 24, AMBER, midbottom=bottom)
        if not status.focused and (self._teaching or self._robot):
            pen.label("Click this window, so that it gets your keys", 24, AMBER, midtop=top)
        if status.sign:
            text, colour = status.sign.value
            pen.box(GAME.inflate(12, 12), colour, 6, 6)
            if status.sign not in (Sign.GOOD, Sign.BAD):  # those light a button, and hide no play
                pen.label(text, 28, colour, midtop=top)

    def _draw_buttons(self, status: Status) -> None:
        pen = self._pen
        buttons = (Sign.GOOD, "Up or +", status.good), (Sign.BAD, "Down or -", status.bad)
        for rect, (sign, keys, count) in zip(BUTTONS, buttons, strict=True):
            (name, colour), lit = sign.value, status.sign == sign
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
            text, colour, ink = f"You are guiding: {self._actions[step.applied]}", BLUE, PAGE
        elif step and step.choice.exploring:
            text, colour, ink = "Exploring: trying something new", AMBER, PAGE
        elif status.may_explore or not self._learning:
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
        return "No fresh picture from the camera: idle", AMBER
    return None


def _short(score: float) -> str:
    return f"{score:.0f}" if abs(score) >= 100 else f"{score:.3g}"
