"""A run's folder: making it, keeping a second writer out, and reading without changing it."""

import itertools
import json
import os
import re
import shutil
import sqlite3
from contextlib import ExitStack, closing, suppress
from pathlib import Path, PurePath
from typing import Any

from dtamer.runtime.agent.core import Agent
from dtamer.runtime.agent.snapshot import Snapshot
from dtamer.runtime.errors import InputError, quote, without_secrets
from dtamer.runtime.storage.agentfile import save_snapshot
from dtamer.runtime.storage.files import atomic_folder, lock, rename
from dtamer.runtime.storage.runlog.format import AGENT, FIRST, LOCK, LOG, SCHEMA, SHOWN, Position

_SHM_BYTES = 2**16  # room for the index that SQLite keeps beside an open log


def fresh_name(stem: Path) -> Path:
    """The first of STEM-1, STEM-2 and so on that does not exist."""
    names = (stem.with_name(f"{stem.name}-{number}") for number in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))


def refuse_existing(path: Path) -> None:
    if os.path.lexists(path):
        resume = f", or go on with it by dtamer train --resume {quote(path)}"
        resume *= (path / LOG).is_file()
        raise InputError(f"{path} exists already: choose another --out{resume}")


def connect(log: Path) -> sqlite3.Connection:
    """For writing, with each commit safe from a power cut."""
    database = sqlite3.connect(log)
    database.executescript("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")  # that is macOS's
    return database


def create(path: Path, settings: dict[str, Any], agent: Agent | None, shown: Path | None) -> None:
    """Build the run beside `path` and rename it, so that it is whole or absent."""
    refuse_existing(path)
    if parent := settings.get("parent"):  # so that the two can be moved together
        with suppress(ValueError):  # Windows has no way from one drive to another
            way = Path(os.path.relpath(parent["path"], path.resolve().parent)).as_posix()
            settings = settings | {"parent": parent | {"path": way}}
    try:
        with atomic_folder(path) as partial:
            partial.mkdir(parents=True)
            with closing(connect(partial / LOG)) as database:
                database.executescript(f"PRAGMA journal_mode = WAL; BEGIN; {SCHEMA}")
                with database:
                    encoder = agent and agent.encoder and agent.encoder.data
                    row = json.dumps(without_secrets(settings)), encoder
                    database.execute("INSERT INTO run VALUES (?, ?)", row)
            if agent is not None:
                snapshot = agent.snapshot()
                save_snapshot(snapshot.at(Position()), partial / AGENT)
                if settings.keys() & {"from", "demos"}:
                    save_snapshot(snapshot, partial / FIRST)
            if shown:
                rename(shown, partial / SHOWN)
    except (OSError, sqlite3.Error) as error:
        refuse_existing(path)  # another process was quicker
        raise InputError(f"cannot create {path} ({why(error)}): choose another --out") from error


def rescue(log: sqlite3.Connection, agent: Snapshot | None, lost: Path) -> Path:
    """Copy an open log, and its agent, to a new folder beside where its own has been."""
    path = fresh_name(lost.with_name(f"{lost.name}-rescued"))
    with atomic_folder(path) as partial:
        partial.mkdir(parents=True)
        with closing(connect(partial / LOG)) as copy:
            log.backup(copy)
        if agent is not None:
            save_snapshot(agent, partial / AGENT)
    return path


def is_writable(path: Path) -> bool:
    return os.access(path, os.W_OK) and os.access(path / LOG, os.W_OK)


def hold(path: Path) -> ExitStack:
    """Keep other writers out of the run, until the result is closed."""
    if not is_writable(path):
        raise InputError(f"{path} is read-only: copy it to where you may write")
    try:
        held = lock(path / LOCK)
    except OSError as error:
        cause = f"cannot write in {path} ({why(error)})"
        raise InputError(f"{cause}: copy it to another disk") from error
    if held is None:
        raise InputError(f"{path} is being taught by another process: stop that first")
    return held


def wal_bytes(log: Path) -> int | None:
    try:
        return log.with_name(f"{LOG}-wal").stat().st_size
    except FileNotFoundError:
        return None


def address(log: Path) -> str:
    """Open a log so that reading leaves the folder as it was.

    A read-only connection never folds a crashed run's -wal file into the log, but leaves an
    empty one behind if there was none, and fails where it cannot make one.
    """
    if wal_bytes(log) is not None:
        mode = "ro"
    elif is_writable(log.parent) and shutil.disk_usage(log.parent).free > _SHM_BYTES:
        mode = "rw"
    else:
        mode = "ro&immutable=1"
    return f"{_uri(log.absolute())}?mode={mode}"


def _uri(path: PurePath) -> str:
    """SQLite takes no host in a URI, so a Windows share's server goes in the path."""
    return re.sub("^file://(?!/)", "file:////", path.as_uri())


def why(error: BaseException) -> str:
    return getattr(error, "strerror", None) or str(error)
