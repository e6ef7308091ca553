"""`dtamer pretrain` and `dtamer export` in one step, for a task that is about to be taught."""

from collections.abc import Callable
from pathlib import Path
from time import monotonic

from dtamer.runtime.activities.defaults import CHECKPOINTS, ENCODERS, short_name
from dtamer.runtime.storage.files import free_name
from dtamer.runtime.tasks import BORROWED
from dtamer.runtime.tasks.interface import Task
from dtamer.trainer.data.collect import FRAMES_A_MINUTE, InColour, collect
from dtamer.trainer.encoders.places.model import PlacesAutoencoder
from dtamer.trainer.encoders.places.picture import draw_places
from dtamer.trainer.encoders.places.pretrain import pretrain_places, warning
from dtamer.trainer.export.encoder import export

SECONDS = 60.0


def make_encoder(task: Task, seed: int, say: Callable[[str], object]) -> Path:
    """The task is left observing the picture, with its next game the first of `seed`."""
    deadline, name = monotonic() + SECONDS, short_name(task.name)
    task.select("image")
    footage = collect(task, FRAMES_A_MINUTE, seed, InColour(), SECONDS / 2)
    task.reseed(seed)
    with free_name(CHECKPOINTS / f"{name}.pt") as path, free_name(ENCODERS / f"{name}.onnx") as out:
        made = {"command": "dtamer train", BORROWED: BORROWED in task.settings}
        seconds = max(deadline - monotonic(), SECONDS / 2)
        checkpoint = pretrain_places(footage, seconds, seed, path, made, keep_interrupted=False)
        assert isinstance(checkpoint.model, PlacesAutoencoder)
        picture = path.with_name(f"{path.name}.png")
        draw_places(checkpoint.model, checkpoint.examples[1::2], picture)
        export(checkpoint, out)
    say(f"Wrote {out}, which later runs will take, and what it follows to {picture}.")
    if text := warning(checkpoint):
        say(text)
    return out
