"""Pretraining of any architecture: from a task to footage, and from footage to a checkpoint."""

from collections.abc import Callable
from pathlib import Path
from threading import Event
from time import perf_counter
from typing import Any, NamedTuple

from PIL.Image import Image

from dtamer.runtime.activities.trust import check_named
from dtamer.runtime.encoders.preprocess import preprocess
from dtamer.runtime.errors import InputError
from dtamer.runtime.storage.files import atomic_write
from dtamer.runtime.tasks.interface import Task
from dtamer.runtime.tasks.options import Options
from dtamer.trainer.data.collect import MIN_FRAMES, Footage, InColour, Prepare, collect
from dtamer.trainer.encoders import paper
from dtamer.trainer.encoders.autoencoder import Autoencoder
from dtamer.trainer.encoders.checkpoint import Checkpoint, load_checkpoint
from dtamer.trainer.encoders.default import pretrain as default
from dtamer.trainer.encoders.default.picture import draw_attention

FRAMES_A_MINUTE = 10_000  # that are collected for each minute of pretraining


class Architecture(NamedTuple):
    preparer: Callable[[], Prepare]
    most_frames: int  # that are collected, which take about 1 GB
    train: Callable[..., Checkpoint]
    draw: Callable[[Checkpoint], Image]
    assess: Callable[[Checkpoint], tuple[str, str | None]]  # a summary, and any warning


ARCHITECTURES = {
    "places": Architecture(
        InColour, 12_000, default.pretrain_default, draw_attention, default.assess
    ),
    "paper": Architecture(
        lambda: preprocess, 40_000, paper.pretrain_paper, paper.draw_reconstructions, paper.assess
    ),
}


class Trained(NamedTuple):
    checkpoint: Checkpoint
    picture: Path
    summary: str
    warning: str | None


def play(task: Task, arch: str, seconds: float, seed: int) -> Footage:
    """Random play for pretraining of this length, of which it takes half at most."""
    own = ARCHITECTURES[arch]
    count = min(max(round(seconds / 60 * FRAMES_A_MINUTE), 2 * MIN_FRAMES), own.most_frames)
    return collect(task, count, seed, own.preparer(), seconds / 2)


def go_on_from(
    path: Path, arch: str, env: str | None, has_frames: bool, typed: Options
) -> tuple[Checkpoint, str | None, Options]:
    """A checkpoint to train further, with its task and flags, except where others are given."""
    start = load_checkpoint(path)
    if not isinstance(start.model, Autoencoder):
        raise InputError(
            f"{path} is of --arch {start.model.arch}, which is fitted in one go: "
            "pretrain again without --from, with more frames or --minutes"
        )
    if arch != start.model.arch:
        raise InputError(f"{path} is of --arch {start.model.arch}: leave out --arch {arch}")
    task, saved = start.info["task"], Options.read(start.info.get("options", {}))
    if has_frames:  # a recording is cropped already, and loose frames have no task
        return start, None, typed if task else typed.over(Options(crop=start.info["crop"]))
    if not (env or task):
        raise InputError(f"{path} was made from your own frames: give those, or more, as --frames")
    if env not in (None, task):
        return start, env, typed
    check_named(None if env else task, saved.env_args, typed.env_args)
    return start, task, typed.over(saved)


def pretrain(
    footage: Footage,
    arch: str,
    seconds: float,
    began: float,
    seed: int,
    out: Path,
    made: dict[str, Any],
    stop: Event | None = None,
    **options: Any,
) -> Trained:
    """Write a checkpoint, and beside it a picture of what it sees.

    The seconds count from `began`, but training gets half of them at least, unless `stop` is set.
    `options` are the architecture's own.
    """
    footage.check()
    own, picture = ARCHITECTURES[arch], out.with_name(f"{out.name}.png")
    left = max(began + seconds - perf_counter(), seconds / 2)
    made = made | {"seed": seed, "frames": len(footage.frames)}
    checkpoint = own.train(footage, left, seed, out, made, stop, **options)
    with atomic_write(picture) as file:
        own.draw(checkpoint).save(file, "PNG")
    return Trained(checkpoint, picture, *own.assess(checkpoint))
