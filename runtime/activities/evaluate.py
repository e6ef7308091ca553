"""Scoring a taught agent."""

import math
from collections.abc import Sequence

from dtamer.runtime.activities.games import note_game
from dtamer.runtime.agent.core import Agent
from dtamer.runtime.agent.exported import Exported
from dtamer.runtime.control.clock import VirtualClock
from dtamer.runtime.control.events import Inbox, Kind, Step, Watcher
from dtamer.runtime.control.loop import Loop
from dtamer.runtime.errors import InputError
from dtamer.runtime.tasks.interface import Task


class _Scores(Watcher):
    def __init__(self, inbox: Inbox, steps: float) -> None:
        self._inbox, self._left = inbox, steps
        self.scores: list[float] = []

    def on_step(self, step: Step) -> None:
        self._left -= 1
        if step.done:
            self.scores.append(step.score)
            if self._left <= 0:
                self._inbox.put(Kind.QUIT, "dtamer")


def evaluate(
    agent: Agent | Exported,
    task: Task,
    games: int,
    watchers: Sequence[Watcher] = (),
    steps: float = math.inf,
) -> list[float]:
    """The score of each game that a copy of `agent` plays, with learning off, in virtual time.

    No game is begun after so many `steps`.
    """
    if task.spec.robot:
        raise InputError(f"{task.name} is a robot, which has no games to score: use dtamer run")
    note_game(task.name)
    tally = _Scores(inbox := Inbox(VirtualClock()), steps)
    Loop(agent.player(), task, inbox, [tally, *watchers]).run(games=games)
    return tally.scores
