"""Reading a run: finished, crashed, or being taught."""

import heapq
import json
import math
import os
import sqlite3
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from dtamer.runtime.agent.core import Agent
from dtamer.runtime.agent.snapshot import Snapshot
from dtamer.runtime.control.events import Kind
from dtamer.runtime.encoders.encoder import MAX_BYTES as MAX_ENCODER_BYTES
from dtamer.runtime.encoders.encoder import VECTOR, Encoder
from dtamer.runtime.errors import InputError
from dtamer.runtime.learners import find_learner
from dtamer.runtime.specs import USUAL_RATE, Action, ActionSpec, read_actions
from dtamer.runtime.storage.agentfile import load_snapshot
from dtamer.runtime.storage.runlog import sums
from dtamer.runtime.storage.runlog.address import address, wal_bytes
from dtamer.runtime.storage.runlog.format import (
    AGENT,
    APPLICATION_ID,
    FEATURE,
    FORMAT_VERSION,
    LOG,
    MAX_EVENTS,
    MAX_STEPS,
    NUMBER,
    START,
    STOP,
    EventRow,
    Position,
    Row,
    StepRow,
    reenact,
)
from dtamer.runtime.storage.runlog.frames import Kept, checked, unpack

MAX_SETTINGS_BYTES = 10**6
SPARE_EVENTS = 10_000  # a full run of version 1 gained a stop at each try to resume it

A = TypeVar("A", bound=Agent)


class Game(NamedTuple):
    """A game that was played to its end, at this step and time."""

    step: int
    t: float
    score: float


class Press(NamedTuple):
    after_step: int
    t: float
    value: float
    source: str
    undone: bool = False
    latency: float | None = None  # seconds until the agent took it in; only a study logs this


