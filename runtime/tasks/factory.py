"""Tasks that a function in the user's own file makes, named as in `my_robot.py:make`."""

import importlib.util
import inspect
import os
import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dtamer.runtime.errors import InputError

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
    spec = importlib.util.spec_from_file_location(f"dtamer_task_{path.stem}", path)
    assert spec is not None and spec.loader is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)  # so that it can import its neighbours, as a script can
    with users_code(name):
        spec.loader.exec_module(module)
        if not callable(make := getattr(module, function, None)):
            raise InputError(f"{path} has no function {function}: write one that returns the robot")
        if _can_render(make):
            arguments = {"render_mode": "rgb_array"} | arguments
        return name, make(**arguments)


def _can_render(make: Any) -> bool:
    """Whether it is an environment's class, which draws only if it is asked to."""
    modes = getattr(make, "metadata", {}).get("render_modes", ())
    return "rgb_array" in modes and "render_mode" in inspect.signature(make).parameters


@contextmanager
def users_code(name: str) -> Iterator[None]:
    """Turn an exception into one line, which says where in the task's file it came from."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(describe(error, name)) from error


def describe(error: BaseException, name: str) -> str:
    place = name
    if is_factory(name):
        path = split(name)[0]
        for frame in traceback.extract_tb(error.__traceback__):
            if Path(frame.filename).resolve() == path.resolve():
                place = f"line {frame.lineno} of {path}"
    return f"{type(error).__name__}: {error}: see {place}"
