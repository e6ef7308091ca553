"""The signals that would end or freeze the process, and the watchdog with it, as motors run."""

import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

ENDING = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK")
OTHERS = ("SIGTSTP", "SIGUSR1", "SIGUSR2", "SIGALRM", "SIGXCPU", "SIGPWR")
UNCLAIMED = (signal.SIG_DFL, signal.default_int_handler)  # the robot's own code has no use for it


def handlers(names: Sequence[str]) -> list[tuple[int, Any]]:
    """Each of these signals that the system has, with its present handler."""
    numbers = (getattr(signal, name) for name in names if hasattr(signal, name))
    return [(number, signal.getsignal(number)) for number in numbers]


@contextmanager
def like_ctrl_c() -> Iterator[None]:
    """Each raises KeyboardInterrupt, so that the robot is still stopped, or the user is warned."""
    names = ENDING + OTHERS if threading.current_thread() is threading.main_thread() else ()
    taken = [number for number, handler in handlers(names) if handler == signal.SIG_DFL]
    for number in taken:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in taken:
            if signal.getsignal(number) == signal.default_int_handler:
                signal.signal(number, signal.SIG_DFL)
