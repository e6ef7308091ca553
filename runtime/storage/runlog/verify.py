"""Finding damage in a log. SQLite keeps no checksums, so each sitting's last event holds one."""

import json
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dtamer.runtime.errors import InputError
from dtamer.runtime.storage.runlog.folder import wal_bytes
from dtamer.runtime.storage.runlog.format import APPLICATION_ID, END, FORMAT_VERSION, Position

CHECKSUM = "checksum"  # its key in the event's detail
TABLES = "run", "steps", "events"  # without which there is no run, as there is without frames
_DAMAGE = sqlite3.Error, ValueError, TypeError, LookupError, RecursionError, zlib.error
_NOT_THE_FILES_FAULT = (
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_READONLY,
)


@contextmanager
def reading(file: Path) -> Iterator[None]:
    """Turn what a damaged log makes its reader raise, and the checks below, into one line."""
    try:
        yield
    except InputError:
        raise
    except _DAMAGE as error:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in _NOT_THE_FILES_FAULT:
            raise InputError(
                f"cannot read {file} ({error}): "
                "copy the run to a disk with room, where you may write"
            ) from error
        raise InputError(
            f"{file} is cut short, damaged or not a run's log ({error!s:.80}): "
            "use another copy of the run"
        ) from error


def check_format(log: sqlite3.Connection, file: Path) -> int:
    """Return its version."""
    application, version, page_size = (
        log.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("application_id", "user_version", "page_size")
    )
    if application != APPLICATION_ID:
        raise ValueError("it is some other database")
    if version > FORMAT_VERSION:
        raise InputError(f"{file} was written by a newer dtamer: upgrade dtamer")
    # SQLite notices only whole missing pages. A full disk tears one that the -wal file has.
    if file.stat().st_size % page_size and not wal_bytes(file):
        raise ValueError("it ends within a page")
    query = "SELECT count(*) FROM sqlite_master WHERE type = 'table' AND name IN (?, ?, ?)"
    if log.execute(query, TABLES).fetchone() != (3,):
        raise ValueError("a table is missing")
    return version


def check_settings(settings: dict[str, Any]) -> None:
    names, numbers = [settings["task"], *settings["actions"], *settings["sensor_names"]], []
    if (agent := settings["agent"]) is not None:
        names += [agent[key] for key in ("learner", "encoder")]
        names += [agent[key] or "" for key in ("delay", "encoder_sha256")]
        numbers += [agent["seed"], agent["features"]]
    if any(type(name) is not str for name in names) or any(type(n) is not int for n in numbers):
        raise ValueError("its settings are impossible")


def seal(log: sqlite3.Connection, start: Position, end: Position) -> None:
    """Sum the rows after `start` into the sitting's last event, which is the last row at `end`."""
    (text,) = log.execute("SELECT detail FROM events WHERE event = ?", [end.events]).fetchone()
    detail = json.loads(text) | {CHECKSUM: {"after": start, "crc32": crc(log, start, end)}}
    log.execute("UPDATE events SET detail = ? WHERE event = ?", [json.dumps(detail), end.events])


def check_rows(log: sqlite3.Connection) -> None:
    for table in TABLES:
        (fault,) = log.execute(f"PRAGMA main.integrity_check({table})").fetchone()
        if fault != "ok":
            raise ValueError(" ".join(fault.split()))
    query = "SELECT after_step, event, detail FROM events WHERE kind = ?"
    for step, event, text in log.execute(query, [END]).fetchall():
        sealed, end = json.loads(text).get(CHECKSUM), Position(step, event)
        if sealed and sealed["crc32"] != crc(log, Position(*sealed["after"]), end):
            raise ValueError(f"the checksum of the sitting that ends at step {step} does not match")


def crc(log: sqlite3.Connection, start: Position, end: Position) -> int:
    total = 0
    for query, after, last in [
        ("SELECT * FROM steps WHERE step > ? AND step <= ?", start.steps, end.steps),
        ("SELECT * FROM events WHERE event > ? AND event < ?", start.events, end.events),
    ]:
        for row in log.execute(query, [after, last]):
            for value in row:
                total = zlib.crc32(value if type(value) is bytes else ascii(value).encode(), total)
    return total
