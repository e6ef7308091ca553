"""Which task and encoder to teach with, when the user names one or neither."""

import re
from collections.abc import Iterator
from pathlib import Path

from dtamer.runtime.encoders.encoder import Encoder, packaged_encoders
from dtamer.runtime.errors import InputError
from dtamer.runtime.storage.runlog.folder import fresh_name
from dtamer.runtime.tasks import DEFAULT_TASK
from dtamer.runtime.tasks.factory import is_factory, split

ENCODERS, RECORDINGS, RUNS = Path("encoders"), Path("recordings"), Path("runs")


def default_task(encoder: Encoder | None) -> str:
    """The task of this encoder, or else of the one last exported."""
    encoder = encoder or next(_exported(), None)
    return (encoder and encoder.info["task"]) or DEFAULT_TASK


def default_encoder(task: str) -> Encoder:
    """The last exported for the task, else a packaged one, else the last that suits it."""
    general = None
    for encoder in _exported():
        if encoder.info["task"] == task:
            return encoder
        if suits(encoder, task):
            general = general or encoder
    for encoder in map(Encoder.open, packaged_encoders()):
        if encoder.info["task"] == task:
            return encoder
    if general is None:
        raise InputError(f"there is no encoder for {task}: {how_to_make(task)}")
    return general


def suits(encoder: Encoder, task: str) -> bool:
    """A robot's file has no lasting name: it is moved, copied and renamed, on the same camera."""
    made_for = encoder.info["task"]
    return made_for in (None, task) or (is_factory(made_for) and is_factory(task))


def how_to_make(task: str) -> str:
    if is_factory(task):
        return f"run dtamer record --env {task}, dtamer pretrain --frames DIR, then dtamer export"
    return f"run dtamer pretrain --env {task}, then dtamer export"


def default_run(task: str) -> Path:
    """A name that is free, such as runs/bowling-3 for ALE/Bowling-v5."""
    return fresh_name(RUNS / short_name(task))


def default_recording(task: str) -> Path:
    return fresh_name(RECORDINGS / short_name(task))


def short_name(task: str) -> str:
    name = split(task)[0].stem if is_factory(task) else re.sub(r"^.*[/\\]|-v\d+$", "", task)
    return "-".join(re.findall(r"\w+", name.lower())) or "task"


def _exported() -> Iterator[Encoder]:
    files = [path for path in ENCODERS.glob("[!.]*.onnx") if path.is_file()]
    return map(Encoder.open, sorted(files, key=lambda path: -path.stat().st_mtime_ns))
