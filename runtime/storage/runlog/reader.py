"""Reading a run: finished, crashed, or being taught."""

import hashlib
import heapq
import json
import math
import os
import sqlite3
from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dtamer.runtime.control.events import Kind
from dtamer.runtime.encoders.encoder import MAX_BYTES as MAX_ENCODER_BYTES
from dtamer.runtime.encoders.encoder import Encoder
from dtamer.runtime.errors import InputError, without_secrets
from dtamer.runtime.specs import USUAL_RATE, Action, read_actions
from dtamer.runtime.storage.legacy import encoder as older_encoder
from dtamer.runtime.storage.legacy import run as older_run
from dtamer.runtime.storage.runlog import verify
from dtamer.runtime.storage.runlog.folder import address
from dtamer.runtime.storage.runlog.format import (
    END,
    FEATURE,
    LOG,
    MAX_EVENTS,
    MAX_STEPS,
    NOVELTY,
    NUMBER,
    START,
    EventRow,
    Position,
    Row,
    StepRow,
)
from dtamer.runtime.storage.runlog.frames import Kept, sound_rows, unpack

MAX_SETTINGS_BYTES = 10**6
GAME_STEPS = 4500  # the limit that every release has put on a game with none of its own
DETAILS: list[tuple[str, Any]] = [  # of a press
    ("latency", float),
    ("expected", float),
    ("credit", lambda weights: list(map(float, weights))),
]


class Game(NamedTuple):
    """A game that was played to its end, at this step and time."""

    step: int
    t: float
    score: float
    cut: bool  # by a limit on its steps that is not the task's own, so this is the score so far


class Press(NamedTuple):
    after_step: int
    t: float
    value: float
    source: str
    undone: bool = False
    latency: float | None = None  # seconds until the agent took it in; only a study logs this
    expected: float | None = None  # by the learner, from −1 to 1
    credit: list[float] | None = None  # each of the last steps' weight in it


