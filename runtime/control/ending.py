"""Ctrl-C and other signals, turned into an orderly quit."""

import os
import time
from contextlib import ExitStack
from signal import Signals
from typing import Self

from dtamer.runtime import signals
from dtamer.runtime.control.events import Event, Inbox, Kind, Watcher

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
        self._undo = ExitStack()
        self._wake: int | None = None  # a pipe, by which a signal wakes the loop

    def __enter__(self) -> Self:
        if os.name == "posix":  # Windows cannot wait on a pipe
            self.wakes_on, self._wake = ends = os.pipe()
            for end in ends:
                self._undo.callback(os.close, end)
        self._undo.enter_context(signals.handled(self._handle))
        if self._robot:
            self._undo.enter_context(signals.handled(self._handle, signals.OTHERS, if_unused=True))
        return self

    def __exit__(self, *exception: object) -> None:
        self._undo.close()

    def on_event(self, event: Event) -> None:
        if event.kind == Kind.QUIT:
            self.reason, self._heard = f"quit by {event.source}", True

    def _handle(self, number: Signals) -> None:
        if self._asked_at is None:
            self._asked_at = time.perf_counter()
            self._inbox.put(Kind.QUIT, number.name)
            if self._wake is not None:
                os.write(self._wake, b"!")
        elif not self._heard and time.perf_counter() - self._asked_at >= PATIENCE_SECONDS:
            self._heard = True
            raise KeyboardInterrupt
