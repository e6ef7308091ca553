"""Sources of presses and commands."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from dtamer.runtime.agent import Agent
from dtamer.runtime.errors import InputError
from dtamer.runtime.events import Inbox, Watcher
from dtamer.runtime.sdl import quieten_sdl
from dtamer.runtime.tasks.interface import Task


@contextmanager
def open_sources(
    names: Sequence[str],
    inbox: Inbox,
    task: Task,
    agent: Agent,
    *,
    seed: int,
    until: float,
    headless: bool,
    scores: Sequence[float] = (),
) -> Iterator[list[Watcher]]:
    """Open the named sources and, unless `headless`, the window.

    `until` is the clock's reading when teaching ends; `scores` are of a resumed run's games.
    """
    with ExitStack() as stack:
        watchers: list[Watcher] = []
        for name in dict.fromkeys(names):
            match name.split(":"):
                case ["keyboard"]:
                    if headless:
                        raise InputError(
                            "the keyboard needs the window: "
                            "drop --headless, or use --feedback simulated"
                        )
                case ["simulated", *style] if len(style) <= 1:
                    from dtamer.runtime.feedback.simulated import Simulated

                    watchers.append(Simulated(inbox, task, seed, *style))
                case _:
                    raise InputError(
                        f"there is no feedback source {name!r}: choose keyboard or simulated"
                    )
        if not headless:
            quieten_sdl()
            from dtamer.runtime.feedback.keyboard import Keyboard
            from dtamer.runtime.window import Window, open_display

            screen = stack.enter_context(open_display(task.name))
            teaching = "keyboard" in names
            watchers.append(Keyboard(inbox, len(task.actions), teaching))
            watchers.append(Window(screen, inbox.clock, task, agent, until, scores, teaching))
        yield watchers
