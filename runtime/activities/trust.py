"""Code runs only if this user has named it, and never just because a stored file does.

A stranger can forge all that is in a file or a folder. So what the user has named is noted outside
both, by where that code is on this computer.
"""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from dtamer.runtime.errors import HIDDEN, NeedsFlags, texts_in
from dtamer.runtime.service import state_folder
from dtamer.runtime.tasks import open_task
from dtamer.runtime.tasks.factory import is_factory, split
from dtamer.runtime.tasks.interface import Task
from dtamer.runtime.tasks.options import Options
from dtamer.runtime.userscode import locate_module

# An argument that a task may import in its turn, as Gymnasium's adapters for Gym do.
_LIKE_CODE = re.compile(r".+\.py(:\w+)?|[\w.]+:[^\W\d]\S*")
_UNNAMED = "that would run code which you have not named, {}: if you trust it"
_NO_NOTE = OSError, RuntimeError, ValueError  # there is no home folder, or no such place can be


@contextmanager
def open_named(env: object, seed: int, options: Options) -> Iterator[Task]:
    """Open a task that the user has named, and note that they have."""
    with closing(open_task(env, seed, options)) as task:
        named = [task.name] if isinstance(env, str | os.PathLike) and ":" in task.name else []
        for code in [*named, *_code_in(options.env_args)]:
            note(code)
        yield task


def check_named(task: str | None, saved: Mapping[str, Any], typed: Mapping[str, Any] = {}) -> None:
    """Raise NeedsFlags unless a file's task may be opened with its `saved` arguments.

    `task` is None if the user has named that. What they have `typed` replaces what was saved.
    """
    unnamed = [task] if task and (is_factory(task) or ":" in task) and not is_noted(task) else []
    flags, withheld = ["--env", *unnamed] if unnamed else [], []
    for key, value in {**saved, **typed}.items():
        if any(HIDDEN in text for text in texts_in(value)):
            withheld.append(key)
        elif key not in typed and not all(map(is_noted, _code_in(value))):
            unnamed += _code_in(value)
        else:
            continue
        flags += ["--env-arg", f"{key}={value if isinstance(value, str) else json.dumps(value)}"]
    if unnamed:
        raise NeedsFlags(_UNNAMED.format(", ".join(unnamed)), flags)
    if withheld:
        cause = f"the task's {', '.join(withheld)} was not stored"
        raise NeedsFlags(f"{cause}: with {HIDDEN} filled in", flags)


def note_buttons(feedback: Sequence[str]) -> None:
    for name in filter(is_factory, feedback):
        note(name)


def check_buttons(feedback: Sequence[str]) -> None:
    """Raise NeedsFlags unless the sources that a run has stored may be opened."""
    if unnamed := [name for name in feedback if is_factory(name) and not is_noted(name)]:
        flags = [word for name in feedback for word in ("--feedback", name)]
        raise NeedsFlags(_UNNAMED.format(", ".join(unnamed)), flags)


def find_named(task: object, stored: Path) -> str | None:
    """A task whose file is not in this folder may be in one above what has `stored` its name."""
    if not (isinstance(task, str) and is_factory(task)) or split(task)[0].exists():
        return None
    places = (str(folder / task) for folder in stored.resolve().parents)
    return next(filter(is_noted, places), None)


def note(code: str, suffix: str = "") -> None:
    with suppress(*_NO_NOTE):  # it must then be named every time
        _path(code).parent.mkdir(parents=True, exist_ok=True)
        _path(code).with_suffix(suffix).touch()


def _code_in(arguments: Any) -> list[str]:
    return [text for text in texts_in(arguments) if _LIKE_CODE.fullmatch(text)]


def is_noted(code: str, suffix: str = "") -> bool:
    with suppress(*_NO_NOTE):
        return _path(code).with_suffix(suffix).exists()
    return False


def _path(code: str) -> Path:
    """The empty file which says that this `file.py:function`, `module:id` or id has been named."""
    if is_factory(code):
        path, name = split(code)
        place = str(path.resolve())
    else:
        module, name = code.rpartition(":")[0], code
        place = locate_module(module) if module else os.getcwd()
    return state_folder() / "named" / hashlib.sha256(ascii([place, name]).encode()).hexdigest()
