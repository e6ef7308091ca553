"""Keeping a task's SDL, which pygame brings, apart from the window's.

This process's SDL is the task's. The window and the pads each have a process of their own.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from dtamer.runtime import signals

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")  # read when pygame is imported

DRIVER = "SDL_VIDEODRIVER"
# A task's own window would take the focus. Not plain "dummy", for which some tasks draw nothing.
HIDDEN = "dummy,offscreen"
INVISIBLE = ("offscreen", "dummy", "evdev")  # SDL falls back on these without a word

_changed: dict[str, tuple[str | None, str | None]] = {}  # by tasks: variables, before and after


@contextmanager
def sdl_for_task() -> Iterator[None]:
    """Open a task within this. Its SDL then shows no window and takes no signal."""
    os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")
    os.environ.setdefault(DRIVER, HIDDEN)
    before = _users_environment()
    try:
        yield
    finally:
        after = dict(os.environ)
        _changed.clear()
        for name in before.keys() | after.keys():
            if before.get(name) != after.get(name):
                _changed[name] = before.get(name), after.get(name)
        signals.reclaim("SIGTERM")  # from an SDL that was started earlier


def window_environment() -> dict[str, str]:
    """Tasks often set SDL_VIDEODRIVER or DISPLAY to hide themselves, which would hide ours too."""
    environment = _users_environment()
    if sys.platform == "linux" and not environment.get("XDG_RUNTIME_DIR"):
        environment.setdefault(DRIVER, "x11,kmsdrm,offscreen")  # Wayland needs that folder
    return environment


def _users_environment() -> dict[str, str]:
    undone = {name: old for name, (old, new) in _changed.items() if os.environ.get(name) == new}
    variables = {**os.environ, **undone}.items()
    return {
        name: value
        for name, value in variables
        if (name, value) != (DRIVER, HIDDEN) and value is not None
    }


def window_is_invisible() -> bool:
    """Whether no one could see the window, or press its keys."""
    return window_environment().get(DRIVER) in INVISIBLE
