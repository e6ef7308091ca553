"""Writing files so that a crash leaves the old one or the new one, never half of either."""

import itertools
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import IO

READER_SECONDS, RETRY_SECONDS = 3.0, 0.02

_written: ContextVar[dict[Path, bool]] = ContextVar("written")


@contextmanager
def atomic_write(path: Path) -> Iterator[IO[bytes]]:
    """Write beside `path`, sync, and rename over it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = partial_name(path)
    try:
        with partial.open("w+b") as file:
            yield file
            file.flush()
            _sync(file.fileno())
        existed = os.path.lexists(path)
        rename(partial, path)
        _written.get({}).setdefault(path, existed)
    except OSError as error:
        if error.errno is None or error.filename not in (None, str(partial)):
            raise
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        with suppress(OSError):
            partial.unlink()


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield a hidden name beside `path` at which to build a folder, and then rename that."""
    partial = partial_name(path)
    try:
        yield partial
        sync_folder(partial)
        rename(partial, path)  # which fails if another process has filled that name first
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def rename(old: Path, new: Path) -> None:
    """So that it outlasts a power cut. Windows refuses while a reader has either open."""
    for tries_left in reversed(range(round(READER_SECONDS / RETRY_SECONDS))):
        try:
            old.replace(new)
            break
        except PermissionError:
            if not tries_left:
                raise
            time.sleep(RETRY_SECONDS)
    sync_folder(new.parent)


@contextmanager
def replacements() -> Iterator[dict[Path, bool]]:
    """Gathers each file that this thread writes meanwhile, and whether it replaced an older one."""
    token = _written.set({})
    try:
        yield _written.get()
    finally:
        _written.reset(token)


def lock(path: Path) -> ExitStack | None:
    """Hold this file's lock until the result is closed or the process dies. None if it is held."""
    import filelock  # which importing the runtime must not load

    held = ExitStack()
    try:
        held.enter_context(filelock.FileLock(path, blocking=False, thread_local=False))
    except filelock.Timeout:
        return None
    return held


@contextmanager
def free_name(wanted: Path) -> Iterator[Path]:
    """The first of NAME.x, NAME-2.x and so on that no file has and no other command holds."""
    others = (wanted.with_stem(f"{wanted.stem}-{number}") for number in itertools.count(2))
    for path in itertools.filterfalse(os.path.lexists, itertools.chain([wanted], others)):
        if held := lock(claim := path.with_name(f".{path.name}.lock")):
            with held:
                try:
                    if not os.path.lexists(path):
                        yield path
                        return
                finally:
                    with suppress(OSError):  # Windows deletes it as it is released
                        claim.unlink()


def newest_first(folder: Path, suffix: str) -> list[Path]:
    """Where the disk's clock cannot tell two apart, NAME-10 is newer than NAME-9 and NAME."""
    files = [path for path in folder.glob(f"[!.]*{suffix}") if path.is_file()]
    return sorted(files, key=lambda path: (path.stat().st_mtime_ns, len(path.name), path))[::-1]


def partial_name(path: Path) -> Path:
    """Where `path` is built until it is whole."""
    return path.parent / f".{path.name[:50]}.{os.urandom(4).hex()}.partial"


def _sync(descriptor: int) -> None:
    """macOS's fsync stops at the drive's cache. Only it has F_FULLFSYNC, and not on every disk."""
    try:
        import fcntl

        fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)  # type: ignore[attr-defined, unused-ignore]
    except (ImportError, AttributeError, OSError):
        os.fsync(descriptor)


def sync_folder(folder: Path) -> None:
    """Windows and some network drives cannot."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            _sync(descriptor)
        finally:
            os.close(descriptor)
