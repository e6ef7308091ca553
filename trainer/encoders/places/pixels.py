"""Foreground pixels as a list. They are few, so all that follows works on it, not on frames."""

from typing import NamedTuple

import torch
from torch import Tensor

_CHUNK = 50  # frames at a time, which stay in the cache


class Pixels(NamedTuple):
    """One entry in each tensor for each pixel, in the order of their frames."""

    frame: Tensor
    colour: Tensor
    y: Tensor
    x: Tensor
    mass: Tensor  # the number of pixels that it stands for

    def take(self, which: Tensor) -> "Pixels":
        return Pixels(*(field[which] for field in self))

    def look_up(self, table: Tensor) -> Tensor:
        """Each pixel's entry in a C×H×W table."""
        return table[self.colour, self.y, self.x]

    def of_frames(self, frames: Tensor) -> "Pixels":
        """The pixels of these frames, which are numbered anew from 0."""
        frames = frames.contiguous()
        starts = torch.searchsorted(self.frame, frames)
        counts = torch.searchsorted(self.frame, frames, right=True) - starts
        frame = torch.repeat_interleave(counts)
        which = torch.arange(len(frame)) + (starts - counts.cumsum(0) + counts)[frame]
        return self.take(which)._replace(frame=frame)


def find_pixels(colours: Tensor, table: Tensor) -> Pixels:
    """The pixels of N×H×W quantised frames whose entry in a C×H×W table is not zero."""
    _, height, width = table.shape
    cells = torch.arange(height * width, dtype=torch.int32).view(height, width)
    entries = table.flatten().index_select(0, (colours.int() * (height * width) + cells).flatten())
    frame, y, x = entries.view(colours.shape).nonzero().T.contiguous()
    return Pixels(frame, colours[frame, y, x].long(), y, x, torch.ones(len(frame)))


def sample_pixels(colours: Tensor, table: Tensor, most: int, generator: torch.Generator) -> Pixels:
    """As `find_pixels`, but about `most` at most of each colour in each frame."""
    parts = []
    for start in range(0, len(colours), _CHUNK):
        pixels = find_pixels(colours[start : start + _CHUNK], table)
        own = pixels.frame * len(table) + pixels.colour
        mass = (torch.bincount(own) / most).clamp_min(1)[own]
        kept = (torch.rand(len(mass), generator=generator) * mass < 1).nonzero()[:, 0]
        parts.append(pixels._replace(frame=pixels.frame + start, mass=mass).take(kept))
    return Pixels(*map(torch.cat, zip(*parts, strict=True)))


def gaussian_blur(length: int, sigma: float) -> Tensor:
    """The matrix whose row i is a Gaussian about i, with a sum of 1."""
    line = torch.arange(length)
    kernel = (-0.5 * ((line[:, None] - line) / sigma) ** 2).clamp_min(-30).exp()
    return kernel / kernel.sum(1, keepdim=True)
