"""Games and robots."""

from typing import Any

from dtamer.runtime.tasks.factory import call_factory, is_factory
from dtamer.runtime.tasks.interface import Task
from dtamer.runtime.tasks.options import Options
from dtamer.runtime.tasks.sdl import sdl_for_task

DEFAULT_TASK = "ALE/Bowling-v5"


def open_task(name: str, seed: int, options: Options | None = None) -> Task:
    """Open a Gymnasium id, `module:id` for one that a module registers, or `file.py:function`.

    Unless the options say otherwise, the agent observes the picture if there is one.
    """
    with sdl_for_task():
        return _open(name, seed, options or Options())


def _open(name: str, seed: int, options: Options) -> Task:
    if is_factory(name):
        return _open_made(*call_factory(name, options.env_args), seed, options)
    from dtamer.runtime.tasks.atari import is_atari, open_atari
    from dtamer.runtime.tasks.gym import open_gym
    from dtamer.runtime.tasks.registry import find_task

    name, spec = find_task(name)
    return (
        open_atari(spec, seed, options) if is_atari(spec) else open_gym(name, spec, seed, options)
    )


def _open_made(name: str, made: Any, seed: int, options: Options) -> Task:
    if hasattr(made, "action_space") and not (hasattr(made, "apply") and hasattr(made, "stop")):
        from dtamer.runtime.tasks.gym import adopt_gym

        return adopt_gym(name, made, seed, options)
    from dtamer.runtime.tasks.robot import RobotTask

    return RobotTask(name, made, options)
