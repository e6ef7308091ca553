"""A state vector as bars, for a task that has no picture."""

import math
from collections.abc import Sequence

import numpy as np
import pygame
from pygame import Rect

from dtamer.runtime.display.pen import AMBER, BLUE, FAINT, INK, PANEL, RAISED, Pen, grid
from dtamer.runtime.specs import Frame, Vector

AREA = Rect(0, 0, 560, 420)
ROWS, LABELLED = 20, 40  # numbers in a column; with names and values, at most


def draw_bars(names: Sequence[str], numbers: Vector, largest: Vector) -> Frame:
    """Each runs from the middle, and is full at its `largest`."""
    pen = Pen(pygame.Surface(AREA.size))
    pen.surface.fill(PANEL)
    cells = grid(AREA.inflate(-16, -16), len(names), max(ROWS, 2 * math.isqrt(len(names))), 52)
    lower = AREA.centery - cells[0].unionall(cells).centery
    for cell, name, number, most in zip(cells, names, numbers, largest, strict=True):
        track = cell.move(0, lower).inflate(-4, -cell.height // 2)
        if len(numbers) <= LABELLED:
            size, side = min(24, cell.height), cell.width // 4
            pen.text(name[: 2 * side // size + 2], size, FAINT, midleft=track.midleft)
            pen.text(f"{number:.3g}", size, INK, midright=track.midright)
            track = track.inflate(-2 * side, 0)
        pen.box(track, RAISED, 0)
        pen.bar(track, float(number / most), BLUE if number > 0 else AMBER)
    pixels = pygame.image.tobytes(pen.surface, "RGB")
    return np.frombuffer(pixels, np.uint8).reshape(AREA.height, AREA.width, 3)
