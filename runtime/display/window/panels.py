"""The panels of actions, progress and scores. `keys` has the key of each guide, or is empty."""

import math

import numpy as np
import pygame
from pygame import Rect

from dtamer.runtime.control.progress import Sign
from dtamer.runtime.display.pen import AMBER, BLUE, FAINT, GOOD, INK, RAISED, Pen, grid
from dtamer.runtime.display.status import Status, describe_evidence, key_words, short
from dtamer.runtime.specs import ContinuousActions

ACTIONS, SCORES = Rect(604, 88, 332, 236), Rect(604, 408, 332, 120)
PROGRESS, LEVEL = Rect(604, 332, 332, 68), Rect(704, 347, 168, 12)
LIST = Rect(ACTIONS.left + 8, ACTIONS.top + 40, ACTIONS.width - 16, ACTIONS.height - 48)
PLOT = Rect(SCORES.left + 60, SCORES.top + 44, SCORES.width - 76, SCORES.height - 58)
ROWS = 11  # of actions, in a column
FEWEST_GAMES = 10  # for which the plot has room
CAPS = {"up": "Up", "down": "Down", "left": "Left", "right": "Right", "fire": "Enter"}


def draw_actions(pen: Pen, status: Status, keys: str) -> None:
    """Each named action with its key and, if they may be shown, its share of the choice."""
    names, bars = status.actions.names, status.shares
    if status.games:  # by hand, where the arrows take the actions that are named for them
        words, names = key_words(names), ["nothing" if name == "noop" else name for name in names]
        caps = [CAPS.get(word, key) for word, key in zip(words, keys, strict=False)]
        if isinstance(idle := status.actions.idle, int):
            caps[idle] = "no key"
    else:
        caps = list(keys[: len(names)])
    roomy = len(names) <= ROWS
    for action, (cell, name) in enumerate(zip(action_cells(len(names)), names, strict=True)):
        size, ink, left = min(22, cell.height + 2), FAINT, cell.left + 4 + 4 * roomy
        if action == status.applied:
            pen.box(cell, RAISED, 6)
            ink = INK
        if caps:
            pen.text(caps[action], size, BLUE, midleft=(left, cell.centery))
            left += 6 + size * max(map(len, caps)) // 2
        track = Rect(0, 0, 90 if roomy else cell.width // 6, cell.height * 2 // 5)
        track.midright = cell.right - (52 if roomy else 2), cell.centery
        room = (track.left if bars else cell.right) - left - 4
        pen.text(name, size, ink, room, midleft=(left, cell.centery))
        if bars:
            pen.box(track.move_to(width=round(bars[action] * track.width)), BLUE, 0)
        if bars and roomy:
            pen.text(f"{bars[action]:.0%}", size, ink, midright=(cell.right - 8, cell.centery))


def draw_axes(pen: Pen, actions: ContinuousActions, applied: object, keys: str) -> None:
    """A slider for each axis, between the keys that push it to either end."""
    point = actions.rest if applied is None else np.array(applied)
    count, units = len(actions.names), actions.to_unit(point).tolist()
    for axis, (cell, name) in enumerate(zip(action_cells(count), actions.names, strict=True)):
        size, roomy = min(22, cell.height + 2), count <= ROWS
        track = Rect(0, 0, cell.width // (3 if roomy else 4), cell.height * 2 // 5)
        track.midright = cell.right - (80 if roomy else 20), cell.centery
        room = track.left - cell.left - 26
        pen.text(name, size, INK, room, midleft=(cell.left + 4, cell.centery))
        pen.box(track, RAISED, 0)
        pen.bar(track, units[axis], BLUE)
        if len(ends := keys[1 + 2 * axis : 3 + 2 * axis]) == 2:
            pen.label(ends[0], size - 4, RAISED, INK, midright=(track.left - 3, cell.centery))
            pen.label(ends[1], size - 4, RAISED, INK, midleft=(track.right + 3, cell.centery))
        if roomy:
            pen.text(f"{point[axis]:.3g}"[:7], size, INK, midright=(cell.right - 2, cell.centery))
    if keys:
        word = pen.text("rest", 22, FAINT, topright=(ACTIONS.right - 16, ACTIONS.top + 14))
        pen.label(keys[0], 18, RAISED, INK, midright=(word.left - 6, word.centery))


def draw_progress(pen: Pen, sign: Sign) -> None:
    pen.panel(PROGRESS, "Progress")
    pen.box(LEVEL, RAISED, 0)
    if sign.level is not None:
        pen.box(LEVEL.move_to(width=round(sign.level * LEVEL.width)), GOOD, 0)
        pen.text(f"{sign.level:.0%}", 22, midright=(PROGRESS.right - 16, LEVEL.centery + 1))
    evidence = describe_evidence(sign) or "It shows after a few presses" * (sign.level is None)
    place = PROGRESS.left + 16, PROGRESS.bottom - 20
    pen.text(evidence.capitalize(), 22, INK, PROGRESS.width - 32, midleft=place)


def draw_scores(pen: Pen, status: Status) -> None:
    """A dot for each finished game, from the lowest score at the bottom to the highest."""
    pen.panel(SCORES, "Scores")
    place = (SCORES.right - 16, SCORES.top + 14)
    pen.text(f"Game {status.game}: {short(status.game_score)}", 22, AMBER, topright=place)
    if not (scores := list(filter(math.isfinite, status.scores))):
        return
    low, high, room = min(scores), max(scores), PLOT.width / max(len(scores), FEWEST_GAMES)
    heights = np.interp(scores, (low, np.nextafter(high, np.inf)), (PLOT.bottom, PLOT.top)).tolist()
    dots = [(PLOT.left + (game + 0.5) * room, y) for game, y in enumerate(heights)]
    for score in (low, high):
        y = round(heights[scores.index(score)])
        pen.box(Rect(PLOT.left, y, PLOT.width, 1), RAISED, 0)
        pen.text(short(score), 18, FAINT, 50, midright=(PLOT.left - 4, y))
    pygame.draw.aalines(pen.surface, FAINT, False, [dots[0], *dots])
    for dot in dots:
        pygame.draw.aacircle(pen.surface, BLUE, dot, 4 if room > 8 else 2)
    pen.text(f"last {short(scores[-1])}", 22, BLUE, topleft=(SCORES.left + 80, place[1]))


def action_cells(count: int) -> list[Rect]:
    return grid(LIST, count, ROWS, 44)
