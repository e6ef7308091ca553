"""The mouse as a stick, for guiding on axes. It is read in the window's process."""

from collections.abc import Callable

import numpy as np
import pygame

from dtamer.runtime.control.events import Inbox, Kind
from dtamer.runtime.display.window.panels import action_cells
from dtamer.runtime.display.window.view import GAME
from dtamer.runtime.feedback.gamepad import STICKS, assign_sticks
from dtamer.runtime.feedback.keyboard import SOURCE
from dtamer.runtime.specs import ContinuousActions

TRAVEL, NOTCHES = 100, 20  # to either end of an axis: pixels of the canvas, and steps


class Mouse:
    """A drag on the picture is a pad's left stick, and one on a slider moves that axis alone."""

    def __init__(
        self, inbox: Inbox, actions: ContinuousActions, on_canvas: Callable[..., pygame.Vector2]
    ) -> None:
        self._inbox, self._actions, self._on_canvas = inbox, actions, on_canvas
        self._start = pygame.Vector2()
        self._axes: list[int | None] = []  # that this drag moves: across, and up
        self._shares: list[float] = []  # as last sent; none until it moves, so a click is no guide

    def hear(self, event: pygame.Event) -> None:
        match event.type:
            case pygame.MOUSEBUTTONDOWN if event.button == pygame.BUTTON_LEFT:
                self._start = self._on_canvas(event.pos)
                cells = enumerate(action_cells(len(self._actions.names)))
                self._axes = [axis for axis, cell in cells if cell.collidepoint(self._start)]
                if GAME.collidepoint(self._start):
                    axes = {stick.name: k for k, stick in assign_sticks(self._actions).items()}
                    self._axes = [axes.get(stick.name) for stick in STICKS[:2]]
            case pygame.MOUSEMOTION if self._axes:
                self._drag(self._on_canvas(event.pos) - self._start)
            case pygame.MOUSEBUTTONUP | pygame.WINDOWFOCUSLOST:
                if self._shares:
                    self._inbox.put(Kind.GUIDE, SOURCE, -1)
                self._axes, self._shares = [], []

    def _drag(self, by: pygame.Vector2) -> None:
        moved = dict(zip(self._axes, (by.x, -by.y), strict=False))
        pixels = np.array([moved.get(axis, 0) for axis in range(len(self._actions.names))])
        shares = np.trunc((pixels / TRAVEL).clip(-1, 1) * NOTCHES) / NOTCHES
        if shares.tolist() != self._shares and (self._shares or shares.any()):
            self._shares = shares.tolist()
            self._inbox.put(Kind.GUIDE, SOURCE, 0, point=self._actions.lean(shares))
