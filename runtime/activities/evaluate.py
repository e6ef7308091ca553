"""Scoring a taught agent."""

from collections.abc import Sequence
from pathlib import Path

from dtamer.runtime.agent.core import Agent
from dtamer.runtime.control.clock import VirtualClock
from dtamer.runtime.control.events import Inbox, Step, Watcher
from dtamer.runtime.control.loop import Loop
from dtamer.runtime.errors import InputError
from dtamer.runtime.storage.agentfile import load_snapshot
from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.tasks import is_robot
from dtamer.runtime.tasks.interface import Task


class _Scores(Watcher):
    def __init__(self) -> None:
        self.scores: list[float] = []

    def on_step(self, step: Step) -> None:
        if step.done:
            self.scores.append(step.score)


def taught_task(path: Path, agent: Agent) -> str:
    """The task of the run at `path`, or of the run or encoder that an agent file came from."""
    if path.is_dir():
        with Run(path) as run:
            return run.settings["task"]
    task = load_snapshot(path).header.get("task", agent.encoder.info["task"])
    if not isinstance(task, str):
        raise InputError(f"{path} does not say which task it was taught: name that with --env")
    return task


def evaluate(agent: Agent, task: Task, games: int, watchers: Sequence[Watcher] = ()) -> list[float]:
    """The score of each game that a copy of `agent` plays, with learning off, in virtual time."""
    if is_robot(task):
        raise InputError(f"{task.name} is a robot, which has no games to score: use dtamer run")
    if len(agent.actions) != len(task.actions):
        raise InputError(
            f"the agent has {len(agent.actions)} actions but {task.name} has {len(task.actions)}: "
            "give --env the task that it was taught"
        )
    player = Agent.from_snapshot(agent.snapshot())
    player.learning = False
    player.new_episode()
    tally = _Scores()
    Loop(player, task, Inbox(VirtualClock()), [tally, *watchers]).run(games=games)
    return tally.scores
