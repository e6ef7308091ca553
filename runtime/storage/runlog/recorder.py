"""The watcher that logs a run."""

import json
import platform
import shutil
import sqlite3
import time
import uuid
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import numpy as np

from dtamer.runtime.agent.core import Agent
from dtamer.runtime.agent.snapshot import ORIGIN
from dtamer.runtime.control.events import Event, Kind, Step, Watcher
from dtamer.runtime.display.statusline import tell
from dtamer.runtime.errors import InputError, command_line, quote, without_secrets
from dtamer.runtime.specs import USUAL_RATE
from dtamer.runtime.storage.files import atomic_write
from dtamer.runtime.storage.runlog import folder
from dtamer.runtime.storage.runlog.format import (
    AGENT,
    END,
    MAX_EVENTS,
    MAX_STEPS,
    NOVELTY,
    RETIRED_AGENT,
    START,
    EventRow,
    Position,
    Row,
    StepRow,
    numbers,
    seen,
)
from dtamer.runtime.storage.runlog.frames import Kept
from dtamer.runtime.storage.runlog.reader import Run
from dtamer.runtime.storage.runlog.writer import Writer
from dtamer.runtime.tasks import BORROWED

# The agent is saved when both have passed. The seconds are real ones, and matter in virtual time.
SAVE_STEPS, SAVE_SECONDS = 600, 2.0
CREDIT_STEPS = 700  # before a press, among which its credit is sought
LEAST_CREDIT = 2  # percent of the most credited step's, for a step to be the first logged


