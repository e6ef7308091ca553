"""`dtamer pretrain` and `dtamer export` in one step, for a task that is about to be taught."""

from collections.abc import Callable
from pathlib import Path
from time import monotonic

from dtamer.runtime.activities.defaults import CHECKPOINTS, ENCODERS, short_name
from dtamer.runtime.storage.files import free_name
from dtamer.runtime.tasks import BORROWED
from dtamer.runtime.tasks.interface import Task
from dtamer.trainer.encoders.pretrain import play, pretrain
from dtamer.trainer.export.encoder import export

ARCH, SECONDS = "places", 60.0


def make_encoder(task: Task, seed: int, say: Callable[[str], object]) -> Path:
    """The task is left observing the picture, with its next game the first of `seed`."""
    began, name = monotonic(), short_name(task.name)
    task.select("image")
    footage = play(task, ARCH, SECONDS, seed)
    task.reseed(seed)
    made = {"command": "dtamer train", BORROWED: BORROWED in task.settings}
    with free_name(CHECKPOINTS / f"{name}.pt") as path, free_name(ENCODERS / f"{name}.onnx") as out:
        trained = pretrain(footage, ARCH, SECONDS, began, seed, path, made)
        export(trained.checkpoint, out)
    say(f"Wrote {out}, which later runs will take, and what it follows to {trained.picture}.")
    if trained.warning:
        say(trained.warning)
    return out
