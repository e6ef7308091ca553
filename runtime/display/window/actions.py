"""The window's panel of actions. `keys` has the key of each guide, or is empty."""

import math
from collections.abc import Sequence

import numpy as np
from pygame import Rect

from dtamer.runtime.display.pen import BLUE, FAINT, INK, RAISED, Pen
from dtamer.runtime.display.shares import shares
from dtamer.runtime.display.window.scene import Decision
from dtamer.runtime.specs import ContinuousActions

ACTIONS = Rect(604, 88, 332, 236)
ROWS = 11  # in a column


def cells(count: int) -> list[Rect]:
    area = Rect(ACTIONS.left + 8, ACTIONS.top + 40, ACTIONS.width - 16, ACTIONS.height - 48)
    columns = math.ceil(count / ROWS)
    rows = math.ceil(count / columns)
    width, height = area.width // columns, min(44, area.height // rows)
    places = (divmod(index, rows) for index in range(count))
    return [Rect(area.x + x * width, area.y + y * height, width, height) for x, y in places]


def draw_values(pen: Pen, names: Sequence[str], step: Decision, keys: str, bars: bool) -> None:
    """The actions and, with `bars`, each one's share of the choice."""
    values, roomy = shares(step.values), len(names) <= ROWS
    for action, (cell, name, value) in enumerate(
        zip(cells(len(names)), names, values, strict=True)
    ):
        size, ink = min(22, cell.height + 2), INK if action == step.applied else FAINT
        if action == step.applied:
            pen.box(cell, RAISED, 6)
        if keys:
            pen.text(keys[action], size, FAINT, midleft=(cell.left + 4 + 4 * roomy, cell.centery))
        letters = 13 if roomy else cell.width // 12
        pen.text(name[:letters], size, ink, midleft=(cell.left + 18 + 10 * roomy, cell.centery))
        if not bars:
            continue
        track = Rect(0, 0, 120 if roomy else cell.width // 4, cell.height * 2 // 5)
        track.midright = cell.right - (64 if roomy else 2), cell.centery
        pen.box(track.move_to(width=round(value * track.width)), BLUE, 0)
        if roomy:
            pen.text(f"{value:.0%}", size, ink, midright=(cell.right - 8, cell.centery))


def draw_axes(pen: Pen, actions: ContinuousActions, step: Decision | None, keys: str) -> None:
    """A slider for each axis, between the keys that push it to either end."""
    point = actions.rest if step is None or step.applied is None else np.array(step.applied)
    count, units = len(actions.names), actions.to_unit(point).tolist()
    for axis, (cell, name) in enumerate(zip(cells(count), actions.names, strict=True)):
        size, roomy = min(22, cell.height + 2), count <= ROWS
        pen.text(name[: cell.width // 26], size, INK, midleft=(cell.left + 4, cell.centery))
        track = Rect(0, 0, cell.width // (3 if roomy else 4), cell.height * 2 // 5)
        track.midright = cell.right - (80 if roomy else 20), cell.centery
        pen.box(track, RAISED, 0)
        pen.bar(track, units[axis], BLUE)
        if len(ends := keys[1 + 2 * axis : 3 + 2 * axis]) == 2:
            pen.label(ends[0], size - 4, RAISED, INK, midright=(track.left - 3, cell.centery))
            pen.label(ends[1], size - 4, RAISED, INK, midleft=(track.right + 3, cell.centery))
        if roomy:
            value = np.asarray(point)[axis]
            pen.text(f"{value:.3g}"[:7], size, INK, midright=(cell.right - 2, cell.centery))
    if keys:
        word = pen.text("rest", 22, FAINT, topright=(ACTIONS.right - 16, ACTIONS.top + 14))
        pen.label(keys[0], 18, RAISED, INK, midright=(word.left - 6, word.centery))
