"""Taking a run's frames off the disk, and keeping all else."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from dtamer.runtime.errors import InputError
from dtamer.runtime.storage.agentfile import load_snapshot, save_snapshot
from dtamer.runtime.storage.runlog.folder import connect, hold, why
from dtamer.runtime.storage.runlog.format import AGENT, FIRST, LOG, RETIRED_AGENT, SHOWN
from dtamer.runtime.storage.runlog.reader import Run


def drop_frames(path: Path) -> None:
    """The run keeps none from then on. If this is cut short, doing it again completes it."""
    Run(path).close()  # which refuses what is not a run
    if (path / SHOWN).exists():
        drop_frames(path / SHOWN)
    with hold(path):
        try:
            with closing(connect(path / LOG)) as log:
                # DROP TABLE may need as much room again as the frames, and fails on a damaged one.
                log.executescript(
                    "PRAGMA writable_schema = ON;"
                    "DELETE FROM sqlite_master WHERE name = 'frames';"
                    "PRAGMA writable_schema = RESET; VACUUM"
                )
                busy = log.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        except sqlite3.Error as error:
            raise InputError(
                f"cannot rewrite {path / LOG} ({why(error)}): free some disk space, and try again"
            ) from error
        if busy:
            raise InputError(f"another program is reading {path / LOG}: close it, and try again")
        for file in (path / name for name in (AGENT, FIRST, RETIRED_AGENT)):
            for leftover in path.glob(f".{file.name}.*.partial"):
                leftover.unlink()
            with suppress(InputError):  # there is none, or it is damaged
                snapshot = load_snapshot(file)
                if "previous" in snapshot.arrays or "learner.frames" in snapshot.arrays:
                    save_snapshot(snapshot.without_views(), file)
