"""The one clock of a run: monotonic seconds of teaching, which stand still during a pause."""

import time
from typing import Protocol

POLL_SECONDS = 0.01  # SDL stamps a key when it is polled, so this is the error of a press's time


class Clock(Protocol):
    def now(self) -> float: ...

    def set_paused(self, paused: bool) -> None: ...

    def nap(self, until: float) -> None:
        """Let time pass towards `until`, but return soon enough to poll the inputs."""


class RealClock:
    """Starts paused, at `start`. Any thread may read it."""

    def __init__(self, start: float = 0.0) -> None:
        self._state: tuple[float, float | None] = (start, None)  # reading, running since

    def now(self) -> float:
        reading, since = self._state
        return reading if since is None else reading + time.monotonic() - since

    def set_paused(self, paused: bool) -> None:
        self._state = (self.now(), None if paused else time.monotonic())

    def nap(self, until: float) -> None:
        paused = self._state[1] is None
        time.sleep(POLL_SECONDS if paused else min(POLL_SECONDS, max(0.0, until - self.now())))


class VirtualClock:
    """Jumps ahead instead of sleeping."""

    def __init__(self, start: float = 0.0) -> None:
        self._now, self._paused = start, True

    def now(self) -> float:
        return self._now

    def set_paused(self, paused: bool) -> None:
        self._paused = paused

    def nap(self, until: float) -> None:
        if not self._paused:
            self._now = max(self._now, until)
