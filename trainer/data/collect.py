"""Frames to pretrain on, gathered under a random policy."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from dtamer.runtime.agent.actor import RandomActor
from dtamer.runtime.encoders.preprocess import SIZE, Crop, Frame, check_frame, preprocess
from dtamer.runtime.errors import InputError
from dtamer.runtime.tasks import is_robot
from dtamer.runtime.tasks.interface import Task


@dataclass(frozen=True)
class Footage:
    """Preprocessed frames in the order in which they were seen."""

    frames: Frame  # N×160×160
    clips: NDArray[np.int64]  # each frame's clip, ascending; motion is unbroken within a clip
    task: str | None
    frame_shape: tuple[int, int] | None = None
    crop: Crop | None = None


def random_play(task: Task, seed: int) -> Iterator[tuple[Frame, int]]:
    """Yield each frame with the number of its game, for ever."""
    game, actor = 0, RandomActor(task.actions, seed)
    task.reset()
    while True:
        yield (frame := task.observe()), game
        if task.apply(actor.act(frame, 0.0)).done:
            task.reset()
            game += 1


def collect(task: Task, count: int, seed: int) -> Footage:
    if is_robot(task):
        raise InputError(
            f"{task.name} is a robot: run dtamer record --env {task.name} on it, "
            "then dtamer pretrain --frames DIR"
        )
    frames, clips = np.empty((count, SIZE, SIZE), np.uint8), np.empty(count, np.int64)
    play = islice(random_play(task, seed), count)
    for index, (frame, game) in enumerate(tqdm(play, "Collecting", count, disable=None)):
        check_frame(frame)
        frames[index], clips[index] = preprocess(frame, task.crop), game
    return Footage(frames, clips, task.name, (frame.shape[0], frame.shape[1]), task.crop)