class Recorder(Watcher):
    """Holds a run for writing. Put it first among the watchers.

    It raises once the disk has failed, before a later watcher can acknowledge another press.
    """

    def __init__(
        self,
        path: Path,
        agent: Agent | None,
        position: Position,
        lock: ExitStack,
        settings: dict[str, Any],
    ) -> None:
        self.frames: dict[str, Any] | None = settings.get("frames")  # how they are kept, if at all
        self.settings = settings
        self.path, self.agent, self._lock = path, agent, lock
        self.is_new = False  # made by `create`
        self._writer = Writer(path, position, agent.snapshot() if agent else None)
        self._saved_step = position.steps
        self._logged = settings["agent"]
        self._starts: deque[float] = deque(maxlen=CREDIT_STEPS)  # of the last steps
        self._lost = False  # as logged in this sitting

    @classmethod
    def create(
        cls, path: Path, settings: dict[str, Any], agent: Agent | None, shown: Path | None = None
    ) -> Self:
        """Start a run with an agent, or none. `settings` needs `task` and `actions`.

        It has `from` if the agent has been taught before, and `frames` if those are to be kept.
        The folder `shown`, a copy of its demonstrations, is moved into it.
        """
        described = agent and _describe(agent)
        settings = {"step_seconds": 1 / USUAL_RATE, **settings, "agent": described}
        if agent is not None:
            agent.origin = {key: settings[key] for key in ORIGIN if key in settings}
        folder.create(path, settings | _circumstances() | {"id": uuid.uuid4().hex}, agent, shown)
        recorder = cls(path, agent, Position(), folder.hold(path), settings)
        recorder.is_new = True
        return recorder

    @classmethod
    def reopen(cls, run: Run, rebuild: Callable[[], Agent]) -> Self:
        """Go on with a run. `rebuild` gives its agent, once the run cannot change under us."""
        with folder.hold(run.path) as lock:
            agent = rebuild()
            _check_room(run.end)
            run.verify()
            for leftover in run.path.glob(f".{AGENT}.*.partial"):
                leftover.unlink()
            return cls(run.path, agent, run.end, lock.pop_all(), run.settings)

    @property
    def position(self) -> Position:
        return self._writer.position

    @property
    def error(self) -> Exception | None:
        """Why the run can no longer be written."""
        return self._writer.error

    def receipt(self) -> Callable[[], bool]:
        """Tells, on any thread, whether the events logged so far have reached the disk."""
        events = self.position.events
        return lambda: self._writer.committed.events >= events

    def start(self, t: float, **detail: Any) -> None:
        """Begin a sitting, and with it a game."""
        if agent := self.agent:
            agent.new_episode()
            now = _describe(agent)
            if any(now[key] != self._logged[key] for key in ("learner", "learner_version")):
                detail["agent"] = self._logged = now
                with atomic_write(self.path / RETIRED_AGENT) as copy:
                    copy.write((self.path / AGENT).read_bytes())
        self.add(EventRow(t, START, "dtamer", 0.0, json.dumps(detail | _circumstances())))
        if agent and "agent" in detail:
            self._save(agent)

    def stop(self, t: float, reason: str, **detail: Any) -> None:
        detail = without_secrets({"reason": reason} | detail)
        self._writer.add(EventRow(t, END, "dtamer", 0.0, json.dumps(detail)))

    def add(self, row: Row, frame: Kept | None = None) -> None:
        """Log what the agent has just taken in, with what it made of that."""
        self.poll()
        if self.agent is not None:
            row = self._annotate(row, self.agent)
        writer = self._writer
        steps = writer.position.steps
        _check_room(writer.position)
        writer.add(row, frame)
        if isinstance(row, EventRow) and row.kind in (START, NOVELTY):
            self._lost = bool(row.value)
        if (
            self.agent is not None
            and steps - self._saved_step >= SAVE_STEPS
            and time.perf_counter() - writer.saved_at >= SAVE_SECONDS
            and not writer.saving
        ):
            self._saved_step = steps
            self._save(self.agent)

    def poll(self) -> None:
        if self.error is not None:
            raise self._failure(self.error) from self.error
        if self.frames and self._writer.no_frames:
            self.frames = None
            tell(f"{self._writer.no_frames}, so the run keeps no more frames, but every press.")
        if self._writer.moved:
            rescued = self._writer.rescued or self.path  # which is known once it is closed
            raise InputError(
                f"{self.path} was moved or deleted while it was being written; all of it is now "
                f"in {rescued}: {how_to_go_on(rescued, self.settings)}"
            )

    def on_step(self, step: Step) -> None:
        if step.applied is None:
            return
        frame = Kept.of(step.image, self.frames["crop"]) if self.frames else None
        actions = step.choice.action, step.applied, bool(step.guided), bool(step.choice.exploring)
        outcome = float(step.reward), float(step.score), bool(step.done)
        self.add(StepRow(step.t, seen(step.features, step.sensors), *actions, *outcome), frame)
        self.note_lost(step.t, step.lost)

    def note_lost(self, t: float, lost: bool) -> None:
        """After a step's row, as the agent may be saved with any row."""
        if lost != self._lost:
            self.add(EventRow(t, NOVELTY, "dtamer", float(lost)))

    def on_event(self, event: Event) -> None:
        more = dict(event.detail or {})
        if event.point is not None:
            more["point"] = event.point.tolist()
        detail = json.dumps(more) if more else None
        kind, value = str(event.kind), float(event.value)
        self.add(EventRow(float(event.t), kind, event.source, value, detail))

    def close(self, save: bool) -> None:
        """Wait for the disk, and raise if it has failed.

        Pass `save` only if the agent has taken in exactly what was logged. After an exception it
        may be half a step ahead, and the last save with the log after it is the truer record.
        """
        try:
            if self.agent is not None and (save or self.agent.sees_pixels):
                self._save(self.agent)
        finally:
            self.release()
        self.poll()

    def release(self) -> None:
        """Finish writing and let go of the run, if that has not been done."""
        self._writer.close()
        self._lock.close()

    def discard(self) -> None:
        """Delete a run that `create` made and that is not worth keeping."""
        self.release()
        shutil.rmtree(self._writer.rescued or self.path)

    def _save(self, agent: Agent) -> None:
        snapshot = agent.snapshot()
        self._writer.save(snapshot if self.settings.get("frames") else snapshot.without_views())

    def _annotate(self, row: Row, agent: Agent) -> Row:
        """A step gains the learner's values. A press gains each of the last steps' credit."""
        if isinstance(row, StepRow):
            self._starts.append(row.t)
            return row._replace(predicted=numbers(agent.choice.values))
        if row.kind != Kind.PRESS:
            return row
        starts, detail = np.array(self._starts), json.loads(row.detail or "{}")
        ends = np.append(starts[1:], starts[-1:] + 1 / agent.rate)
        detail = {key: detail[key] for key in detail if key not in ("credit", "expected")}
        if agent.expected is not None:  # in a replay, the row had another learner's
            detail["expected"] = agent.expected
        if (weights := agent.learner.credit(starts, ends, row.t)) is not None:
            percents = (100 * weights / (weights.max(initial=0) or 1)).round().astype(int)
            detail["credit"] = percents[np.logical_or.accumulate(percents >= LEAST_CREDIT)].tolist()
        return row._replace(detail=json.dumps(detail, separators=(",", ":")) if detail else None)

    def _failure(self, error: Exception) -> InputError:
        given, safe = self._writer.position, self._writer.committed
        lost = "but any later steps and presses are lost"
        if given == safe:
            lost = "with every press"
        if self.agent is not None and self.agent.sees_pixels:
            lost += ", and the agent is as at its last save"
        clash = isinstance(error, sqlite3.IntegrityError)
        remedy = "stop the other process that is writing it" if clash else "free some disk space"
        return InputError(
            f"cannot write {self.path} ({folder.why(error)}); "
            f"its first {safe.steps} steps are safe, {lost}: "
            f"{remedy}, then {how_to_go_on(self.path, self.settings)}"
        )


def command_for(settings: dict[str, Any]) -> str:
    """How a command on this run begins."""
    module = settings["agent"]["learner"].rpartition(":")[0]
    return command_line(["dtamer", *["--import", module] * bool(module)])


def how_to_go_on(path: Path, settings: dict[str, Any]) -> str:
    if "study" in settings:
        return "go on with the same dtamer study command"
    if settings["agent"] is None:
        return "start again"
    if settings.get("task_settings", {}).get(BORROWED):
        return f"go on with teach(env, start_from={str(path)!r})"
    return f"go on with {command_for(settings)} train --resume {quote(path)}"


class RunFull(InputError):
    """No more can be logged, now or after resuming."""


def _check_room(position: Position) -> None:
    if position.steps >= MAX_STEPS or position.events >= MAX_EVENTS - 1:  # one is for the stop
        raise RunFull(
            f"a run holds at most {MAX_STEPS:,} steps and {MAX_EVENTS:,} events: start another"
        )


def _describe(agent: Agent) -> dict[str, Any]:
    encoder = {
        "encoder": agent.encoder_name,
        "encoder_sha256": agent.encoder and agent.encoder.sha256,
    }
    return agent.settings | agent.describe_learner() | encoder | {"features": len(agent.features)}


def _circumstances() -> dict[str, Any]:
    versions = {name: version(name) for name in ("dtamer", "numpy", "onnxruntime", "gymnasium")}
    return {
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": versions | {"python": platform.python_version()},
    }
