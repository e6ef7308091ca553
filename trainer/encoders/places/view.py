"""Whether the camera moves, and how many pixels to look at."""

import math
from itertools import count

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d

from dtamer.runtime.encoders.preprocess import SIZE, sample
from dtamer.trainer.data.collect import Footage
from dtamer.trainer.encoders.places.palette import colour_space
from dtamer.trainer.encoders.places.settings import Settings

_PAIRS = 100  # of frames, compared
_GRID = 8  # cells along each side
_ABOVE_NOISE = 1.5  # times a cell's change when it is at its calmest
_LEAST_CHANGE = 0.05  # a squared colour distance


def view_moves(frames: NDArray[np.uint8], settings: Settings) -> bool:
    """Whether much of the picture changes within a run, by more than noise does.

    The median change of a frame is taken off first, so that exposure is not movement.
    """
    starts = np.linspace(0, len(frames) - settings.run, _PAIRS, dtype=int)
    first, second, last = (
        colour_space(torch.from_numpy(frames[starts + lag]).float(), settings)
        for lag in (0, 1, settings.run - 1)
    )

    def change(later: Tensor) -> Tensor:
        difference = later - first
        difference -= difference.flatten(1, 2).median(1).values[:, None, None]
        return adaptive_avg_pool2d(difference.square().sum(-1), _GRID)

    noise = change(second).quantile(0.1, dim=0)
    changed = (change(last) > _ABOVE_NOISE * noise + _LEAST_CHANGE).float().mean((1, 2))
    return bool(changed.quantile(0.75) > settings.moving_view)


def input_size(footage: Footage, moves: bool, settings: Settings) -> tuple[int, int]:
    """All that there is of a moving view, in which far things are small.

    Of a fixed view, every nth row and column, for the least n that leaves few enough pixels.
    """
    kept = footage.frames.shape[1], footage.frames.shape[2]
    if moves:
        return kept
    height, width = footage.frame_shape or kept
    top, bottom, left, right = footage.crop or (0, height, 0, width)
    for step in count(math.ceil(max(bottom - top, right - left) / SIZE)):
        size = math.ceil((bottom - top) / step), math.ceil((right - left) / step)
        if size[0] * size[1] <= settings.pixels:
            break
    return size


def prepare(frames: NDArray[np.uint8], which: NDArray[np.int64], size: tuple[int, int]) -> Tensor:
    """These frames as the runtime will give them to the encoder."""
    prepared = np.empty((len(which), *size, 3), np.uint8)
    for row, index in enumerate(which):
        prepared[row] = sample(frames[index], size)
    return torch.from_numpy(prepared)
