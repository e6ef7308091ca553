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


class Bars:
    """Each runs from the middle, and is full at the largest size that its number has had."""

    def __init__(self, names: Sequence[str]) -> None:
        self._pen, self._names = Pen(pygame.Surface(AREA.size)), names
        self._largest = np.full(len(names), np.finfo(np.float32).tiny)
        cells = grid(AREA.inflate(-16, -16), len(names), max(ROWS, 2 * math.isqrt(len(names))), 52)
        lower = AREA.centery - cells[0].unionall(cells).centery
        self._cells = [cell.move(0, lower) for cell in cells]

    def draw(self, numbers: Vector) -> Frame:
        pen = self._pen
        pen.surface.fill(PANEL)
        self._largest = np.maximum(self._largest, abs(numbers))
        shares = (numbers / self._largest).tolist()
        for cell, name, number, share in zip(
            self._cells, self._names, numbers, shares, strict=True
        ):
            track = cell.inflate(-4, -cell.height // 2)
            if len(numbers) <= LABELLED:
                size, side = min(24, cell.height), cell.width // 4
                pen.text(name[: 2 * side // size + 2], size, FAINT, midleft=track.midleft)
                pen.text(f"{number:.3g}", size, INK, midright=track.midright)
                track = track.inflate(-2 * side, 0)
            pen.box(track, RAISED, 0)
            pen.bar(track, share, BLUE if share > 0 else AMBER)
        pixels = pygame.image.tobytes(pen.surface, "RGB")
        return np.frombuffer(pixels, np.uint8).reshape(AREA.height, AREA.width, 3)
