"""Which task and encoder to teach with, when the user names one or neither."""

import re
from collections.abc import Iterator
from pathlib import Path

from dtamer.runtime.encoder import Encoder, packaged_encoders
from dtamer.runtime.errors import InputError
from dtamer.runtime.runlog.folder import fresh_name
from dtamer.runtime.tasks import DEFAULT_TASK

ENCODERS, RUNS = Path("encoders"), Path("runs")


def default_task(encoder: Encoder | None) -> str:
    """The task of this encoder, or else of the one last exported."""
    encoder = encoder or next(_exported(), None)
    return (encoder and encoder.info["task"]) or DEFAULT_TASK


def default_encoder(task: str) -> Encoder:
    """The last exported for the task, else a packaged one, else the last made for no task."""
    general = None
    for encoder in _exported():
        if encoder.info["task"] == task:
            return encoder
        if encoder.info["task"] is None:
            general = general or encoder
    for encoder in map(Encoder.open, packaged_encoders()):
        if encoder.info["task"] == task:
            return encoder
    if general is None:
        raise InputError(
            f"there is no encoder for {task}: run dtamer pretrain --env {task}, then dtamer export"
        )
    return general


def default_run(task: str) -> Path:
    """A name that is free, such as runs/bowling-3 for ALE/Bowling-v5."""
    words = re.findall(r"\w+", re.sub(r"^.*[/\\]|-v\d+$", "", task).lower())
    return fresh_name(RUNS / ("-".join(words) or "run"))


def _exported() -> Iterator[Encoder]:
    files = [path for path in ENCODERS.glob("[!.]*.onnx") if path.is_file()]
    return map(Encoder.open, sorted(files, key=lambda path: -path.stat().st_mtime_ns))
