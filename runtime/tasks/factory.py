"""Tasks that a function in the user's own file makes, named as in `my_robot.py:make`."""

import inspect
import os
import re
from pathlib import Path
from typing import Any

from dtamer.runtime.errors import InputError
from dtamer.runtime.userscode import import_file, users_code

_NAME = re.compile(r"(.+\.py)(?::(\w+))?")


def is_factory(name: str | None) -> bool:
    return name is not None and _NAME.fullmatch(name) is not None


def split(name: str) -> tuple[Path, str]:
    """The file and the function, which is `make` unless named."""
    match = _NAME.fullmatch(name)
    assert match is not None
    return Path(os.path.normpath(match[1])), match[2] or "make"


def call_factory(name: str, arguments: dict[str, Any]) -> tuple[str, Any]:
    """Return the task's full name, and what its function made."""
    path, function = split(name)
    name = f"{path.as_posix()}:{function}"
    if not path.is_file():
        raise InputError(
            f"there is no file {path} for the task {name}: "
            "go to the folder that has it, or give its path in --env"
        )
    module = import_file(path)
    with users_code(name):
        if not callable(make := getattr(module, function, None)):
            raise InputError(f"{path} has no function {function}: write one that returns the robot")
        if _can_render(make):
            arguments = {"render_mode": "rgb_array"} | arguments
        return name, make(**arguments)


def _can_render(make: Any) -> bool:
    """Whether it is an environment's class, which draws only if it is asked to."""
    modes = getattr(make, "metadata", {}).get("render_modes", ())
    return "rgb_array" in modes and "render_mode" in inspect.signature(make).parameters
