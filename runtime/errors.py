"""The one exception for faults that the user can mend, and the parts of its messages."""

import errno
import importlib
import os
import re
import shlex
from collections.abc import Iterable, Iterator
from types import ModuleType
from typing import Any

WINDOWS = os.name == "nt"
# torch, onnxruntime and zlib have no exception of their own for it.
_NO_MEMORY = re.compile(r"bad.alloc|(can't|failed to) allocate|(not enough|out of) memory", re.I)

HIDDEN = "<hidden>"  # in place of a secret
# People type passwords with @, / or spaces in them, and some cameras take theirs as a parameter.
_PASSWORD = re.compile(r"(\w\w:/+[^/:\s]*:)(?:(?:(?!://)\S)*|(?!\d+\W)[^@/\n]*)(?=@)")
_LOGIN = re.compile(r"(^[\w.-]+:(?=[^/\s]+@[\w-]+[.:/])|://(?=[\w-]{16,}@))[^/\s]+(?=@)")
_URL = re.compile(r"\w\w:/\S+")
# A parameter may be a password by any name, so only these are kept.
_HARMLESS = (
    "user|username|action|channel|subtype|stream|profile|camera|codec|videocodec|format|resolution"
    "|width|height|fps|quality|transport|mode|timeout|latency|baudrate"
)
_PARAMETER = re.compile(rf"(?i)((?<![a-z\d])(?!({_HARMLESS})=)[a-z\d][\w%.\]-]{{,60}}=)[^&'\"]+")
# A key with no name: as a query, or a long word in the path.
_KEY = re.compile(r"([?&](?=[\w%+-]{4,}(&|$))|(?<=[^/:]/)(?!h26\d)(?=[\w-]{16,}([/?]|$)))[^/?&]+")
_SETTING = re.compile(r"((?:passw(?:or)?d|pwd|-pw)=[\"']?)[^\s&;'\"]+", re.I)  # as GStreamer has
_SECRET_NAME = re.compile(r"(?i).*(pass(w(or)?d|phrase|code)|pwd|api.?key|(access|api|auth).token)")
# A game may call a number or a letter so. Only longer text is taken for a secret.
_SECRET_TEXT = re.compile(r"(?i)(.*[_-])?(pass|token|secret(.key)?|auth(orization)?|credentials)")


class InputError(ValueError):
    """Bad input. The message is one line that names the cause and the remedy."""

    def __init__(self, message: str) -> None:
        super().__init__(without_secrets(message))


class NotBegun(InputError):
    """The person quit on the window's first page. To a command, that is no fault."""


class NeedsFlags(InputError):
    """The same command would work with these `flags` added. `cause` leads up to them."""

    def __init__(self, cause: str, flags: list[str]) -> None:
        super().__init__(f"{cause}, add {command_line(flags)}")
        self.cause, self.flags = cause, flags


def without_secrets(value: Any) -> Any:
    """Text, or anything that JSON can hold, as it may be stored or shown."""
    if isinstance(value, dict):
        return {
            without_secrets(key): HIDDEN if _is_secret(str(key), item) else without_secrets(item)
            for key, item in value.items()
        }
    if type(value) in (list, tuple):
        return type(value)(map(without_secrets, value))
    if not isinstance(value, str):
        return value
    hide = rf"\1{HIDDEN}"
    for pattern in (_PASSWORD, _LOGIN, _SETTING):
        value = pattern.sub(hide, value)
    return _URL.sub(lambda url: _KEY.sub(hide, _PARAMETER.sub(hide, url[0])), value)


def _is_secret(name: str, value: Any) -> bool:
    if _SECRET_TEXT.fullmatch(name) and any(len(text) > 3 for text in texts_in(value)):
        return True
    return bool(_SECRET_NAME.fullmatch(name) and value)


def texts_in(value: Any) -> Iterator[str]:
    """Those of anything that JSON can hold, but for its tables' keys."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)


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
