"""Frames to pretrain on, gathered under a random policy."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from dtamer.runtime.agent.actor import RandomActor
from dtamer.runtime.encoders.preprocess import preprocess, reduce
from dtamer.runtime.errors import InputError
from dtamer.runtime.specs import Crop, Frame, check_crop, check_frame
from dtamer.runtime.tasks.interface import Task

Prepare = Callable[[Frame], Frame]  # a cropped, reduced frame to an encoder's input


@dataclass(frozen=True)
class Footage:
    """Prepared frames in the order in which they were seen, and then the parts of an Origin."""

    frames: Frame
    clips: NDArray[np.int64]  # each frame's clip, ascending; motion is unbroken within a clip
    task: str | None
    frame_shape: tuple[int, int] | None = None
    crop: Crop | None = None
    options: dict[str, Any] | None = None


def random_play(task: Task, seed: int) -> Iterator[tuple[Frame, int]]:
    """Yield each frame with the number of its game, for ever."""
    game, actor = 0, RandomActor(task.spec.actions, seed, task.spec.pace.rate)
    task.reset()
    while True:
        yield (frame := check_frame(task.observe())), game
        if task.apply(actor.act(frame, 0.0)).done:
            task.reset()
            game += 1


def collect(task: Task, count: int, seed: int, prepare: Prepare = preprocess) -> Footage:
    if task.spec.robot:
        raise InputError(
            f"{task.name} is a robot: run dtamer record --env {task.name} on it, "
            "then dtamer pretrain --frames DIR"
        )
    crop, clips = task.spec.observation.crop, np.empty(count, np.int64)
    play = islice(random_play(task, seed), count)
    for index, (frame, game) in enumerate(tqdm(play, "Collecting", count, disable=None)):
        prepared = prepare(reduce(frame, crop and check_crop(crop, frame.shape)))
        if not index:
            frames = np.empty((count, *prepared.shape), np.uint8)
        frames[index], clips[index] = prepared, game
    shape = frame.shape[0], frame.shape[1]
    return Footage(frames, clips, task.name, shape, crop, task.options.given())
