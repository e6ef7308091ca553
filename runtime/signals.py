"""The one place where signal handlers are installed.

To hear of Ctrl-C, a closed terminal or a `kill`, and put the old handlers back afterwards:

    with signals.handled(lambda number: asked.set()):  # or, for Ctrl-C alone, add ["SIGINT"]
        ...

From asyncio, pass `lambda number: loop.call_soon_threadsafe(asked.set)`. Only the main thread can
install handlers, so on any other these functions do nothing.
"""

import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

ENDING = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK")
# These too would end or freeze the process, and a robot's watchdog with it, while its motors run.
OTHERS = ("SIGTSTP", "SIGUSR1", "SIGUSR2", "SIGALRM", "SIGXCPU", "SIGPWR")

_IGNORED = (signal.SIG_IGN, None)  # as under nohup; None is a handler that Python cannot put back
_UNUSED = (signal.SIG_DFL, signal.default_int_handler)


@contextmanager
def handled(
    handler: Callable[[signal.Signals], object],
    names: Sequence[str] = ENDING,
    if_unused: bool = False,
) -> Iterator[bool]:
    """Within this, the named signals call `handler`. It gives whether any of them will.

    One that is ignored stays ignored. With `if_unused`, one that has a handler keeps that.
    """
    earlier = {
        number: old
        for number, old in _handlers(names).items()
        if (old in _UNUSED if if_unused else old not in _IGNORED)
    }
    for number in earlier:
        signal.signal(number, lambda number, frame: handler(signal.Signals(number)))
    try:
        yield bool(earlier)
    finally:
        for number in earlier.keys() & _handlers(names).keys():  # it may end on another thread
            signal.signal(number, earlier[number])


@contextmanager
def like_ctrl_c() -> Iterator[None]:
    """Within this, a signal that would end or freeze the process raises KeyboardInterrupt.

    A handler that other code installs meanwhile is left in place.
    """
    taken = [number for number, old in _handlers(ENDING + OTHERS).items() if old == signal.SIG_DFL]
    for number in taken:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in taken:
            if signal.getsignal(number) == signal.default_int_handler:
                signal.signal(number, signal.SIG_DFL)


def reclaim(name: str) -> None:
    """Remove a handler that a C library has installed, of which Python knows nothing."""
    for number, handler in _handlers([name]).items():
        if handler == signal.SIG_DFL:
            signal.signal(number, signal.SIG_DFL)


def _handlers(names: Sequence[str]) -> dict[int, Any]:
    """The present handler of each of these signals that the system has and this thread may set."""
    if threading.current_thread() is not threading.main_thread():
        return {}
    numbers = (getattr(signal, name) for name in names if hasattr(signal, name))
    return {number: signal.getsignal(number) for number in numbers}
