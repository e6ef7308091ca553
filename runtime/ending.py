"""Ctrl-C and other signals, turned into an orderly quit."""

import signal
import threading
import time
from typing import Any, Self

from dtamer.runtime.events import Event, Inbox, Kind, Watcher

SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK")
ROBOT_SIGNALS = (*SIGNALS, "SIGTSTP")  # Ctrl-Z would freeze the watchdog, with the motors running
PATIENCE_SECONDS = 1.0


class Ending(Watcher):
    """While open, a signal asks the loop to quit between two steps. `reason` says why it ended.

    If the loop has still not heard a second later, as in a task that hangs, another signal raises
    KeyboardInterrupt. Once it has heard, none interrupts the saving.
    """

    def __init__(self, inbox: Inbox, robot: bool = False) -> None:
        self.reason = "finished"
        self._inbox, self._names = inbox, ROBOT_SIGNALS if robot else SIGNALS
        self._heard = False
        self._asked_at: float | None = None
        self._earlier: dict[int, Any] = {}

    def __enter__(self) -> Self:
        if threading.current_thread() is threading.main_thread():
            for number in (getattr(signal, name) for name in self._names if hasattr(signal, name)):
                if signal.getsignal(number) not in (signal.SIG_IGN, None):  # as under nohup
                    self._earlier[number] = signal.signal(number, self._handle)
        return self

    def __exit__(self, *exception: object) -> None:
        for number, handler in self._earlier.items():
            signal.signal(number, handler)

    def on_event(self, event: Event) -> None:
        if event.kind == Kind.QUIT:
            self.reason, self._heard = f"quit by {event.source}", True

    def _handle(self, number: int, frame: object) -> None:
        if self._asked_at is None:
            self._asked_at = time.monotonic()
            self._inbox.put(Kind.QUIT, signal.Signals(number).name)
        elif not self._heard and time.monotonic() - self._asked_at >= PATIENCE_SECONDS:
            self._heard = True
            raise KeyboardInterrupt
