"""The keys of the window, for a person who plays by hand."""

from collections.abc import Collection

import pygame

from dtamer.runtime.control.events import Inbox
from dtamer.runtime.display.keywords import key_words
from dtamer.runtime.feedback.keyboard import Keyboard
from dtamer.runtime.specs import ActionSpec

# In the order in which Atari joins them to name an action, as in "upleftfire".
WORDS = {
    pygame.KSCAN_UP: "up",
    pygame.KSCAN_DOWN: "down",
    pygame.KSCAN_LEFT: "left",
    pygame.KSCAN_RIGHT: "right",
    pygame.KSCAN_RETURN: "fire",
}
# The guides of the first two axes.
AXIS_ENDS = {pygame.KSCAN_LEFT: 1, pygame.KSCAN_RIGHT: 2, pygame.KSCAN_DOWN: 3, pygame.KSCAN_UP: 4}


class PlayKeys(Keyboard):
    """Arrows and Enter take the actions that are named after them, and the guides' keys any."""

    def __init__(self, inbox: Inbox, actions: ActionSpec) -> None:
        super().__init__(inbox, actions, teaching=True)
        self._names = key_words(actions.names)

    def _other_key(self, event: pygame.Event) -> None:
        self._key_down(event)

    def _guides(self, held: dict[int, int | None]) -> list[int]:
        """What the keys name together, or else what each does alone."""
        if self._actions.continuous:
            guides = [AXIS_ENDS.get(code, guide) for code, guide in held.items()]
        elif (together := self._named(held)) is not None:
            return [together]
        else:
            guides = [self._named([code]) if each is None else each for code, each in held.items()]
        return [g for g in guides if g is not None and g < len(self._actions.guides)]

    def _named(self, codes: Collection[int]) -> int | None:
        name = "".join(WORDS[code] for code in WORDS if code in codes)
        return self._names.index(name) if name in self._names else None
