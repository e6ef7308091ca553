"""From keypoints to the few numbers, of about unit scale, that a small head can learn from."""

from itertools import combinations

import torch
from torch import Tensor

from dtamer.trainer.encoders.default.part import Part, flat, members
from dtamer.trainer.encoders.default.places.tracker import Keypoints, Trail
from dtamer.trainer.encoders.default.settings import Settings

Name = tuple[str, list[int], str]  # a feature's family, its slots, and its axis if it has one

# Each family's scale before training; and in training, the least deviation that is scaled up to 1.
FAMILIES = {
    "presence": (0.0, 0.5),
    "size": (0.25, 0.25),
    "place": (4.0, 0.03),
    "motion": (0.6, 0.2),
    "aspect": (0.6, 0.3),
    "skew": (2.0, 0.2),
    "offset": (0.7, 0.5),
    "bearing": (0.0, 0.3),
    "zone": (0.7, 0.3),
}


def candidate_names(slots: int, settings: Settings) -> list[Name]:
    each, pairs = [[slot] for slot in range(slots)], list(map(list, combinations(range(slots), 2)))
    rows, columns = (range(len(edges) + 1) for edges in (settings.zone_rows, settings.zone_columns))
    groups: dict[str, list[list[int]]] = {"offset": pairs, "zone": [[]]}
    axes = {family: ["y", "x"] for family in ("place", "motion", "skew", "offset")}
    axes["bearing"] = ["left", "ahead", "right"]
    axes["zone"] = [f"row {y}, column {x}" for y in rows for x in columns]
    return [
        (family, group, axis)
        for family in FAMILIES
        for group in groups.get(family, each)
        for axis in axes.get(family, [""])
    ]


class Features(Part):
    """Keeps the chosen candidates, centred and scaled.

    Every candidate is 0 while its slot is absent, which reads as the slot's usual place and shape.
    """

    usual_mass: Tensor  # K×1
    usual_centre: Tensor  # K×2
    chosen: Tensor
    mean: Tensor
    scale: Tensor
    ends: Tensor
    select: Tensor

    def __init__(self, settings: Settings, **weights: Tensor) -> None:
        super().__init__(settings, **weights)
        self.slots = len(self.usual_mass)
        every = candidate_names(self.slots, settings)
        self.names = [every[index] for index in self.chosen]
        self.families = list(dict.fromkeys(family for family, _, _ in self.names))
        computed = [index for index, name in enumerate(every) if name[0] in self.families]
        pairs = torch.tensor(list(combinations(range(self.slots), 2))).long().view(-1, 2)
        self.constants(
            ends=torch.eye(self.slots)[pairs.T],
            select=torch.searchsorted(torch.tensor(computed).long(), self.chosen),
        )

    def forward(self, keypoints: Keypoints, before: Trail, zones: Tensor) -> Tensor:
        """Only the families that are in use are joined, so an export never computes the rest."""
        values, limit = self.candidates(keypoints, before, zones), self.settings.limit
        joined = torch.cat([flat(values[family]) for family in self.families], 1)
        return ((joined.index_select(1, self.select) - self.mean) * self.scale).clamp(-limit, limit)

    def candidates(self, keypoints: Keypoints, before: Trail, zones: Tensor) -> dict[str, Tensor]:
        """Motion and offsets saturate, so that "just left" differs clearly from "just right"."""
        settings, (mass, there, centre, spread, skew, bearing) = self.settings, keypoints
        step, (first, second) = centre - before.centre, self.ends
        same = (step.abs().amax(2, True) < settings.jump).float()
        motion = step * (same * before.presence / settings.slow)
        shaped = there * (mass / settings.shape_pixels).tanh()
        offset = ((first - second) / settings.near @ centre).tanh()
        return {
            "presence": there,
            "size": (mass / self.usual_mass + 1).log(),
            "place": there * (centre - self.usual_centre),
            "motion": there * motion / (1 + motion.abs()),
            "aspect": shaped * (spread.log() @ torch.tensor([[1.0], [-1.0]])),
            "skew": shaped * skew.clamp(-1, 1),
            "offset": (first @ there) * (second @ there) * offset,
            "bearing": (bearing / (1 + settings.bearing_mass * self.usual_mass)).tanh(),
            "zone": zones,
        }


