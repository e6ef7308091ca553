"""A person plays the task by hand, and the games are logged as a run with no agent."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from dtamer.runtime.agent.actor import Actor, RandomActor
from dtamer.runtime.control.clock import RealClock, VirtualClock
from dtamer.runtime.control.ending import Ending
from dtamer.runtime.control.events import Inbox, Step, Watcher
from dtamer.runtime.control.loop import Loop
from dtamer.runtime.display.status import Status
from dtamer.runtime.errors import InputError
from dtamer.runtime.feedback import Source
from dtamer.runtime.feedback.window import Window, open_window
from dtamer.runtime.storage.runlog import Recorder
from dtamer.runtime.storage.runlog.folder import refuse_existing
from dtamer.runtime.storage.runlog.format import describe_task
from dtamer.runtime.tasks.interface import Task, split


class _Observer(Recorder):
    def on_step(self, step: Step) -> None:
        super().on_step(replace(step, sensors=split(step.observation)[1]))


def play(
    out: Path,
    task: Task,
    games: int,
    seed: int,
    rehearsal: bool = False,
    headless: bool = False,
    source: Source | None = None,
    scores: Sequence[float] = (),
    **settings: Any,
) -> None:
    """In a `rehearsal`, random keys stand in for the person. Only that can be `headless`.

    A `source` is a page that takes the window's place. `scores` are of the games that came before.
    """
    refuse_existing(out)
    if task.spec.robot:
        raise InputError(f"{task.name} is a robot, which has no games to play: choose a game")
    inbox, spec = Inbox(VirtualClock() if headless else RealClock()), task.spec
    actor = RandomActor(spec.actions, seed, spec.pace.rate) if rehearsal else Actor(spec.actions)
    if kept := "study" not in settings:  # all that an agent might observe, to begin from it
        task.select("both" if task.offers[1:] else task.offers[0])
        settings |= {"features": 0} | ({"frames": {"crop": None}} if "image" in task.offers else {})
    settings |= describe_task(task)
    status = Status(inbox, task, Actor(spec.actions), math.inf, scores)
    with Ending(inbox) as ending, ExitStack() as stack:
        window: list[Watcher] = [status, source(inbox, status)] if source else []
        if not (source or headless):
            helper = stack.enter_context(open_window(task.name, ""))
            window = [status, Window(helper, inbox, status, True, len(scores) + games)]
        recorder = (_Observer if kept else Recorder).create(out, settings | {"seed": seed}, None)
        reason = "error"
        try:
            player = "web" if source else "keyboard"
            recorder.start(0.0, feedback=["simulated:random" if rehearsal else player])
            watchers = [recorder, ending, *window]
            Loop(actor, task, inbox, watchers, by_hand=not rehearsal).run(games=games)
            reason = ending.reason
        finally:
            recorder.stop(inbox.clock.now(), reason)
            recorder.close(save=False)
