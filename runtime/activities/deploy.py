"""Letting a taught agent act."""

import math
from collections.abc import Sequence
from pathlib import Path

from dtamer.runtime.activities.driving import drive
from dtamer.runtime.agent.core import Agent
from dtamer.runtime.agent.exported import Exported
from dtamer.runtime.control.events import Watcher
from dtamer.runtime.control.meter import Meter
from dtamer.runtime.errors import InputError
from dtamer.runtime.formats.kinds import FileKind, kind_of
from dtamer.runtime.storage.agentfile import load_snapshot
from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.tasks.interface import Task


def load_player(path: Path) -> Agent | Exported:
    """A run's agent, an agent file or an exported policy."""
    if path.is_dir():
        with Run(path) as run:
            agent = run.agent(Agent)
            run.check_not_empty()
            return agent
    if kind_of(path) in (FileKind.POLICY, FileKind.ENCODER):
        return Exported.open(path)
    return Agent.from_snapshot(load_snapshot(path), str(path))


def deploy(
    agent: Agent | Exported,
    task: Task,
    feedback: Sequence[str],
    minutes: float = math.inf,
    watchers: Sequence[Watcher] = (),
) -> Meter:
    """Let the agent act in real time with learning off. The sources can pause, stop and quit."""
    if not minutes > 0:
        raise InputError(f"cannot run for {minutes:g} minutes: give over 0")
    agent.learning = False
    agent.new_episode()
    return drive(agent, task, feedback, minutes, watchers)
