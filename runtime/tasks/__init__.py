"""Games and robots."""

from typing import Any

from dtamer.runtime.tasks.factory import call_factory, is_factory
from dtamer.runtime.tasks.interface import Task

DEFAULT_TASK = "ALE/Bowling-v5"


def open_task(name: str, seed: int) -> Task:
    """Open a Gymnasium id, `module:id` for one that a module registers, or `file.py:function`."""
    if is_factory(name):
        return _open_made(*call_factory(name), seed)
    from dtamer.runtime.tasks.atari import is_atari, open_atari
    from dtamer.runtime.tasks.gym import open_gym
    from dtamer.runtime.tasks.registry import find_task

    name, spec = find_task(name)
    return open_atari(spec, seed) if is_atari(spec) else open_gym(name, spec, seed)


def is_robot(task: Task) -> bool:
    """Whether it moves in real time, so that it must never be stepped in virtual time."""
    return bool(task.settings.get("robot"))


def _open_made(name: str, made: Any, seed: int) -> Task:
    if hasattr(made, "action_space") and not hasattr(made, "camera"):
        from dtamer.runtime.tasks.gym import adopt_gym

        return adopt_gym(name, made, seed)
    from dtamer.runtime.tasks.robot import RobotTask

    return RobotTask(name, made)