def zones(weights: Tensor, settings: Settings) -> Tensor:
    """How much stands out in each part of N×H×W weights, whatever its slot."""
    rows = members(weights.shape[1], torch.tensor(settings.zone_rows))
    columns = members(weights.shape[2], torch.tensor(settings.zone_columns))
    return (rows.T @ weights @ (columns / settings.zone_pixels)).tanh()


def untrained_features(trust: list[float], settings: Settings) -> Features:
    """Every candidate, as no frames have shown which matter. Each slot's count for its `trust`."""
    scales = [
        FAMILIES[family][0] * (1 if family == "size" else torch.tensor(trust)[slots].prod())
        for family, slots, _ in candidate_names(len(trust), settings)
    ]
    [chosen] = (scale := torch.tensor(scales)).nonzero().T
    return Features(
        settings,
        usual_mass=torch.full((len(trust), 1), settings.size_pixels),
        usual_centre=torch.zeros(len(trust), 2),
        chosen=chosen,
        mean=torch.zeros(len(chosen)),
        scale=scale[chosen],
    )


def fit_features(
    keypoints: Keypoints,
    before: Trail,
    zones: Tensor,
    saliency: Tensor,
    view_moves: bool,
    laid_out: bool,
    settings: Settings,
) -> Features:
    """Keep the candidates that vary most, once each is weighed by the saliency of its slots."""
    there = keypoints.presence
    seen = there.sum(0) + 1e-6
    usual = {
        "usual_mass": ((keypoints.mass.clamp_min(1).log() * there).sum(0) / seen).exp(),
        "usual_centre": (keypoints.centre * there).sum(0) / seen,
    }
    none = Features(settings, **usual, chosen=torch.arange(0))
    values = none.candidates(keypoints, before, zones)
    deviations = {
        family: (value - value.mean(0)).square().mean(0).sqrt() for family, value in values.items()
    }
    for family in ("place", "motion"):  # among the frames that show the slot
        deviations[family] = (values[family].square().sum(0) / seen).sqrt()

    weight = (saliency[:, None] / settings.full_saliency).clamp_max(1) ** settings.saliency_power
    place = weight * (deviations["place"] > settings.dead * FAMILIES["place"][1])
    motion = values["motion"]
    persists = (motion[1:] * motion[:-1]).sum(0) > settings.persistent * motion.square().sum(0)
    related = place * (torch.arange(len(place)) < settings.related)[:, None]
    # What stands about in one spot matters mostly by where others are beside it.
    roams = (deviations["place"] / settings.roaming).clamp_max(1)
    sized = roams.amax(1, True).clamp_min(0.5) if laid_out else 1  # as a layout shows that better
    discount = settings.moving_scale if view_moves else 1
    shape = (
        weight * (usual["usual_mass"] >= settings.shape_pixels) * settings.shape_scale * discount
    )
    wanted = {  # deviations. A head leans on the larger ones first
        "presence": weight * (not view_moves),
        "size": weight * sized * settings.size_scale,
        "place": place * roams * discount,
        "motion": place * persists * settings.motion_scale * discount,
        "aspect": shape,
        "skew": shape,
        "offset": (none.ends @ related).prod(0).sqrt() * settings.offset_scale * discount,
        "bearing": weight * settings.bearing_scale * view_moves,
        "zone": torch.tensor(settings.zone_scale * view_moves),
    }
    scales, ranks = [], []
    for family, (_, floor) in FAMILIES.items():
        deviation = deviations[family]
        scale = wanted[family] / deviation.clamp_min(floor) * (deviation > settings.dead * floor)
        scales.append(scale.flatten())
        ranks.append((scale * deviation).flatten())
    rank = torch.cat(ranks)
    count = min(max(int((rank > settings.least_scale).sum()), 1), settings.features)
    chosen = rank.argsort(descending=True, stable=True)[:count].sort().values
    mean = torch.cat([value.mean(0).flatten() for value in values.values()])
    return Features(
        settings, **usual, chosen=chosen, mean=mean[chosen], scale=torch.cat(scales)[chosen]
    )
