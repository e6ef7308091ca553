"""Scoring a taught agent."""

from collections.abc import Sequence

from dtamer.runtime.agent.core import Agent
from dtamer.runtime.agent.exported import Exported
from dtamer.runtime.control.clock import VirtualClock
from dtamer.runtime.control.events import Inbox, Step, Watcher
from dtamer.runtime.control.loop import Loop
from dtamer.runtime.errors import InputError
from dtamer.runtime.tasks.interface import Task


class _Scores(Watcher):
    def __init__(self) -> None:
        self.scores: list[float] = []

    def on_step(self, step: Step) -> None:
        if step.done:
            self.scores.append(step.score)


def evaluate(
    agent: Agent | Exported, task: Task, games: int, watchers: Sequence[Watcher] = ()
) -> list[float]:
    """The score of each game that a copy of `agent` plays, with learning off, in virtual time."""
    if task.spec.robot:
        raise InputError(f"{task.name} is a robot, which has no games to score: use dtamer run")
    tally = _Scores()
    Loop(agent.player(), task, Inbox(VirtualClock()), [tally, *watchers]).run(games=games)
    return tally.scores
