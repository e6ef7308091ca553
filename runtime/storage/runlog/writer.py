"""The threads that put a run on disk, so that the loop need not wait for it."""

import os
import shutil
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from dtamer.runtime.agent.snapshot import Snapshot
from dtamer.runtime.storage.agentfile import save_snapshot
from dtamer.runtime.storage.legacy.run import migrate
from dtamer.runtime.storage.runlog.folder import connect, rescue
from dtamer.runtime.storage.runlog.format import AGENT, END, LOG, Position, Row, StepRow
from dtamer.runtime.storage.runlog.frames import Kept, Packer
from dtamer.runtime.storage.runlog.verify import seal

COMMIT_SECONDS = 0.2  # after a commit, rows gather for this long
QUIET_SECONDS = 0.8  # steps alone wait this much longer, which spares the CPU and an SD card
BATCH_ROWS = 512  # commit sooner with this many waiting, as in virtual time
BATCH_FRAMES = 64  # or this many frames, which take far more memory
STALL_SECONDS = 0.8  # hold the loop while a commit takes longer
SPARE_BYTES = 250 * 10**6  # of the disk, which frames leave for steps, presses and other programs


class Writer:
    """Appends rows after `position`, and saves the agent once the rows before it are safe.

    Saves have their own thread, so a slow one delays no press. `error` is the first failure.

    If the folder is moved or deleted, its path may be another run's. Nothing more is written by
    that path: the open log goes on taking rows, and is copied to `rescued` when it is closed.
    """

    def __init__(self, folder: Path, position: Position, agent: Snapshot | None) -> None:
        self.moved = self.saving = False
        self.no_frames = ""  # why it keeps no more of them
        self.rescued: Path | None = None
        self._identity, self._latest = (folder / LOG).stat(), agent and agent.at(position)
        self.error: Exception | None = None
        self.position = self.committed = position  # of the rows given, and of those on disk
        self._sealed = position
        self.saved_at = time.perf_counter()
        self._folder = folder.absolute()  # as a task may change the working folder
        self._changed = threading.Condition()
        self._rows: list[Row] = []
        self._frames: list[tuple[int, Kept]] = []  # by step
        self._packer = Packer()
        self._snapshot: Snapshot | None = None
        self._closing = self._ended = self._has_event = False
        self._busy_since: float | None = None
        self._saver = ThreadPoolExecutor(1, "dtamer-save")
        self._thread = threading.Thread(target=self._work, name="dtamer-log", daemon=True)
        self._thread.start()

    def add(self, row: Row, frame: Kept | None = None) -> None:
        """Queue a row. This waits only if the disk has fallen behind."""
        steps, events = self.position
        is_step = isinstance(row, StepRow)
        with self._changed:
            self._rows.append(row)
            self.position = Position(steps + is_step, events + (not is_step))
            if frame is not None and not frame.missing:
                self._frames.append((steps + 1, frame))
            first_event = not is_step and not self._has_event
            self._has_event |= first_event
            if first_event or self._batches() >= 1:
                self._changed.notify_all()
            self._changed.wait_for(self._keeping_up)

    def save(self, snapshot: Snapshot) -> None:
        """Queue the agent as it is after all rows given so far."""
        with self._changed:
            self._snapshot = self._latest = snapshot.at(self.position)
            self.saving = True

    def close(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        self._thread.join()
        self._saver.shutdown()

    def _has_moved(self) -> bool:
        try:
            self.moved |= not os.path.samestat((self._folder / LOG).stat(), self._identity)
        except (FileNotFoundError, NotADirectoryError):
            self.moved = True
        return self.moved

    def _keeping_up(self) -> bool:
        since = self._busy_since
        stalled = since is not None and time.perf_counter() - since > STALL_SECONDS
        return self._ended or (self._batches() < 2 and not stalled)

    def _due(self) -> bool:
        return self._closing or self._batches() >= 1

    def _batches(self) -> float:
        return max(len(self._rows) / BATCH_ROWS, len(self._frames) / BATCH_FRAMES)

    def _work(self) -> None:
        try:
            with closing(connect(self._folder / LOG)) as database:
                while self._write_batch(database):
                    pass
                self._saver.shutdown()
                if self._has_moved():
                    self.rescued = rescue(database, self._latest, self._folder)
        except Exception as error:  # whatever it is, the loop must hear of it
            self.error = self.error or error
        finally:
            with self._changed:
                self._ended = True
                self._changed.notify_all()

    def _write_batch(self, database: sqlite3.Connection) -> bool:
        with self._changed:
            self._busy_since = None
            self._changed.notify_all()
            self._changed.wait_for(self._due, COMMIT_SECONDS)
            self._changed.wait_for(lambda: self._due() or self._has_event, QUIET_SECONDS)
            rows, frames, snapshot, last = self._rows, self._frames, self._snapshot, self._closing
            self._rows, self._frames, self._snapshot = [], [], None
            self._has_event, self._busy_since = False, time.perf_counter()
            self._changed.notify_all()
        try:
            self._commit(database, rows, self._pack(frames))
        except sqlite3.DatabaseError as error:
            if "malformed" not in str(error):
                raise
            self._commit(database, rows, [])
            self.no_frames = "The earlier frames are damaged"
        self._has_moved()
        if snapshot is not None:
            self._saver.submit(self._write_agent, snapshot, last)
        return not last

    def _pack(self, frames: list[tuple[int, Kept]]) -> list[Any]:
        with suppress(FileNotFoundError):  # it has been moved
            if frames and shutil.disk_usage(self._folder).free < SPARE_BYTES:
                self.no_frames = "The disk is nearly full"
        return [] if self.no_frames else [self._packer.row(*frame) for frame in frames]

    def _commit(self, database: sqlite3.Connection, rows: list[Row], frames: list[Any]) -> None:
        step, event = self.committed
        steps, events, ends = [], [], []
        for row in rows:
            if isinstance(row, StepRow):
                steps.append((step := step + 1, *row.packed()))
            else:
                events.append((event := event + 1, step, *row))
                ends += [Position(step, event)] * (row.kind == END)
        if rows:
            migrate(database)
            with database:
                database.executemany("INSERT INTO steps VALUES (?,?,?,?,?,?,?,?,?,?,?)", steps)
                database.executemany("INSERT INTO events VALUES (?,?,?,?,?,?,?)", events)
                if frames:
                    database.executemany("REPLACE INTO frames VALUES (?,?,?,?,?,?,?,?,?)", frames)
                for end in ends:
                    seal(database, self._sealed, end)
                    self._sealed = end
        self.committed = Position(step, event)

    def _write_agent(self, snapshot: Snapshot, last: bool) -> None:
        try:
            # If a reader on Windows keeps the file open for long, the next save will do.
            with suppress(*() if last else (PermissionError,)):
                if not self._has_moved():
                    save_snapshot(snapshot, self._folder / AGENT)
        except Exception as error:
            self.error = self.error or error
        self.saved_at, self.saving = time.perf_counter(), snapshot is not self._latest
