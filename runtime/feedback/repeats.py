"""Telling a held key from a tapped one in a terminal, which never says when a key comes up."""

import math

FIRST_REPEAT = (0.15, 0.8)  # seconds from a key going down to its first repeat, on usual desktops
LATER_REPEATS = 0.1  # seconds between the rest, at most
SLACK = 0.25  # a network may space them this far


class Repeats:
    """Passes each key on with its time, but not the repeats of a held one.

    A key that may be the first repeat is kept back for LATER_REPEATS, to see whether more follow.
    """

    def __init__(self) -> None:
        self._key, self._when = "", -math.inf
        self._held = False
        self._doubtful: list[tuple[str, float]] = []

    def add(self, key: str, now: float, t: float) -> list[tuple[str, float]]:
        """`now` is the wall clock, and `t` the time to pass on with the key."""
        gap = now - self._when if key == self._key else math.inf
        self._key, self._when = key, now
        earlier, self._doubtful = self._doubtful, []
        self._held = gap < SLACK if self._held else bool(earlier) and 0 < gap < LATER_REPEATS
        if self._held:
            return []
        if FIRST_REPEAT[0] <= gap <= FIRST_REPEAT[1]:
            self._doubtful = [(key, t)]
            return earlier
        return [*earlier, (key, t)]

    def due(self, now: float) -> list[tuple[str, float]]:
        if now - self._when < LATER_REPEATS:
            return []
        keys, self._doubtful = self._doubtful, []
        return keys
