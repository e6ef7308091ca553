"""`dtamer pretrain` and `dtamer export` in one step, for a task that is about to be taught."""

from collections.abc import Callable
from pathlib import Path
from time import perf_counter

from dtamer.runtime.activities.folders import CHECKPOINTS, ENCODERS, short_name
from dtamer.runtime.errors import InputError
from dtamer.runtime.storage.files import free_name
from dtamer.runtime.tasks import BORROWED
from dtamer.runtime.tasks.interface import Task
from dtamer.trainer.data.frames import read_frames
from dtamer.trainer.encoders.pretrain import ARCHITECTURES, play, pretrain
from dtamer.trainer.export.encoder import export

ARCH, SECONDS = "places", 120.0


def make_encoder(
    task: Task, seed: int, say: Callable[[str], object], recording: Path | None, keep: bool
) -> Path | None:
    """From a robot's recording or demonstrations, or else random play. It says why if it fails.

    A game is left observing the picture, with its next game the first of `seed`.
    Unless it is to `keep` frames, the checkpoint and its picture are deleted, as they hold some.
    """
    began, name = perf_counter(), short_name(task.name)
    say(f"Pretraining an encoder on {recording or 'random play'} takes a minute or two.")
    if recording:
        prepare, size = ARCHITECTURES[ARCH].preparer(), task.show().shape[:2]
        footage = read_frames(recording, CHECKPOINTS, prepare, task.options.crop, size=size).footage
    else:
        task.select("image")
        footage = play(task, ARCH, SECONDS, seed)
        task.reseed(seed)
        footage.check()  # no encoder could serve a game that draws nothing
    made = {"command": "dtamer train", BORROWED: BORROWED in task.settings}
    with free_name(CHECKPOINTS / f"{name}.pt") as path, free_name(ENCODERS / f"{name}.onnx") as out:
        try:
            trained = pretrain(footage, ARCH, SECONDS, began, seed, path, made)
            export(trained.checkpoint, out)
        except InputError as error:
            say(f"Pretraining failed: {error}")
            return None
        finally:
            for file in () if keep else (path, path.with_name(f"{path.name}.png")):
                file.unlink(missing_ok=True)
    say(trained.summary)
    picture = f", and what it sees to {trained.picture}" * keep
    say(f"Wrote {out}, which later runs will take{picture}.")
    if trained.warning:
        say(trained.warning)
    return out
