"""Follows one object for each slot: the one that has moved of late, or else the largest."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import embedding, hardsigmoid

from dtamer.trainer.encoders.default.part import Part, centres, flat, members, tents
from dtamer.trainer.encoders.default.places.pixels import Pixels
from dtamer.trainer.encoders.default.settings import Settings

EPSILON = 1e-6  # pixels; keeps an absent slot finite


class Keypoints(NamedTuple):
    """The bottleneck. An axis of 2 is (y, x), and lengths are shares of the frame's sides."""

    mass: Tensor  # N×K×1, in pixels
    presence: Tensor  # N×K×1, from 0 to 1
    centre: Tensor  # N×K×2, with 0 the middle of the frame
    spread: Tensor  # N×K×2, standard deviations
    skew: Tensor  # N×K×2, which says which way a shape points
    bearing: Tensor  # N×K×3: all of the slot's mass to the left, straight ahead and to the right


class Trail(NamedTuple):
    """What is remembered of the frames before. It is all zeros at the start of a game."""

    presence: Tensor  # N×K×1
    centre: Tensor  # N×K×2
    background: Tensor  # N×K×C×C: a running mean of each slot's mass in each cell

    @classmethod
    def blank(cls, count: int, tracker: "Tracker") -> "Trail":
        shapes = (1,), (2,), tracker.remembered[1:]
        return cls(*(torch.zeros(count, tracker.slots, *shape) for shape in shapes))

    @classmethod
    def unpack(cls, points: Tensor, background: Tensor, tracker: "Tracker") -> "Trail":
        presence, centre = points.reshape(-1, tracker.slots, 3).split([1, 2], 2)
        shape = (-1, *tracker.remembered) if tracker.contested else background.shape
        return cls(presence, centre, background.reshape(shape))


