"""What a run holds. Rows are only ever added, so a count of rows names an instant."""

from typing import NamedTuple

import numpy as np

from dtamer.runtime.agent.core import Agent
from dtamer.runtime.control.events import Kind

FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"DTMR")
LOG, AGENT, LOCK = "log.sqlite", "agent.npz", "lock"

MAX_MINUTES = 600
MAX_STEPS = 1_000_000
MAX_EVENTS = 1_000_000

# Kinds of event that only the log has. A sitting is the time from a start to the next stop.
START, STOP = "start", "stop"

FEATURE = np.dtype("<f2")

SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE run (settings TEXT NOT NULL, encoder BLOB);
CREATE TABLE steps (
    step INTEGER PRIMARY KEY, t REAL NOT NULL, features BLOB NOT NULL,
    chosen INTEGER NOT NULL, applied INTEGER NOT NULL,
    guided INTEGER NOT NULL, exploring INTEGER NOT NULL,
    reward REAL, score REAL, done INTEGER NOT NULL
);
CREATE INDEX games ON steps (step) WHERE done;
CREATE TABLE events (
    event INTEGER PRIMARY KEY, after_step INTEGER NOT NULL, t REAL NOT NULL,
    kind TEXT NOT NULL, source TEXT NOT NULL, value REAL NOT NULL, detail TEXT
);
"""


class StepRow(NamedTuple):
    t: float
    features: bytes  # of FEATURE; empty if the run has no agent
    chosen: int
    applied: int
    guided: bool
    exploring: bool
    reward: float | None  # SQLite keeps a task's NaN as None
    score: float | None
    done: bool


class EventRow(NamedTuple):
    t: float
    kind: str
    source: str
    value: float = 0.0
    detail: str | None = None  # JSON


Row = StepRow | EventRow


class Position(NamedTuple):
    """How many rows of each table come before some instant."""

    steps: int = 0
    events: int = 0


def reenact(row: Row, agent: Agent) -> None:
    """Make the calls on `agent` that the loop made when this row was logged."""
    if isinstance(row, StepRow):
        chosen = agent.act_on_features(np.frombuffer(row.features, FEATURE), row.t)
        if row.guided or row.applied != chosen:
            agent.override(row.applied, bool(row.guided))
        if row.done:
            agent.new_episode()
    elif row.kind == Kind.PRESS:
        agent.feedback(row.value, row.t)
    elif row.kind == Kind.UNDO and row.value:
        agent.undo()
    elif row.kind == Kind.EXPLORE:
        agent.explore = bool(row.value)
    elif row.kind == START:
        agent.new_episode()
