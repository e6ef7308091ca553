"""The keys of the window, which are read in its own process."""

import string
from collections.abc import Collection

import pygame

from dtamer.runtime.control.events import Inbox, Kind
from dtamer.runtime.display.status import GUIDE_KEYS, key_words
from dtamer.runtime.specs import ActionSpec, ContinuousActions

SOURCE = "keyboard"
KEYS = {
    pygame.K_UP: "good",
    pygame.K_KP_PLUS: "good",
    pygame.K_DOWN: "bad",
    pygame.K_KP_MINUS: "bad",
    pygame.K_BACKSPACE: "undo",
    pygame.K_SPACE: "pause",
    pygame.K_e: "explore",
    pygame.K_TAB: "places",
    pygame.K_s: "stop",
    pygame.K_r: "release",  # another key, so that a second stab at the stop does not release it
    pygame.K_PAGEDOWN: "slower",  # for layouts on which a bracket takes three keys
    pygame.K_PAGEUP: "faster",
}
# These are found by the character typed, as each layout has them somewhere else.
CHARACTERS = {"+": "good", "=": "good", "-": "bad", "[": "slower", "]": "faster"}
BEST = "?", "/"  # one key, with Shift or without, which may be a digit's
TEACHING, PACE = ("good", "bad", "undo"), ("slower", "faster")

# Digits go by their place, whatever a layout types there: the Czech 1 is a plus.
DIGITS = {
    getattr(pygame, f"KSCAN_{pad}{digit}"): guide
    for guide, digit in enumerate(GUIDE_KEYS[:10])
    for pad in ("", "KP_")
}
PLACES = {getattr(pygame, f"KSCAN_{c.upper()}"): ord(c) for c in string.ascii_lowercase}
LETTERS = {ord(letter): guide for guide, letter in enumerate(GUIDE_KEYS) if letter.isalpha()}

# For play by hand, in the order in which Atari joins them to name an action, as in "upleftfire".
WORDS = {
    pygame.KSCAN_UP: "up",
    pygame.KSCAN_DOWN: "down",
    pygame.KSCAN_LEFT: "left",
    pygame.KSCAN_RIGHT: "right",
    pygame.KSCAN_RETURN: "fire",
}
# The guides of the first two axes.
AXIS_ENDS = {pygame.KSCAN_LEFT: 1, pygame.KSCAN_RIGHT: 2, pygame.KSCAN_DOWN: 3, pygame.KSCAN_UP: 4}


class Keyboard:
    """Without `teaching`, there are no presses or guidance. pygame drops a held key's repeats."""

    def __init__(self, inbox: Inbox, actions: ActionSpec, teaching: bool) -> None:
        self._inbox, self._actions, self._teaching = inbox, actions, teaching
        self._unused: tuple[str, ...] = () if teaching else TEACHING  # buttons
        self._held: dict[int, int | None] = {}  # scancodes, oldest first, each with its guide

    def hear(self, event: pygame.Event) -> None:
        match event.type:
            case pygame.KEYDOWN if (button := _button(event)) and button not in self._unused:
                self._inbox.push(button, SOURCE)
            case pygame.KEYDOWN if self._teaching:
                guide = DIGITS.get(event.scancode, LETTERS.get(_meant(event)))
                known = guide is not None and guide < len(self._actions.guides)
                self._hold(self._held | {event.scancode: guide if known else None})
            case pygame.KEYUP:
                self._hold({k: v for k, v in self._held.items() if k != event.scancode})
            case pygame.WINDOWFOCUSLOST:
                self._hold({})

    def _hold(self, held: dict[int, int | None]) -> None:
        """The last key held guides. On axes, keys held together move several."""
        guides, before = self._guides(held), self._guides(self._held)
        self._held = held
        if not isinstance(self._actions, ContinuousActions):
            if guides[-1:] != before[-1:]:
                self._inbox.put(Kind.GUIDE, SOURCE, guides[-1] if guides else -1)
        elif guides != before:
            point = self._actions.guide(guides) if guides else None
            self._inbox.put(Kind.GUIDE, SOURCE, guides[-1] if guides else -1, point=point)

    def _guides(self, held: dict[int, int | None]) -> list[int]:
        return [guide for guide in held.values() if guide is not None]


class PlayKeys(Keyboard):
    """For play by hand. Arrows and Enter take the actions named for them, and guides' keys any."""

    def __init__(self, inbox: Inbox, actions: ActionSpec) -> None:
        super().__init__(inbox, actions, teaching=True)
        self._names, self._unused = key_words(actions.names), TEACHING + PACE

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


def _button(event: pygame.Event) -> str | None:
    if event.key == pygame.K_TAB and pygame.key.get_mods() & (pygame.KMOD_ALT | pygame.KMOD_GUI):
        return None  # it switches windows
    character = None if event.scancode in DIGITS else CHARACTERS.get(event.unicode)
    return KEYS.get(_meant(event)) or ("best" if event.unicode in BEST else character)


def _meant(event: pygame.Event) -> int:
    """A letter goes by its place if the layout is not Latin. The S's place is always a stop."""
    latin = pygame.K_a <= event.key <= pygame.K_z
    if not latin or (event.scancode == pygame.KSCAN_S and event.key != pygame.K_r):
        return PLACES.get(event.scancode, event.key)
    return event.key
