"""Which task and encoder to teach with, when the user names one or neither."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from dtamer.runtime.encoders.encoder import FORMER, Encoder, packaged_encoders
from dtamer.runtime.errors import command_line
from dtamer.runtime.storage.files import newest_first
from dtamer.runtime.storage.runlog.folder import fresh_name
from dtamer.runtime.tasks import BORROWED, DEFAULT_TASK
from dtamer.runtime.tasks.factory import is_factory, split
from dtamer.runtime.tasks.interface import Task
from dtamer.runtime.tasks.options import Options

ENCODERS, RECORDINGS, RUNS = Path("encoders"), Path("recordings"), Path("runs")
CHECKPOINTS, POLICIES = Path("checkpoints"), Path("policies")


def default_task(encoder: Encoder | None, options: Options) -> tuple[str, Options]:
    """The task of this encoder, or else of the one last exported, opened as it was then."""
    named = (each for each in _exported() if not each.info.get("made", {}).get(BORROWED))
    encoder = encoder or next(named, None)
    if encoder is None or not encoder.info["task"]:
        return DEFAULT_TASK, options
    saved = Options.read(encoder.info.get("options", {}))
    return encoder.info["task"], options.over(replace(saved, observe=None, crop=None, picture=None))


def default_encoder(task: str, borrow: bool = True) -> Encoder | None:
    """The last exported for the task, else a packaged one, else the last that suits it.

    Unless it may `borrow`, that is not one which was made for a task of another name.
    """
    general = None
    for encoder in _exported():
        if encoder.info["task"] == task:
            return encoder
        if suits(encoder, task) and (borrow or _is_namesake(encoder.info["task"] or task, task)):
            general = general or encoder
    packaged = (Encoder.open(name) for name in packaged_encoders() if name not in FORMER.values())
    return next((encoder for encoder in packaged if encoder.info["task"] == task), general)


def suits(encoder: Encoder, task: str) -> bool:
    """A robot's file has no lasting name: it is moved, copied and renamed, on the same camera."""
    made_for = encoder.info["task"]
    return made_for in (None, task) or (is_factory(made_for) and is_factory(task))


def how_to_make(task: Task) -> str:
    options = replace(task.options, observe=None, between_games=None)
    flags = command_line(["--env", task.name, *options.as_flags()])
    if task.spec.robot:
        return f"run dtamer record {flags}, dtamer pretrain --frames DIR, then dtamer export"
    return f"run dtamer pretrain {flags}, then dtamer export"


def default_run(task: str) -> Path:
    """A name that is free, such as runs/bowling-3 for ALE/Bowling-v5."""
    return fresh_name(RUNS / short_name(task))


def default_recording(task: str) -> Path:
    return fresh_name(RECORDINGS / short_name(task))


def short_name(task: str) -> str:
    name = split(task)[0].stem if is_factory(task) else re.sub(r"^.*[/\\]|-v\d+$", "", task)
    return "-".join(re.findall(r"\w+", name.lower())) or "task"


def _is_namesake(one: str, other: str) -> bool:
    """Wherever their files are."""
    return Path(one).name == Path(other).name


def _exported() -> Iterator[Encoder]:
    return map(Encoder.open, newest_first(ENCODERS, ".onnx"))
