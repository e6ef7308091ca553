"""Frames to pretrain on, gathered under a random policy."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from dtamer.runtime.preprocess import SIZE, Crop, Frame, check_frame, preprocess
from dtamer.runtime.tasks.interface import Task

MEAN_HOLD = 12  # steps; a fresh action at each step only jitters about the start


@dataclass(frozen=True)
class Footage:
    """Preprocessed frames in the order in which they were seen."""

    frames: Frame  # N×160×160
    clips: NDArray[np.int64]  # each frame's clip, ascending; motion is unbroken within a clip
    task: str | None
    frame_shape: tuple[int, int] | None = None
    crop: Crop | None = None


def random_play(task: Task, rng: np.random.Generator) -> Iterator[tuple[Frame, int]]:
    """Yield each frame with the number of its game, for ever."""
    game = action = 0
    task.reset()
    while True:
        yield task.observe(), game
        if rng.random() < 1 / MEAN_HOLD:
            action = int(rng.integers(len(task.actions)))
        if task.apply(action).done:
            task.reset()
            game += 1


def collect(task: Task, count: int, seed: int) -> Footage:
    frames, clips = np.empty((count, SIZE, SIZE), np.uint8), np.empty(count, np.int64)
    play = islice(random_play(task, np.random.default_rng(seed)), count)
    for index, (frame, game) in enumerate(tqdm(play, "Collecting", count, disable=None)):
        check_frame(frame)
        frames[index], clips[index] = preprocess(frame, task.crop), game
    return Footage(frames, clips, task.name, (frame.shape[0], frame.shape[1]), task.crop)
