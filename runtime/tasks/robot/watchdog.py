"""Stops the motors when the loop no longer drives them."""

import math
import threading
import time
from collections.abc import Callable

STALL_SECONDS = 0.5
REPEAT_SECONDS = 0.1


class Watchdog:
    """Calls `stop`, which must not block or raise, once it has gone unfed for STALL_SECONDS.

    It goes on calling until it is fed or put to rest, as the first call may fail, and a command
    that was hanging may still reach the motors. It shares no lock with the loop, which may hang
    holding one.
    """

    def __init__(self, stop: Callable[[], object]) -> None:
        self._stop = stop
        self._deadline: float | None = None
        self._closed = threading.Event()
        threading.Thread(target=self._watch, name="dtamer-watchdog", daemon=True).start()

    def feed(self) -> float:
        """Return the seconds for which it went unfed: for ever, if it was at rest."""
        last, self._deadline = self._deadline, time.perf_counter() + STALL_SECONDS
        return math.inf if last is None else self._deadline - last

    def rest(self) -> None:
        """The motors are known to be stopped."""
        self._deadline = None

    def close(self) -> None:
        self._closed.set()

    def check(self) -> float:
        """Stop the motors if that is due, and return the seconds until the next check."""
        deadline, now = self._deadline, time.perf_counter()
        if deadline is None:
            return STALL_SECONDS
        if now < deadline:
            return deadline - now
        self._stop()
        return REPEAT_SECONDS

    def _watch(self) -> None:
        while not self._closed.wait(self.check()):
            pass
