"""Running with no one at the computer, as from boot: waiting for devices, and keeping a secret."""

import os
import re
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import TypeVar

from dtamer.runtime import signals
from dtamer.runtime.errors import InputError

T = TypeVar("T")
RETRY_SECONDS = 1.0

is_service = ContextVar("is_service", default=False)


@contextmanager
def as_service() -> Iterator[None]:
    """Within this, a signal that comes before the loop runs is an orderly end too."""
    earlier = is_service.set(True)
    try:
        with suppress(KeyboardInterrupt):
            yield
    finally:
        is_service.reset(earlier)


def wait_for(device: Callable[[], T]) -> T:
    """Open it. A service says why it cannot, and tries until it can, or until a signal comes."""
    if not is_service.get():
        return device()
    said = ""
    with signals.handled(None):
        while True:
            try:
                return device()
            except InputError as error:
                if str(error) != said:
                    print(f"Waiting, as {(said := str(error))}.", flush=True)
            time.sleep(RETRY_SECONDS)


def state_folder() -> Path:
    state = Path(os.environ.get("XDG_STATE_HOME", ""))
    return (state if state.is_absolute() else Path.home() / ".local/state") / "dtamer"


def kept_token(file: Path) -> str:
    """The one in that file. If it is missing or cut short, or others could read it, a new one."""
    with suppress(FileNotFoundError, UnicodeError):
        private = os.name != "posix" or not file.stat().st_mode & 0o077
        if private and (kept := re.fullmatch(r"([\w-]{22,})\s*", file.read_text("ascii"))):
            return kept[1]
    file.parent.mkdir(parents=True, exist_ok=True)
    file.unlink(missing_ok=True)
    with open(file, "x", opener=lambda path, flags: os.open(path, flags, 0o600)) as new:
        print(token := secrets.token_urlsafe(16), file=new, flush=True)
        os.fsync(new)
    print(f"The page has a new address, whose token is kept in {file}.")
    return token
