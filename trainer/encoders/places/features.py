"""The encoder's second half: from places to the few numbers that a small head can learn from."""

import torch
from torch import Tensor, nn

from dtamer.trainer.encoders.places.locator import Places
from dtamer.trainer.encoders.places.settings import Settings

# For each sort of feature, the least deviation that is scaled up to 1. A feature that varies by
# less stays small, and is dropped below _DEAD of it.
FLOORS = {
    "presence": 0.5,
    "size": 0.25,
    "place": 0.03,
    "motion": 0.001,
    "spread": 0.3,
    "skew": 0.3,
    "offset": 0.5,
    "zone": 0.3,
}
_AXES = {"presence": [""], "size": [""], "zone": ["left", "ahead", "right"]}
_DEAD = 0.3
_PERSISTENT = 0.1  # the least correlation of a motion with the one before; jitter's is negative


class Features(nn.Module):
    """Computes every candidate, and keeps those that `fit` chose, centred and scaled.

    Every candidate is 0 while its kind is absent, which reads as the kind's usual place and shape.
    The memory is each kind's presence, y and x in the frame before.
    """

    usual_mass: Tensor
    usual_centre: Tensor
    usual_spread: Tensor
    chosen: Tensor
    mean: Tensor
    scale: Tensor

    def __init__(self, kinds: int, count: int, settings: Settings) -> None:
        super().__init__()
        self.kinds, self.settings = kinds, settings
        first = range(min(kinds, settings.related))
        self.pairs = [(a, b) for a in first for b in first if a < b] or [(0, 0)]
        self.register_buffer("usual_mass", torch.ones(kinds, 1))
        self.register_buffer("usual_centre", torch.zeros(kinds, 2))
        self.register_buffer("usual_spread", torch.ones(kinds, 2))
        self.register_buffer("chosen", torch.zeros(count, dtype=torch.long))
        self.register_buffer("mean", torch.zeros(count))
        self.register_buffer("scale", torch.zeros(count))

    def forward(self, places: Places, memory: Tensor) -> Tensor:
        limit, every = self.settings.limit, _join(self.candidates(places, memory))
        return ((every[:, self.chosen] - self.mean) * self.scale).clamp(-limit, limit)

    def candidates(self, places: Places, memory: Tensor) -> dict[str, Tensor]:
        """An offset is tanh(difference / near), which tells "just left" from "just right"."""
        there, before = places.presence, memory.view(-1, self.kinds, 3)
        motion = places.centre - before[..., 1:]
        a, b = torch.tensor(self.pairs).T
        offset = ((places.centre[:, a] - places.centre[:, b]) / self.settings.near).tanh()
        return {
            "presence": there,
            "size": (places.mass / self.usual_mass).log1p(),
            "place": there * (places.centre - self.usual_centre),
            "motion": there * before[..., :1] * motion * (motion.abs() < self.settings.jump),
            "spread": there * (places.spread / self.usual_spread).log(),
            "skew": there * places.skew.clamp(-1, 1),
            "offset": there[:, a] * there[:, b] * offset,
            "zone": (places.zones / (1 + self.settings.zone_mass * self.usual_mass)).tanh(),
        }

    def describe(self) -> list[tuple[str, list[int], str]]:
        """Each feature's sort, its kinds, and its axis if it has one."""
        every = self.candidate_names()
        return [every[index] for index in self.chosen]

    def candidate_names(self) -> list[tuple[str, list[int], str]]:
        every = []
        for sort in FLOORS:
            for kinds in self.pairs if sort == "offset" else [(k,) for k in range(self.kinds)]:
                every += [(sort, list(kinds), axis) for axis in _AXES.get(sort, ["y", "x"])]
        return every

    @torch.no_grad()
    def fit(self, places: Places, before: Tensor, worth: Tensor, view_moves: bool) -> None:
        """`before` is the frame before each, or itself. `worth` is a share of the best kind's."""
        settings, there = self.settings, places.presence
        seen = there.sum(0) + 1e-6
        self.usual_mass = ((places.mass.clamp_min(1).log() * there).sum(0) / seen).exp()
        self.usual_centre = (places.centre * there).sum(0) / seen
        self.usual_spread = ((places.spread * there).sum(0) / seen).clamp_min(1e-3)
        follows = before != torch.arange(len(before))
        values = self.candidates(places, remember(places)[before] * follows[:, None])
        deviations = {sort: value.std(0) for sort, value in values.items()}
        for sort in ("place", "motion"):  # among the frames that show the kind
            deviations[sort] = (values[sort].square().sum(0) / seen).sqrt()

        motion = values["motion"]
        persists = (motion * motion[before]).sum(0) > _PERSISTENT * motion.square().sum(0)
        moves = deviations["place"] > _DEAD * FLOORS["place"]
        priors = self._priors(worth, moves, persists, view_moves)
        scales, ranks = [], []
        for sort, floor in FLOORS.items():
            deviation = deviations[sort]
            scale = priors[sort] / deviation.clamp_min(floor) * (deviation > _DEAD * floor)
            scales.append(scale.flatten())
            ranks.append((scale * deviation).flatten())
        rank = torch.cat(ranks)
        count = min(max(int((rank > settings.least_scale).sum()), 1), settings.features)
        self.chosen = rank.argsort(descending=True, stable=True)[:count].sort().values
        self.mean, self.scale = _join(values).mean(0)[self.chosen], torch.cat(scales)[self.chosen]

    def _priors(
        self, worth: Tensor, moves: Tensor, persists: Tensor, view_moves: bool
    ) -> dict[str, Tensor]:
        """The deviation that each candidate is to have. A head leans on the larger ones first."""
        settings, (a, b) = self.settings, torch.tensor(self.pairs).T
        weight = (worth[:, None] / settings.full_worth).clamp_max(1) ** settings.worth_power
        place, doubt = weight * moves, settings.moving_scale if view_moves else 1
        shape = weight * (self.usual_mass >= settings.shape_pixels) * settings.shape_scale * doubt
        return {
            "presence": weight,
            "size": weight * settings.size_scale,
            "place": place,
            "motion": place * persists * settings.motion_scale * doubt,
            "spread": shape,
            "skew": shape,
            "offset": (place[a] * place[b]).sqrt() * settings.offset_scale * doubt,
            "zone": weight * settings.zone_scale * view_moves,
        }


def remember(places: Places) -> Tensor:
    return torch.cat([places.presence, places.centre], -1).flatten(1)


def _join(candidates: dict[str, Tensor]) -> Tensor:
    return torch.cat([value.flatten(1) for value in candidates.values()], 1)
