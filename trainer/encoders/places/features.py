"""The encoder's second half: from keypoints to the few numbers that a small head can learn from."""

import torch
from torch import Tensor, nn

from dtamer.trainer.encoders.places.keypoints import Keypoints
from dtamer.trainer.encoders.places.settings import Settings

# For each family of feature, the least deviation that is scaled up to 1. A feature that varies by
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

    Every candidate is 0 while its slot is absent, which reads as the slot's usual place and shape.
    The memory is each slot's presence, y and x in the frame before.
    """

    usual_mass: Tensor
    usual_centre: Tensor
    usual_spread: Tensor
    chosen: Tensor
    mean: Tensor
    scale: Tensor

    def __init__(self, slots: int, count: int, settings: Settings) -> None:
        super().__init__()
        self.slots, self.settings = slots, settings
        first = range(min(slots, settings.related))
        self.pairs = [(a, b) for a in first for b in first if a < b] or [(0, 0)]
        self.register_buffer("usual_mass", torch.ones(slots, 1))
        self.register_buffer("usual_centre", torch.zeros(slots, 2))
        self.register_buffer("usual_spread", torch.ones(slots, 2))
        self.register_buffer("chosen", torch.zeros(count, dtype=torch.long))
        self.register_buffer("mean", torch.zeros(count))
        self.register_buffer("scale", torch.zeros(count))

    def forward(self, keypoints: Keypoints, memory: Tensor) -> Tensor:
        limit, every = self.settings.limit, _join(self.candidates(keypoints, memory))
        return ((every[:, self.chosen] - self.mean) * self.scale).clamp(-limit, limit)

    def candidates(self, keypoints: Keypoints, memory: Tensor) -> dict[str, Tensor]:
        """An offset is tanh(difference / near), which tells "just left" from "just right"."""
        there, before = keypoints.presence, memory.view(-1, self.slots, 3)
        motion = keypoints.centre - before[..., 1:]
        a, b = torch.tensor(self.pairs).T
        offset = ((keypoints.centre[:, a] - keypoints.centre[:, b]) / self.settings.near).tanh()
        return {
            "presence": there,
            "size": (keypoints.mass / self.usual_mass).log1p(),
            "place": there * (keypoints.centre - self.usual_centre),
            "motion": there * before[..., :1] * motion * (motion.abs() < self.settings.jump),
            "spread": there * (keypoints.spread / self.usual_spread).log(),
            "skew": there * keypoints.skew.clamp(-1, 1),
            "offset": there[:, a] * there[:, b] * offset,
            "zone": (keypoints.zones / (1 + self.settings.zone_mass * self.usual_mass)).tanh(),
        }

    def describe(self) -> list[tuple[str, list[int], str]]:
        """Each feature's family, its slots, and its axis if it has one."""
        every = self.candidate_names()
        return [every[index] for index in self.chosen]

    def candidate_names(self) -> list[tuple[str, list[int], str]]:
        every = []
        for family in FLOORS:
            for slots in self.pairs if family == "offset" else [(k,) for k in range(self.slots)]:
                every += [(family, list(slots), axis) for axis in _AXES.get(family, ["y", "x"])]
        return every

    @torch.no_grad()
    def fit(self, keypoints: Keypoints, before: Tensor, saliency: Tensor, view_moves: bool) -> None:
        """`before` is the frame before each, or itself. `saliency` is a share of the best's."""
        settings, there = self.settings, keypoints.presence
        seen = there.sum(0) + 1e-6
        self.usual_mass = ((keypoints.mass.clamp_min(1).log() * there).sum(0) / seen).exp()
        self.usual_centre = (keypoints.centre * there).sum(0) / seen
        self.usual_spread = ((keypoints.spread * there).sum(0) / seen).clamp_min(1e-3)
        follows = before != torch.arange(len(before))
        values = self.candidates(keypoints, remember(keypoints)[before] * follows[:, None])
        deviations = {family: value.std(0) for family, value in values.items()}
        for family in ("place", "motion"):  # among the frames that show the slot
            deviations[family] = (values[family].square().sum(0) / seen).sqrt()

        motion = values["motion"]
        persists = (motion * motion[before]).sum(0) > _PERSISTENT * motion.square().sum(0)
        moves = deviations["place"] > _DEAD * FLOORS["place"]
        priors = self._priors(saliency, moves, persists, view_moves)
        scales, ranks = [], []
        for family, floor in FLOORS.items():
            deviation = deviations[family]
            scale = priors[family] / deviation.clamp_min(floor) * (deviation > _DEAD * floor)
            scales.append(scale.flatten())
            ranks.append((scale * deviation).flatten())
        rank = torch.cat(ranks)
        count = min(max(int((rank > settings.least_scale).sum()), 1), settings.features)
        self.chosen = rank.argsort(descending=True, stable=True)[:count].sort().values
        self.mean, self.scale = _join(values).mean(0)[self.chosen], torch.cat(scales)[self.chosen]

    def _priors(
        self, saliency: Tensor, moves: Tensor, persists: Tensor, view_moves: bool
    ) -> dict[str, Tensor]:
        """The deviation that each candidate is to have. A head leans on the larger ones first."""
        settings, (a, b) = self.settings, torch.tensor(self.pairs).T
        weight = (saliency[:, None] / settings.full_saliency).clamp_max(
            1
        ) ** settings.saliency_power
        place, discount = weight * moves, settings.moving_scale if view_moves else 1
        shape = (
            weight * (self.usual_mass >= settings.shape_pixels) * settings.shape_scale * discount
        )
        return {
            "presence": weight,
            "size": weight * settings.size_scale,
            "place": place,
            "motion": place * persists * settings.motion_scale * discount,
            "spread": shape,
            "skew": shape,
            "offset": (place[a] * place[b]).sqrt() * settings.offset_scale * discount,
            "zone": weight * settings.zone_scale * view_moves,
        }


def remember(keypoints: Keypoints) -> Tensor:
    return torch.cat([keypoints.presence, keypoints.centre], -1).flatten(1)


def _join(candidates: dict[str, Tensor]) -> Tensor:
    return torch.cat([value.flatten(1) for value in candidates.values()], 1)
