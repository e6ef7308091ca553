"""What a run, an agent file or an encoder holds, as plain values."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dtamer.runtime.agent.core import Agent
from dtamer.runtime.control.events import Kind
from dtamer.runtime.control.progress import Progress, Sign
from dtamer.runtime.encoders.encoder import Encoder
from dtamer.runtime.storage import agentfile
from dtamer.runtime.storage.runlog import Run
from dtamer.runtime.storage.runlog.format import StepRow


def describe_run(run: Run) -> dict[str, Any]:
    presses = run.presses()
    standing = [press.value for press in presses if not press.undone]
    events = [row for _, row in run.events() if row.kind in (Kind.IGNORED, Kind.PAUSE)]
    scores = [game.score for game in run.games()]
    lost = run.lost()
    found = {
        "kind": "run",
        "version": run.version,
        "task": run.settings["task"],
        "minutes": round(run.seconds / 60, 6),
        "steps": run.end.steps,
        "presses": len(presses),
        "good": sum(value > 0 for value in standing),
        "bad": sum(value < 0 for value in standing),
        "undone": len(presses) - len(standing),
        "ignored": sum(row.kind == Kind.IGNORED for row in events),
        "pauses": sum(row.kind == Kind.PAUSE and row.value == 1 for row in events),
        "lost_at": [round(start, 3) for start, _ in lost],
        "seconds_lost": round(sum(end - start for start, end in lost), 3),
        "frames_missing": run.missing_frames(),
        "games": len(scores),
        "scores": scores,
    }
    return found | run.settings | found | {"rates": run.rates(), "sittings": run.sittings()}


def signs(run: Run, progress: Progress) -> Iterator[Sign]:
    """Feed it the run's log, and yield its sign at each step."""
    with run.reading():
        for row in run.rows():
            if isinstance(row, StepRow):
                progress.step(row.t, row.guided)
                yield progress.sign
            elif row.kind == Kind.PRESS:
                progress.press(row.t, row.value, json.loads(row.detail or "{}").get("expected"))
            elif row.kind == Kind.UNDO and row.value:
                progress.undo()


def describe_agent(path: Path) -> dict[str, Any]:
    snapshot = agentfile.load_snapshot(path)
    agent = agentfile.open_snapshot(snapshot, Agent, str(path))
    return {
        "kind": "agent",
        "version": snapshot.version,
        "task": (agent.encoder and agent.encoder.info["task"]) or agent.origin.get("task"),
        **agent.spec.describe(),
        "rate": agent.rate,
        **agent.settings,
        "teach_by": agent.teach_by,
        "sensors": agent.sensor_count,
        **agent.describe_learner(),
        "learning": agent.learning,
        "explore": agent.explore,
        "encoder": agent.encoder_name,
        "encoder_sha256": agent.encoder and agent.encoder.sha256,
    }


def describe_encoder(encoder: Encoder) -> dict[str, Any]:
    found = {"kind": "encoder", "bytes": len(encoder.data), "sha256": encoder.sha256}
    return found | encoder.info | found
