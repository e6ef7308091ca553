"""What a run holds. Rows are only ever added, so a count of rows names an instant."""

from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from dtamer.runtime.encoders.encoder import Features
from dtamer.runtime.specs import Action, Vector
from dtamer.runtime.storage.runlog.frames import TABLE as FRAMES
from dtamer.runtime.tasks.interface import Task

FORMAT_VERSION = 3
APPLICATION_ID = int.from_bytes(b"DTMR")
LOG, AGENT, LOCK = "log.sqlite", "agent.npz", "lock"
FIRST = "first-agent.npz"  # only in a run whose agent had been taught or shown before
SHOWN = "demonstrations"  # a run with no agent, in one that began from those
RETIRED_AGENT = "retired-agent.npz"  # only in one that has gone on from a retired learner

MAX_MINUTES = 600
MAX_STEPS = 1_000_000
MAX_EVENTS = 1_000_000

# Kinds of event that only the log has. A sitting is the time from a start to the next end.
START, END = "start", "stop"
NOVELTY = "novelty"  # value: 1 if the agent is lost from the step before it, 0 if it no longer is

FEATURE, NUMBER = np.dtype("<f2"), np.dtype("<f4")  # NUMBER is for sensors, axes and predictions

SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE run (settings TEXT NOT NULL, encoder BLOB);
CREATE TABLE steps (
    step INTEGER PRIMARY KEY, t REAL NOT NULL, features BLOB NOT NULL,
    chosen INTEGER NOT NULL, applied INTEGER NOT NULL,
    guided INTEGER NOT NULL, exploring INTEGER NOT NULL,
    reward REAL, score REAL, done INTEGER NOT NULL, predicted BLOB NOT NULL
);
CREATE INDEX games ON steps (step) WHERE done;
CREATE TABLE events (
    event INTEGER PRIMARY KEY, after_step INTEGER NOT NULL, t REAL NOT NULL,
    kind TEXT NOT NULL, source TEXT NOT NULL, value REAL NOT NULL, detail TEXT
);
{FRAMES}"""


class StepRow(NamedTuple):
    t: float
    features: bytes  # of FEATURE, then the sensors; empty if the run keeps no observations
    chosen: Action
    applied: Action
    guided: bool
    exploring: bool
    reward: float | None  # SQLite keeps a task's NaN as None
    score: float | None
    done: bool
    predicted: bytes = b""  # the learner's values; empty if there is none, or in an older log

    def inputs(self, features: int) -> tuple[Features, Vector]:
        """The encoder's features, of which there are so many, and the sensors."""
        split = features * FEATURE.itemsize
        sensors = np.frombuffer(self.features[split:], NUMBER)
        return np.frombuffer(self.features[:split], FEATURE), sensors

    def packed(self) -> tuple[object, ...]:
        return self.t, self.features, _pack(self.chosen), _pack(self.applied), *self[4:]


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


def describe_task(task: Task) -> dict[str, Any]:
    """A run's settings, as far as the task decides them."""
    spec = task.spec
    return {
        "task": task.name,
        "task_settings": task.settings,
        "options": task.options.given(),
        "teach_by": spec.teach_by,
        "observe": spec.observation.kind,
        "sensor_names": list(spec.observation.sensors),
        **spec.actions.describe(),
        **asdict(spec.pace),
        "step_seconds": 1 / spec.pace.rate,
    }


def seen(features: Features, sensors: Vector) -> bytes:
    """A StepRow's `features`."""
    return features.astype(FEATURE).tobytes() + numbers(sensors)


def numbers(values: Any) -> bytes:
    return np.asarray(values, NUMBER).tobytes()


def _pack(action: Action) -> int | bytes:
    return numbers(action) if isinstance(action, np.ndarray) else int(action)
