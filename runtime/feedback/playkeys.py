"""The keys of the window, for a person who plays by hand."""

from collections.abc import Sequence

import pygame

from dtamer.runtime.control.events import Inbox, Kind
from dtamer.runtime.display.window.playing import key_words
from dtamer.runtime.feedback.keyboard import DIGITS, SOURCE, Keyboard

# In the order in which Atari joins them to name an action, as in "upleftfire".
WORDS = {
    pygame.KSCAN_UP: "up",
    pygame.KSCAN_DOWN: "down",
    pygame.KSCAN_LEFT: "left",
    pygame.KSCAN_RIGHT: "right",
    pygame.KSCAN_RETURN: "fire",
}


class PlayKeys(Keyboard):
    """Arrows and Enter take the actions that are named after them, and digits take any."""

    def __init__(self, inbox: Inbox, actions: Sequence[str]) -> None:
        super().__init__(inbox, len(actions), teaching=True)
        self._names = key_words(actions)

    def _teach(self, event: pygame.Event) -> None:
        self._hold([*self._held, event.scancode])

    def _hold(self, held: list[int]) -> None:
        if (action := self._action(held)) != self._action(self._held):
            self._inbox.put(Kind.GUIDE, SOURCE, action)
        self._held = held

    def _action(self, held: list[int]) -> int:
        """What the keys name together, or else what the last one that names any does."""
        for keys in (held, *([code] for code in reversed(held))):
            if len(keys) == 1 and DIGITS.get(keys[0], self._actions) < self._actions:
                return DIGITS[keys[0]]
            if (name := "".join(WORDS[code] for code in WORDS if code in keys)) in self._names:
                return self._names.index(name)
        return -1
