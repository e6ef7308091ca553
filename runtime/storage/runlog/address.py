"""The URI by which a log is read."""

import re
import shutil
from pathlib import Path, PurePath

from dtamer.runtime.storage.runlog.folder import is_writable
from dtamer.runtime.storage.runlog.format import LOG

_SHM_BYTES = 2**16  # room for the index that SQLite keeps beside an open log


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
