"""Frames to pretrain on, gathered under a random policy."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from dtamer.runtime.agent.actor import RandomActor
from dtamer.runtime.encoders.appearance import describe_appearance
from dtamer.runtime.encoders.preprocess import preprocess, reduce, sample
from dtamer.runtime.errors import InputError
from dtamer.runtime.specs import Action, Crop, DiscreteActions, Frame, check_crop, check_frame
from dtamer.runtime.storage.recording import NEVER_CHANGE, Origin
from dtamer.runtime.tasks.interface import Task

Prepare = Callable[[Frame], Frame]  # a cropped, reduced frame to an encoder's input
MIN_FRAMES = 100
DESCRIBED = 3000  # frames, at most, whose appearance an encoder records


@dataclass(frozen=True)
class Footage:
    """Prepared frames in the order in which they were seen, the parts of an Origin, and actions."""

    frames: Frame
    clips: NDArray[np.int64]  # each frame's clip, ascending; motion is unbroken within a clip
    task: str | None
    frame_shape: tuple[int, int] | None = None
    crop: Crop | None = None
    options: dict[str, Any] | None = None
    teach_by: str | None = None
    actions: NDArray[np.float32] | None = None  # taken after each frame: one-hot, or from −1 to 1

    def check(self) -> None:
        if (total := len(self.frames)) < MIN_FRAMES:
            raise InputError(
                f"there are only {total} frames: pretraining needs {MIN_FRAMES} or more"
            )
        if all(np.array_equal(frame, self.frames[0]) for frame in self.frames):
            raise InputError(f"the frames never change: {NEVER_CHANGE}")

    def describe(self, size: tuple[int, int] | None) -> dict[str, Any]:
        """What an encoder's metadata says of its frames, with their appearance at any `size`."""
        info = {name: getattr(self, name) for name in Origin._fields}
        info["options"] = self.options or {}
        if size:
            spread = self.frames[:: math.ceil(len(self.frames) / DESCRIBED)]
            info["appearance"] = describe_appearance(sample(frame, size) for frame in spread)
        return info


class InColour:
    """Prepares frames as RGB, all at the size of the first."""

    def __init__(self) -> None:
        self._size: tuple[int, int] | None = None

    def __call__(self, frame: Frame) -> Frame:
        self._size = self._size or (frame.shape[0], frame.shape[1])
        return frame if frame.shape == (*self._size, 3) else sample(frame, self._size)


def random_play(task: Task, seed: int) -> Iterator[tuple[Frame, int, Action]]:
    """Yield each frame with the number of its game and the action taken on it, for ever."""
    game, actor = 0, RandomActor(task.spec.actions, seed, task.spec.pace.rate)
    task.reset()
    while True:
        frame = check_frame(task.observe())
        yield frame, game, (action := actor.act(frame, 0.0))
        if task.apply(action).done:
            task.reset()
            game += 1


def collect(
    task: Task, count: int, seed: int, prepare: Prepare = preprocess, seconds: float = math.inf
) -> Footage:
    """`count` frames, or as many as a slow task gives in `seconds`, if those are enough."""
    if task.spec.robot:
        raise InputError(
            f"{task.name} is a robot: run dtamer record --env {task.name} on it, "
            "then dtamer pretrain --frames DIR"
        )
    crop, clips = task.spec.observation.crop, np.empty(count, np.int64)
    actions: list[Any] = []
    play, deadline = islice(random_play(task, seed), count), perf_counter() + seconds
    for index, (frame, game, action) in enumerate(tqdm(play, "Collecting", count, disable=None)):
        prepared = prepare(reduce(frame, crop and check_crop(crop, frame.shape)))
        if not index:
            frames = np.empty((count, *prepared.shape), np.uint8)
        frames[index], clips[index] = prepared, game
        actions.append(action)
        if index >= 2 * MIN_FRAMES and perf_counter() > deadline:
            frames, clips = frames[: index + 1], clips[: index + 1]
            break
    shape = frame.shape[0], frame.shape[1]
    if isinstance(spec := task.spec.actions, DiscreteActions):
        taken = np.eye(len(spec.names), dtype=np.float32)[actions]
    else:
        taken = spec.to_unit(np.array(actions))
    origin = Origin(task.name, shape, crop, task.options.given(), task.spec.teach_by)
    return Footage(frames, clips, *origin, taken)
