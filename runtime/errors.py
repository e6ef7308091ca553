"""The one exception for faults that the user can mend, and the parts of its messages."""

import errno
import importlib
import os
import re
import shlex
from collections.abc import Iterable
from types import ModuleType

WINDOWS = os.name == "nt"
# torch, onnxruntime and zlib have no exception of their own for it.
_NO_MEMORY = re.compile(r"bad.alloc|(can't|failed to) allocate|(not enough|out of) memory", re.I)


class InputError(ValueError):
    """Bad input. The message is one line that names the cause and the remedy."""


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        install = command_line(["pip", "install", f".[{extra}]"])
        raise InputError(
            f"{error.name} is not installed: run {install} in the dtamer folder"
        ) from error


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, OSError):
        return error.errno == errno.ENOMEM
    return isinstance(error, MemoryError) or bool(_NO_MEMORY.search(str(error)))


def raise_unless_damage(error: Exception, name: object) -> None:
    """Of what a library raised while it read `name`, pass on all that is not the file's fault."""
    if isinstance(error, InputError | PermissionError):
        raise error
    if is_out_of_memory(error):
        raise MemoryError(f"reading {name}") from error


def command_line(words: Iterable[str]) -> str:
    """As they must be typed in this system's shell. Windows's cmd knows only double quotes."""
    if not WINDOWS:
        return shlex.join(words)
    return " ".join(
        word if re.fullmatch(r"[\w./\\:=-]+", word) else '"' + word.replace('"', r"\"") + '"'
        for word in words
    )


def quote(path: str | os.PathLike[str]) -> str:
    """A path as one word of a command, which is not taken for a flag."""
    name = os.fspath(path)
    return command_line([os.path.join(os.curdir, name) if name.startswith("-") else name])
