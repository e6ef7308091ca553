"""Letting a taught agent act."""

import math
from collections.abc import Sequence

from dtamer.runtime.activities.driving import drive
from dtamer.runtime.agent.core import Agent
from dtamer.runtime.control.events import Watcher
from dtamer.runtime.control.meter import Meter
from dtamer.runtime.errors import InputError
from dtamer.runtime.tasks.interface import Task


def deploy(
    agent: Agent,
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
