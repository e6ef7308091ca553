"""A few dozen colours that stand for all, chosen so that a rare colour gets one of its own."""

from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from dtamer.trainer.encoders.places.exposure import expose, fit_exposure
from dtamer.trainer.encoders.places.settings import Settings

_SHIFT = 3  # bits dropped from each channel
WIDTH, LEVELS = 2**_SHIFT, 256 >> _SHIFT  # grey levels in a bin, and bins in a channel
BINS = LEVELS**3
_LUMA = 77 / 256, 150 / 256, 29 / 256  # as in grey recordings
_ROUNDS = 8  # of k-means
_CHUNK = 50  # frames at a time, which stay in the cache


class Palette(NamedTuple):
    exposure: Tensor  # the brightness that each frame is brought to, or 0
    lookup: Tensor  # the nearest colour to each bin
    centres: Tensor  # C×4, in `colour_space`


def colour_bins(frames: Tensor) -> Tensor:
    """The bin of each RGB pixel."""
    red, green, blue = (frames >> _SHIFT).int().unbind(-1)
    return (red * LEVELS + green) * LEVELS + blue


def fit_palette(frames: Tensor, settings: Settings) -> Palette:
    """Weighted k-means over the bins that occur, started from the farthest points."""
    exposure, counts = fit_exposure(frames[::5], settings), torch.zeros(BINS)
    for chunk in frames.split(_CHUNK):
        counts += torch.bincount(colour_bins(expose(chunk, exposure)).flatten(), minlength=BINS)
    levels = (torch.arange(LEVELS) + 0.5) * WIDTH
    rgb = torch.cartesian_prod(levels, levels, levels)
    if counts[rgb.std(1) > 0].sum() == 0:  # grey footage, perhaps of a camera that gives colour
        rgb = (rgb @ torch.tensor(_LUMA))[:, None].expand(-1, 3)
        settings = replace(settings, luminance_step=settings.grey_step)
    everything = colour_space(rgb, settings)
    points, weights = everything[counts > 0], counts[counts > 0] ** settings.rarity
    centres = points[weights.argmax()][None]
    gaps = (points - centres).square().sum(1)
    while len(centres) < settings.colours and gaps.max() > 0.1:
        centres = torch.cat([centres, points[(gaps * weights).argmax()][None]])
        gaps = gaps.minimum((points - centres[-1]).square().sum(1))
    for _ in range(_ROUNDS):
        members = torch.eye(len(centres))[torch.cdist(points, centres).argmin(1)].T * weights
        centres = (members @ points + 1e-6 * centres) / (members.sum(1, keepdim=True) + 1e-6)
    return Palette(exposure, torch.cdist(everything, centres).argmin(1).byte(), centres)


def quantise(frames: Tensor, exposure: Tensor, lookup: Tensor) -> Tensor:
    """N×H×W×3 frames to the N×H×W numbers of their palette colours."""
    bins = (colour_bins(expose(chunk, exposure)).flatten() for chunk in frames.split(_CHUNK))
    return torch.cat([lookup.index_select(0, each) for each in bins]).view(frames.shape[:3])


def colour_space(rgb: Tensor, settings: Settings) -> Tensor:
    """Luminance and three chromas, of log intensities: a change of light moves only the first."""
    logs = (rgb + settings.dark).log()
    luminance = logs.mean(-1, keepdim=True)
    chroma = logs - luminance
    return torch.cat([luminance / settings.luminance_step, chroma / settings.chroma_step], -1)
