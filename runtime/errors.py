"""The one exception for faults that the user can mend."""

import importlib
from types import ModuleType


class InputError(ValueError):
    """Bad input. The message is one line that names the cause and the remedy."""


def require(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"{error.name} is not installed: run pip install '.[{extra}]' in the dtamer folder"
        ) from error
