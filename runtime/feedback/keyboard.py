"""The keys of the window."""

import pygame

from dtamer.runtime.control.events import Inbox, Kind, Watcher
from dtamer.runtime.feedback import gamepad

SOURCE = "keyboard"
COMMANDS = {pygame.K_SPACE: Kind.PAUSE, pygame.K_ESCAPE: Kind.QUIT, pygame.K_e: Kind.EXPLORE}
# Two keys, so that a second stab at the stop does not release it.
STOP_KEYS = {pygame.K_s: 1.0, pygame.K_r: 0.0}

# Plus and minus are found by the character typed, as each layout has them somewhere else...
CHARACTERS = {"+": 1, "=": 1, "-": -1}
KEYS = {pygame.K_UP: 1, pygame.K_KP_PLUS: 1, pygame.K_DOWN: -1, pygame.K_KP_MINUS: -1}
# ...and digits by their place, as some layouts need Shift to type them.
DIGITS = {
    getattr(pygame, f"KSCAN_{pad}{action + 1}"): action
    for action in range(9)
    for pad in ("", "KP_")
}


class Keyboard(Watcher):
    """Without `teaching`, there are no presses or guidance. pygame drops a held key's repeats."""

    restless = True

    def __init__(self, inbox: Inbox, actions: int, teaching: bool) -> None:
        self._inbox, self._actions, self._teaching = inbox, actions, teaching
        self._held: list[int] = []  # scancodes of digits; the last one guides

    def poll(self) -> None:
        for event in pygame.event.get(exclude=gamepad.EVENTS):
            match event.type:
                case pygame.QUIT:
                    self._inbox.put(Kind.QUIT, SOURCE)
                case pygame.KEYDOWN if event.key in STOP_KEYS:
                    self._inbox.put(Kind.STOP, SOURCE, STOP_KEYS[event.key])
                case pygame.KEYDOWN if event.key in COMMANDS:
                    self._inbox.put(COMMANDS[event.key], SOURCE)
                case pygame.KEYDOWN if self._teaching:
                    self._teach(event)
                case pygame.KEYUP:
                    self._hold([code for code in self._held if code != event.scancode])
                case pygame.WINDOWFOCUSLOST:
                    self._hold([])

    def _teach(self, event: pygame.Event) -> None:
        if value := KEYS.get(event.key) or CHARACTERS.get(event.unicode):
            self._inbox.put(Kind.PRESS, SOURCE, float(value))
        elif event.key == pygame.K_BACKSPACE:
            self._inbox.put(Kind.UNDO, SOURCE)
        elif DIGITS.get(event.scancode, self._actions) < self._actions:
            self._hold([*self._held, event.scancode])

    def _hold(self, held: list[int]) -> None:
        if held[-1:] != self._held[-1:]:
            self._inbox.put(Kind.GUIDE, SOURCE, DIGITS[held[-1]] if held else -1)
        self._held = held
