"""A limit on how long a call into a user's robot may take.

The call stays on the loop's thread, as the robot may hold things that only that thread can use.
One that is overdue is interrupted by a signal, which breaks a sleep, a read or a wait for a lock.
If that fails, or the system has no such signal, the process is ended from another thread. A run is
then safe as after any crash.
"""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from dtamer.runtime import signals
from dtamer.runtime.errors import InputError

CALL_SECONDS, GRACE_SECONDS, CHECK_SECONDS = 5.0, 2.0, 0.25
MAY_MOVE = "the robot may still be moving: cut its power"


class _Overdue(BaseException):
    """Not an Exception, which the robot's own code might catch and retry."""


class Deadline:
    """`last_try` is called before the process is ended."""

    def __init__(self, task: str, last_try: Callable[[], object]) -> None:
        self._task, self._last_try = task, last_try
        self._call: tuple[str, float] | None = None  # what is under way, and when it is overdue
        self._overdue: object = None
        self._closed = threading.Event()
        self._restore_terminal = _terminal_restorer()
        self._undo = ExitStack()
        urgent = signals.handled(self._interrupt, ["SIGURG"], if_unused=True)
        self._can_interrupt = self._undo.enter_context(urgent)
        threading.Thread(target=self._watch, name="dtamer-deadline", daemon=True).start()

    @contextmanager
    def limit(self, what: str, times: float = 1) -> Iterator[None]:
        """`times` CALL_SECONDS."""
        try:
            try:
                self._call = what, time.perf_counter() + times * CALL_SECONDS
                yield
            finally:
                self._call = None
        except _Overdue:
            self._call = None
            raise InputError(
                f"{what} in {self._task} did not return in {times * CALL_SECONDS:g} s: "
                "check the robot's cables, and give its bus a time-out"
            ) from None

    def close(self) -> None:
        self._closed.set()
        self._undo.close()

    def _interrupt(self, number: int) -> None:
        if self._call is not None and self._call is self._overdue:
            raise _Overdue

    def _watch(self) -> None:
        while not self._closed.wait(CHECK_SECONDS):
            if (call := self._call) is None or time.perf_counter() < call[1]:
                continue
            self._overdue = call
            if self._can_interrupt:
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGURG)
            if not self._closed.wait(GRACE_SECONDS) and self._call is call:
                self._last_try()
                self._give_up(call[0])

    def _give_up(self, what: str) -> None:
        try:
            self._restore_terminal()
            print(
                f"Error: {what} in {self._task} hangs, so dtamer is ending; a run being taught is "
                f"saved, and dtamer train --resume RUN, with its folder, goes on; {MAY_MOVE}",
                file=sys.stderr,
                flush=True,
            )
        finally:
            os._exit(1)


def _terminal_restorer() -> Callable[[], None]:
    """No clean-up runs after os._exit, and the terminal may be reading key by key."""
    if sys.platform == "win32" or not os.isatty(0):
        return lambda: None
    import termios

    mode = termios.tcgetattr(0)

    def restore() -> None:
        with suppress(termios.error):
            termios.tcsetattr(0, termios.TCSANOW, mode)

    return restore
