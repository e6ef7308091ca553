"""What kind of picture the frames are: drawn or photographed, fixed or moving, plain or busy."""

import math
from itertools import count
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d

from dtamer.runtime.encoders.preprocess import SIZE, sample
from dtamer.trainer.data.collect import Footage
from dtamer.trainer.encoders.default.settings import Settings

_SAMPLES = 100  # frames, or runs of them
_RUN = 8  # frames, within which a moving view has changed
_GRID = 8  # cells along each side
_LIT = 80  # the mean grey level that dimmer frames are brought to
_TILE = 16  # pixels; the backbone's input is a whole number of these
_ABOVE_NOISE = 1.5  # times a cell's change when it is at its calmest
_LEAST_CHANGE = 0.002  # in squared log intensity


class View(NamedTuple):
    grey: bool
    drawn: bool  # in a few exact colours, as a game is
    moves: bool
    busy: bool  # a photograph in which too much changes for places to tell it all
    size: tuple[int, int]  # of the encoder's input


def survey(footage: Footage, settings: Settings) -> View:
    starts = np.linspace(0, len(footage.frames) - _RUN, _SAMPLES, dtype=int)
    first, second, last = (
        torch.from_numpy(footage.frames[starts + lag]) for lag in (0, 1, _RUN - 1)
    )
    grey = bool((first == first[..., :1]).all())
    drawn = _is_drawn(first, settings.greys if grey else settings.inks, settings)

    def change(before: Tensor, after: Tensor) -> Tensor:
        """The median change of a frame is taken off, so that exposure is not change."""
        difference = ((after + settings.dark) / (before + settings.dark)).log()
        return difference - difference.flatten(1, 2).median(1).values[:, None, None]

    noise, moved = (
        adaptive_avg_pool2d(change(first, each).square().mean(-1), _GRID) for each in (second, last)
    )
    changed = moved > _ABOVE_NOISE * noise.quantile(0.1, dim=0) + _LEAST_CHANGE
    moves = bool(changed.float().mean((1, 2)).quantile(0.75) > settings.moving_view)
    # A pixel is unusual in the same way as its neighbour. Noise is as often the opposite.
    lit = first * max(_LIT / (float(first.float().mean()) + 1), 1)
    away = change(lit.median(0).values, lit)
    twice = (away * away.roll(1, 2)).mean(-1)
    unusual = (twice.sign() * (twice.abs() > settings.unusual**2)).mean()
    busy = not drawn and bool(unusual > settings.busy)
    return View(grey, drawn, moves, busy, input_size(footage, moves, busy, settings))


def _is_drawn(frames: Tensor, inks: int, settings: Settings) -> bool:
    """A drawing has few colours, or large flat areas. So has a dim photograph, but all alike."""
    packed = (frames.int() << torch.tensor([0, 8, 16])).sum(-1)
    colours, counts = packed.unique(return_counts=True)
    commonest = counts.argsort(descending=True)[:inks]
    channels = colours[commonest, None] >> torch.tensor([0, 8, 16]) & 255
    few = counts[commonest].sum() > settings.drawn * counts.sum()
    flat = (packed == packed.roll(1, 2)).float().mean() > settings.flat
    return bool((few | flat) & ((channels.amax(0) - channels.amin(0)).max() > settings.ink_range))


def input_size(footage: Footage, moves: bool, busy: bool, settings: Settings) -> tuple[int, int]:
    """For the backbone, a set area. Of a moving view, in which far things are small, all there is.

    Of a fixed view, every nth row and column, for the least n that leaves few enough pixels.
    """
    kept = footage.frames.shape[1], footage.frames.shape[2]
    height, width = footage.frame_shape or kept
    top, bottom, left, right = footage.crop or (0, height, 0, width)
    height, width = bottom - top, right - left
    if busy:
        scale = math.sqrt(settings.scene_pixels / (height * width)) / _TILE
        rows, columns = (min(max(round(side * scale), 2) * _TILE, SIZE) for side in (height, width))
        return rows, columns
    if moves:
        return kept
    for step in count(math.ceil(max(height, width) / SIZE)):
        size = math.ceil(height / step), math.ceil(width / step)
        if size[0] * size[1] <= settings.pixels:
            break
    return size


def spread_runs(footage: Footage, most: int, length: int) -> NDArray[np.int64]:
    """The numbers of `most` frames at most, in evenly spread rows of consecutive ones."""
    total = len(footage.frames)
    starts = np.linspace(0, total - length, min(total, most) // length, dtype=int)
    return starts[:, None] + np.arange(length)


def prepare(footage: Footage, which: NDArray[np.int64], size: tuple[int, int]) -> Tensor:
    """These frames as the runtime will give them to the encoder."""
    return torch.from_numpy(np.stack([sample(footage.frames[index], size) for index in which]))


def planes_of(footage: Footage, which: NDArray[np.int64], size: tuple[int, int]) -> Tensor:
    return prepare(footage, which, size).permute(0, 3, 1, 2).contiguous().float()
