"""The loop with nothing to learn or log, as deploying and recording share it."""

from collections.abc import Sequence

from dtamer.runtime.agent.actor import Actor
from dtamer.runtime.control.clock import RealClock, VirtualClock
from dtamer.runtime.control.ending import Ending
from dtamer.runtime.control.events import Inbox, Watcher
from dtamer.runtime.control.loop import Loop
from dtamer.runtime.control.meter import Meter
from dtamer.runtime.errors import InputError
from dtamer.runtime.feedback import open_sources
from dtamer.runtime.tasks.interface import Task


def drive(
    actor: Actor,
    task: Task,
    feedback: Sequence[str],
    minutes: float,
    watchers: Sequence[Watcher],
    virtual: bool = False,
) -> Meter:
    if any(name.startswith("simulated") for name in feedback):
        raise InputError("nothing is taught here: leave out --feedback simulated")
    clock = VirtualClock() if virtual else RealClock()
    inbox, meter, until = Inbox(clock), Meter(clock), 60 * minutes
    headless = "keyboard" not in feedback
    with (
        Ending(inbox, task.spec.robot) as ending,
        open_sources(
            feedback, inbox, task, actor, seed=0, until=until, headless=headless
        ) as sources,
    ):
        Loop(actor, task, inbox, [meter, ending, *sources, *watchers]).run(until)
    return meter
