"""Buttons of the user's own, which a function in their file sets up. See docs/boards.md."""

import inspect
import threading
from collections.abc import Callable
from contextlib import ExitStack

from dtamer.runtime.control.events import BUTTONS, Inbox, Kind, Watcher
from dtamer.runtime.errors import InputError
from dtamer.runtime.tasks.factory import split
from dtamer.runtime.userscode import describe, import_file, users_code


class Buttons(Watcher):
    """The function's parameters say which buttons there are. It gets a callback for each.

    Any thread's exception counts as theirs, since a GPIO library calls back on one thread for all.
    """

    restless = True

    def __init__(self, name: str, inbox: Inbox, touring: bool, undo: ExitStack) -> None:
        path, function = split(name)
        self._name, self._inbox, self._lost, self._death = path.name, inbox, False, ""
        if not path.is_file():
            raise InputError(f"there is no file {path}: give the buttons' path in --feedback")
        self._touring, others = touring, set(threading.enumerate())
        make = getattr(import_file(path), function, None)
        idle = inspect.iscoroutinefunction(make) or inspect.isgeneratorfunction(make)
        takes = inspect.signature(make).parameters if callable(make) and not idle else {}
        has = {key for key, each in takes.items() if key in BUTTONS or each.default is each.empty}
        if not (make and has and has <= BUTTONS.keys()) or ("release" in has and "stop" not in has):
            raise InputError(
                f"{path} needs a plain function such as {function}(good, bad, stop, release): its "
                f"parameters are some of {', '.join(BUTTONS)}, and release only with stop"
            )
        self.can_release = "release" in has
        undo.callback(setattr, threading, "excepthook", threading.excepthook)
        threading.excepthook = self._note_death
        with users_code(self._name):
            self._made = make(**{button: self._callback(button) for button in has})
        undo.callback(users_code(self._name)(getattr(self._made, "close", lambda: None)))
        self._threads = set(threading.enumerate()) - others

    def poll(self) -> None:
        if self._threads and not any(thread.is_alive() for thread in self._threads):
            self._death = self._death or "every thread that it started has ended"
        if self._death:
            raise InputError(f"the buttons of {self._name} have died ({self._death})")
        with users_code(self._name):
            lost = not getattr(self._made, "connected", lambda: True)()
        if lost != self._lost:
            self._lost = lost
            self._inbox.put(Kind.LOST, self._name, float(lost))

    def _callback(self, button: str) -> Callable[..., None]:
        """It ignores its arguments, such as the pin's number that some libraries pass."""
        meant = "quit" if self._touring and button == "good" else button
        return lambda *_: self._inbox.push(meant, self._name)

    def _note_death(self, failure: threading.ExceptHookArgs) -> None:
        self._death = describe(failure.exc_value or failure.exc_type(), self._name)
