"""Which pixels of a frame stand out, and in which colour."""

import colorsys
from typing import NamedTuple

import torch
from torch import Tensor

from dtamer.trainer.encoders.default.part import Part, tents
from dtamer.trainer.encoders.default.settings import Settings

LEVELS = 16  # of each channel
WIDTH = 256 // LEVELS
BINS = 2 * LEVELS**3  # a colour has two: where it is darker than its row, and where it is lighter
HUES = {"red": 0, "orange": 30, "yellow": 57, "green": 120, "cyan": 180, "blue": 230, "purple": 300}
NAMES = [*HUES, "dark", "light"]  # the slots before any training


class Pixels(NamedTuple):
    weights: Tensor  # N×1×HW: how much each pixel stands out, from 0 to 1
    bins: Tensor  # N×1×HW


class Foreground(Part):
    """A pixel stands out by its distance from the background.

    That is a learned picture if the view is fixed. Otherwise it is the usual colour round the pixel
    in its own row, since a floor, a wall or a sky lies along rows, and so stands out nowhere.
    """

    background: Tensor  # 3×H×W, or 0×H×W if none was learned
    knots: Tensor
    digits: Tensor
    ones: Tensor

    def __init__(self, settings: Settings, **weights: Tensor) -> None:
        super().__init__(settings, **weights)
        self.size = height, width = self.background.shape[1], self.background.shape[2]
        self.area, count = height * width, settings.knots
        self.constants(
            knots=tents(torch.linspace(-0.5, 0.5, count), width, 1 / (count - 1)) + 1e-9,
            digits=2.0 * torch.tensor([[LEVELS**2, LEVELS, 1]]),
            ones=torch.ones(1, 3),
        )

    def forward(self, planes: Tensor) -> Pixels:
        """From N×3×H×W grey levels."""
        settings = self.settings
        excess = planes - (self.background if len(self.background) else self._rows(planes))
        span = settings.full_contrast - settings.least_contrast
        contrast = self._mix(self.ones / (3 * span**2), excess * excess).sqrt()
        weights = (contrast - settings.least_contrast / span).clamp(0, 1)
        lighter = (self._mix(self.ones, excess) > 0).float()
        bins = self._mix(self.digits, (planes * (1 / WIDTH)).floor()) + lighter
        return Pixels(weights, bins.long())

    def _rows(self, planes: Tensor) -> Tensor:
        """Local means along each row, in which a pixel far from the plain mean counts for little.

        Otherwise a thing would tint its rows, and the ground beside it would stand out too.
        """
        knots = self.knots
        away = planes - planes @ (knots.T / knots.sum(1)) @ knots
        distance = self._mix(self.ones / 3, away * away) + self.settings.grain**2
        ground = distance.reciprocal().view(-1, 1, *self.size)
        return ((planes * ground) @ knots.T / (ground @ knots.T)) @ knots

    def _mix(self, shares: Tensor, planes: Tensor) -> Tensor:
        return shares @ planes.reshape(-1, 3, self.area)


def fit_background(planes: Tensor, settings: Settings) -> Tensor:
    """The median frame, without the things that mostly sit in one place.

    What such a thing uncovers now and then has a colour that is commoner in the median frame.
    """

    def colours(planes: Tensor) -> Tensor:
        red, green, blue = (planes.byte() // WIDTH).short().unbind(-3)
        return ((red * LEVELS + green) * LEVELS + blue).int()

    median = planes.byte().median(0).values.float()
    areas = torch.bincount(colours(median).flatten(), minlength=LEVELS**3).int()
    rank = max(round(settings.uncovered * len(planes)), 1)
    common, frames = areas[colours(planes)].topk(rank, 0)
    uncovered = planes.gather(0, frames[-1].expand(1, 3, -1, -1))[0]
    differs = (uncovered - median).square().mean(0) > settings.least_contrast**2
    return torch.where(differs & (common[-1] > 2 * areas[colours(median)]), uncovered, median)


def bin_colours() -> tuple[Tensor, Tensor]:
    """Each bin's red, green and blue, and whether it is lighter than its row."""
    levels = torch.arange(LEVELS) * WIDTH + WIDTH // 2
    bins = torch.cartesian_prod(levels, levels, levels, torch.arange(2))
    return bins[:, :3], bins[:, 3]


def name_bins(settings: Settings) -> Tensor:
    """Each bin's place in NAMES, or −1 if it is too dull for any."""
    colours, lighter = bin_colours()
    hues = torch.tensor([round(360 * colorsys.rgb_to_hsv(*each)[0]) for each in colours.tolist()])
    turns = (hues[:, None] - torch.tensor(list(HUES.values())) + 180) % 360 - 180
    least, most = colours.aminmax(dim=1)
    coloured = most - least >= (settings.least_saturation * most).clamp_min(settings.least_chroma)
    neutral = torch.where(lighter > 0, least >= settings.least_light, most <= settings.most_dark)
    return turns.abs().argmin(1).where(coloured, (len(HUES) + lighter).where(neutral, -1))
