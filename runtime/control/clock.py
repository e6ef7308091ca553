"""The one clock of a run: monotonic seconds of teaching, which stand still during a pause."""

import select
import time
from collections.abc import Sequence


class RealClock:
    """Starts paused, at `start`. Any thread may read it."""

    def __init__(self, start: float = 0.0) -> None:
        self._state: tuple[float, float | None] = (start, None)  # reading, running since

    def now(self) -> float:
        reading, since = self._state
        return reading if since is None else reading + time.perf_counter() - since

    def set_paused(self, paused: bool) -> None:
        self._state = (self.now(), None if paused else time.perf_counter())

    def nap(self, until: float, longest: float, files: Sequence[int] = ()) -> None:
        """Let time pass towards `until`: for `longest` real seconds, or until a file has input."""
        paused = self._state[1] is None
        seconds = longest if paused else min(longest, max(0.0, until - self.now()))
        if files:
            select.select(files, (), (), seconds)
        else:
            time.sleep(seconds)


class VirtualClock:
    """Jumps ahead instead of sleeping."""

    def __init__(self, start: float = 0.0) -> None:
        self._now, self._paused = start, True

    def now(self) -> float:
        return self._now

    def set_paused(self, paused: bool) -> None:
        self._paused = paused

    def nap(self, until: float, longest: float, files: Sequence[int] = ()) -> None:
        if not self._paused:
            self._now = max(self._now, until)


Clock = RealClock | VirtualClock