class Run:
    """A run as it stood when it was opened. Close it, or use it in a `with`.

    `settings` has at least `task`, `actions`, and `agent`, which is None if the run has none.
    `end` counts its steps and events, and `seconds` is where its clock would go on.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path)
        self._log = self.path / LOG
        if not self._log.is_file():
            cause = "is not a run" if self.path.exists() else "does not exist"
            raise InputError(f"{self.path} {cause}: give a folder that dtamer train wrote")
        if not self._log.stat().st_size:
            raise InputError(f"{self._log} is empty: use another copy of the run")
        with self._reading():
            self._database = sqlite3.connect(address(self._log), uri=True)
            try:
                self._check_format()
                self.settings = self._read_settings()
                self.actions = _read_actions(self.settings)
                self.sensors = [str(name) for name in self.settings.get("sensor_names", ())]
                self._find_end()
            except BaseException:
                self.close()
                raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._database.close()

    def games(self) -> list[Game]:
        query = "SELECT step, t, score FROM steps WHERE done AND step <= ? ORDER BY step"
        with self._reading():
            return [
                Game(step, float(t), math.nan if score is None else float(score))
                for step, t, score in self._database.execute(query, (self.end.steps,))
            ]

    def presses(self) -> list[Press]:
        presses: list[Press] = []
        standing: list[int] = []
        for after_step, row in self.events():
            if row.kind == Kind.PRESS:
                standing.append(len(presses))
                with self._reading():
                    detail = dict(_parse(row.detail or "{}"))
                    latency = float(detail["latency"]) if "latency" in detail else None
                presses.append(Press(after_step, row.t, row.value, row.source, False, latency))
            elif row.kind == Kind.UNDO and row.value and standing:
                last = standing.pop()
                presses[last] = presses[last]._replace(undone=True)
        return presses

    def rates(self) -> list[tuple[float, float]]:
        """The time and the decisions a second, at the start and at each change."""
        changes = [(row.t, row.value) for _, row in self.events() if row.kind == Kind.RATE]
        return [(0.0, self.settings.get("rate", USUAL_RATE)), *changes]

    def learners(self) -> list[str]:
        """Those that it was taught with, in order. Only a retired one gives way to another."""
        return [self.settings["agent"]["learner"]] if self.settings["agent"] else []

    def sittings(self) -> list[dict[str, Any]]:
        """What each start logged, and its stop's `reason`: None after a crash or while taught."""
        query = "SELECT after_step, t, kind, detail FROM events WHERE kind IN (?, ?) AND event <= ?"
        sittings: list[dict[str, Any]] = []
        with self._reading():
            for step, t, kind, text in self._database.execute(
                query, (START, STOP, self.end.events)
            ):
                if kind == START:
                    sittings.append({"after_step": step, "t": float(t), "reason": None})
                sittings[-1] |= _parse(text)
                sittings[-1].pop(sums.KEY, None)
        return sittings

    def steps(self, after: int = 0) -> Iterator[tuple[int, StepRow]]:
        """Each step past the first `after`, with its number."""
        query = f"SELECT step, {', '.join(StepRow._fields)} FROM steps WHERE step > ? AND step <= ?"
        agent = self.settings["agent"]
        with self._reading():
            features, sensors = (agent["features"], len(self.sensors)) if agent else (0, 0)
            width, t = FEATURE.itemsize * features + NUMBER.itemsize * sensors, -math.inf
            for number, *values in self._database.execute(query, (after, self.end.steps)):
                values[2:4] = map(self._unpack, values[2:4])
                row, after = StepRow(*values), after + 1
                if not (
                    number == after
                    and len(row.features) == width
                    and t <= row.t < math.inf
                    and all(np.isfinite(part).all() for part in row.inputs(features))
                ):
                    raise ValueError(f"step {after} is missing or impossible")
                t = row.t
                yield number, row
            if after < self.end.steps:
                raise ValueError(f"step {after + 1} is missing")

    def events(self, after: int = 0) -> Iterator[tuple[int, EventRow]]:
        """Each event past the first `after`, with the number of steps before it."""
        columns = ", ".join(EventRow._fields)
        query = f"SELECT after_step, {columns} FROM events WHERE event > ? AND event <= ?"
        with self._reading():
            for step, *values in self._database.execute(query, (after, self.end.events)):
                row = EventRow(*values)
                if not (math.isfinite(row.t) and math.isfinite(row.value) and step >= 0):
                    raise ValueError("an event is impossible")
                after += 1
                yield step, row
            if after < self.end.events:
                raise ValueError("an event is missing")

    def rows(self, steps: int = 0, events: int = 0) -> Iterator[Row]:
        """Steps and events, past the first so many, in the order in which the agent met them."""
        streams: list[Iterator[tuple[int, Row]]] = [self.steps(steps), self.events(events)]
        return (row for _, row in heapq.merge(*streams, key=lambda numbered: numbered[0]))

    @property
    def has_frames(self) -> bool:
        return bool(self.settings.get("frames"))

    def why_no_frames(self) -> str:
        if self.version == 1:
            return "the run is of version 1, which kept only features"
        if self.settings["agent"] is None:
            return "no agent took part"
        if self.settings["agent"]["encoder_sha256"] is None:
            return "its agent observed a state vector"
        return "it was taught with --no-frames, or in a sweep"

    def need_frames(self, user: str) -> None:
        if not self.has_frames:
            raise InputError(
                f"{user} needs frames, and {self.path} has none, as {self.why_no_frames()}: "
                "teach a new run from the picture with dtamer train"
            )

    def frames(self) -> Iterator[Kept]:
        """Each step's, if it `has_frames`."""
        with self._reading():
            crop = self.settings["frames"]["crop"]
            yield from unpack(self._frame_rows(), crop and tuple(crop))

    def encoder(self) -> Encoder | str:
        """As Agent takes it."""
        described = self.described_agent()
        if described["encoder_sha256"] is None:
            return VECTOR
        with self._reading():
            (data,) = self._database.execute("SELECT encoder FROM run").fetchone()
            found = Encoder(data, f"the encoder in {self._log}")
            if found.sha256 != described["encoder_sha256"]:
                raise ValueError("its encoder has changed")
        found.name = described["encoder"]
        return found

    def agent(self, kind: type[A]) -> A:
        """The last saved agent, taught whatever was logged after that save.

        A learner that sees pixels stays as it was saved. A replay of the frames brings it up.
        """
        described, file = self.described_agent(), self.path / AGENT
        find_learner(described["learner"])  # a plug-in that is not imported is no damage
        try:
            snapshot = load_snapshot(file)
            agent = kind.from_snapshot(snapshot, str(file))
        except InputError as error:
            if "newer dtamer" in str(error):
                raise
            cause = str(error).rpartition(": ")[0]
            raise InputError(f"{cause}: rebuild it from the log with dtamer replay") from error
        self.check_not_behind(snapshot)
        with self._reading():
            saved = Position(*snapshot.header.get("log", (-1, -1)))
            last = self._value("SELECT t FROM steps WHERE step = ?", saved.steps)
            if (
                (agent.encoder and agent.encoder.sha256) != described["encoder_sha256"]
                or any(described[key] != value for key, value in agent.settings.items())
                or not (0 <= saved.steps <= self.end.steps and 0 <= saved.events <= self.end.events)
                or not (last == snapshot.header["last_time"] or agent.sees_pixels)
            ):
                raise InputError(
                    f"{file} does not match the log beside it: copy the run's whole folder, "
                    "or rebuild the agent with dtamer replay"
                )
            if not agent.sees_pixels:
                for row in self.rows(*saved):
                    reenact(row, agent)
        agent.allow_new_clock()
        return agent

    def check_not_empty(self) -> None:
        """Until a run is closed or has grown, all its rows are in the -wal file."""
        if not self.end.steps:
            raise InputError(
                f"{self.path} has no steps, or its {LOG}-wal is missing or damaged: "
                "if it is a copy, copy the whole folder again"
            )

    def check_sums(self) -> None:
        with self._reading():
            if (fault := self._value("PRAGMA integrity_check(1)")) != "ok":
                raise ValueError(" ".join(fault.split()))
            sums.check(self._database)
            deque(self._frame_rows() if self.has_frames else (), 0)

    def verify(self) -> None:
        """Read all of it, so that damage is found now and not built upon."""
        self.check_sums()
        deque(self.rows(), 0)
        if self.settings["agent"] is not None:
            self.encoder()

    def check_not_behind(self, saved: Snapshot) -> None:
        """An agent is saved only once its rows are on disk, so a log with fewer has lost some."""
        with self._reading():
            self._find_end()  # a run being taught may have been saved since it was opened
            steps = Position(*saved.header.get("log", (0, 0))).steps
            if steps > self.end.steps:
                raise InputError(
                    f"{self._log} has {self.end.steps:,} of the {steps:,} steps that its agent was "
                    f"taught: copy the run's whole folder, with {LOG}-wal; if that is gone, "
                    f"{self.path / AGENT} still serves evaluate and run"
                )

    @property
    def identity(self) -> str:
        """The same for every copy. Version 1 has no id, but its settings have a date."""
        return str(self.settings.get("id") or json.dumps(self.settings, sort_keys=True))

    def described_agent(self) -> dict[str, Any]:
        if self.settings["agent"] is None:
            raise InputError(f"{self.path} holds no agent: give a run from dtamer train")
        return self.settings["agent"]

    def _frame_rows(self) -> Iterator[tuple[Any, ...]]:
        rows = self._database.execute("SELECT * FROM frames WHERE step <= ?", (self.end.steps,))
        return checked(rows, self.end.steps)

    def _unpack(self, logged: Any) -> Action:
        if self.actions.continuous:
            logged = np.frombuffer(logged, NUMBER)
        try:
            return self.actions.check(logged)
        except InputError:
            raise ValueError("an action is impossible") from None

    def _check_format(self) -> None:
        self._database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_ENCODER_BYTES + MAX_SETTINGS_BYTES)
        self._database.executescript("PRAGMA query_only = ON; PRAGMA trusted_schema = OFF")
        if self._value("PRAGMA application_id") != APPLICATION_ID:
            raise ValueError("it is some other database")
        self.version: int = self._value("PRAGMA user_version")
        if self.version > FORMAT_VERSION:
            raise InputError(f"{self._log} was written by a newer dtamer: upgrade dtamer")
        # SQLite notices only whole missing pages. A full disk tears one that the -wal file has.
        if self._log.stat().st_size % self._value("PRAGMA page_size") and not wal_bytes(self._log):
            raise ValueError("it ends within a page")
        query = "SELECT count(*) FROM sqlite_master WHERE type = 'table' AND name IN (?, ?, ?)"
        if self._value(query, "run", "steps", "events") != 3:
            raise ValueError("a table is missing")

    def _read_settings(self) -> dict[str, Any]:
        settings = _parse(self._value("SELECT settings FROM run"))
        agent = settings["agent"]
        names = [settings["task"], *settings["actions"]]
        numbers = []
        if agent is not None:
            names += [agent[key] for key in ("learner", "encoder")]
            names += [agent[key] or "" for key in ("delay", "encoder_sha256")]
            numbers += [agent["seed"], agent["features"]]
        if any(type(name) is not str for name in names) or any(type(n) is not int for n in numbers):
            raise ValueError("its settings are impossible")
        return settings

    def _find_end(self) -> None:
        counts = "SELECT (SELECT max(step) FROM steps), (SELECT max(event) FROM events)"
        self.end = Position(*(n or 0 for n in self._database.execute(counts).fetchone()))
        if self.end.steps > MAX_STEPS or self.end.events > MAX_EVENTS + SPARE_EVENTS:
            raise InputError(
                f"{self._log} holds more than a run can ({MAX_STEPS:,} steps, "
                f"{MAX_EVENTS:,} events): give a run that dtamer wrote"
            )
        stepped = self._value("SELECT t FROM steps WHERE step = ?", self.end.steps)
        query = "SELECT t FROM events WHERE event = ? AND kind = ?"
        stopped = self._value(query, self.end.events, STOP)
        step_seconds = min(self.settings["step_seconds"], 1 / USUAL_RATE)  # a stop cuts a slow one
        next_step = 0.0 if stepped is None else stepped + step_seconds
        self.seconds: float = max(next_step, stopped or 0.0)
        if not math.isfinite(self.seconds):
            raise ValueError("its clock is impossible")

    def _value(self, query: str, *parameters: object) -> Any:
        row = self._database.execute(query, parameters).fetchone()
        return row and row[0]

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except InputError:
            raise
        except (
            sqlite3.Error,
            ValueError,
            TypeError,
            LookupError,
            RecursionError,
            zlib.error,
        ) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in _NOT_THE_FILES_FAULT:
                raise InputError(
                    f"cannot read {self._log} ({error}): "
                    "copy the run to a disk with room, where you may write"
                ) from error
            raise InputError(
                f"{self._log} is cut short, damaged or not a run's log ({error!s:.80}): "
                "use another copy of the run"
            ) from error


_NOT_THE_FILES_FAULT = (
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_READONLY,
)


def _read_actions(settings: dict[str, Any]) -> ActionSpec:
    try:
        return read_actions(settings)
    except InputError:
        raise ValueError("its actions are impossible") from None


def _parse(text: str) -> dict[str, Any]:
    if len(text) > MAX_SETTINGS_BYTES:
        raise ValueError("its settings are too long")
    return json.loads(text)
