"""The encoder's first half: from a frame to the keypoint of each object slot."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from dtamer.trainer.encoders.places.palette import quantise
from dtamer.trainer.encoders.places.pixels import Pixels, find_pixels
from dtamer.trainer.encoders.places.settings import Settings
from dtamer.trainer.encoders.places.slots import keep_slots

EPSILON = 1e-6  # pixels; keeps an absent slot finite


class Keypoints(NamedTuple):
    """The bottleneck. An axis of 2 is (y, x), and lengths are shares of the frame's sides."""

    mass: Tensor  # N×K×1, in pixels
    presence: Tensor  # N×K×1, from 0 to 1
    centre: Tensor  # N×K×2, with 0 the middle of the frame
    spread: Tensor  # N×K×2, standard deviations
    skew: Tensor  # N×K×2, which says which way a shape points
    zones: Tensor  # N×K×3: the mass to the left, straight ahead and to the right


class Locator(nn.Module):
    """A table gives each pixel's slot, and the weighted mean of a slot's pixels is its keypoint.

    Training sets, for each slot, how much each colour counts, and the mass at which it is present.
    """

    exposure: Tensor
    lookup: Tensor
    table: Tensor
    lines: Tensor
    grain: Tensor
    zones: Tensor

    def __init__(self, exposure: Tensor, lookup: Tensor, table: Tensor, settings: Settings) -> None:
        super().__init__()
        colours, height, width = table.shape
        self.settings, self.size, self.slots = settings, (height, width), max(int(table.max()), 1)
        self.attention = nn.Parameter(torch.full((self.slots, colours), 2.0))  # logits
        self.threshold = nn.Parameter(torch.full((self.slots, 1), settings.threshold).log())
        self.register_buffer("exposure", exposure)
        self.register_buffer("lookup", lookup)
        self.register_buffer("table", table)
        length, sides = max(self.size), torch.tensor([[height], [width]])
        self.register_buffer("lines", (torch.arange(length) + 0.5) / sides - 0.5, persistent=False)
        zone = torch.bucketize(self.lines[1], torch.tensor(settings.zones))
        self.register_buffer("zones", torch.eye(len(settings.zones) + 1)[zone], persistent=False)
        self.register_buffer("grain", 0.25 / sides[:, 0] ** 2, persistent=False)

    def pixels(self, frames: Tensor) -> Pixels:
        return find_pixels(quantise(frames, self.exposure, self.lookup), self.table)

    def slot_of(self, pixels: Pixels) -> Tensor:
        """Counted from 0."""
        return pixels.look_up(self.table).long() - 1

    def weight_of(self, pixels: Pixels) -> Tensor:
        return self.attention.sigmoid()[self.slot_of(pixels), pixels.colour]

    def forward(self, pixels: Pixels, frames: int) -> Keypoints:
        """The moments of each slot's weighted pixels, from their sums along rows and columns."""
        length, weights = max(self.size), self.weight_of(pixels) * pixels.mass
        first = (pixels.frame * self.slots + self.slot_of(pixels)) * 2 * length
        bins = torch.cat([first + pixels.y, first + length + pixels.x])
        sums = torch.zeros(frames * self.slots * 2 * length).index_add(0, bins, weights.repeat(2))
        profiles = sums.view(frames, self.slots, 2, length)
        zones = profiles[:, :, 1] @ self.zones
        mass = zones.sum(-1, keepdim=True)
        shares = profiles / (mass[..., None] + EPSILON)
        centre = (shares * self.lines).sum(-1)
        offsets = self.lines - centre[..., None]
        spread = ((shares * offsets**2).sum(-1) + self.grain).sqrt()
        skew = (shares * offsets**3).sum(-1) / spread**3
        return Keypoints(mass, (mass / self.threshold.exp()).tanh(), centre, spread, skew, zones)

    @torch.no_grad()
    def keep(self, kept: Tensor) -> "Locator":
        """A copy with only these slots, in this order."""
        locator = Locator(self.exposure, self.lookup, keep_slots(self.table, kept), self.settings)
        locator.attention[:], locator.threshold[:] = self.attention[kept], self.threshold[kept]
        return locator


def join_keypoints(parts: list[Keypoints]) -> Keypoints:
    return Keypoints(*map(torch.cat, zip(*parts, strict=True)))
