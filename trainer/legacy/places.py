"""The forward pass of the first `places` encoder, so that its checkpoints can be exported.

A table gives each pixel's slot, by its colour and place, and a slot's keypoint is the weighted mean
of all its pixels.
"""

from itertools import combinations
from typing import Any

import torch
from torch import Tensor, nn

from dtamer.runtime.encoders.preprocess import SIZE

AXES = {"presence": [""], "size": [""], "place": "yx", "motion": "yx", "spread": "yx"}
AXES |= {"skew": "yx", "offset": "yx", "zone": ["left", "ahead", "right"]}


class FirstPlaces(nn.Module):
    arch = "places"

    def __init__(self, weights: dict[str, Tensor], settings: dict[str, Any]) -> None:
        super().__init__()
        self.weights = {name.split(".")[1]: value for name, value in weights.items()}
        self.attention, self.threshold = (
            nn.Parameter(self.weights[name]) for name in ("attention", "threshold")
        )
        self.settings, self.slots = settings, len(self.attention)
        self.evens = bool(self.weights["exposure"])
        self.size, self.memory = tuple(self.weights["table"].shape[1:]), 3 * self.slots
        if max(self.size) > SIZE:
            raise ValueError("a size out of range")
        self.pairs = list(combinations(range(min(self.slots, settings["related"])), 2)) or [(0, 0)]

    def describe(self) -> dict[str, Any]:
        every = [
            (family, list(slots), axis)
            for family, axes in AXES.items()
            for slots in (self.pairs if family == "offset" else combinations(range(self.slots), 1))
            for axis in axes
        ]
        return {"kinds": self.slots, "follows": [every[index] for index in self.weights["chosen"]]}

    def forward(self, frames: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        weights, settings, maps = self.weights, self.settings, self._maps(frames.float())
        mass, moments = maps.sum((2, 3))[..., None], []
        for profiles, side in zip((maps.sum(3), maps.sum(2)), self.size, strict=True):
            lines, shares = (torch.arange(side) + 0.5) / side - 0.5, profiles / (mass + 1e-6)
            offsets = lines - (middle := shares @ lines)[..., None]
            deviation = ((shares * offsets**2).sum(2) + 0.25 / side**2).sqrt()
            moments.append((middle, deviation, (shares * offsets**3).sum(2) / deviation**3))
        centre, spread, skew = (torch.stack(pair, 2) for pair in zip(*moments, strict=True))
        zone = (lines[:, None] > torch.tensor(settings["zones"])).sum(1)
        zones = profiles @ (zone[:, None] == torch.arange(3)).float()

        there, before = (mass / self.threshold.exp()).tanh(), memory.view(-1, self.slots, 3)
        motion, (a, b) = centre - before[..., 1:], torch.tensor(self.pairs).T
        candidates = [
            there,
            (mass / weights["usual_mass"]).log1p(),
            there * (centre - weights["usual_centre"]),
            there * before[..., :1] * motion * (motion.abs() < settings["jump"]).float(),
            there * (spread / weights["usual_spread"]).log(),
            there * skew.clamp(-1, 1),
            there[:, a] * there[:, b] * ((centre[:, a] - centre[:, b]) / settings["near"]).tanh(),
            (zones / (1 + settings["zone_mass"] * weights["usual_mass"])).tanh(),
        ]
        chosen = torch.cat([each.flatten(1) for each in candidates], 1)[:, weights["chosen"]]
        features = (chosen - weights["mean"]) * weights["scale"]
        after = torch.cat([there, centre], 2).flatten(1)
        return features.clamp(-settings["limit"], settings["limit"]), after

    def _maps(self, frames: Tensor) -> Tensor:
        """N×K×H×W. The exposure is evened out by every eighth row, and a channel has 32 levels."""
        weights, area = self.weights, self.size[0] * self.size[1]
        if self.evens:
            brightness = frames[:, ::8].sum((1, 2)) @ torch.tensor([2.0, 5.0, 1.0])
            gains = weights["exposure"] / brightness.maximum(weights["exposure"] / 3)
            frames = (frames * gains[:, None, None, None]).clamp_max(255)
        bins = ((frames / 8).floor() @ torch.tensor([1024.0, 32.0, 1.0])).long()
        colours = weights["lookup"][bins].long()
        slots = weights["table"].flatten()[colours * area + torch.arange(area).view(self.size)]
        own = slots.long()[:, None] == torch.arange(1, self.slots + 1)[:, None, None]
        return own.float() * self.attention.sigmoid().T[colours].permute(0, 3, 1, 2)
