"""Games and robots."""

import os
from types import FunctionType
from typing import Any

from dtamer.runtime.errors import InputError
from dtamer.runtime.tasks.factory import call_factory, is_factory
from dtamer.runtime.tasks.interface import Task
from dtamer.runtime.tasks.options import READING, Options
from dtamer.runtime.tasks.sdl import sdl_for_task
from dtamer.runtime.userscode import users_code, users_folder

DEFAULT_TASK = "ALE/Bowling-v5"
BORROWED = "made_in_python"  # in the settings of a task that its name cannot open again

_opened = [""]  # the last task's name


def open_task(name: object, seed: int, options: Options | None = None) -> Task:
    """Open a Gymnasium id, `module:id` for one that a module registers, or `file.py:function`.

    In place of a name, it takes an environment or a robot that a program has made.
    Unless the options say otherwise, the agent observes the picture if there is one.
    """
    if name != _opened[0] or is_factory(str(name)):  # else its module will not be run again
        _opened[0], users_folder.theirs = str(name), None
    with sdl_for_task(), users_folder:
        if isinstance(name, str | os.PathLike):
            task = _open(os.fspath(name), seed, options or Options())
        else:
            task = _borrow(name, seed, options or Options())
    task.settings["reading"] = task.options.reading or READING
    return task


def _open(name: str, seed: int, options: Options) -> Task:
    if is_factory(name):
        return _open_made(*call_factory(name, options.env_args), seed, options)
    from dtamer.runtime.tasks.gym.atari import is_atari, open_atari
    from dtamer.runtime.tasks.gym.opening import find_task, open_gym

    name, spec = find_task(name)
    return (
        open_atari(spec, seed, options) if is_atari(spec) else open_gym(name, spec, seed, options)
    )


def _borrow(made: Any, seed: int, options: Options) -> Task:
    if (
        isinstance(made, type | FunctionType)
        or hasattr(made, "num_envs")
        or not hasattr(made, "__dict__")
    ):
        raise InputError(
            f"cannot teach {made!r:.60}: pass one environment or robot that has been made, or an id"
        )
    if options.env_args:
        raise InputError("the environment has been made already: leave out env_args")
    name = getattr(getattr(made, "spec", None), "id", None)
    name = name or type(getattr(made, "unwrapped", made)).__name__
    task = _open_made(name, made, seed, options, borrowed=True)
    task.settings[BORROWED] = True
    return task


def _open_made(name: str, made: Any, seed: int, options: Options, borrowed: bool = False) -> Task:
    if hasattr(made, "action_space") and not (hasattr(made, "apply") and hasattr(made, "stop")):
        from dtamer.runtime.tasks.gym.opening import adopt_gym

        return adopt_gym(name, made, seed, options, borrowed)
    from dtamer.runtime.tasks.robot import RobotTask, lerobot

    devices = made if isinstance(made, tuple) and made else (made,)
    if hasattr(devices[0], "send_action") and not hasattr(made, "apply"):
        with users_code(name):
            made = lerobot.LeRobot(*devices)
    return RobotTask(name, made, options)
