"""The one place where signal handlers are installed.

To hear of Ctrl-C, a closed terminal or a `kill`, and put the old handlers back afterwards:

    with signals.handled(lambda number: asked.set()):  # or, for Ctrl-C alone, add ["SIGINT"]
        ...

Only the main thread can install handlers, so on any other these functions do nothing.
"""

import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any

ENDING = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK")
# These too would end or freeze the process, and a robot's watchdog with it, while its motors run.
OTHERS = ("SIGTSTP", "SIGUSR1", "SIGUSR2", "SIGALRM", "SIGXCPU", "SIGPWR")

_IGNORED = (signal.SIG_IGN, None)  # as under nohup; None is a handler that Python cannot put back
_UNUSED = (signal.SIG_DFL, signal.default_int_handler)


@contextmanager
def handled(
    handler: Callable[[signal.Signals], object] | None,
    names: Sequence[str] = ENDING,
    if_unused: bool = False,
) -> Iterator[bool]:
    """Within this, the named signals call `handler`. It gives whether any of them will.

    With None they raise KeyboardInterrupt. One that is ignored stays ignored. With `if_unused`,
    one that has a handler keeps that. One that other code installs meanwhile is left in place.
    """
    earlier = {
        number: old
        for number, old in _handlers(names).items()
        if (old in _UNUSED if if_unused else old not in _IGNORED)
    }
    ours: Any = signal.default_int_handler
    if handler is not None:
        ours = lambda number, frame: handler(signal.Signals(number))  # noqa: E731
    for number in earlier:
        signal.signal(number, ours)
    try:
        yield bool(earlier)
    finally:
        for number, now in _handlers(names).items():  # none, if it ends on another thread
            if number in earlier and now is ours:
                signal.signal(number, earlier[number])


def like_ctrl_c() -> AbstractContextManager[bool]:
    """Within this, a signal that would end or freeze the process raises KeyboardInterrupt."""
    return handled(None, ENDING + OTHERS, if_unused=True)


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