class Tracker(Part):
    """A slot is a group of colours in a part of the picture. Training chooses both."""

    lookup: Tensor  # each bin's group
    groups: Tensor  # K×1: each slot's group
    masks: Tensor  # K×H×W: where the slot's pixels count
    prior: Tensor  # K×C×C: where its object has been seen
    reach: Tensor  # K×2: half the sides of the first window round it
    rivals: Tensor  # K: whether the slot has been seen to hold several things at once
    rows: Tensor
    columns: Tensor
    cells: Tensor
    blur: Tensor
    places: Tensor
    bearings: Tensor
    ties: Tensor  # about 1 in each cell, so that every CPU breaks a tie the same way
    axes: Tensor  # 2×(H + W): rows and columns are worked on side by side
    lines: Tensor
    sides: Tensor

    def __init__(self, settings: Settings, **weights: Tensor) -> None:
        super().__init__(settings, **weights)
        self.slots, *self.size = self.masks.shape
        self.masked, self.contested = not self.masks.all(), bool(self.rivals.any())
        self.remembered = self.slots, *[settings.cells * self.contested] * 2  # its background
        cells, edges = centres(settings.cells), torch.linspace(-0.5, 0.5, settings.cells + 1)[1:-1]
        self.constants(
            rows=members(self.size[0], edges).T,
            columns=members(self.size[1], edges),
            cells=cells,
            blur=tents(cells, settings.cells, settings.blur),
            places=torch.cartesian_prod(cells, cells),
            bearings=members(settings.cells, torch.tensor([-settings.ahead, settings.ahead])),
            ties=torch.linspace(1.01, 1, settings.cells**2).view(settings.cells, -1),
            axes=torch.eye(2).repeat_interleave(torch.tensor(self.size), 1),
            lines=torch.cat([centres(side) for side in self.size]),
            sides=torch.tensor(self.size).float(),
        )

    def keep(self, slots: Tensor) -> "Tracker":
        kept = {
            name: self.get_buffer(name)[slots]
            for name in ("groups", "masks", "prior", "reach", "rivals")
        }
        return Tracker(self.settings, lookup=self.lookup, **kept)

    def expect(self, visits: Tensor) -> None:
        """Lower the prior wherever these K×C×C maps have next to nothing."""
        visits = self.blur @ visits @ self.blur
        usual = self.settings.visited * visits.amax((1, 2), True) + 1e-9
        self.prior = self.prior.minimum((visits / usual).clamp_min(self.settings.unvisited))

    def maps(self, pixels: Pixels) -> Tensor:
        """N×K×H×W: each pixel's weight, in the plane of its slot."""
        area = self.size[0] * self.size[1]
        own = self.lookup.gather(0, pixels.bins.flatten()).view(-1, 1, area) == self.groups
        if self.masked:
            own = own & self.masks.flatten(1)
        return (own.float() * pixels.weights).view(-1, self.slots, *self.size)

    def pool(self, maps: Tensor) -> Tensor:
        """N×K×C×C: the mass in each cell."""
        return self.rows @ maps @ self.columns

    def forward(self, maps: Tensor, before: Trail) -> tuple[Keypoints, Trail]:
        """It measures in a window round the most salient cell."""
        settings, cells = self.settings, self.pool(maps)
        if self.contested:
            scores, background = self._contest(cells, before)
        else:
            scores, background = self._blur(cells) * self.ties, before.background
        best = scores.view(-1, self.slots, settings.cells**2).argmax(2)
        mass, centre, spread, skew = self._measure(maps, embedding(best, self.places), self.reach)
        if self.contested:  # then once more, in a window that fits the thing and shuts out others
            reach = settings.reach_spreads * spread + settings.reach_margin
            mass, centre, spread, skew = self._measure(maps, centre, reach)
        presence, bearing = (mass / settings.threshold).tanh(), cells.sum(2) @ self.bearings
        keypoints = Keypoints(mass, presence, centre, spread, skew, bearing)
        return keypoints, Trail(presence, centre, background)

    def _blur(self, saliency: Tensor) -> Tensor:
        return self.blur @ (saliency * self.prior @ self.blur)

    def _contest(self, cells: Tensor, before: Trail) -> tuple[Tensor, Tensor]:
        """Scores that favour what has moved of late and the last place, and the next background.

        A game's first frame is its first background, in which no cell is quite 0 after that.
        """
        settings, first = self.settings, flat(before.background)[:, :1].view(-1, 1, 1, 1) == 0
        background = before.background + cells * first.float()
        change = cells - background
        away = (self.cells - before.centre[..., None]).abs()
        down, across = (1 - away / settings.continuity_reach).relu().split(1, 2)
        favour = self.ties + down.mT @ (across * (settings.continuity * before.presence[..., None]))
        scores = self._blur(change.relu() + settings.still * cells) * favour
        return scores, (background + settings.fading * change).clamp_min(EPSILON)

    def _measure(self, maps: Tensor, middle: Tensor, reach: Tensor) -> tuple[Tensor, ...]:
        """The moments of each slot's pixels in a window, whose edges fade over two pixels."""
        axes, (height, width) = self.axes, self.size
        steep = axes * (3 * self.sides[:, None])
        window = hardsigmoid(reach @ steep - (self.lines * steep.sum(0) - middle @ steep).abs())
        down, across = window.split(self.size, 2)
        rows = (maps @ across.reshape(-1, self.slots, width, 1)).view(-1, self.slots, height)
        columns = (down.reshape(-1, self.slots, 1, height) @ maps).view(-1, self.slots, width)
        profiles = torch.cat([rows, columns], 2) * window
        mass = profiles @ axes[:1].T
        shares = profiles / (mass + EPSILON)
        centre = shares @ (axes * self.lines).T
        offsets = self.lines - centre @ axes
        second = shares * offsets * offsets
        variance = second @ axes.T + 0.25 / self.sides**2
        spread = variance.sqrt()
        skew = (second * offsets) @ axes.T / (variance * spread)
        return mass, centre, spread, skew


def untrained_tracker(lookup: Tensor, groups: Tensor, masks: Tensor, settings: Settings) -> Tracker:
    """One that expects each thing anywhere, to be small, and to have rivals."""
    return Tracker(
        settings,
        lookup=lookup.int(),
        groups=groups.int()[:, None],
        masks=masks,
        rivals=torch.ones(len(groups), dtype=torch.bool),
        prior=torch.ones(len(groups), settings.cells, settings.cells),
        reach=torch.full((len(groups), 2), settings.first_reach),
    )
