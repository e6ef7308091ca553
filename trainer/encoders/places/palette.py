"""A few dozen colours that stand for all, chosen so that a rare colour gets one of its own.

Changes of light that are common to the whole frame are undone first.
"""

from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from dtamer.runtime.encoders.preprocess import LUMA
from dtamer.trainer.encoders.places.settings import Settings

_SHIFT = 3  # bits dropped from each channel
WIDTH, LEVELS = 2**_SHIFT, 256 >> _SHIFT  # grey levels in a bin, and bins in a channel
BINS = LEVELS**3
_ROUNDS = 8  # of k-means
_CHUNK = 50  # frames at a time, which stay in the cache
# Brightness is a sum of whole numbers below 2²⁴, so that every CPU and runtime gets the same.
ROW_STEP = 8
CHANNEL_WEIGHTS = 2.0, 5.0, 1.0
MOST_GAIN = 3.0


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
    exposure, counts = _fit_exposure(frames[::5], settings), torch.zeros(BINS)
    for chunk in frames.split(_CHUNK):
        counts += torch.bincount(colour_bins(_expose(chunk, exposure)).flatten(), minlength=BINS)
    levels = (torch.arange(LEVELS) + 0.5) * WIDTH
    rgb = torch.cartesian_prod(levels, levels, levels)
    if counts[rgb.std(1) > 0].sum() == 0:  # grey footage, perhaps of a camera that gives colour
        rgb = (rgb @ torch.tensor(LUMA))[:, None].expand(-1, 3)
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
    bins = (colour_bins(_expose(chunk, exposure)).flatten() for chunk in frames.split(_CHUNK))
    return torch.cat([lookup.index_select(0, each) for each in bins]).view(frames.shape[:3])


def colour_space(rgb: Tensor, settings: Settings) -> Tensor:
    """Luminance and three chromas, of log intensities: a change of light moves only the first."""
    logs = (rgb + settings.dark).log()
    luminance = logs.mean(-1, keepdim=True)
    chroma = logs - luminance
    return torch.cat([luminance / settings.luminance_step, chroma / settings.chroma_step], -1)


def _fit_exposure(frames: Tensor, settings: Settings) -> Tensor:
    """The frames' usual brightness, or 0 if evening it out would not steady their pixels."""
    usual = _brightness(frames).median()

    def unsteadiness(frames: Tensor) -> Tensor:
        logs = (frames.float().mean(-1) + settings.dark).log()
        return (logs - logs.median(0).values).abs().mean()

    helps = unsteadiness(_expose(frames, usual)) < settings.steadier * unsteadiness(frames)
    return usual * helps


def _expose(frames: Tensor, usual: Tensor) -> Tensor:
    """Each frame, times usual / its brightness."""
    if not usual:
        return frames
    gains = usual / _brightness(frames).maximum(usual / MOST_GAIN)
    return (frames * gains[:, None, None, None]).clamp_max(255).byte()


def _brightness(frames: Tensor) -> Tensor:
    return frames[:, ::ROW_STEP].float().sum((1, 2)) @ torch.tensor(CHANNEL_WEIGHTS)
