"""Loading a user's task, robot or learner, and telling in one line where it failed."""

import importlib
import importlib.util
import os
import sys
import sysconfig
import threading
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType

from dtamer.runtime.errors import InputError, without_secrets

_INSTALLED = tuple(sysconfig.get_path(name) for name in ("purelib", "platlib"))


class _Folder:
    """A game may call os.chdir to find its sprites. Within this it has its folder, and we ours."""

    def __init__(self) -> None:
        self.theirs: str | None = None
        self._ours, self._depth = "", 0

    def __enter__(self) -> None:
        if threading.current_thread() is threading.main_thread():
            self._depth += 1
            if self._depth == 1:
                with suppress(OSError):  # a folder may have been deleted
                    self._ours = os.getcwd()
                    if self.theirs:
                        os.chdir(self.theirs)

    def __exit__(self, *exception: object) -> None:
        if threading.current_thread() is threading.main_thread():
            self._depth -= 1
            with suppress(OSError):
                if not self._depth and (now := os.getcwd()) != self._ours:
                    self.theirs = now
                    os.chdir(self._ours)


users_folder = _Folder()


def is_module_name(name: str) -> bool:
    return not name.endswith(".py") and all(part.isidentifier() for part in name.split("."))


def locate_module(name: str) -> str:
    """Where `import_module` would find its outermost package. This runs none of it."""
    top = name.partition(".")[0]
    spec = importlib.util.find_spec(top) or PathFinder.find_spec(top, [os.getcwd()])
    places = (spec.submodule_search_locations or [str(spec.origin)]) if spec else []
    return os.pathsep.join(dict.fromkeys(map(os.path.realpath, places)))


def import_module(name: str) -> ModuleType:
    """A module that is installed, or in the current folder.

    Only then is that folder searched, as any library's optional import would find a file there.
    """
    if (top := name.partition(".")[0]) not in sys.modules and not importlib.util.find_spec(top):
        _search(os.getcwd())
    try:
        return importlib.import_module(name)
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            raise InputError(
                f"cannot import {name}: install it, add its folder to PYTHONPATH, "
                f"or put {name}.py in the current folder"
            ) from error
        raise InputError(f"cannot import {name}: {describe(error, name)}") from error


def import_file(path: Path) -> ModuleType:
    """It can import its neighbours, as a script can. Cached bytecode could miss a quick edit."""
    spec = importlib.util.spec_from_file_location(f"dtamer_task_{path.stem}", path)
    assert spec is not None and spec.origin is not None
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    _search(str(path.resolve().parent))
    with users_code(str(path)):
        exec(compile(Path(spec.origin).read_bytes(), spec.origin, "exec"), vars(module))
    return module


@contextmanager
def users_code(name: str) -> Iterator[None]:
    try:
        with users_folder:
            yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(describe(error, name)) from error


def describe(error: BaseException, name: str) -> str:
    """What went wrong, and where: at a line if one is known, and else just in `name`."""
    first = error
    while first.__cause__ is not None:  # a library's "cannot import" often hides the real fault
        first = first.__cause__
    cause = "" if first is error else f", after {_one_line(first)}"
    return f"{_one_line(error)}{cause}: see {place(error) or name}"


def place(error: BaseException) -> str | None:
    """The last line that ran in the user's own files or, with none, in a package of theirs."""
    own, installed = [], []
    for frame, line in traceback.walk_tb(error.__traceback__):
        file, package = frame.f_code.co_filename, frame.f_globals.get("__name__", "").split(".")[0]
        if file.startswith(_INSTALLED):
            installed += [(file, line)] * (package not in ("dtamer", "gymnasium", "numpy"))
        elif package != "dtamer" and package not in sys.stdlib_module_names:
            own.append((file, line))
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        own.append((error.filename, error.lineno))
    for file, line in (own or installed)[-1:]:
        return f"line {line} of {file.removeprefix(os.getcwd() + os.sep)}"
    return None


def _search(folder: str) -> None:
    if folder not in sys.path:
        sys.path.append(folder)


def _one_line(error: BaseException) -> str:
    text = " ".join(without_secrets(str(error)).split())
    return f"{type(error).__name__}: {text:.400}".removesuffix(": ")
