"""Where things are kept unless the user says, and what they are named after their task."""

import re
from pathlib import Path

from dtamer.runtime.storage.runlog.folder import fresh_name
from dtamer.runtime.tasks.factory import is_factory, split

ENCODERS, RECORDINGS, RUNS = Path("encoders"), Path("recordings"), Path("runs")
CHECKPOINTS, POLICIES = Path("checkpoints"), Path("policies")


def identity(task: str | None) -> object:
    """The same for each spelling of a task's name."""
    if task is None or not is_factory(task):
        return task
    path, function = split(task)
    return path.resolve(), function


def default_recording(task: str) -> Path:
    return fresh_name(RECORDINGS / short_name(task))


def short_name(task: str) -> str:
    name = split(task)[0].stem if is_factory(task) else re.sub(r"^.*[/\\]|-v\d+$", "", task)
    return "-".join(re.findall(r"\w+", name.lower())) or "task"