class Run(AbstractContextManager["Run"]):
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
        with self.reading():
            self._database = sqlite3.connect(address(self._log), uri=True)
            try:
                self._open()
            except BaseException:
                self.close()
                raise

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._database.close()

    def games(self) -> list[Game]:
        query = "SELECT step, t, score FROM steps WHERE done AND step <= ? ORDER BY step"
        games, starts, began = [], [each["after_step"] for each in self.sittings()], 0
        with self.reading():
            repeat = self.settings.get("repeat", 1)
            wait = self.settings["task_settings"].get("max_wait", 0)  # Atari's, before a game
            limit = self.settings["options"].get("env_args", {}).get("max_episode_steps")
            for step, t, score in self._database.execute(query, (self.end.steps,)):
                began = max([began, *(start for start in starts if start < step)])
                cut = -wait <= (step - began) * repeat - (limit or GAME_STEPS) < repeat
                games.append(Game(step, float(t), math.nan if score is None else float(score), cut))
                began = step
        return games

    def game_starts(self) -> set[int]:
        """How many steps came before each game."""
        ended = {game.step for game in self.games()}
        return ended | {each["after_step"] for each in self.sittings()}

    def presses(self) -> list[Press]:
        presses: list[Press] = []
        standing: list[int] = []
        for after_step, row in self.events():
            if row.kind == Kind.PRESS:
                standing.append(len(presses))
                with self.reading():
                    detail = dict(_parse(row.detail or "{}"))
                    more = {key: read(detail[key]) for key, read in DETAILS if key in detail}
                presses.append(Press(after_step, row.t, row.value, row.source, **more))
            elif row.kind == Kind.UNDO and row.value and standing:
                last = standing.pop()
                presses[last] = presses[last]._replace(undone=True)
        return presses

    def rates(self) -> list[tuple[float, float]]:
        """The time and the decisions a second, at the start and at each change."""
        changes = [(row.t, row.value) for _, row in self.events() if row.kind == Kind.RATE]
        return [(0.0, self.settings["rate"]), *changes]

    def lost(self) -> list[tuple[float, float]]:
        """Each time that its agent became lost, and when it was found or the sitting ended."""
        marks = [(row.t, row.value) for _, row in self.events() if row.kind in (NOVELTY, START)]
        return [(t, end) for (t, lost), (end, _) in pairwise([*marks, (self.seconds, 0)]) if lost]

    def learners(self) -> list[str]:
        """Those that it was taught with, in order. Only a retired one gives way to another."""
        each = (
            (agent["learner"], agent.get("learner_version")) for agent in self._agents() if agent
        )
        return [name for name, _ in dict.fromkeys(each)]

    def sittings(self) -> list[dict[str, Any]]:
        """What each start logged, and its stop's `reason`: None after a crash or while taught."""
        query = "SELECT after_step, t, kind, detail FROM events WHERE kind IN (?, ?) AND event <= ?"
        sittings: list[dict[str, Any]] = []
        with self.reading():
            for step, t, kind, text in self._database.execute(query, (START, END, self.end.events)):
                if kind == START:
                    sittings.append({"after_step": step, "t": float(t), "reason": None})
                sittings[-1] |= _parse(text)
                sittings[-1].pop(verify.CHECKSUM, None)
        return without_secrets(sittings)

    def steps(self, after: int = 0) -> Iterator[tuple[int, StepRow]]:
        """Each step past the first `after`, with its number."""
        query = f"SELECT step, {', '.join(StepRow._fields)} FROM steps WHERE step > ? AND step <= ?"
        with self.reading():
            features, sensors = self.features, len(self.sensors) * self.keeps_state
            width, t = FEATURE.itemsize * features + NUMBER.itemsize * sensors, -math.inf
            for number, *values in self._database.execute(query, (after, self.end.steps)):
                values[2:4] = map(self._unpack, values[2:4])
                row, after = StepRow(*values), after + 1
                if not (
                    number == after
                    and len(row.features) == width
                    and len(row.predicted) in (0, NUMBER.itemsize * len(self.actions.names))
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
        with self.reading():
            for step, *values in self._database.execute(query, (after, self.end.events)):
                row = EventRow(*values)
                if row.kind == END:  # an older run's traceback may hold a password
                    row = row._replace(detail=json.dumps(without_secrets(_parse(values[-1]))))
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
        return any(self._frame_rows())

    def why_no_frames(self) -> str:
        if self.settings["agent"] is None:
            return "no agent took part"
        if self.settings["agent"]["encoder_sha256"] is None:
            return "its agent observed a state vector"
        if self.settings.get("frames"):
            return "they are damaged, or the disk had no room for them"
        return (
            "they were dropped, or it was taught with --no-frames, in a sweep or study, "
            "or by the first release"
        )

    def need_frames(self, user: str) -> None:
        if not self.has_frames:
            raise InputError(
                f"{user} needs frames, and {self.path} has none, as {self.why_no_frames()}: "
                "teach a new run from the picture with dtamer train"
            )

    def frames(self) -> Iterator[Kept]:
        """Each step's, if it `has_frames`."""
        with self.reading():
            crop = self.settings["frames"]["crop"]
            crop = crop and tuple(crop)
            first = next(filter(None, unpack(self._frame_rows(), crop)))
            grey = first._replace(pixels=np.full_like(first.pixels, 128), missing=True)
            yield from (kept or grey for kept in unpack(self._frame_rows(), crop))

    def missing_frames(self) -> int:
        """Of a run that keeps frames, how many are damaged or found no room."""
        return sum(row is None for row in self._frame_rows())

    def encoder(self) -> Encoder | None:
        """None for a state vector."""
        described = self.described_agent()
        if described["encoder_sha256"] is None:
            return None
        with self.reading():
            (data,) = self._database.execute("SELECT encoder FROM run").fetchone()
            found = Encoder(data, f"the encoder in {self._log}")
            if hashlib.sha256(data).hexdigest() != self._first_agent["encoder_sha256"]:
                raise ValueError("its encoder has changed")
        found.name = described["encoder"]
        return older_encoder.upgrade(found)

    def check_not_empty(self) -> None:
        """Until a run is closed or has grown, all its rows are in the -wal file."""
        if not self.end.steps:
            raise InputError(
                f"{self.path} has no steps, or its {LOG}-wal is missing or damaged: "
                "if it is a copy, copy the whole folder again"
            )

    def check_sums(self) -> None:
        """Of the steps and events. They do not depend on the frames."""
        with self.reading():
            verify.check_rows(self._database)

    def crc(self) -> int:
        """Of all its steps and events, up to `end`."""
        with self.reading():
            return verify.crc(self._database, Position(), self.end._replace(events=self.end[1] + 1))

    def verify(self) -> None:
        """Read all of it, so that damage is found now and not built upon."""
        self.check_sums()
        deque(self.rows(), 0)
        if self.settings["agent"] is not None:
            self.encoder()

    def time_of(self, step: int) -> float | None:
        return self._value("SELECT t FROM steps WHERE step = ?", step)

    def reading(self) -> AbstractContextManager[None]:
        """Within this, an error is put down to damage in the log."""
        return verify.reading(self._log)

    def refresh(self) -> None:
        """Take in what has been written since it was opened."""
        with self.reading():
            self._find_end()
            self.settings["agent"] = self._agents()[-1]
            verify.check_settings(self.settings)

    def described_agent(self) -> dict[str, Any]:
        if self.settings["agent"] is None:
            raise InputError(f"{self.path} holds no agent: give a run from dtamer train")
        return self.settings["agent"]

    def _agents(self) -> list[Any]:
        """A sitting's start describes the agent if its learner has changed."""
        return [self._first_agent, *(each["agent"] for each in self.sittings() if "agent" in each)]

    def _frame_rows(self) -> Iterator[tuple[Any, ...] | None]:
        return sound_rows(self._database, self.end.steps if self.settings.get("frames") else 0)

    def _unpack(self, logged: Any) -> Action:
        if self.actions.continuous:
            logged = np.frombuffer(logged, NUMBER)
        try:
            return self.actions.check(logged)
        except InputError:
            raise ValueError("an action is impossible") from None

    def _open(self) -> None:
        database = self._database
        database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_ENCODER_BYTES + MAX_SETTINGS_BYTES)
        database.execute("PRAGMA trusted_schema = OFF")
        self.version = verify.check_format(database, self._log)
        older_run.upgrade_tables(database, self.version)
        database.execute("PRAGMA query_only = ON")
        settings = older_run.upgrade(_parse(self._value("SELECT settings FROM run")))
        self.settings: dict[str, Any] = without_secrets(settings)  # which an older run has
        if not self._value("SELECT rootpage FROM sqlite_master WHERE name = 'frames'"):
            self.settings.pop("frames", None)  # they have been dropped
        self.identity = str(self.settings["id"])  # the same for every copy
        self._first_agent = self.settings["agent"]
        self.parent: dict[str, Any] | None = self.settings.get("parent")
        if self.parent:
            self.parent["path"] = os.path.normpath(self.path.resolve().parent / self.parent["path"])
        self.refresh()
        try:
            self.actions = read_actions(self.settings)
        except InputError:
            raise ValueError("its actions are impossible") from None
        self.sensors: list[str] = self.settings["sensor_names"]
        kept = self.settings["agent"] or self.settings  # play by hand may keep observations too
        self.keeps_state, self.features = "features" in kept, int(kept.get("features", 0))

    def _find_end(self) -> None:
        counts = "SELECT (SELECT max(step) FROM steps), (SELECT max(event) FROM events)"
        self.end = Position(*(n or 0 for n in self._database.execute(counts).fetchone()))
        if self.end.steps > MAX_STEPS or self.end.events > MAX_EVENTS + older_run.SPARE_EVENTS:
            raise InputError(
                f"{self._log} holds more than a run can ({MAX_STEPS:,} steps, "
                f"{MAX_EVENTS:,} events): give a run that dtamer wrote"
            )
        stepped = self.time_of(self.end.steps)
        query = "SELECT t FROM events WHERE event = ? AND kind = ?"
        stopped = self._value(query, self.end.events, END)
        step_seconds = min(self.settings["step_seconds"], 1 / USUAL_RATE)  # a stop cuts a slow one
        next_step = 0.0 if stepped is None else stepped + step_seconds
        self.seconds: float = max(next_step, stopped or 0.0)
        if not math.isfinite(self.seconds):
            raise ValueError("its clock is impossible")

    def _value(self, query: str, *parameters: object) -> Any:
        row = self._database.execute(query, parameters).fetchone()
        return row and row[0]


def _parse(text: str) -> dict[str, Any]:
    if len(text) > MAX_SETTINGS_BYTES:
        raise ValueError("its settings are too long")
    return json.loads(text)
