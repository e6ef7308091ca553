"""Sources of presses and commands. Each loads its library only when it is opened."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager

from dtamer.runtime.agent.actor import Actor
from dtamer.runtime.control.events import Inbox, Kind, Watcher
from dtamer.runtime.display.status import Status
from dtamer.runtime.display.statusline import Commentary, StatusLine
from dtamer.runtime.errors import InputError
from dtamer.runtime.feedback.buttons import Buttons
from dtamer.runtime.feedback.leader import Leader
from dtamer.runtime.feedback.window import Window, open_window
from dtamer.runtime.tasks.factory import is_factory
from dtamer.runtime.tasks.interface import Task
from dtamer.runtime.tasks.sdl import window_is_invisible

STDIN, STDOUT = 0, 1

Source = Callable[[Inbox, Status], Watcher]  # makes one that has no name, as a served study's page
Opening = AbstractContextManager[Watcher]


@contextmanager
def open_sources(
    names: Sequence[str],
    inbox: Inbox,
    task: Task,
    agent: Actor,
    *,
    seed: int,
    until: float,
    headless: bool,
    source: Source | None = None,
    unattended: bool = False,
) -> Iterator[list[Watcher]]:
    """Open the named sources and, unless `headless`, the window.

    `until` is the clock's reading when teaching ends.

    A robot begins stopped, unless it is `unattended`. Whoever releases it has a stop key at hand,
    and the loss of any source stops it again. So it moves only while someone can stop it.
    """
    status = Status(inbox, task, agent, until)
    if attended := task.spec.robot and not unattended:
        inbox.put(Kind.STOP, "dtamer", 1.0)
    if source is not None:
        yield [status, source(inbox, status)]
        return
    watchers: list[Watcher] = []
    remotes: list[str] = []  # the sources that a person can use with no window
    files: list[str] = []  # and the user's own
    for name in dict.fromkeys(names):
        match name.split(":", 1):
            case _ if is_factory(name):
                files.append(name)
            case ["keyboard"]:
                if headless:
                    raise InputError(
                        "the keyboard needs the window: drop --headless, "
                        "or use --feedback simulated, terminal, gamepad or web"
                    )
            case ["terminal"] | ["gamepad"] | ["web", *_]:
                remotes.append(name)
            case ["simulated", *style]:
                from dtamer.runtime.feedback.simulated import Simulated

                watchers.append(Simulated(inbox, task, seed, "".join(style)))
            case _:
                raise InputError(
                    f"there is no feedback source {name!r}: "
                    "choose keyboard, terminal, gamepad, web, simulated or FILE.py:make"
                )
    if "terminal" in names and (os.name != "posix" or not os.isatty(STDIN)):
        raise InputError(
            "--feedback terminal needs a Linux or macOS terminal to read: "
            "run it in one (ssh -t), or use --feedback web or gamepad"
        )
    if remotes or files or not headless or task.spec.robot:
        watchers.append(status)
    with ExitStack() as stack:
        can_release = bool(remotes)
        if not headless:
            try:
                helper = stack.enter_context(open_window(task.name))
            except InputError:
                if "keyboard" in names or not (remotes or files):
                    raise
            else:
                teaching = "keyboard" in names or bool(remotes or files)
                watchers.append(Window(helper, inbox, status, teaching))
                can_release |= not window_is_invisible()
        if read := getattr(getattr(task, "robot", None), "teach_leader", None):
            watchers.append(Leader(read, inbox, task, status))
        wait = not task.spec.robot and all(name.partition(":")[0] == "web" for name in names)
        watchers += map(stack.enter_context, _remotes(remotes, inbox, status, wait))
        buttons = [Buttons(file, inbox, status.touring, stack) for file in files]
        if attended and not (can_release or any(each.can_release for each in buttons)):
            raise InputError(
                f"{task.name} is a robot, and no one could stop it: add --feedback terminal, "
                "gamepad, web or buttons that have stop and release, or let it move alone with "
                "--unattended, which train, run and record take"
            )
        if "terminal" in names:
            watchers.append(stack.enter_context(closing(StatusLine(STDIN, status, "R"))))
        elif (files or "gamepad" in names) and os.name == "posix" and os.isatty(STDOUT):
            release = "Back" if "gamepad" in names else "a button"
            watchers.append(stack.enter_context(closing(StatusLine(STDOUT, status, release))))
        elif status in watchers:
            watchers.append(Commentary(status))
        yield watchers + buttons


def _remotes(names: list[str], inbox: Inbox, status: Status, wait: bool) -> Iterator[Opening]:
    """A page comes first, as only it drops a release that was given while a service waited."""
    for name in (name for name in names if name.startswith("web")):
        from dtamer.runtime.feedback.web import open_web

        yield open_web(name.partition(":")[2], inbox, status, wait)
        wait = False
    if "gamepad" in names:
        from dtamer.runtime.feedback import gamepad

        yield gamepad.open_gamepad(inbox, status)
    if "terminal" in names:
        from dtamer.runtime.feedback import terminal

        yield terminal.open_terminal(STDIN, inbox, status)
