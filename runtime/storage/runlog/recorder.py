"""The watcher that logs a run."""

import json
import platform
import shutil
import sqlite3
import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

from dtamer.runtime.agent.core import ORIGIN, Agent
from dtamer.runtime.control.events import Event, Step, Watcher
from dtamer.runtime.errors import InputError
from dtamer.runtime.specs import USUAL_RATE
from dtamer.runtime.storage.runlog import folder
from dtamer.runtime.storage.runlog.format import (
    AGENT,
    MAX_EVENTS,
    MAX_STEPS,
    START,
    STOP,
    EventRow,
    Position,
    Row,
    StepRow,
    seen,
)
from dtamer.runtime.storage.runlog.frames import Kept
from dtamer.runtime.storage.runlog.reader import Run
from dtamer.runtime.storage.runlog.writer import Writer

# The agent is saved when both have passed. The seconds are real ones, and matter in virtual time.
SAVE_STEPS, SAVE_SECONDS = 600, 2.0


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
        self._frames: dict[str, Any] | None = settings.get("frames")
        self.path, self.agent, self._lock = path, agent, lock
        self.is_new = False  # made by `create`
        self._writer = Writer(path, position, agent.snapshot() if agent else None)
        self._saved_step = position.steps

    @classmethod
    def create(cls, path: Path, settings: dict[str, Any], agent: Agent | None) -> Self:
        """Start a run with an agent, or none. `settings` needs `task` and `actions`.

        It has `from` if the agent has been taught before, and `frames` if those are to be kept.
        """
        described = agent and {
            **agent.settings,
            **{key: value for key, value in agent.policy.describe().items() if key != "sensors"},
            "encoder": agent.encoder_name,
            "encoder_sha256": agent.encoder and agent.encoder.sha256,
            "features": len(agent.features),
        }
        settings = {"step_seconds": 1 / USUAL_RATE, **settings, "agent": described}
        if agent is not None:
            agent.origin = {key: settings[key] for key in ORIGIN if key in settings}
        folder.create(path, settings | _circumstances() | {"id": uuid.uuid4().hex}, agent)
        recorder = cls(path, agent, Position(), folder.hold(path), settings)
        recorder.is_new = True
        return recorder

    @classmethod
    def reopen(cls, run: Run) -> Self:
        """Go on with a run. `run` is brought up to date, as it now cannot change under us."""
        lock = folder.hold(run.path)
        try:
            agent = run.agent(Agent)
            _check_room(run.end)
            run.verify()
            for leftover in run.path.glob(f".{AGENT}.*.partial"):
                leftover.unlink()
        except BaseException:
            lock.close()
            raise
        return cls(run.path, agent, run.end, lock, run.settings)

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
        if self.agent is not None:
            self.agent.new_episode()
        self.add(EventRow(t, START, "dtamer", 0.0, json.dumps(detail | _circumstances())))

    def stop(self, t: float, reason: str, **detail: Any) -> None:
        self._writer.add(EventRow(t, STOP, "dtamer", 0.0, json.dumps({"reason": reason} | detail)))

    def add(self, row: Row, frame: Kept | None = None) -> None:
        """Log what the agent has just taken in."""
        self.poll()
        writer = self._writer
        steps = writer.position.steps
        _check_room(writer.position)
        writer.add(row, frame)
        if (
            self.agent is not None
            and steps - self._saved_step >= SAVE_STEPS
            and time.monotonic() - writer.saved_at >= SAVE_SECONDS
            and not writer.saving
        ):
            self._saved_step = steps
            writer.save(self.agent.snapshot())

    def poll(self) -> None:
        if self.error is not None:
            raise self._failure(self.error) from self.error
        if self._writer.moved:
            raise InputError(
                f"{self.path} was moved or deleted while it was being written; all of it is now "
                f"in {self._writer.rescued}: go on from there with dtamer train --resume"
            )

    def on_step(self, step: Step) -> None:
        if step.applied is None:
            return
        frame = Kept.of(step.image, self._frames["crop"]) if self._frames else None
        actions = step.choice.action, step.applied, bool(step.guided), bool(step.choice.exploring)
        outcome = float(step.reward), float(step.score), bool(step.done)
        self.add(StepRow(step.t, seen(step.features, step.sensors), *actions, *outcome), frame)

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
                self._writer.save(self.agent.snapshot())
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
            f"{remedy}, then go on with dtamer train --resume"
        )


class RunFull(InputError):
    """No more can be logged, now or after resuming."""


def _check_room(position: Position) -> None:
    if position.steps >= MAX_STEPS or position.events >= MAX_EVENTS - 1:  # one is for the stop
        raise RunFull(
            f"a run holds at most {MAX_STEPS:,} steps and {MAX_EVENTS:,} events: start another"
        )


def _circumstances() -> dict[str, Any]:
    versions = {name: version(name) for name in ("dtamer", "numpy", "onnxruntime", "gymnasium")}
    return {
        "date": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": versions | {"python": platform.python_version()},
    }
