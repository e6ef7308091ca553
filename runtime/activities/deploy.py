"""The loop with nothing to learn or log: letting a taught agent act, or a random one."""

import math
import os
import sys
from collections.abc import Sequence

from dtamer.runtime.agent.actor import Actor, StillActor
from dtamer.runtime.control.clock import RealClock, VirtualClock
from dtamer.runtime.control.ending import Ending
from dtamer.runtime.control.events import Inbox, Watcher
from dtamer.runtime.control.loop import Loop
from dtamer.runtime.control.meter import Meter
from dtamer.runtime.display.statusline import tell
from dtamer.runtime.errors import InputError
from dtamer.runtime.feedback import open_sources
from dtamer.runtime.tasks.interface import Task


def deploy(
    actor: Actor,
    task: Task,
    feedback: Sequence[str],
    minutes: float = math.inf,
    watchers: Sequence[Watcher] = (),
    unattended: bool = False,
    opening: str = "",
    virtual: bool = False,
) -> Meter:
    """Let it act with learning off. The sources can pause, stop and quit.

    With no `feedback`, a robot's stop key is in the terminal. A service has none.
    """
    if not minutes > 0:
        raise InputError(f"cannot run for {minutes:g} minutes: give over 0")
    if any(name.partition(":")[0] == "simulated" for name in feedback):
        raise InputError("nothing is taught here: leave out --feedback simulated")
    if task.spec.robot and not (feedback or unattended):
        feedback = ["terminal"] * (
            os.name == "posix" and sys.stdin.isatty() and sys.stdout.isatty()
        )
        unattended = isinstance(actor, StillActor) and not feedback  # as nothing can then move it
    actor.learning = False
    actor.new_episode()
    clock = VirtualClock() if virtual else RealClock()
    inbox, meter, until = Inbox(clock), Meter(clock), 60 * minutes
    headless = "keyboard" not in feedback
    with (
        Ending(inbox, task.spec.robot) as ending,
        open_sources(
            feedback,
            inbox,
            task,
            actor,
            seed=0,
            until=until,
            headless=headless,
            unattended=unattended,
        ) as sources,
    ):
        tell(opening)
        Loop(actor, task, inbox, [meter, ending, *sources, *watchers]).run(until)
    return meter
