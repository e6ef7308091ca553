"""Ctrl-C and other signals, turned into an orderly quit."""

import os
import signal
import threading
import time
from typing import Any, Self

from dtamer.runtime.control.events import Event, Inbox, Kind, Watcher
from dtamer.runtime.tasks.robot.signals import ENDING, OTHERS, UNCLAIMED, handlers

PATIENCE_SECONDS = 1.0


class Ending(Watcher):
    """While open, a signal asks the loop to quit between two steps. `reason` says why it ended.

    If the loop has still not heard a second later, as in a task that hangs, another signal raises
    KeyboardInterrupt. Once it has heard, none interrupts the saving.
    """

    def __init__(self, inbox: Inbox, robot: bool = False) -> None:
        self.reason = "finished"
        self._inbox, self._robot = inbox, robot
        self._heard = False
        self._asked_at: float | None = None
        self._earlier: dict[int, Any] = {}
        self._pipe: tuple[int, ...] = ()  # by which a signal wakes the loop

    def __enter__(self) -> Self:
        if os.name == "posix":  # Windows cannot wait on a pipe
            self._pipe = os.pipe()
            self.wakes_on = self._pipe[0]
        if threading.current_thread() is threading.main_thread():
            for number, handler in handlers(ENDING):
                if handler not in (signal.SIG_IGN, None):  # as under nohup
                    self._earlier[number] = signal.signal(number, self._handle)
            for number, handler in handlers(OTHERS if self._robot else ()):
                if handler in UNCLAIMED:
                    self._earlier[number] = signal.signal(number, self._handle)
        return self

    def __exit__(self, *exception: object) -> None:
        for number, handler in self._earlier.items():
            signal.signal(number, handler)
        for end in self._pipe:
            os.close(end)

    def on_event(self, event: Event) -> None:
        if event.kind == Kind.QUIT:
            self.reason, self._heard = f"quit by {event.source}", True

    def _handle(self, number: int, frame: object) -> None:
        if self._asked_at is None:
            self._asked_at = time.monotonic()
            self._inbox.put(Kind.QUIT, signal.Signals(number).name)
            if self._pipe:
                os.write(self._pipe[1], b"!")
        elif not self._heard and time.monotonic() - self._asked_at >= PATIENCE_SECONDS:
            self._heard = True
            raise KeyboardInterrupt
